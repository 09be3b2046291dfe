"""Running the tests that `gradtyped check --reproduce` writes, to see where each one fails."""

import ast
import multiprocessing
import re
import runpy
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from traceback import extract_tb

import pytest

from gradtyped import TensorTypeError

SECONDS = 60
CONFIRMED = "fails there"


def outcomes(folder: Path, tests: Path) -> Iterator[tuple[str, str]]:
    """The place that each test is for, as "timm/models/coat.py:178", and what it does."""
    for test in sorted(tests.glob("test_*.py")):
        file, line = re.findall(r"test for (\S+):(\d+),", test.read_text())[0]
        with suppress(Exception):  # Once for all the forks. The test itself will say what fails.
            import_module(file.removesuffix(".py").removesuffix("/__init__").replace("/", "."))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                outcome = pool.apply_async(_outcome, (test, folder / file, int(line))).get(SECONDS)
            except multiprocessing.TimeoutError:
                outcome = "takes too long"
        yield f"{file}:{line}", outcome


def _outcome(test: Path, file: Path, line: int) -> str:
    (run,) = (value for name, value in runpy.run_path(str(test)).items() if name[:5] == "test_")
    try:
        run(pytest.MonkeyPatch())
    except (Exception, SystemExit) as error:
        steps = [
            (Path(step.filename), step.lineno or 0) for step in extract_tb(error.__traceback__)
        ]
        name, lines = _around(file, line)
        is_there = any(path == file and number in lines for path, number in steps)
        # A result is checked once its function has returned.
        is_there |= isinstance(error, TensorTypeError) and bool(
            re.search(f"{name}: the result", str(error))
        )
        is_there &= "Mock" not in str(error)  # Then it is a stand-in that fails.
        path, number = ([step for step in steps if step[0] == file] or steps)[-1]
        where = CONFIRMED if is_there else f"fails elsewhere, at {path.name}:{number}"
        return f"{where}: {type(error).__name__}: {' '.join(str(error).split())[:140]}"
    return "passes"


def _around(file: Path, line: int) -> tuple[str, range]:
    """The function that the line lies in, and the lines of its statement."""
    nodes = (node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.stmt))
    holding = [node for node in nodes if node.lineno <= line <= (node.end_lineno or 0)]
    names = [node.name for node in holding if isinstance(node, ast.FunctionDef)] or ["<module>"]
    last = holding[-1]
    return names[-1], range(
        last.lineno, (line if hasattr(last, "body") else last.end_lineno or line) + 1
    )
