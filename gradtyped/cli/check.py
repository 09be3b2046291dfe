"""`gradtyped check`: mypy's tensor errors, without mypy."""

import argparse
from pathlib import Path
from typing import Any

from gradtyped.checker.api import Code, Depth, Project, Report
from gradtyped.cli.fixing import fix
from gradtyped.cli.formats import FORMATS
from gradtyped.cli.moving import with_errors_moved
from gradtyped.cli.options import add_effort, add_entries, add_paths, add_python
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
    add_reporting(parser, "sarif")
    add_python(parser)
    add_entries(parser)
    add_effort(parser)
    baselines = parser.add_mutually_exclusive_group()
    baselines.add_argument(
        "--baseline", type=Path, metavar="FILE", help="report only the errors that it lacks"
    )
    baselines.add_argument(
        "--write-baseline", type=Path, metavar="FILE", help="accept today's errors, in this file"
    )
    parser.add_argument("--fix", action="store_true", help="first mend what has a certain fix")
    parser.add_argument("--watch", action="store_true", help="check again on each save")
    parser.set_defaults(run=run)


def add_reporting(parser: argparse.ArgumentParser, *other_formats: str) -> None:
    parser.add_argument("--output", choices=(*FORMATS, *other_formats), default="text")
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


def run(options: argparse.Namespace) -> int:
    if not options.watch:
        return _check(options)
    from gradtyped.cli.watching import keep_running  # Here, since it is slow to import.

    return keep_running(lambda: _check(options), options.paths)


def _check(options: argparse.Namespace) -> int:
    def project(observe: bool = False) -> Project:
        given = {"python": options.python, "codes": codes_of(options), "entries": options.entries}
        return Project(options.paths, observe=observe, **given)

    plain, baseline = project(), None
    if path := options.baseline or options.write_baseline:
        from gradtyped.cli.baseline import Baseline

        baseline = Baseline(path, plain, is_written=not options.baseline)
    is_fixed = not options.fix or fix(project, cache=options.cache, jobs=options.jobs)
    reading, reports, tests = Reading(plain), [], set[Path | None]()
    for report in with_errors_moved(plain, reading.reports(cache=options.cache, jobs=options.jobs)):
        report = report._replace(diagnostics=baseline.new_in(report)) if baseline else report
        reports.append(report)
        for diagnostic in report.diagnostics:
            if options.output in FORMATS:
                print(FORMATS[options.output](report, diagnostic))
            if options.reproduce:
                home = report.through or report.path
                tests.add(write_test(options.reproduce, home, report.path, diagnostic))
    if baseline and options.write_baseline:
        baseline.write()
    if options.output == "sarif":
        from gradtyped.cli.sarif import sarif_log

        print(sarif_log(plain, reports, is_complete=not reading.unreadable))
    elif options.output == "text":
        if options.reproduce:
            print(f"Wrote {counted(len(tests - {None}), 'test')} in {options.reproduce}")
        if baseline and options.baseline and baseline.mended:
            gone = counted(baseline.mended, "old error")
            print(f"The baseline holds {gone} no longer found: renew it with --write-baseline")
        if (depth := Depth(*map(sum, zip(*(r.depth for r in reports), strict=True)))).statements:
            print(_depth(depth))
        print(_summary(reports, reading, baseline.passed_over if baseline else 0))
    has_errors = any(each.severity == "error" for r in reports for each in r.diagnostics)
    return 2 if reading.unreadable or not is_fixed else int(has_errors)


def _depth(depth: Depth) -> str:
    lines = counted(depth.statements, "tensor statement")
    share = f"{100 * depth.known // depth.statements}%"
    forwards = f", and followed {depth.followed} of {counted(depth.forwards, 'forward method')}"
    return f"Knew the shapes in {depth.known} of {lines} ({share}){forwards * bool(depth.forwards)}"


def _summary(reports: list[Report], reading: Reading, old: int) -> str:
    errors = [r.path for r in reports for each in r.diagnostics if each.severity == "error"]
    gaps = sum(each.code is Code.UNCHECKED for r in reports for each in r.diagnostics)
    unreadable = len(reading.unreadable) + reading.unreadable_imports
    sources = counted(sum(not report.through for report in reports), "source file")
    if reports and not (errors or unreadable or gaps or old):
        return f"Success: no issues found in {sources}"
    missed = f", could not read {unreadable}" if unreadable else ""
    missed += f", left {counted(gaps, 'part')} unchecked" if gaps else ""
    missed += f", left {counted(old, 'old error')} to the baseline" if old else ""
    found = f"{counted(len(errors), 'error')} in {counted(len(set(errors)), 'file')}"
    return f"Found {found} (checked {sources}{missed})"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
