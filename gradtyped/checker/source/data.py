"""Files other than Python that a program reads, such as its configuration."""

import hashlib
import os
import stat
from pathlib import Path
from typing import NamedTuple

MAX_BYTES = 1024 * 1024
# Of such a file only the header is read, whose length comes first.
SAFETENSORS = ".safetensors"


class DataFile(NamedTuple):
    """Without `content`, the file is either not there or has a `problem`."""

    content: bytes | None
    problem: str | None = None

    @property
    def exists(self) -> bool:
        return self.content is not None or self.problem is not None

    @property
    def digest(self) -> str:
        if self.content is None:
            return self.problem or "missing"
        return hashlib.sha256(self.content).hexdigest()


class _Data:
    """For a language server: the texts that stand in for files, and the files that checks sought.

    Both are by real path.
    """

    def __init__(self) -> None:
        self.unsaved: dict[Path, str] = {}
        self.asked: set[Path] = set()


DATA = _Data()


def read_data(path: Path) -> DataFile:
    try:
        DATA.asked.add(real := Path(os.path.realpath(path)))
        if real in DATA.unsaved:
            return _within_limit(DATA.unsaved[real].encode(errors="replace"))
        if not stat.S_ISREG(path.stat().st_mode):  # Reading a pipe or a device may never end.
            return DataFile(None)
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little") if path.suffix == SAFETENSORS else None
            content = file.read(MAX_BYTES + 1)[:length]
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return DataFile(None)
    except OSError as error:
        return DataFile(None, f"it cannot be opened: {error.strerror}")
    return _within_limit(content)


def _within_limit(content: bytes) -> DataFile:
    if len(content) > MAX_BYTES:
        return DataFile(None, f"it is larger than {MAX_BYTES // 1024**2} MiB")
    return DataFile(content)


def hub_folder() -> Path:
    """The Hugging Face cache, as huggingface_hub finds it."""
    variable = os.environ.get
    home = variable("HF_HOME") or Path(variable("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    folder = variable("HF_HUB_CACHE") or variable("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return Path(os.path.expandvars(os.path.expanduser(folder)))
