"""Running the command, with the probe in every Python that it starts."""

import hashlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker.api import Project, UsageError
from gradtyped.recording.inside.job import Job

# How long the command's processes get to end by themselves.
GRACE_SECONDS = 5
RECORDER = "recording.inside.recorder:Recorder"
_STARTUP = Path(__file__).with_name("startup")


class Ending(NamedTuple):
    """`status` is the command's, or None if it was stopped."""

    status: int | None
    was_interrupted: bool = False

    @property
    def has_failed(self) -> bool:
        return self.status not in (0, None) or self.was_interrupted

    def told(self, seconds: float | None) -> str:
        """What the command did, in words. `seconds` is the time that it was given."""
        if self.status is None:
            return "was interrupted" if self.was_interrupted else f"was stopped after {seconds:g} s"
        if self.status < 0:
            return f"was killed by signal {-self.status}"
        return f"failed with exit status {self.status}" if self.status else "ended"


@contextmanager
def watching(
    command: Sequence[str],
    seconds: float | None,
    files: Sequence[Path],
    watcher: str = RECORDER,
    meanwhile: Callable[[Path], None] = lambda _: None,
    /,
    **settings: object,
) -> Iterator[tuple[Ending, Path]]:
    """Run the command. Gives how it ended, and the folder into which the watcher has written.

    `meanwhile` is given that folder now and then, while the command runs.
    """
    with tempfile.TemporaryDirectory(prefix="gradtyped-", ignore_cleanup_errors=True) as folder:
        variables = environment(Path(folder), files, watcher, **settings)
        results = Path(folder, "calls")
        yield _run(command, variables, seconds, lambda: meanwhile(results)), results


def sources_of(project: Project) -> list[Path]:
    """The Python files that it selects, by their real paths."""
    paths = (project.folder / path for path in project.selected())
    return [path.resolve() for path in paths if path.suffix in (".py", ".pyw") and path.is_file()]


def is_test(path: Path) -> bool:
    """By pytest's conventions."""
    is_named = path.match("test_*.py") or path.match("*_test.py") or path.name == "conftest.py"
    return is_named or not {"test", "tests"}.isdisjoint(path.parts)


def environment(
    folder: Path, files: Sequence[Path], watcher: str = RECORDER, **settings: object
) -> dict[str, str]:
    """Prepare the folder. A Python that starts with the result records into it."""
    (folder / "calls").mkdir()
    paths = [os.path.realpath(path) for path in files]
    # A function that was saved by a run on other code must not pass for one of these files.
    digest = hashlib.sha256(repr([(path, path.read_bytes()) for path in files]).encode())
    builtin = f"__gradtyped_{digest.hexdigest()[:12]}__"
    job = Job(str(folder / "calls"), paths, watcher, builtin, settings)
    (folder / "job.json").write_text(json.dumps(job._asdict()), "utf-8")
    search = filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH")))
    return os.environ | {
        "GRADTYPED_RECORDING": str(folder),
        "PYTHONPATH": os.pathsep.join(search),
        "TORCHDYNAMO_DISABLE": "1",  # Compiled code would not run the probes.
    }


def _run(
    command: Sequence[str],
    variables: dict[str, str],
    seconds: float | None,
    meanwhile: Callable[[], None],
) -> Ending:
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
        end = time.monotonic() + (seconds or math.inf)
        while (left := end - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                return Ending(process.wait(min(left, 1)))
            meanwhile()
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
