"""The checker on four published packages: `python -m benchmarks.real_code FOLDER`.

Installs them into FOLDER if they are missing, runs `gradtyped check` with the default codes, and
fails on a fault in the checker or on any difference from the recorded reports.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks.real_code.packages import RECORDED, VERSIONS, folder_from_command_line

Report = tuple[str, int, str]


def check(folder: Path, package: str) -> list[tuple[Report, str]]:
    """Each diagnostic with its message. A fault is one too, with the code `tensor-unchecked`."""
    command = [sys.executable, "-P", "-m", "gradtyped", "check", "--output=json", package]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    # A traceback exits with 1, as errors in the package do.
    if run.returncode not in (0, 1) or run.stderr:
        raise SystemExit(f"gradtyped check {package} exited with {run.returncode}:\n{run.stderr}")
    return [
        ((Path(found["file"]).as_posix(), found["line"], found["code"]), found["message"])
        for found in map(json.loads, run.stdout.splitlines())
    ]


def main() -> int:
    folder = folder_from_command_line(__doc__)
    reports: list[tuple[Report, str]] = []
    print("| Package | Files | Lines | Reports |\n| --- | ---: | ---: | ---: |", flush=True)
    for package, version in VERSIONS.items():
        lengths = [len(file.read_bytes().splitlines()) for file in (folder / package).rglob("*.py")]
        own = check(folder, package)
        reports += own
        name = f"{package.replace('_', '-')} {version}"
        print(f"| {name} | {len(lengths)} | {sum(lengths):,} | {len(own)} |", flush=True)

    reported = Counter(report for report, _ in reports)
    recorded = Counter((file, *entry) for file in RECORDED for entry in RECORDED[file].items())
    for file, line, code in reported - recorded:
        print(f"NEW {file}:{line}: {dict(reports)[file, line, code]}  [{code}]")
    for file, line, code in recorded - reported:
        print(f"GONE {file}:{line}  [{code}]")
    if reported == recorded:
        print(f"\nNo fault, and the {recorded.total()} recorded reports")
    return int(reported != recorded)


if __name__ == "__main__":
    raise SystemExit(main())
