"""Annotate packages that have tests, and see that nothing but their signatures has changed.

    python benchmarks/annotate/packages.py CHECKOUT:PACKAGE[:TESTS] ...

Each checkout is copied and formatted with ruff. It is annotated from its code alone, and then from
a run of its tests. Each time, the tests must pass as before, also with runtime checks on.
"""

import argparse
import ast
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from common import GRADTYPED

RUFF = [sys.executable, "-m", "ruff", "format", "--no-cache"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-rp", "-p", "no:cacheprovider"]
DIMS = re.compile(r"\b[A-Z]\w+\[[\w.]+, ['\"]([^'\"]*)['\"]\]")


def run(folder: Path, *words: str) -> tuple[str, float]:
    """Its output, and its CPU time."""
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    return done.stdout + done.stderr, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def passing(folder: Path, *words: str) -> set[str]:
    return set(re.findall(r"^PASSED (.*)", run(folder, *PYTEST, *words)[0], re.M))


def axes(folder: Path) -> Counter[str]:
    """`_` and `...` count as axes without a name."""
    nodes = (
        node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    )
    hints = (getattr(node, "annotation", None) or getattr(node, "returns", None) for node in nodes)
    dims = (found for hint in hints if hint for found in DIMS.findall(ast.unparse(hint)))
    return Counter(word for found in dims for word in found.split())


def measure(checkout: Path, package: str, tests: list[str], keep: Path) -> bool:
    plain = shutil.copytree(checkout, keep / package / "plain")
    run(plain, *RUFF, package)
    passed, is_sound = passing(plain, *tests), True
    _, checking = run(plain, *GRADTYPED, "check", "--no-cache", "-j1", package)
    for mode, command in ("code", []), ("run", ["--", *PYTEST, *tests]):
        copy = shutil.copytree(plain, plain.with_name(mode))
        output, seconds = run(copy, *GRADTYPED, "annotate", "--write", package, *command)
        (copy / "annotate.log").write_text(output)
        written = axes(copy / package) - axes(plain / package)
        broken = passed - passing(copy, *tests)
        refused = passed - passing(copy, f"--gradtyped={package}", *tests)
        reformatted = run(copy, *RUFF, "--check", package)[0].count("Would reformat")
        named = written.total() - written["_"] - written["..."]
        print(
            f"{package}, from the {mode}: {output.splitlines()[-1]}; {named} of {written.total()} "
            f"axes named; of {len(passed)} tests {len(broken)} break, {len(refused)} with checks "
            f"on; ruff changes {reformatted} files"
            + f"; {seconds / checking:.1f} times as long as check"
            * (not command),
            *sorted(broken | refused)[:5],
            sep="\n  ",
            flush=True,
        )
        is_sound &= bool(passed) and not (broken or refused or reformatted)
    return is_sound


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+", metavar="CHECKOUT:PACKAGE[:TESTS]")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the copies")
    args = parser.parse_args()
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        subjects = (subject.split(":") for subject in args.subjects)
        results = [
            measure(Path(c), p, tests, args.keep or Path(folder)) for c, p, *tests in subjects
        ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
