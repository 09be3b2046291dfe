"""Reading what the probed processes have found."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gradtyped.checker.api import Code, Diagnostic, File, Project, Unreadable


class Verdicts:
    """`skipped` and `unknown` hold a place and a note, for a call and for a change of one."""

    def __init__(self, project: Project, folder: Path) -> None:
        self._project = project
        lines = (
            line for file in folder.glob("*.jsonl") for line in file.read_bytes().splitlines(True)
        )
        # Processes come in any order, and one that was killed may have left half a line.
        self._results = sorted((json.loads(x) for x in {*lines} if x.endswith(b"\n")), key=_order)
        self.gpu = next((result["gpu"] for result in self._results if "gpu" in result), None)
        varied = [result for result in self._results if "subject" in result]
        first = [result for result in varied if result["change"] == "defaults"]
        self.calls = sum("unknown" not in result for result in first)
        self.changes = len(varied) - len(first)
        self.skipped = [self._note(result) for result in first if "unknown" in result]
        self.unknown = [self._note(r) for r in varied if "unknown" in r and "words" in r]

    def errors(self) -> Iterator[tuple[File, Diagnostic]]:
        """One for each line and code, after the settings and the ignore comments."""
        found: dict[str, dict[tuple[int, str], Diagnostic]] = {}
        for result in (result for result in self._results if result.get("finding")):
            (path, line, column, end_line, end_column), code, message = result["finding"]
            words = result.get("words", "on a GPU")
            notes = (f"fails for {result['use']} {words}".rstrip(),) if "use" in result else ()
            span = line, column, end_line or line, end_column
            error = Diagnostic(*span, "error", message, Code(code), notes)
            found.setdefault(path, {}).setdefault((line, code), error)
        for path, errors in sorted(found.items()):
            with suppress(Unreadable):  # The command itself may have removed it.
                file = self._project.open(self._project.shown(Path(path)))
                yield from ((file, error) for error in file.unsuppressed(sorted(errors.values())))

    def _note(self, result: dict[str, Any]) -> tuple[str, str]:
        path, line, name = result["subject"]
        what = f"no verdict on {name} {result['words']}" if "words" in result else f"skipped {name}"
        return f"{self._project.shown(Path(path))}:{line}", f"{what.rstrip()}: {result['unknown']}"


def _order(result: dict[str, Any]) -> tuple[object, ...]:
    """The use that can be written in full, and in the fewest words, stands for its mistake."""
    use = result.get("use", "")
    return "..." in use, len(use), result.get("subject", []), json.dumps(result)
