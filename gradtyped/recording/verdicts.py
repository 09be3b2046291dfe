"""Reading what the probed processes have found."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gradtyped.checker.api import COLUMNS, Code, Diagnostic, File, Project, Unreadable, Use

Result = dict[str, Any]


def results_in(folder: Path) -> list[Result]:
    """A process that is still running, or was killed, may have left half a line."""
    lines = (line for file in folder.glob("*.jsonl") for line in file.read_bytes().splitlines(True))
    return [json.loads(line) for line in {*lines} if line.endswith(b"\n")]


class Verdicts:
    """`skipped` and `unknown` hold a place and a note, for a call and for a change of one."""

    def __init__(self, project: Project, results: list[Result]) -> None:
        self._project, self._results = project, sorted(results, key=_order)
        self.gpu = next((result["gpu"] for result in self._results if "gpu" in result), None)
        varied = self._varied = [result for result in self._results if "subject" in result]
        first = [result for result in varied if result["change"] == "defaults"]
        self.calls = sum("unknown" not in result for result in first)
        self.changes = len(varied) - len(first)
        self.skipped = [self._note(result) for result in first if "unknown" in result]
        self.unknown = [self._note(r) for r in varied if "unknown" in r and "words" in r]

    def errors(self) -> Iterator[tuple[File, Diagnostic, Path | None]]:
        """One for each line and code, after settings and ignore comments, with its use's file."""
        found: dict[str, dict[tuple[int, str], Result]] = defaultdict(dict)
        for result in (result for result in self._results if result.get("finding")):
            (path, line, *_), code, *_ = result["finding"]
            found[path].setdefault((line, code), result)
        for path, results in sorted(found.items()):
            with suppress(Unreadable):  # The command itself may have removed it.
                file = self._project.open(self._project.shown(Path(path)))
                for _, result in sorted(results.items()):
                    home = Path(result["use"]["file"]) if "use" in result else None
                    yield from ((file, e, home) for e in file.unsuppressed([self._error(result)]))

    def table(self) -> list[dict[str, Any]]:
        """A row for each model, as `coverage` has."""
        models: dict[tuple[str, str], list[Result]] = defaultdict(list)
        for result in self._varied:
            path, _, name = result["subject"]
            if name.endswith(".forward"):
                models[name.removesuffix(".forward"), path].append(result)
        return [
            {"name": name} | {column: _cell(column, results) for column in COLUMNS}
            for (name, _), results in sorted(models.items())
        ]

    def _error(self, result: Result) -> Diagnostic:
        (_, line, column, end_line, end_column), code, message, raises = result["finding"]
        error = Diagnostic(line, column, end_line or line, end_column, "error", message, Code(code))
        if "use" not in result:
            return error
        use = self._use(result["use"])
        note = f"{'fails' if raises else 'shows'} for {use}"
        # A test of it fails only if the call raises, and a backward pass needs one tensor.
        is_testable = raises and result["use"]["is_whole"] and result["use"].get("goes_back", True)
        return error._replace(notes=(note,), use=use if is_testable and use.module else None)

    def _use(self, written: dict[str, Any]) -> Use:
        module = ""
        with suppress(Unreadable):
            module = self._project.open(Path(written["file"])).module.name
        use = Use(module, written["build"], written["method"], tuple(written["arguments"]))
        use = use._replace(imports=tuple(written["imports"]), set_up=written["set_up"])
        use = use._replace(
            device=written["device"].partition(":")[0], precision=written["precision"]
        )
        if written.get("goes_back"):
            return Use(module, f"{use.expression}.sum()", "backward", imports=use.imports)
        return use

    def _note(self, result: Result) -> tuple[str, str]:
        path, line, name = result["subject"]
        what = f"no verdict on {name} {result['words']}" if "words" in result else f"skipped {name}"
        return f"{self._project.shown(Path(path))}:{line}", f"{what.rstrip()}: {result['unknown']}"


def _cell(column: str, results: list[Result]) -> dict[str, str]:
    own = [result for result in results if result["change"] == column]
    for (path, line, *_), *_ in (result["finding"] for result in own if result.get("finding")):
        return {"verdict": "fails", "place": f"{os.path.basename(path)}:{line}"}
    is_unknown = any("unknown" in result for result in own)
    return {"verdict": "unknown" if is_unknown else "works" if own else "not tried", "place": ""}


def _order(result: Result) -> tuple[object, ...]:
    """The use that can be written in full, and in the fewest words, stands for its mistake."""
    use = result.get("use", {})
    return not use.get("is_whole"), len(str(use)), result.get("subject", []), json.dumps(result)
