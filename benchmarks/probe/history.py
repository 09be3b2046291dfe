"""How many bugs that people made does `probe` expose, with no call written by hand?

    python -m benchmarks.probe.history CASES CLONES WORK

The passing calls come from the commit before the fix: the defaults that `probe PATHS` builds, and
the test file that names the most of what the case's files define. A case counts as run if one call
was probed, and as exposed if the fix takes an error away. Read each: the reason may be wrong.
"""

import ast
import json
import re
import subprocess
import sys
import tomllib
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from benchmarks.history.score import clone_of, export, lines_after
from benchmarks.probe.suites import offline, pytest_of
from gradtyped.recording.command import is_test

SECONDS = "100"


def top_level(tree, files):
    for file in files:
        try:
            yield from ast.parse((tree / file).read_bytes()).body
        except (OSError, SyntaxError):
            continue


def can_be_imported(tree, files):
    """As far as their own imports tell."""
    own = {part for path in tree.rglob("*.py") for part in (*path.parts, path.stem)}
    for node in top_level(tree, files):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
        if any(top not in own and not find_spec(top) for top in (n.split(".")[0] for n in names)):
            return False
    return True


def commands(tree, files):
    kinds = ast.FunctionDef, ast.ClassDef
    defined = {node.name for node in top_level(tree, files) if isinstance(node, kinds)}
    tests = sorted(path for path in tree.rglob("*test*.py") if is_test(path.relative_to(tree)))
    words = {test: set(re.findall(r"\w+", test.read_text(errors="replace"))) for test in tests}
    best = max(tests, key=lambda test: len(words[test] & defined), default=None)
    yield []
    if best and words[best] & defined:
        yield ["--", *pytest_of([str(best.relative_to(tree))])]


def probed(tree, files, command):
    """The errors, and whether any call was probed."""
    (tree / ".git").mkdir(exist_ok=True)
    probe = [sys.executable, "-m", "gradtyped", "probe", "--output=json", "--stop-after", SECONDS]
    done = subprocess.run(
        [*probe, *files, *command], cwd=tree, env=offline(tree), capture_output=True, text=True
    )
    (tree.parent / f"{tree.name}-{len(command)}.log").write_text(done.stderr + done.stdout)
    errors = [json.loads(line) for line in done.stdout.splitlines()]
    return errors, done.returncode != 2


def score(case, clone, folder):
    before, files = export(clone, case["fix"] + "^", folder / "before"), case["files"]
    verdict = "not run"
    for command in commands(before, files) if can_be_imported(before, files) else ():
        errors, has_run = probed(before, files, command)
        verdict = "missed" if has_run else verdict
        if errors:
            after = export(clone, case["fix"], folder / "after")
            standing, has_run = probed(after, files, command)
            for error in errors if has_run else ():
                lines = lines_after(before / error["file"], after / error["file"], error["line"])
                if not any(s["code"] == error["code"] and s["line"] in lines for s in standing):
                    return f"exposed  {error['file']}:{error['line']}: {error['message']}"
    return verdict


def main():
    cases, clones, work = map(Path, sys.argv[1:])
    counts = Counter()
    for case in sorted(tomllib.loads(cases.read_text())["case"], key=lambda case: case["fix"]):
        folder = work.resolve() / f"{case['repo'].replace('/', '+')}-{case['fix'][:8]}"
        verdict = score(case, clone_of(clones, case["repo"]), folder)
        counts[verdict.partition("  ")[0]] += 1
        print(case["repo"], case["fix"][:8], verdict, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
