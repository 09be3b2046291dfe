"""`gradtyped annotate`: prints or applies the edits that add tensor annotations."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradtyped.checker import api
from gradtyped.checker.api import Project, UsageError
from gradtyped.cli.check import counted
from gradtyped.cli.diffs import deliver
from gradtyped.cli.options import add_entries, add_paths, add_python, add_stop_after
from gradtyped.cli.reading import Reading

# Every command loads this module for its options, so the rest is imported where it is used.
if TYPE_CHECKING:
    from gradtyped.checker.api import Annotated, File, SeenFile

_NO_JAXTYPING = (
    "note: this project lacks jaxtyping. It runs without, but mypy, pyright and runtime checks "
    "need it: add it to your development dependencies"
)


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "annotate",
        help="add tensor annotations",
        usage="%(prog)s [options] [PATH ...] [-- COMMAND ...]",
        description="Print a diff that adds tensor annotations to arguments and results. With a "
        "command, such as `python train.py` or `pytest`, run it and learn from its calls too.",
    )
    add_paths(parser)
    parser.add_argument("--write", action="store_true", help="change the files, and print no diff")
    add_stop_after(parser)
    add_python(parser)
    add_entries(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.command == []:
        raise UsageError("name a command after --, such as: python train.py")
    if options.stop_after is not None and not options.command:
        raise UsageError("--stop-after needs a command to stop: add one after --")
    project = Project(options.paths, python=options.python, entries=options.entries)
    reading = Reading(project)
    files = [file for file in reading if _is_source(file)]
    seen = _record(files, options) if options.command else _recorded_before(project, files)
    results = api.annotate(project, files, seen=seen)
    delivered = [result for result in results if _deliver(result, write=options.write)]
    if any(result.edits for result in delivered) and api.lacks_jaxtyping(project):
        print(_NO_JAXTYPING, file=sys.stderr)
    print(_summary(delivered, write=options.write), file=sys.stderr)
    return 2 if reading.unreadable or len(delivered) < len(results) else 0


def _is_source(file: File) -> bool:
    if file.path.suffix == ".ipynb":
        print(f"{file.path}: note: not annotated: it is a notebook", file=sys.stderr)
    return file.path.suffix not in (".ipynb", ".pyi")


def _recorded_before(project: Project, files: list[File]) -> dict[Path, SeenFile]:
    calls = project.record.calls(project.read) if project.record else {}
    return {file.path: calls[real] for file in files if (real := file.path.resolve()) in calls}


def _record(files: list[File], options: argparse.Namespace) -> dict[Path, SeenFile]:
    from gradtyped.recording import command
    from gradtyped.recording.reading import read

    paths = [file.path for file in files]
    with command.watching(options.command, options.stop_after, paths) as (ending, results):
        seen = read(results, paths)
    how = ending.told(options.stop_after)
    if not any(file.calls for file in seen.values()):
        raise UsageError(
            f"nothing was recorded: the command {how}, and no function of these files had "
            "returned. It must run these very files, in a Python that reads the PYTHONPATH "
            "that it is given"
        )
    ran = counted(sum(len(file.calls) for file in seen.values()), "function")
    kept = "Recorded" if ending.status == 0 else f"The command {how}. Until then, recorded"
    print(f"{kept} {ran}", file=sys.stderr)
    return seen


def _deliver(result: Annotated, *, write: bool) -> bool:
    if result.edits and not deliver(result.path, result.before, result.edits, write=write):
        return False
    for name, line, reason, in_part in result.left_out:
        above = (edit for edit in result.edits if write and edit.stop < line)
        line += sum(len(lines) - (stop - start) for start, stop, lines in above)
        what = f"left out {'part of ' * in_part}{name}"
        print(f"{result.path}:{line}: note: {what}: {reason}", file=sys.stderr)
    return True


def _summary(results: list[Annotated], *, write: bool) -> str:
    changed = [result for result in results if result.edits]
    if not changed:
        return f"Nothing to add in {counted(len(results), 'source file')}"
    functions = counted(sum(len(result.functions) for result in changed), "function")
    done = f"{functions} in {counted(len(changed), 'file')}"
    return f"Annotated {done}" if write else f"Would annotate {done}; --write applies this"
