"""The code actions: a quick fix for an error, and adding a function's inferred annotation."""

import ast
import re
from collections.abc import Iterator

from lsprotocol import types
from pygls.workspace import PositionCodec

from gradtyped.checker import api
from gradtyped.cli.lsp.session import Server

TITLE = "Add the inferred annotation"
KIND = types.CodeActionKind.RefactorRewrite
FIX = types.CodeActionKind.QuickFix
_BARE = re.compile(r"(Tensor|ndarray)\b(?!, ['\"])")

Def = ast.FunctionDef | ast.AsyncFunctionDef


async def offered(server: Server, parameters: types.CodeActionParams) -> list[types.CodeAction]:
    uri, line = parameters.text_document.uri, parameters.range.start.line + 1
    kinds = parameters.context.only or [KIND, FIX]
    wanted = [
        each for each in (KIND, FIX) if any(f"{each.value}.".startswith(k + ".") for k in kinds)
    ]
    version = server.workspace.get_text_document(uri).version
    await server.checked()
    if (opened := _annotatable(server, uri, version)) is None:
        return []
    lines = range(line, parameters.range.end.line + 2)
    fixes = [*_fixes(server, uri, *opened, lines)] if FIX in wanted else []
    function = _function_to_annotate(opened[1], line) if KIND in wanted else None
    return fixes + (_annotating(server, uri, version, function) if function else [])


def _fixes(
    server: Server, uri: str, project: api.Project, file: api.File, lines: range
) -> Iterator[types.CodeAction]:
    source = server.workspace.get_text_document(uri).source
    document = server.buffers.documents[uri]
    for error in document.diagnostics:
        if error.severity == "error" and error.line < lines.stop and error.end_line >= lines.start:
            if error not in document.fixes:
                document.fixes[error] = api.fix_for(project, file, error)
            if fix := document.fixes[error]:
                edits = _edits(
                    source, file.module.text, [fix.edit], server.workspace.position_codec
                )
                change = types.WorkspaceEdit(changes={uri: list(edits)})
                yield types.CodeAction(fix.title, FIX, is_preferred=True, edit=change)


def _annotating(
    server: Server, uri: str, version: int | None, function: Def
) -> list[types.CodeAction]:
    action = types.CodeAction(TITLE, KIND, data=[uri, version, function.lineno])
    features = server.client_capabilities.text_document
    resolving = features and features.code_action and features.code_action.resolve_support
    if resolving and "edit" in resolving.properties:
        return [action]
    add_edit(server, action)
    return [action] if action.edit else []


def add_edit(server: Server, action: types.CodeAction) -> str | None:
    """Or else say why there is none."""
    assert isinstance(action.data, list)
    uri, version, line = action.data
    if (opened := _annotatable(server, uri, version)) is None:
        return "the file has changed meanwhile"
    project, file = opened
    (result,) = api.annotate(project, [file], lines=range(line, line + 1))
    source = server.workspace.get_text_document(uri).source
    if edits := list(_edits(source, result.before, result.edits, server.workspace.position_codec)):
        action.edit = types.WorkspaceEdit(changes={uri: edits})
    return None if edits else _why_not(result)


def _annotatable(
    server: Server, uri: str, version: int | None
) -> tuple[api.Project, api.File] | None:
    """A buffer of Python source, if it is still at this version and parses."""
    document = server.buffers.holding(uri)
    if document is None or document.cells is not None or document.path.suffix == ".pyi":
        return None
    file, project = server.buffers.file_of(document), server.buffers.project_of(document)
    is_current = server.workspace.get_text_document(uri).version == version
    return (
        (project, file) if project and file and is_current and not document.syntax_error else None
    )


def _function_to_annotate(file: api.File, line: int) -> Def | None:
    """The one with its signature on this line, if that has gaps and the function has tensors.

    An editor asks at each move of the cursor, so what would be written is worked out later.
    """
    for node in file.checker.units(file.module):
        if isinstance(node, Def) and node.lineno <= line < max(
            node.body[0].lineno, node.lineno + 1
        ):
            has_tensors = any(file.labels(range(node.lineno, node.lineno + 1)))
            return node if has_tensors and _has_gaps(node) else None
    return None


def _has_gaps(function: Def) -> bool:
    spec = function.args
    arguments = (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)
    written = [a.annotation for a in arguments if a.arg not in ("self", "cls")]
    nodes = *written, function.returns
    return any(node is None or _BARE.search(ast.unparse(node)) for node in nodes)


def _edits(
    source: str, text: str, edits: list[api.Edit], codec: PositionCodec
) -> Iterator[types.TextEdit]:
    """Of whole lines. `source` is the editor's own text, whose line ends and mark are kept."""
    old = re.findall(r".*\n|.+", text)
    ending = next(iter(re.findall(r"\r\n?|\n", source)), "\n")
    mark = "\ufeff" * source.startswith("\ufeff")

    def start_of(line: int) -> types.Position:
        if line == len(old) and not old[-1].endswith("\n"):
            line, before = line - 1, old[-1]
        else:
            before = ""
        return types.Position(line, codec.client_num_units(before if line else mark + before))

    for first, last, lines in edits:
        new = ending.join(lines) + ending * (last < len(old) or old[-1].endswith("\n"))
        yield types.TextEdit(types.Range(start_of(first), start_of(last)), new)


def _why_not(result: api.Annotated) -> str:
    reasons = "; ".join(f"{left.name}: {left.reason}" for left in result.left_out)
    return reasons or "the code alone does not settle this function's shapes"
