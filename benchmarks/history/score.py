#!/usr/bin/env python3
"""Score `gradtyped check` on bugs that people made and later fixed in public repositories.

Run it with the interpreter that has gradtyped installed. A bug is caught when the commit before
the fix gets an error, under default settings, that the fix takes away.
"""

import argparse
import difflib
import io
import json
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

READ = (".py", ".pyi", ".yaml", ".yml", ".json")
LARGEST = 2**20
# A repository with at most this many lines of Python is checked whole, with its tests and examples.
SMALL = 30_000


def git(repository: Path, *arguments: str, given: bytes | None = None) -> bytes:
    command = ["git", "-C", repository, *arguments]
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


def clone_of(clones: Path, name: str) -> Path | None:
    folder = clones / name.replace("/", "+")
    return next((path for path in (folder / "repo", folder) if path.is_dir()), None)


def export(repository: Path, commit: str, target: Path) -> Path:
    """Write the commit's source and configuration files, unless that was done before."""
    if target.exists():
        return target
    rows = (
        row.split("\t", 1)
        for row in git(repository, "ls-tree", "-rz", commit).decode(errors="replace").split("\0")
        if row
    )
    blobs = {
        path: entry.split()[2]
        for entry, path in rows
        if entry.startswith("100") and path.endswith(READ)
    }
    stream = io.BytesIO(
        git(repository, "cat-file", "--batch", given="\n".join(blobs.values()).encode())
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(dir=target.parent))
    for path in blobs:
        header = stream.readline().split()
        content = None if header[-1] == b"missing" else stream.read(int(header[2]) + 1)[:-1]
        if content is not None and len(content) <= LARGEST:
            (unfinished / path).parent.mkdir(parents=True, exist_ok=True)
            (unfinished / path).write_bytes(content)
    return unfinished.rename(target)


def is_small(tree: Path) -> bool:
    return sum(path.read_bytes().count(b"\n") for path in tree.rglob("*.py")) <= SMALL


def errors_in(tree: Path, files: list[str], options: list[str]) -> list[dict]:
    command = [
        Path(sys.executable).with_name("gradtyped"),
        "check",
        "--output",
        "json",
        *options,
        *files,
    ]
    done = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    if "Traceback" in done.stderr:
        sys.exit(f"gradtyped did not finish in {tree}: {done.stderr.strip()[-300:]}")
    found = map(json.loads, filter(str.strip, done.stdout.splitlines()))
    return [
        one for one in found if one["severity"] == "error" and one["code"].startswith("tensor-")
    ]


def lines_after(before: Path, after: Path, line: int) -> range:
    """Where a line went: its own place if the fix left it alone, or else all that replaced it."""
    if not after.exists():
        return range(0)
    old, new = (path.read_bytes().splitlines() for path in (before, after))
    for tag, first, last, start, end in difflib.SequenceMatcher(
        None, old, new, autojunk=False
    ).get_opcodes():
        if first < line <= last:
            moved = start + line - first
            return range(moved, moved + 1) if tag == "equal" else range(start + 1, end + 1)
    return range(0)


def score(
    case: dict, repository: Path, work: Path, options: list[str], quick: bool
) -> tuple[list[dict], list[dict]]:
    """The errors that the fix takes away, and those that stand after it."""
    folder = work / f"{case['repo'].replace('/', '+')}-{case['fix'][:8]}"
    before = export(repository, case["fix"] + "^", folder / "before")
    files = ["."] if not quick and is_small(before) else case["files"]
    found = errors_in(before, files, options)
    if not found:
        return [], []
    after = export(repository, case["fix"], folder / "after")
    # What a file's check finds does not depend on which others are checked.
    finders = {error.get("through", error["file"]) for error in found}
    again = sorted(file for file in finders if (after / file).exists())
    standing = errors_in(after, again, options) if again else []

    def stands(error: dict) -> bool:
        lines = lines_after(before / error["file"], after / error["file"], error["line"])
        return any(
            (s["file"], s["code"]) == (error["file"], error["code"]) and s["line"] in lines
            for s in standing
        )

    return [error for error in found if not stands(error)], standing


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `gradtyped check`."
    )
    parser.add_argument("cases", type=Path, help="a cases.toml")
    parser.add_argument(
        "clones", type=Path, help="a folder with a clone of each repository, named owner+name"
    )
    parser.add_argument(
        "work", type=Path, help="a folder outside the project, for the commits' files"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="TEXT",
        help="score the cases with this in their repo, fix or kind",
    )
    parser.add_argument(
        "--min", type=float, default=0, help="fail below this percentage of the decidable ones"
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="check only each case's files, in small repositories too",
    )
    parser.add_argument(
        "--verbose", action="store_true", help="also list the misses, and the errors that stand"
    )
    args, options = parser.parse_known_args()
    cases = tomllib.loads(args.cases.read_text())["case"]
    cases = [
        c
        for c in cases
        if not args.only or any(t in f"{c['repo']} {c['fix']} {c['kind']}" for t in args.only)
    ]
    if missing := sorted(
        {case["repo"] for case in cases if not clone_of(args.clones, case["repo"])}
    ):
        sys.exit(f"no clone of {' '.join(missing)}")
    total: Counter[str] = Counter()
    caught: Counter[str] = Counter()
    others: set[tuple[str, str, str]] = set()
    for case in cases:
        gone, standing = score(
            case, clone_of(args.clones, case["repo"]), args.work.resolve(), options, args.quick
        )
        groups = ["all", case["kind"], *["decidable"] * case["decidable"]]
        total.update(groups)
        caught.update(groups if gone else [])
        others |= {(case["repo"], error["file"], error["message"]) for error in standing}
        if gone or args.verbose:
            verdict = "caught" if gone else "missed"
            print(f"{verdict}  {case['repo']} {case['fix'][:8]}  {case['what']}", flush=True)
        for label, errors in ("gone", gone), ("stands", standing if args.verbose else []):
            for error in errors:
                print(f"    {label}  {error['file']}:{error['line']}: {error['message']}")
    print(
        ", ".join(
            f"{kind} {caught[kind]}/{total[kind]}"
            for kind in sorted(total.keys() - {"all", "decidable"})
        )
    )
    percent = 100 * caught["decidable"] / max(total["decidable"], 1)
    print(
        f"caught {caught['decidable']}/{total['decidable']} decidable = {percent:.0f}%,",
        f"{caught['all']}/{total['all']} in all; {len(others)} other errors to read",
    )
    return int(percent < args.min)


if __name__ == "__main__":
    sys.exit(main())
