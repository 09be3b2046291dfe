"""`gradtyped probe`: runs a project's passing calls again, with one free choice changed."""

from __future__ import annotations

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradtyped.checker.api import Project, Unreadable, UsageError
from gradtyped.cli import check
from gradtyped.cli.check import counted
from gradtyped.cli.formats import FORMATS
from gradtyped.cli.options import add_paths, add_python, add_stop_after, seconds
from gradtyped.cli.progress import Progress
from gradtyped.cli.reproducing import write_test

# Every command loads this module for its options, so the rest is imported where it is used.
if TYPE_CHECKING:
    from gradtyped.recording.command import Ending
    from gradtyped.recording.verdicts import Result, Verdicts

_PROBER = "probing.prober:Prober"
_BUILDER = "probing.building:Builder"
_BUILD = "from _gradtyped.probing.building import Builder; Builder.watching.run()"
_SUCCESS = "Success: no issues found"
_WHOLE_RUN = "probing.whole_run:WholeRun"


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "probe",
        help="run passing calls again on a GPU, with other batches and options",
        usage="%(prog)s [options] [PATH ...] [-- COMMAND ...]",
        description="Run a command, such as `pytest`, and run its calls of these files again with "
        "one thing changed. Without a command, build the models as the checker proposes. "
        "This runs your code. Exits with 0 (clean), 1 (errors) or 2 (could not "
        "run).",
    )
    add_paths(parser)
    parser.add_argument(
        "--gpu",
        action="store_true",
        help="instead, run the whole command on a GPU, which is simulated if there is none",
    )
    check.add_reporting(parser)
    add_stop_after(parser, "end the command")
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
    parser.add_argument("--table", action="store_true", help="print a row for each model")
    add_python(parser)
    parser.set_defaults(run=run)


def gigabytes(text: str) -> int:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number of gigabytes")
    return int(float(text) * 2**30)


def run(options: argparse.Namespace) -> int:
    from gradtyped.recording.verdicts import Verdicts

    if options.command == [] or (options.gpu and not options.command):
        raise UsageError("name a command after --, such as: python train.py")
    if sys.platform != "linux" and not options.gpu:
        raise UsageError("calls are varied in confined copies of a process, which needs Linux")
    codes = check.codes_of(options)
    project = Project(options.paths, python=options.python, codes=codes)
    ending, results = _watch(project, options)
    verdicts, how = Verdicts(project, results), ending.told(options.stop_after)
    if not (verdicts.gpu or verdicts.calls or verdicts.skipped):
        if not options.command:
            raise UsageError(f"nothing was probed: the Python that builds the models {how}")
        missed = "imported torch" if options.gpu else "given tensors to a function of these files"
        raise UsageError(
            f"nothing was probed: the command {how}, and had not {missed}. It must run in a "
            "Python that reads the PYTHONPATH that it is given"
        )
    errors = _report(verdicts, options, f"The command {how}" if ending.status != 0 else None)
    return 1 if errors else 2 if ending.has_failed or not (verdicts.gpu or verdicts.calls) else 0


def _watch(project: Project, options: argparse.Namespace) -> tuple[Ending, list[Result]]:
    from gradtyped.recording import command, planning
    from gradtyped.recording.verdicts import results_in

    paths = command.sources_of(project)
    tests = {path for path in paths if command.is_test(project.shown(path))}
    watched = [] if options.gpu else [path for path in paths if path not in tests]
    tasks = [] if options.command else _tasks(project, watched)
    if not (options.command or tasks):
        raise UsageError(
            "the checker knows no way to build and call a model of these files: name a command "
            "that does after --, such as: pytest"
        )
    settings = {
        "sources": [*map(str, paths)],
        "tests": [*map(str, tests)],
        "devices": project.settings.targets.devices,
        "precisions": planning.precisions(project, watched),
        "tasks": tasks,
        "seconds": options.time_limit,
        "memory": options.memory_limit,
    }
    words = options.command or [planning.interpreter(options.python), "-B", "-c", _BUILD]
    watcher = _WHOLE_RUN if options.gpu else _PROBER if options.command else _BUILDER
    with Progress(len(tasks), "Probing") as progress:

        def show(folder: Path) -> None:
            if tasks:  # A command has the terminal to itself.
                progress.reach(sum("done" in result for result in results_in(folder)))

        with command.watching(words, options.stop_after, watched, watcher, show, **settings) as ran:
            return ran[0], results_in(ran[1])


def _tasks(project: Project, paths: list[Path]) -> list[dict[str, Any]]:
    from gradtyped.recording import planning

    tasks: list[dict[str, Any]] = []
    with Progress(len(paths), "Reading") as progress:
        for path in paths:
            with suppress(Unreadable):
                project.bound_memory()
                tasks += filter(
                    None, [planning.task_of(project, project.open(project.shown(path)))]
                )
            progress.advance()
    return tasks


def _report(verdicts: Verdicts, options: argparse.Namespace, ending: str | None) -> int:
    """Gives the number of errors."""
    from gradtyped.cli.coverage import model_table

    for place, note in (*verdicts.skipped, *(verdicts.unknown if options.verbose else ())):
        print(f"{place}: note: {note}", file=sys.stderr)
    errors, tests = [*verdicts.errors()], set()
    for file, diagnostic, home in errors:
        print(FORMATS[options.output](file, diagnostic))
        if options.reproduce and home:
            tests.add(write_test(options.reproduce, home, file.path, diagnostic))
    lines = [*model_table(verdicts.table())][1:] if options.table else []
    lines += [ending] if ending else []
    if options.output == "text":
        if options.reproduce:
            lines.append(f"Wrote {counted(len(tests - {None}), 'test')} in {options.reproduce}")
        lines.append(_extent(verdicts))
        if errors:
            files = counted(len({file.path for file, *_ in errors}), "file")
            lines.append(f"Found {counted(len(errors), 'error')} in {files}")
        elif not ending and (verdicts.gpu or verdicts.calls):
            skipped = counted(len(verdicts.skipped), "call")
            lines.append(f"Found 0 errors (skipped {skipped})" if verdicts.skipped else _SUCCESS)
    for line in lines:
        print(line, file=sys.stdout if options.output == "text" else sys.stderr)
    return len(errors)


def _extent(verdicts: Verdicts) -> str:
    if verdicts.gpu:
        return f"Ran on a {verdicts.gpu} GPU"
    calls, changes = (
        counted(verdicts.calls, "call"),
        counted(verdicts.changes, "change"),
    )
    unknown = f"; {len(verdicts.unknown)} had no verdict, and -v says why" * bool(verdicts.unknown)
    return f"Probed {calls} with {changes}{unknown}"
