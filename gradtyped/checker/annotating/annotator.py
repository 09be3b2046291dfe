"""From files to the edits that annotate them. Nothing is written to disk here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker.annotating import surroundings
from gradtyped.checker.annotating.editing import Editor
from gradtyped.checker.annotating.edits import Edit, combined
from gradtyped.checker.annotating.readers import Readers
from gradtyped.checker.annotating.spelling import NameClash
from gradtyped.checker.annotating.style import style_in
from gradtyped.checker.annotating.verifying import Key, Verifier
from gradtyped.checker.insight.signatures.forms import arrays_in
from gradtyped.checker.insight.signatures.seen import SeenFile
from gradtyped.checker.insight.signatures.sharing import share
from gradtyped.checker.insight.signatures.slots import Slot
from gradtyped.checker.insight.signatures.suggestions import Suggestion, functions_in, suggest
from gradtyped.checker.project.file import File
from gradtyped.checker.project.project import Project
from gradtyped.checker.uses.stack import deep_recursion

# What a run says of one function can settle its callers. A second run must find nothing to add.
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
    edits: list[Edit]
    functions: dict[int, str]
    left_out: list[LeftOut]


def annotate(
    project: Project,
    files: Sequence[File],
    *,
    lines: range | None = None,
    seen: Mapping[Path, SeenFile] | None = None,
) -> list[Annotated]:
    """One result for each file, which must be Python source. The project stays as it is.

    With `lines`, only for the innermost function around each of them. `seen` is by `File.path`.
    """
    with deep_recursion():
        by_path = {file.path: file for file in files}

        def users(paths: list[Path]) -> list[Path]:
            found = surroundings.users(project, [by_path[path] for path in paths])
            # What a run has seen may be too narrow for any caller. What is proved is not.
            return [path for path in found if seen or path in by_path]

        verifier = Verifier(project, users)
        readers = Readers(project, files, surroundings.users(project, files))
        jobs = {
            file.path: _Job(project, file, lines, (seen or {}).get(file.path, SeenFile()), readers)
            for file in files
        }
        current = list(files)
        for _ in range(MAX_ROUNDS):
            found = {file: jobs[file.path].suggest(file) for file in current}
            share([each.names for suggestions in found.values() for each in suggestions])
            editors: dict[Path, Editor] = {}
            offered: dict[Key, Suggestion] = {}
            for file, suggestions in found.items():
                if (wanted := jobs[file.path].wanted(suggestions)) is not None:
                    editor = editors[file.path] = Editor(file, jobs[file.path].style)
                    fitted = jobs[file.path].fitted(editor, wanted)
                    offered |= {(file.path, each.position): each for each in fitted}
            accepted = verifier.accepted(
                editors, offered, lambda key, why: jobs[key[0]].leave_out(key[1], why)
            )
            if not accepted:
                break
            for path, edits in verifier.edits.items():
                jobs[path].rounds.append(edits)
            for path, position in accepted:
                jobs[path].accepted.add(position)
            current = [verifier.draft.open(path) for path, job in jobs.items() if job.has_calls]
        return [job.result() for job in jobs.values()]


class _Job:
    """The work on one file, over all rounds."""

    def __init__(
        self, project: Project, file: File, lines: range | None, seen: SeenFile, readers: Readers
    ) -> None:
        self.style = style_in(project.resolver.absolute(file.path).parent)
        self.rounds: list[list[Edit]] = []
        self.accepted: set[int] = set()
        self.has_calls = bool(seen.calls)
        self._file, self._seen = file, seen
        self._nodes = functions_in(file.tree)
        self._positions = {*range(len(self._nodes))} if lines is None else {*self._around(lines)}
        self._refusals = {at: readers.reason(node) for at, node in enumerate(self._nodes)}
        self._refusals |= dict.fromkeys(seen.scripted, "TorchScript has compiled it")
        self._reasons: dict[int, str] = {}

    def suggest(self, file: File) -> list[Suggestion]:
        """Of all functions, since the others have a say in the names."""
        return list(suggest(file.checker, file.module, self._seen))

    def wanted(self, suggestions: Sequence[Suggestion]) -> list[Suggestion] | None:
        found = []
        for each in (each for each in suggestions if each.position in self._positions):
            ready = each.with_slots(each.slots)
            refusal = each.refusal or self._refusals[each.position]
            if refusal and (ready.slots or (each.refusal and not each.slots)):
                self.leave_out(each.position, refusal)
            elif ready.slots:
                found.append(ready)
        return found or None

    def fitted(self, editor: Editor, suggestions: Sequence[Suggestion]) -> Iterator[Suggestion]:
        for each in suggestions:
            try:
                while each.slots and not editor.fits(each):
                    self.leave_out(each.position, f"it would not fit in {self.style.width} columns")
                    longest = max(each.slots, key=_length).name
                    each = each.with_slots([slot for slot in each.slots if slot.name != longest])
            except NameClash as error:
                self.leave_out(each.position, str(error))
            else:
                yield from [each] if each.slots else []

    def leave_out(self, position: int, reason: str) -> None:
        self._reasons.setdefault(position, reason)

    def result(self) -> Annotated:
        file = self._file

        def place(position: int) -> tuple[str, int]:
            node = self._nodes[position]
            return file.checker.name(file.module, node), node.lineno

        functions = {line: name for name, line in map(place, sorted(self.accepted))}
        left_out = [
            LeftOut(*place(position), reason, position in self.accepted)
            for position, reason in sorted(self._reasons.items())
        ]
        edits = combined(len(file.module.lines), self.rounds)
        return Annotated(file.path, file.module.text, edits, functions, left_out)

    def _around(self, lines: range) -> Iterator[int]:
        spans = [range(node.lineno, (node.end_lineno or 0) + 1) for node in self._nodes]
        for line in lines:
            yield from [position for position, span in enumerate(spans) if line in span][-1:]


def _length(slot: Slot) -> int:
    dims = (" ".join(array.words) for array in arrays_in(slot.form))
    return len(slot.name) + max(map(len, dims), default=0)
