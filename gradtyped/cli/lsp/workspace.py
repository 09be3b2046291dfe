"""The open buffers, and a project for each workspace folder."""

from collections.abc import Iterator
from pathlib import Path

from gradtyped.checker.api import DATA, File, Project, Unreadable, UsageError
from gradtyped.cli.lsp.document import Document, not_parsing
from gradtyped.cli.lsp.sweep import Job


class Workspace:
    def __init__(self) -> None:
        self.python: str | None = None
        self.folders: list[Path] = []
        self.documents: dict[str, Document] = {}
        # Why a folder's files cannot be checked.
        self.refusals: dict[Path, str] = {}
        # The last text that parsed, by resolved path.
        self._buffers: dict[Path, str] = {}
        self._projects: dict[Path, Project] = {}

    def change(self, uri: str, path: Path, text: str) -> None:
        self._edited(uri, path).change(uri, text)

    def change_cells(self, uri: str, path: Path, cells: dict[str, str | None]) -> None:
        document = self._edited(uri, path)
        if len(cells) != len(document.cells or ()):  # Messages name cells by their numbers.
            self.reload()
        document.change_cells(cells)

    def holding(self, uri: str) -> Document | None:
        """The file at an address, or the notebook that has a cell there."""
        return next((each for each in self.documents.values() if uri in each.parts), None)

    def _edited(self, uri: str, path: Path) -> Document:
        if uri not in self.documents:
            self.documents[uri] = Document(path)
            self.reload()
        # Most recently edited first, which is the order of checking.
        self.documents = {uri: self.documents[uri]} | self.documents
        return self.documents[uri]

    def close(self, uri: str) -> None:
        if closed := self.documents.pop(uri, None):
            self._buffers.pop(closed.path.resolve(), None)
            self.reload()

    def reload(self) -> None:
        """Read the settings, the stubs and every file again when they are next needed."""
        self._projects, self.refusals = {}, {}

    def check(self) -> Iterator[str]:
        """Renew all diagnostics in small steps. Each yields the buffer that it was about."""
        changed: set[str] = set()
        for uri, document in list(self.documents.items()):
            if file := self.file_of(document):
                yield from (uri for _ in document.check(file, changed))
            elif self.project_of(document) is None:
                document.diagnostics = []
            yield uri

    def name_axes(self) -> Iterator[None]:
        """Renew the names in the hints, in small steps."""
        for document in list(self.documents.values()):
            if file := self.file_of(document):
                yield from document.name_axes(file)

    def job(self) -> Job:
        """For a check of the files that are not open."""
        code = {str(p): text for p, text in self._buffers.items() if p.suffix != ".ipynb"}
        data = {str(path): text for path, text in DATA.unsaved.items()}
        return Job([*map(str, self.folders)], self.python, code, data)

    def file_of(self, document: Document) -> File | None:
        """The last version of a buffer that parsed, with all that it imports up to date."""
        for other in self.documents.values():
            if not other.was_parsed:
                self._parse(other)
        project = self.project_of(document)
        if project is None or document.path.resolve() not in self._buffers:
            return None
        # Reading the installed packages again would slow each keystroke; a save does that.
        try:
            project.refresh(installed=False)
            return project.open(document.path, cells=document.good_cells)
        except UsageError as error:
            self._refuse(project, error)
            return None

    def _refuse(self, project: Project, error: UsageError) -> None:
        self.refusals[project.folder] = str(error)
        del self._projects[project.folder]

    def unreadable_imports(self) -> Iterator[Unreadable]:
        """An open buffer that does not parse has its own diagnostic."""
        opened = {document.path.resolve() for document in self.documents.values()}
        for project in self._projects.values():
            for error in project.unreadable_imports():
                if (project.folder / error.path).resolve() not in opened:
                    yield error

    def project_of(self, document: Document) -> Project | None:
        """As if `gradtyped check` ran in the nearest workspace folder, or else beside the file."""
        above = document.path.parents
        folder = next((folder for folder in above if folder in self.folders), document.path.parent)
        if folder not in self._projects and folder not in self.refusals:
            try:
                self._projects[folder] = Project(
                    folder=folder, python=self.python, buffers=self._buffers, observe=True
                )
            except UsageError as error:
                self.refusals[folder] = str(error)
        return self._projects.get(folder)

    def _parse(self, document: Document) -> None:
        if (project := self.project_of(document)) is None:
            return
        document.was_parsed = True
        document.syntax_error = None if document.cells is None else document.syntax_error
        try:
            project.edit(document.path, document.code)
        except UsageError as error:
            document.was_parsed = False
            self._refuse(project, error)
        except Unreadable as error:
            line = min(max(error.line or 1, 1), len(document.lines))
            document.syntax_error = not_parsing(line, error.cause)
