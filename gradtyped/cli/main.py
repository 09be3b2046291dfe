"""Parses the command line and runs a subcommand."""

import argparse
import gc
import sys
from collections.abc import Sequence

from gradtyped.checker.settings import SettingsError
from gradtyped.cli import check
from gradtyped.cli.project import UsageError

COULD_NOT_RUN = 2


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gradtyped", description="Check PyTorch code's tensors.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    check.add_command(commands)
    options = parser.parse_args(arguments)
    # Syntax trees stay alive to the end, and the default setting rescans them again and again.
    gc.set_threshold(200_000, 30, 30)
    try:
        status: int = options.run(options)
    except (UsageError, SettingsError) as error:
        print(f"gradtyped: error: {error}", file=sys.stderr)
        return COULD_NOT_RUN
    return status
