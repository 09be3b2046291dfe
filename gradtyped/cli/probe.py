"""`gradtyped probe`: runs a project's passing calls again, with one free choice changed."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING, Any

from gradtyped.checker.api import Project, UsageError
from gradtyped.cli import check
from gradtyped.cli.annotate import seconds
from gradtyped.cli.formats import FORMATS
from gradtyped.cli.options import add_entries, add_paths, add_python

# Every command loads this module for its options, so the rest is imported where it is used.
if TYPE_CHECKING:
    from gradtyped.recording.verdicts import Verdicts

_PROBER = "probing.prober:Prober"
_WHOLE_RUN = "probing.whole_run:WholeRun"


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "probe",
        help="run passing calls again on a GPU, with other batches and options",
        usage="%(prog)s [options] [PATH ...] [-- COMMAND ...]",
        description="Run a command, such as `pytest`, and run its calls of these files again with "
        "one thing changed. This runs your code. Exits with 0 (clean), 1 (errors) or 2 (could not "
        "run).",
    )
    add_paths(parser)
    parser.add_argument(
        "--gpu",
        action="store_true",
        help="instead, run the whole command on a GPU, which is simulated if there is none",
    )
    check.add_reporting(parser)
    parser.add_argument("--stop-after", type=seconds, metavar="SECONDS", help="end the command")
    parser.add_argument(
        "--time-limit",
        type=seconds,
        default=60,
        metavar="SECONDS",
        help="for one run of one call (default: 60)",
    )
    parser.add_argument(
        "--memory-limit",
        type=gigabytes,
        default=4 * 2**30,
        metavar="GB",
        help="what one run of one call may add (default: 4)",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="say why a verdict is unknown")
    add_python(parser)
    add_entries(parser)
    parser.set_defaults(run=run)


def gigabytes(text: str) -> int:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number of gigabytes")
    return int(float(text) * 2**30)


def run(options: argparse.Namespace) -> int:
    from gradtyped.recording import command
    from gradtyped.recording.verdicts import Verdicts

    if not options.command:
        raise UsageError("name a command after --, such as: python train.py")
    if sys.platform != "linux" and not options.gpu:
        raise UsageError("calls are varied in confined copies of a process, which needs Linux")
    codes = check.codes_of(options)
    project = Project(options.paths, python=options.python, codes=codes, entries=options.entries)
    paths = command.sources_of(project)
    tests = [path for path in paths if command.is_test(project.shown(path))]
    watched = [] if options.gpu else [command.Watched(p) for p in paths if p not in tests]
    settings = {
        "sources": [*map(str, paths)],
        "tests": [*map(str, tests)],
        "precisions": [],
        "seconds": options.time_limit,
        "memory": options.memory_limit,
    }
    watcher = _WHOLE_RUN if options.gpu else _PROBER
    with command.watching(watched, watcher, **settings) as watch:
        ending = watch.run(options.command, options.stop_after)
        verdicts = Verdicts(project, watch.results)
    how = ending.told(options.stop_after)
    if not (verdicts.gpu or verdicts.calls or verdicts.skipped):
        missed = "imported torch" if options.gpu else "given tensors to a function of these files"
        raise UsageError(
            f"nothing was probed: the command {how}, and had not {missed}. It must run in a "
            "Python that reads the PYTHONPATH that it is given"
        )
    has_failed = ending.status not in (0, None) or ending.was_interrupted
    errors = _report(verdicts, options, f"The command {how}" if ending.status != 0 else None)
    return 1 if errors else 2 if has_failed else 0


def _report(verdicts: Verdicts, options: argparse.Namespace, ending: str | None) -> int:
    """Gives the number of errors."""
    for place, note in (*verdicts.skipped, *(verdicts.unknown if options.verbose else ())):
        print(f"{place}: note: {note}", file=sys.stderr)
    errors = [*verdicts.errors()]
    for file, diagnostic in errors:
        print(FORMATS[options.output](file, diagnostic))
    lines = [ending] if ending else []
    if options.output == "text":
        lines.append(_extent(verdicts))
        if errors:
            files = check.counted(len({file.path for file, _ in errors}), "file")
            lines.append(f"Found {check.counted(len(errors), 'error')} in {files}")
        elif not ending and (verdicts.gpu or verdicts.calls):
            lines.append("Success: no issues found")
    for line in lines:
        print(line, file=sys.stdout if options.output == "text" else sys.stderr)
    return len(errors)


def _extent(verdicts: Verdicts) -> str:
    if verdicts.gpu:
        return f"Ran on a {verdicts.gpu} GPU"
    calls, changes = (
        check.counted(verdicts.calls, "call"),
        check.counted(verdicts.changes, "change"),
    )
    unknown = f"; {len(verdicts.unknown)} had no verdict, and -v says why" * bool(verdicts.unknown)
    return f"Probed {calls} with {changes}{unknown}"
