"""A folder's weights and options cannot change in one step, so new options wait beside the old."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import gradtyped as gt
from gradtyped.model.checkpoint import index, writing
from gradtyped.pretrained import hub


@contextmanager
def after_the_weights(folder: Path, texts: Mapping[str, str]) -> Iterator[None]:
    """Write these files, once the block has written the weights."""
    for name in _overdue(folder):
        _waiting(folder, name).replace(folder / name)
    before = _weights_time(folder)
    try:
        for name, text in texts.items() if (folder / hub.CONFIG).is_file() else ():
            if not (folder / name).is_file() or (folder / name).read_bytes() != text.encode():
                _write(_waiting(folder, name), text)
        yield
    except BaseException:
        if _weights_time(folder) == before:
            _remove_waiting(folder)
        raise
    # A new folder does not load until it has its config.
    for name in sorted(texts, key=lambda name: name == hub.CONFIG):
        _write(folder / name, texts[name])
    _remove_waiting(folder)


def refuse_unfinished(folder: Path) -> None:
    if names := _overdue(folder):
        renames = " and ".join(f"{_waiting(folder, name).name} to {name}" for name in names)
        raise gt.CheckpointError(
            f"{folder}: a save wrote the weights, and stopped before the options: rename {renames}"
        )


def _overdue(folder: Path) -> list[str]:
    files = {name: _waiting(folder, name) for name in (hub.CONFIG, hub.GENERATION_CONFIG)}
    return [
        name
        for name, file in files.items()
        if file.is_file() and file.stat().st_mtime_ns <= _weights_time(folder)
    ]


def _weights_time(folder: Path) -> int:
    files = (folder / hub.SAFETENSORS, index.index_of(folder / hub.SAFETENSORS))
    return next((file.stat().st_mtime_ns for file in files if file.is_file()), -1)


def _waiting(folder: Path, name: str) -> Path:
    return folder / f"{name}.next"


def _remove_waiting(folder: Path) -> None:
    for name in (hub.CONFIG, hub.GENERATION_CONFIG):
        _waiting(folder, name).unlink(missing_ok=True)


def _write(path: Path, text: str) -> None:
    with writing.replacing(path) as draft:
        draft.write_bytes(text.encode())
