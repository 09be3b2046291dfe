"""The checker on published packages: `python -m benchmarks.real_code FOLDER`.

Installs them into FOLDER if they are missing, runs `gradtyped check` with the default codes, and
fails on a fault in the checker or on any difference from the recorded reports.
"""

from collections import Counter

from benchmarks.real_code.packages import (
    CHECKED,
    ONLY_READ,
    RECORDED,
    VERSIONS,
    Report,
    check,
    folder_from_command_line,
)


def main() -> int:
    folder = folder_from_command_line(__doc__)
    reports: list[tuple[Report, str]] = []
    print("| Package | Files | Lines | Reports |\n| --- | ---: | ---: | ---: |", flush=True)
    for path, (package, version) in zip(CHECKED, VERSIONS.items(), strict=True):
        lengths = [len(file.read_bytes().splitlines()) for file in (folder / path).rglob("*.py")]
        own = check(folder, path)
        reports += own
        name = f"{package.replace('_', '-')} {version}"
        print(f"| {name} | {len(lengths)} | {sum(lengths):,} | {len(own)} |", flush=True)

    reported = Counter(report for report, _ in reports)
    files = *RECORDED.items(), *ONLY_READ.items()
    recorded = Counter((file, *entry) for file, lines in files for entry in lines.items())
    for file, line, code in reported - recorded:
        print(f"NEW {file}:{line}: {dict(reports)[file, line, code]}  [{code}]")
    for file, line, code in recorded - reported:
        print(f"GONE {file}:{line}  [{code}]")
    if reported == recorded:
        print(f"\nNo fault, and the {recorded.total()} recorded reports")
    return int(reported != recorded)


if __name__ == "__main__":
    raise SystemExit(main())
