"""`gradtyped record`: runs a command, and writes down what the checker could not know."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from gradtyped.checker.api import Project, UsageError
from gradtyped.cli.check import counted
from gradtyped.cli.options import add_paths, add_python, add_stop_after

_KEEPER = "recording.inside.keeper:Keeper"


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "record",
        help="write down the shapes of a run, for the other commands",
        usage="%(prog)s [options] [PATH ...] -- COMMAND ...",
        description="Run a command, such as `python train.py` or `pytest`, and write the types "
        "that it shows to gradtyped-record.json. This runs your code, and edits none of it.",
    )
    add_paths(parser)
    add_stop_after(parser)
    add_python(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from gradtyped.recording import command, keeping, trimming

    if not options.command:
        raise UsageError("name a command after --, such as: python train.py")
    project = Project(options.paths, python=options.python)
    target = project.record_file
    folder = target.parent.resolve()
    paths = [path for path in command.sources_of(project) if path.is_relative_to(folder)]
    with command.watching(options.command, options.stop_after, paths, _KEEPER) as (ending, results):
        record = keeping.record_of(project, folder, paths, results)
    how, shown = ending.told(options.stop_after), project.shown(target)
    if not any(entries for table in record.files.values() for entries in table.values()):
        raise UsageError(
            f"nothing was recorded: the command {how}, and these files had held no array. It must "
            "run these very files, in a Python that reads the PYTHONPATH that it is given"
        )
    if ending.has_failed and target.exists():
        raise UsageError(f"the command {how}, so {shown} is left as it was")
    trimming.trim(record, options.paths, options.python, has_passed=not ending.has_failed)
    _write(target, record.text())
    totals = (
        counted(sum(len(table[f"{noun}s"]) for table in record.files.values()), noun)
        for noun in ("use", "function", "variable")
    )
    if ending.status != 0:
        print(f"The command {how}", file=sys.stderr)
    print("Recorded {}, {} and {} in {}".format(*totals, shown))
    return 2 if ending.has_failed else 0


def _write(target: Path, text: str) -> None:
    """Whole, or not at all."""
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_bytes(text.encode())
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise UsageError(f"cannot write {target}: {error.strerror}") from None
