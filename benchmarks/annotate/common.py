"""What the benchmarks of `gradtyped annotate` share. They run it as a user does."""

import ast
import json
import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1]
GRADTYPED = [sys.executable, "-m", "gradtyped"]


def annotate(folder: Path, paths: list, command: list, env: dict | None = None) -> list[str]:
    """Annotate from one run of the command, if any, and give the notes on what was left out."""
    words = [*GRADTYPED, "annotate", "--write", *paths, *["--"] * bool(command), *command]
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode or (command and "\nRecorded " not in f"\n{done.stderr}"):
        sys.exit(f"annotate did not finish: {done.stderr[-1500:]}")
    return [line for line in done.stderr.splitlines() if ": note: left out" in line]


def first_errors(folder: Path, arguments: list, env: dict | None = None) -> dict[str, str]:
    """The first error of each file that has one, by the file's name."""
    words = [*GRADTYPED, "check", "--output", "json", *arguments]
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(f"check did not finish: {done.stderr[-1500:]}")
    errors: dict[str, str] = {}
    for found in map(json.loads, done.stdout.splitlines()):
        if found["severity"] == "error":
            errors.setdefault(Path(found["file"]).name, f"line {found['line']}: {found['message']}")
    return errors


def with_signatures_of(annotated: str, source: str) -> str:
    """A changed copy of a program, with the annotations that the program has been given."""
    tree, model = ast.parse(source), ast.parse(annotated)
    for function, other in zip(_functions(tree), _functions(model), strict=True):
        function.returns = other.returns
        for parameter, typed in zip(_parameters(function), _parameters(other), strict=True):
            parameter.annotation = typed.annotation
    kinds = ast.Import | ast.ImportFrom | ast.If
    imports = [n for n in model.body if isinstance(n, kinds) and "__main__" not in ast.unparse(n)]
    known = {ast.unparse(node) for node in tree.body}
    at = next(
        i for i, node in enumerate(tree.body) if isinstance(node, ast.Import | ast.ImportFrom)
    )
    tree.body[at + 1 : at + 1] = [node for node in imports if ast.unparse(node) not in known]
    return ast.unparse(tree)


def _functions(tree: ast.Module) -> list[ast.FunctionDef]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]


def _parameters(function: ast.FunctionDef) -> list[ast.arg]:
    return [node for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]
