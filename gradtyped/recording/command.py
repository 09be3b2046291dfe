"""Running the command, with the probe in every Python that it starts."""

import ast
import hashlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker.api import UsageError

# How long the command's processes get to end by themselves.
GRACE_SECONDS = 5
_STARTUP = Path(__file__).with_name("startup")


class Watched(NamedTuple):
    """The values of the expressions in `loads` are recorded too."""

    path: Path
    loads: Sequence[ast.expr] = ()


class Ending(NamedTuple):
    """`status` is the command's, or None if it was stopped."""

    status: int | None
    was_interrupted: bool = False


def environment(folder: Path, files: Sequence[Watched]) -> dict[str, str]:
    """Prepare the folder. A Python that starts with the result records into it."""
    (folder / "calls").mkdir()
    table = [
        (os.path.realpath(path), [[getattr(n, name) for name in n._attributes] for n in loads])
        for path, loads in files
    ]
    # A function that was saved by a run on other code must not pass for one of these files.
    digest = hashlib.sha256(repr([(path, path.read_bytes()) for path, _ in files]).encode())
    watcher = f"__gradtyped_{digest.hexdigest()[:12]}__"
    (folder / "files.json").write_text(json.dumps([watcher, table]), "utf-8")
    search = filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH")))
    return os.environ | {
        "GRADTYPED_RECORDING": str(folder),
        "PYTHONPATH": os.pathsep.join(search),
        "TORCHDYNAMO_DISABLE": "1",  # Compiled code would not run the probes.
    }


def run(command: Sequence[str], variables: dict[str, str], seconds: float | None) -> Ending:
    """Its output goes to standard error, since standard output is for the diff."""
    sys.stderr.flush()
    try:
        process = subprocess.Popen(command, env=variables, stdout=2, start_new_session=True)
    except OSError as error:
        raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
    # In its own session it would outlive a signal that ends only this process.
    ending = signal.SIGTERM, signal.SIGHUP
    handlers = {each: signal.signal(each, lambda n, _: sys.exit(128 + n)) for each in ending}
    try:
        return Ending(process.wait(seconds))
    except subprocess.TimeoutExpired:
        return Ending(None)
    except KeyboardInterrupt:
        return Ending(None, was_interrupted=True)
    finally:
        if process.returncode is None:
            _stop(process)
        for each, handler in handlers.items():
            signal.signal(each, handler)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Its workers and subprocesses too."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            process.wait(GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
