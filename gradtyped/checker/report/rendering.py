"""From a finding to the words that its user reads."""

import ast
import os
from typing import Literal

from gradtyped.checker.judging import blame
from gradtyped.checker.report.diagnostics import Diagnostic, Link
from gradtyped.checker.sizes.dims import Dim, Kind, Stated
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.findings import Finding, Note, Site
from gradtyped.checker.values.descriptions import MAX_QUOTE, quote, source_text

MAX_OPTIONS = 6
# The path of an entry, which is in no file.
ENTRY = "<entry>"


def render(finding: Finding) -> Diagnostic:
    """The error stands at the start of the chain, where the file being checked has a say."""
    error = _error(finding)
    if deeper := blame.in_another_file(finding):
        path = str(deeper.chain[0].module.path)
        error = error._replace(deeper=_error(deeper)._replace(path=path))
    return error


def _error(finding: Finding) -> Diagnostic:
    first, *deeper = (site for site in finding.chain if site.module.is_project)
    last, here = deeper[-1] if deeper else first, first.module
    message = f"{_subject(last)} {finding.message}"
    notes = _use(finding)
    if deeper:
        has_inputs = not isinstance(first.node, ast.Call) or first.node.args or first.node.keywords
        verdict = "cannot work with these inputs" if has_inputs else "fails"
        if finding.is_for_all_inputs:
            verdict = f"fails with {finding.change}" if finding.change else "fails for every input"
        message = f"{_subject(first)} {verdict}: {message}"
        inside = f" in {last.function.name}" if last.function else ""
        notes.append(Note(f"that is{inside} at ", last))
    origins = [note for pair in finding.sizes if (note := _origin(*pair))]
    notes += ["; ".join(_words(origin, here) for origin in origins)] if origins else []
    notes += map(_declared, finding.declared)
    options = _options(finding, here)
    notes += _with_options(finding, options)
    notes += finding.notes
    if (call := finding.caller) and call.module.path.name != ENTRY:
        notes.append(Note(f"as reached from {quote(call.module, call.node)} at ", call))
    links = [_link(note, here) for note in (*origins, *notes) if isinstance(note, Note)]
    links += options[:MAX_OPTIONS]
    error = at(first.node, "error", message)
    failure = finding.shows_as or finding
    use = finding.use if failure.code.raises and finding.is_testable else None
    return error._replace(
        code=finding.code,
        notes=tuple(_words(note, here) for note in notes),
        use=use and use._replace(breaks=failure.breaks),
        links=tuple(link for link in links if os.path.isabs(link.path)),
    )


def _use(finding: Finding) -> list[str | Note]:
    use = finding.use
    if use is None:
        change = finding.change and f"it takes {finding.change} to fail"
        return [note for note in (finding.story, change) if note]
    verb = "fails" if (finding.shows_as or finding).code.raises else "happens"
    where = " on a GPU" if use.device == "cuda" and not use.build else ""
    return [f"{verb} for {use}{where}"]


def at(
    node: ast.expr | ast.stmt | ast.arg, severity: Literal["error", "note"], message: str
) -> Diagnostic:
    node = node.test if isinstance(node, ast.If) else node
    end = node.end_lineno or node.lineno, node.end_col_offset or node.col_offset
    return Diagnostic(node.lineno, node.col_offset, *end, severity, message, None)


def _subject(site: Site) -> str:
    node, module = site.node, site.module
    if isinstance(node, ast.Return):
        return site.function.name if site.function else "this function"
    if isinstance(node, ast.If):
        return f"the check `{quote(module, node.test)}`"
    if isinstance(node, ast.Assert):
        return f"`assert {quote(module, node.test)}`"
    if not isinstance(node, ast.Call):
        return (
            quote(module, node)
            if isinstance(node, ast.Name | ast.Attribute)
            else f"`{quote(module, node)}`"
        )
    name = source_text(module, node.func)
    if isinstance(node.func, ast.Attribute) and (len(name) > MAX_QUOTE // 2 or "(" in name):
        return node.func.attr
    return quote(module, node.func)


def _origin(written: Dim, solved: Dim) -> Note | None:
    is_inferred = any(symbol.kind is Kind.INPUT for symbol in written.symbols)
    shown = written if written.is_known and not is_inferred else solved
    if written.origin is None or repr(shown) == "_":
        return None
    name = f"{shown}" if shown == solved or repr(solved) == "_" else f"{shown} (here {solved})"
    node = written.origin.node
    source = (
        f"argument {node.arg}" if isinstance(node, ast.arg) else quote(written.origin.module, node)
    )
    return Note(f"{name} is from {source} at ", written.origin)


def _options(finding: Finding, here: Module) -> list[Link]:
    stated = sorted({one for pair in finding.sizes for size in pair for one in size.stated})
    return [
        Link(
            f"{one.text} from {_line(one, here)}",
            str(one.path),
            *(here.cell_and_line(one.line) if one.path == here.path else (None, one.line)),
        )
        for one in stated
    ]


def _with_options(finding: Finding, options: list[Link]) -> list[str | Note]:
    if options:
        named = ", ".join(option.text for option in options[:MAX_OPTIONS])
        rest = len(options) - MAX_OPTIONS
        return [f"with {named}" + f" and {rest} more" * (rest > 0)]
    if (site := finding.configured_at) is not None:
        return [Note("with the default options, which are first used at ", site)]
    return []


def _line(stated: Stated, here: Module) -> str:
    if stated.path == here.path:
        return here.place(stated.line)
    return f"{os.path.relpath(stated.path, here.path.parent)}:{stated.line}"


def _declared(site: Site) -> Note:
    assert isinstance(site.node, ast.arg) and site.node.annotation
    annotation = quote(site.module, site.node.annotation)
    return Note(f"{site.node.arg} is declared as {annotation} at ", site)


def _words(note: str | Note, here: Module) -> str:
    return note if isinstance(note, str) else note.before + note.site.seen_from(here) + note.after


def _link(note: Note, here: Module) -> Link:
    module, node, _ = note.site
    return Link(_words(note, here), str(module.path), *module.cell_and_line(node.lineno))
