"""The protocol: what the editor sends, and what it gets back."""

import argparse
import gc

from lsprotocol import types

from gradtyped.cli.lsp import actions
from gradtyped.cli.lsp.lifecycle import Protocol
from gradtyped.cli.lsp.session import Server
from gradtyped.cli.options import SUFFIXES_READ

WATCHED = f"**/*.{{{','.join(SUFFIXES_READ)}}}"
# Changes in these folders are other tools' own, and come in floods.
UNWATCHED = frozenset(
    {".git", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".ipynb_checkpoints", "node_modules"}
)

server = Server()


@server.feature(types.INITIALIZE)
def _initialize(parameters: types.InitializeParams) -> None:
    server.read_folders()
    options = parameters.initialization_options
    server.wants_status = isinstance(options, dict) and bool(options.get("status"))


@server.feature(types.INITIALIZED)
def _initialized(parameters: types.InitializedParams) -> None:
    workspace = server.client_capabilities.workspace
    watching = workspace and workspace.did_change_watched_files
    if watching and watching.dynamic_registration:
        method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
        watchers = [types.FileSystemWatcher(each) for each in (WATCHED, "**/.gitignore")]
        watchers.append(types.FileSystemWatcher("**/*", types.WatchKind.Delete))  # Of folders.
        files = types.DidChangeWatchedFilesRegistrationOptions(watchers)
        registration = types.Registration("gradtyped-files", method, files)
        server.client_register_capability(types.RegistrationParams([registration]))
    server.recheck()


@server.feature(types.SHUTDOWN)
def _shut_down(parameters: None) -> None:
    server.stop_checking()


@server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def _folders_changed(parameters: types.DidChangeWorkspaceFoldersParams) -> None:
    server.read_folders()
    server.reload()


@server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def _files_changed(parameters: types.DidChangeWatchedFilesParams) -> None:
    uris = (change.uri for change in parameters.changes)
    server.files_changed(uri for uri in uris if UNWATCHED.isdisjoint(uri.split("/")))


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(parameters: types.DidOpenTextDocumentParams) -> None:
    server.changed(parameters.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(parameters: types.DidChangeTextDocumentParams) -> None:
    server.changed(parameters.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(parameters: types.DidCloseTextDocumentParams) -> None:
    server.closed(parameters.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(parameters: types.DidSaveTextDocumentParams) -> None:
    server.files_changed([parameters.text_document.uri])


@server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)
def _notebook_opened(parameters: types.DidOpenNotebookDocumentParams) -> None:
    server.cells_changed(parameters.notebook_document.uri)


@server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)
def _notebook_changed(parameters: types.DidChangeNotebookDocumentParams) -> None:
    server.cells_changed(parameters.notebook_document.uri)


@server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)
def _notebook_closed(parameters: types.DidCloseNotebookDocumentParams) -> None:
    server.closed(parameters.notebook_document.uri)


@server.feature(types.NOTEBOOK_DOCUMENT_DID_SAVE)
def _notebook_saved(parameters: types.DidSaveNotebookDocumentParams) -> None:
    server.reload()


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(parameters: types.HoverParams) -> types.Hover | None:
    uri = parameters.text_document.uri
    document = server.buffers.holding(uri)
    if document is None or parameters.position.line >= len(document.parts[uri]):
        return None
    positions = server.positions(document, uri)
    line, column = positions.from_editor(parameters.position)
    file = server.buffers.file_of(document)
    if file is None or (found := document.hover(file, line, column)) is None:
        return None
    ends = (positions.to_editor(line, end) for end in (found.column, found.end_column))
    return types.Hover(_markdown(found.text, found.remark), types.Range(*ends))


@server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
async def _inlay_hints(parameters: types.InlayHintParams) -> list[types.InlayHint]:
    uri, shown = parameters.text_document.uri, parameters.range
    is_early = await server.hints_come_early(uri)
    document = server.buffers.holding(uri)
    if document is None or (file := server.buffers.file_of(document)) is None:
        return []
    positions, kind = server.positions(document, uri), types.InlayHintKind.Type
    lines = positions.part[shown.start.line : shown.end.line + 1]
    return [
        types.InlayHint(positions.to_editor(hint.line, hint.column), hint.text, kind)
        for hint in (document.early_hints if is_early else document.hints)(file, lines)
    ]


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION,
    types.CodeActionOptions([actions.KIND, actions.FIX], resolve_provider=True),
)
async def _code_actions(parameters: types.CodeActionParams) -> list[types.CodeAction]:
    return await actions.offered(server, parameters)


@server.feature(types.CODE_ACTION_RESOLVE)
def _resolve(action: types.CodeAction) -> types.CodeAction:
    if action.edit is None and (reason := actions.add_edit(server, action)):
        server.tell(f"no annotation was added: {reason}", types.MessageType.Info)
    return action


def run(options: argparse.Namespace) -> int:
    # Unlike a single check, a server makes garbage: each old version of a buffer.
    gc.set_threshold(100_000, 2, 5)
    server.buffers.python = options.python
    server.start_io()
    assert isinstance(server.protocol, Protocol)
    return 0 if server.protocol.was_shut_down else 1


def _markdown(code: str, remark: str) -> types.MarkupContent:
    """Both quote the user's text, so they stand in fences that it cannot close."""
    fence = "`" * max(3, (code + remark).count("`") + 1)
    blocks = (("python", code), ("text", remark))
    text = "\n".join(f"{fence}{language}\n{body}\n{fence}" for language, body in blocks if body)
    return types.MarkupContent(types.MarkupKind.Markdown, text)
