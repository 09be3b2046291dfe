"""`gradtyped check`: mypy's tensor errors, without mypy."""

import argparse
from pathlib import Path
from typing import Any

from gradtyped.checker.api import Code, Depth, Project
from gradtyped.cli.fixing import fix
from gradtyped.cli.formats import FORMATS
from gradtyped.cli.options import add_entries, add_paths, add_python
from gradtyped.cli.reading import Reading
from gradtyped.cli.reproducing import write_test

_SWITCHES = "enable_error_code", "disable_error_code"


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="report tensor errors",
        description="Report tensor errors. Exits with 0 (clean), 1 (errors) or 2 (could not run).",
    )
    add_paths(parser)
    add_reporting(parser)
    add_python(parser)
    add_entries(parser)
    parser.add_argument(
        "-j",
        "--jobs",
        type=processes,
        metavar="N",
        help="how many processes to check in (default: as the cores and the work allow)",
    )
    parser.add_argument(
        "--no-cache", action="store_false", dest="cache", help="neither use nor keep results"
    )
    parser.add_argument("--fix", action="store_true", help="first mend what has a certain fix")
    parser.add_argument("--watch", action="store_true", help="check again on each save")
    parser.set_defaults(run=run)


def add_reporting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", choices=FORMATS, default="text")
    for switch in _SWITCHES:
        parser.add_argument(
            f"--{switch.replace('_', '-')}",
            action="append",
            default=[],
            choices=[code.value for code in Code],
            metavar="CODE",
        )
    parser.add_argument(
        "--reproduce",
        type=Path,
        metavar="FOLDER",
        help="write a pytest file there for each error whose use can be built",
    )


def codes_of(options: argparse.Namespace) -> dict[str, list[str]]:
    return {switch: getattr(options, switch) for switch in _SWITCHES}


def processes(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it takes at least 1")
    return int(text)


def run(options: argparse.Namespace) -> int:
    if not options.watch:
        return _check(options)
    from gradtyped.cli.watching import keep_running  # Here, since it is slow to import.

    return keep_running(lambda: _check(options), options.paths)


def _check(options: argparse.Namespace) -> int:
    def project(observe: bool = False) -> Project:
        given = {"python": options.python, "codes": codes_of(options), "entries": options.entries}
        return Project(options.paths, observe=observe, **given)

    is_fixed = not options.fix or fix(project, cache=options.cache, jobs=options.jobs)
    reading = Reading(project())
    errors: list[Path] = []
    depths: list[Depth] = []
    tests: set[Path | None] = set()
    checked = gaps = 0
    for file in reading.reports(cache=options.cache, jobs=options.jobs):
        for diagnostic in file.diagnostics:
            print(FORMATS[options.output](file, diagnostic))
            errors += [file.path] * (diagnostic.severity == "error")
            gaps += diagnostic.code is Code.UNCHECKED
            if options.reproduce:
                tests.add(write_test(options.reproduce, file.path, diagnostic))
        depths.append(file.depth)
        checked += 1
    if options.output == "text":
        if options.reproduce:
            print(f"Wrote {counted(len(tests - {None}), 'test')} in {options.reproduce}")
        if (depth := Depth(*map(sum, zip(*depths, strict=True)))).statements:
            print(_depth(depth))
        print(_summary(errors, checked, len(reading.unreadable) + reading.unreadable_imports, gaps))
    return 2 if reading.unreadable or not is_fixed else 1 if errors else 0


def _depth(depth: Depth) -> str:
    lines = counted(depth.statements, "tensor statement")
    share = f"{100 * depth.known // depth.statements}%"
    forwards = f", and followed {depth.followed} of {counted(depth.forwards, 'forward method')}"
    return f"Knew the shapes in {depth.known} of {lines} ({share}){forwards * bool(depth.forwards)}"


def _summary(errors: list[Path], checked: int, unreadable: int, gaps: int) -> str:
    sources = counted(checked, "source file")
    if checked and not (errors or unreadable or gaps):
        return f"Success: no issues found in {sources}"
    missed = f", could not read {unreadable}" if unreadable else ""
    missed += f", left {counted(gaps, 'part')} unchecked" if gaps else ""
    found = f"{counted(len(errors), 'error')} in {counted(len(set(errors)), 'file')}"
    return f"Found {found} (checked {sources}{missed})"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
