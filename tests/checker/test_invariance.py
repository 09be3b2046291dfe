"""What does not change a program's meaning does not change its errors."""

import ast
import random
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from gradtyped.checker.api import check_source

BENCHMARK = Path(__file__).parents[2] / "benchmarks/shape_bugs"
# Names and comments that could pass for evidence of an axis, a device or a rank.
NAMES = ["b", "n", "B", "batch", "batch_size", "bs", "t", "d", "h", "w", "device", "mask", "tmp"]
COMMENTS = ["# (b, t, d)", "# [B, C, H, W]", "# on the CPU only", "# should fail", "# TODO"]


def mutants(count):
    """Programs with one planted mistake each."""
    found = []
    for path in sorted(BENCHMARK.glob("*/*.py")):
        for bug in tomllib.loads(path.with_suffix(".toml").read_text())["bug"]:
            text = path.read_text().replace(bug["old"], bug["new"])
            found.append(pytest.param(text, id=f"{path.stem}-{bug['id']}"))
    return random.Random(0).sample(found, count)


def verdicts(source):
    """The code of each error, with the function that it lies in."""
    units = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef)]
    return Counter(
        (d.code, *(u.name for u in units if u.lineno <= d.line <= u.end_lineno))
        for d in check_source(source)
        if d.severity == "error"
    )


def unannotated(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.arg) and "Tensor" in ast.unparse(node):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return ast.unparse(tree)


def renamed(source, draw):
    tree = ast.parse(source)
    for function in (n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)):
        parts = list(ast.walk(function))
        names = [n for n in parts if isinstance(n, ast.Name)]
        kept = {n.arg for n in parts if isinstance(n, ast.arg)}
        kept |= {name for n in parts for name in getattr(n, "names", ())}
        local = sorted({n.id for n in names if isinstance(n.ctx, ast.Store)} - kept)
        free = [name for name in NAMES if name not in kept | {n.id for n in names} - {*local}]
        free = draw.sample(free, len(free)) + [f"local_{i}" for i in range(len(local))]
        new = dict(zip(draw.sample(local, len(local)), free, strict=False))
        for node in names:
            node.id = new.get(node.id, node.id)
    return ast.unparse(tree)


def commented(source, draw):
    lines = source.splitlines()
    simple = (n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Assign | ast.Return))
    for line in {node.end_lineno - 1 for node in simple}:
        lines[line] += f"  {draw.choice(COMMENTS)}"
    return "\n".join([draw.choice(COMMENTS), *lines])


def reordered(source, draw):
    """Shuffles the plain methods of each class, and each run of plain functions."""
    tree = ast.parse(source)
    for body in (n.body for n in ast.walk(tree) if isinstance(n, ast.Module | ast.ClassDef)):
        run = []
        for position, node in enumerate([*body, None]):
            if isinstance(node, ast.FunctionDef) and not node.decorator_list:
                run.append(node)
            else:
                body[position - len(run) : position] = draw.sample(run, len(run))
                run = []
    return ast.unparse(tree)


@pytest.mark.parametrize("source", mutants(12))
def test_spelling_and_order_change_no_verdict(source):
    source, draw = unannotated(source), random.Random(source)
    usual = verdicts(source)
    for change in renamed, commented, reordered:
        assert verdicts(change(source, draw)) == usual, change.__name__


@pytest.mark.parametrize("source", mutants(12))
def test_annotations_lose_no_error(source):
    assert bool(verdicts(source)) >= bool(verdicts(unannotated(source)))
