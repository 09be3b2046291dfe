"""`--reproduce`: a pytest file for each error whose use can be built."""

import ast
import builtins
import hashlib
import os
import re
from pathlib import Path

from gradtyped.checker.api import Diagnostic, UsageError, Use

_TEST = """\
# A regression test for {place}, written by `gradtyped check --reproduce`:
# {message}{advice}
{sys}from pathlib import Path

ROOT = (Path(__file__).parent / {root!r}).resolve()


def test_{name}(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
{body}
"""
_MOCKS = "\n# Each Mock() stands for a value that is not known. Mended code may need a real one."


def write_test(folder: Path, path: Path, faulty: Path, error: Diagnostic) -> Path | None:
    """`path` has the use, and `faulty` the error. A test that is already there stays as it is."""
    use = error.use
    if use is None or "..." in use.sequel or path.suffix != ".py":
        return None
    name = re.sub(r"\W+", "_", f"{path.stem}_{use.build.partition('(')[0]}_{use.method}")
    name, digest = name.strip("_").lower(), hashlib.sha256(repr(use).encode()).hexdigest()[:6]
    root = path.absolute().parents[use.module.count(".") + (path.stem == "__init__")]
    relative = path.absolute().relative_to(root)
    lines = _prepared(use, _call(use) if use.build else _program(use, relative))
    if root != Path.cwd() and root.is_relative_to(Path.cwd()):  # It may lie in a namespace package.
        lines.insert(0, f"monkeypatch.syspath_prepend(ROOT / {os.path.relpath('.', root)!r})")
    text = _TEST.format(
        place=ascii(f"{Path(os.path.relpath(faulty, root)).as_posix()}:{error.line}")[1:-1],
        message=ascii(error.message)[1:-1],
        advice="" if use.is_complete else _MOCKS,
        root=Path(os.path.relpath(root, folder)).as_posix(),
        name=name,
        sys="import sys\n" * bool(use.breaks or not use.build),
        body="\n".join(f"    {line}".rstrip() for line in lines),
    )
    test = folder / f"test_{name}_{digest}.py"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not test.exists():
            test.write_text(text, "utf-8")
    except OSError as problem:
        raise UsageError(f"cannot write {test}: {problem.strerror}") from None
    return test


def _call(use: Use) -> list[str]:
    named = {node.id for node in ast.walk(ast.parse(use.expression)) if isinstance(node, ast.Name)}
    own = named - {"torch", *(path.partition(".")[0] for path in use.imports), *dir(builtins)}
    lines = [] if use.is_complete else ["from unittest.mock import Mock", ""]
    lines += [f"import {module}" for module in ("torch", *use.imports)]
    imports = [f"from {use.module} import {', '.join(sorted(own))}"]
    if not all(part.isidentifier() for part in use.module.split(".")):
        imports = [f"{name} = __import__({use.module!r}).{name}" for name in sorted(own)]
    has_no_storage = use.is_large and use.device == "cpu"  # Its weights would take gigabytes.
    call = [use.with_holes_as("Mock()")]
    call = _within('torch.device("meta")', call) if has_no_storage else call
    return [*lines, *imports, "", "torch.manual_seed(0)", *call]


def _program(use: Use, script: Path) -> list[str]:
    argv = f'monkeypatch.setattr(sys, "argv", {[script.as_posix(), *use.arguments]!r})'
    run = f'runpy.run_module({use.module!r}, run_name="__main__")'
    return ["import runpy", "", "monkeypatch.chdir(ROOT)", argv, run]


def _prepared(use: Use, lines: list[str]) -> list[str]:
    if use.breaks:
        home, _, definition = use.breaks.partition(":")
        modules = sorted({use.module, home})
        fresh = [f"monkeypatch.delitem(sys.modules, {name!r}, raising=False)" for name in modules]
        hook = f"gradtyped.install_import_hook({home!r}, only={definition!r})"
        lines = ["import gradtyped", "", *fresh, *_within(hook, lines)]
    if use.device == "cpu" and not use.meets_a_gpu:
        return lines
    return ["from gradtyped.probing.gpu import available", "", *_within("available()", lines)]


def _within(manager: str, lines: list[str]) -> list[str]:
    return [f"with {manager}:", *(f"    {line}" for line in lines)]
