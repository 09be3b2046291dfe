"""Trying edits on a draft of the project, and taking back those that bring new errors."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker.annotating.editing import Editor
from gradtyped.checker.annotating.edits import Edit, applied
from gradtyped.checker.insight.signatures.slots import RETURN
from gradtyped.checker.insight.signatures.suggestions import Suggestion, functions_in
from gradtyped.checker.project.errors import Unreadable
from gradtyped.checker.project.project import Project
from gradtyped.checker.state.codes import Code

# A file, and the position of a function in it.
Key = tuple[Path, int]


class Error(NamedTuple):
    """It is known by the function that it stands in and by its line's text, which no edit moves."""

    path: Path
    position: int | None
    text: str
    code: Code | None


class Verifier:
    """No new error may appear in an edited file, nor in the `users` of those."""

    def __init__(self, project: Project, users: Callable[[list[Path]], Sequence[Path]]) -> None:
        self.draft = project.draft()
        # What the draft holds of the last suggestions.
        self.edits: dict[Path, list[Edit]] = {}
        self._project = project
        self._users = users
        self._known: dict[Path, Mapping[Error, str]] = {}

    def accepted(
        self,
        editors: Mapping[Path, Editor],
        suggestions: Mapping[Key, Suggestion],
        on_objection: Callable[[Key, str], None],
    ) -> dict[Key, Suggestion]:
        """What is left of the suggestions once nothing new is reported. The draft holds it."""
        kept = dict(suggestions)
        self._apply(editors, kept)
        edited = [path for path, edits in self.edits.items() if edits]
        doubted = [*edited, *self._users(edited)]
        while kept and (errors := dict(self._new_errors(doubted))):
            inside = {
                (error.path, error.position): (error, message)
                for error, message in reversed(errors.items())
                if error.position is not None and (error.path, error.position) in kept
            }
            first = next(iter(errors.items()))
            culprits = inside or {self._culprit(editors, kept, first[0]): first}
            for key, (error, message) in culprits.items():
                where = "" if error.path == key[0] else f" in {error.path}"
                on_objection(key, f"the checker would report{where}: {message}")
                at_a_return = error.text.startswith("return") or not inside
                kept[key] = _weakened(kept[key], at_a_return=at_a_return)
            kept = {key: suggestion for key, suggestion in kept.items() if suggestion.slots}
            self._apply(editors, kept)
            # To take an annotation away adds no error elsewhere.
            doubted = list(dict.fromkeys(error.path for error in errors))
        return kept

    def _culprit(
        self, editors: Mapping[Path, Editor], kept: Mapping[Key, Suggestion], error: Error
    ) -> Key:
        """The suggestion with which the error appears, as they are applied one after another."""
        used = {module.path for module in self.draft.open(error.path).used_modules()}
        keys = [key for key in kept if self.draft.resolver.absolute(key[0]) in used] or list(kept)

        def appears(last: int) -> bool:
            later = set(keys[last + 1 :])
            self._apply(editors, {key: each for key, each in kept.items() if key not in later})
            return error in dict(self._new_errors([error.path]))

        return keys[bisect_left(range(len(keys) - 1), True, key=appears)]

    def _apply(self, editors: Mapping[Path, Editor], kept: Mapping[Key, Suggestion]) -> None:
        by_path: dict[Path, list[Suggestion]] = {path: [] for path in editors}
        for (path, _), suggestion in kept.items():
            by_path[path].append(suggestion)
        self.edits = {path: editors[path].edits(found) for path, found in by_path.items()}
        for path, edits in self.edits.items():
            self.draft.edit(path, "\n".join(applied(editors[path].lines, edits)))

    def _new_errors(self, paths: Iterable[Path]) -> Iterator[tuple[Error, str]]:
        for path in paths:
            for error, message in _errors(self.draft, path):
                if path not in self._known:
                    self._known[path] = dict(_errors(self._project, path))
                if error not in self._known[path]:
                    yield error, message


def _weakened(suggestion: Suggestion, *, at_a_return: bool) -> Suggestion:
    """One step of: the result goes, then the further arguments, then everything."""
    arguments = [slot for slot in suggestion.slots if slot.name != RETURN]
    if at_a_return and len(arguments) < len(suggestion.slots):
        return suggestion.with_slots(arguments)
    first = [slot for slot in arguments if slot.name == arguments[0].name]
    return suggestion.with_slots(first if len(first) < len(arguments) else [])


def _errors(project: Project, path: Path) -> Iterator[tuple[Error, str]]:
    try:
        file = project.open(path)
    except Unreadable:
        return
    errors = [found for found in file.diagnostics() if found.severity == "error"]
    functions = functions_in(file.tree) if errors else []
    for found in errors:
        around = (
            i for i, f in enumerate(functions) if f.lineno <= found.line <= (f.end_lineno or 0)
        )
        text = file.module.lines[found.line - 1].strip()
        yield Error(path, max(around, default=None), text, found.code), found.message
