"""From files to their annotated text. Nothing is written to disk here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker.annotating import loads, scripting, surroundings
from gradtyped.checker.annotating.editing import Editor, SignatureEditor, Uneditable
from gradtyped.checker.annotating.spelling import NameClash
from gradtyped.checker.annotating.verifying import Key, Verifier
from gradtyped.checker.insight.signatures.seen import SeenFile
from gradtyped.checker.insight.signatures.sharing import share
from gradtyped.checker.insight.signatures.suggestions import Suggestion, functions_in, suggest
from gradtyped.checker.project.file import File
from gradtyped.checker.project.project import Project
from gradtyped.checker.uses.stack import deep_recursion

# One function's annotations can settle its callers'. A second run must find nothing to add.
MAX_ROUNDS = 8


class LeftOut(NamedTuple):
    """`line` is that of the `def`, before the edit. Some of it was written if `in_part`."""

    name: str
    line: int
    reason: str
    in_part: bool = False


@dataclass
class Annotated:
    """`functions` holds the name of each that has gained an annotation, by its line before."""

    path: Path
    before: str
    text: str
    functions: dict[int, str] = field(default_factory=dict)
    # The lines at which a load has gained a `gt.check`.
    checks: list[int] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def annotate(
    project: Project,
    files: Sequence[File],
    *,
    lines: range | None = None,
    seen: Mapping[Path, SeenFile] | None = None,
    checks_users: bool = True,
) -> list[Annotated]:
    """One result for each file, which must be Python source. The project stays as it is.

    With `lines`, only for the innermost function around each of them. `seen` is by `File.path`.
    With `checks_users`, the files that use these must not gain an error either.
    """
    with deep_recursion():
        users = surroundings.users(project, files)
        verifier = Verifier(project, [*(file.path for file in files), *users * checks_users])
        scripted = surroundings.scripted(project, files, users)
        jobs = [
            _Job(file, lines, (seen or {}).get(file.path, SeenFile()), scripted) for file in files
        ]
        by_path = {job.file.path: job for job in jobs}
        for job in jobs:
            job.check_loads(verifier)
        for _ in range(MAX_ROUNDS):
            editors: dict[Path, Editor] = {}
            suggestions: dict[Key, Suggestion] = {}
            for path, job in by_path.items():
                editor, found = job.suggest(verifier.draft)
                editors |= {path: editor} if editor else {}
                suggestions |= {(path, suggestion.position): suggestion for suggestion in found}
            share([suggestion.names for suggestion in suggestions.values()])
            accepted = verifier.accepted(
                editors, suggestions, lambda key, why: by_path[key[0]].leave_out(key[1], why)
            )
            for key, suggestion in accepted.items():
                by_path[key[0]].accept(suggestion, is_whole=suggestion is suggestions[key])
            if not accepted:
                break
        return [job.result(verifier.draft) for job in jobs]


class _Job:
    """The work on one file, over all rounds."""

    def __init__(
        self, file: File, lines: range | None, seen: SeenFile, scripted: scripting.Scripted
    ) -> None:
        self.file = file
        self._seen = seen
        self._nodes = functions_in(file.tree)
        self._positions = {*range(len(self._nodes))} if lines is None else {*self._around(lines)}
        self._scripted = seen.scripted | {
            at for at, node in enumerate(self._nodes) if node in scripted
        }
        self._reasons: dict[int, str] = {}
        self._accepted: set[int] = set()
        self._checks: list[int] = []
        self._refused_checks: list[LeftOut] = []

    def check_loads(self, verifier: Verifier) -> None:
        path, module = self.file.path, self.file.module
        # No function has a negative position, so none is blamed in a load's place.
        found = {(path, ~s.position): s for s in loads.suggest(module, self._seen.loads)}

        def refuse(key: Key, reason: str) -> None:
            self._refused_checks.append(LeftOut("a gt.check", found[key].names.line, reason))

        try:
            editors = {path: loads.LoadEditor(module.text, module.tree)} if found else {}
            self._checks = [
                s.names.line for s in verifier.accepted(editors, found, refuse).values()
            ]
        except (Uneditable, NameClash) as error:
            for key in found:
                refuse(key, str(error))

    def suggest(self, draft: Project) -> tuple[Editor | None, list[Suggestion]]:
        file, found = draft.open(self.file.path), []
        for suggestion in suggest(file.checker, file.module, self._seen, self._positions):
            if suggestion.position in self._scripted:
                self._give_up(suggestion, "TorchScript may compile it, and refuses such types")
            elif suggestion.refusal:
                self._give_up(suggestion, suggestion.refusal)
            else:
                found.append(suggestion)
        try:
            editor = SignatureEditor(file.module.text, file.tree) if found else None
            if editor:
                editor.edited(found)
        except (Uneditable, NameClash) as error:
            for suggestion in found:
                self._give_up(suggestion, str(error))
            return None, []
        return editor, found

    def leave_out(self, position: int, reason: str) -> None:
        self._reasons.setdefault(position, reason)

    def accept(self, suggestion: Suggestion, *, is_whole: bool) -> None:
        if is_whole and suggestion.position not in self._accepted:
            self._reasons.pop(suggestion.position, None)  # Another function was at fault.
        self._accepted.add(suggestion.position)

    def result(self, draft: Project) -> Annotated:
        file = self.file

        def place(position: int) -> tuple[str, int]:
            node = self._nodes[position]
            return file.checker.name(file.module, node), node.lineno

        text = draft.read(file.path) if self._accepted or self._checks else file.module.text
        functions = {line: name for name, line in map(place, sorted(self._accepted))}
        left_out = [
            LeftOut(*place(position), reason, position in self._accepted)
            for position, reason in sorted(self._reasons.items())
        ]
        return Annotated(
            file.path,
            file.module.text,
            text,
            functions,
            self._checks,
            self._refused_checks + left_out,
        )

    def _give_up(self, suggestion: Suggestion, reason: str) -> None:
        self.leave_out(suggestion.position, reason)
        self._positions.discard(suggestion.position)

    def _around(self, lines: range) -> Iterator[int]:
        spans = [range(node.lineno, (node.end_lineno or 0) + 1) for node in self._nodes]
        for line in lines:
            yield from [position for position, span in enumerate(spans) if line in span][-1:]
