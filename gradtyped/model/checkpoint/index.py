"""The index of a sharded checkpoint, in the Hugging Face layout."""

import json
import os
from pathlib import Path, PureWindowsPath

from gradtyped.model.errors import CheckpointError

SUFFIX = ".index.json"
MAX_BYTES = 256 * 2**20


def index_of(path: Path) -> Path:
    return path.with_name(path.name + SUFFIX)


def read_index(index: Path) -> dict[Path, list[str]]:
    """Each shard, with the keys that it is said to hold."""
    if index.stat().st_size > MAX_BYTES:
        raise CheckpointError(f"a shard index may have at most {MAX_BYTES >> 20} MB")
    try:
        content = json.loads(index.read_bytes(), object_pairs_hook=_without_repeats)
    except CheckpointError:
        raise
    except (ValueError, RecursionError) as error:
        raise CheckpointError(f"the shard index is not valid JSON: {error}") from None
    names = content.get("weight_map") if isinstance(content, dict) else None
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise CheckpointError('a shard index needs a "weight_map" from keys to file names')
    paths = {name: _shard_path(index, name) for name in dict.fromkeys(names.values())}
    shards: dict[Path, list[str]] = {}
    for key, name in names.items():
        shards.setdefault(paths[name], []).append(key)
    return shards


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise CheckpointError(f"the shard index gives the key {key!r} twice, differently")
    return found


def _shard_path(index: Path, name: str) -> Path:
    # This reads both kinds of slash, and sees drives as well as roots.
    written = PureWindowsPath(name)
    shard = index.parent.joinpath(*written.parts)
    if written.anchor or ".." in written.parts or "\0" in name or not _stays_inside(shard, index):
        raise CheckpointError(f"the shard {name!r} is outside the folder of its index")
    return shard


def _stays_inside(shard: Path, index: Path) -> bool:
    if shard.resolve().is_relative_to(index.parent.resolve()):
        return True
    # In Hugging Face's cache, the index and its shards all link into one folder of blobs.
    return shard.is_symlink() and index.is_symlink() and _link_folder(shard) == _link_folder(index)


def _link_folder(link: Path) -> Path:
    return (link.parent / os.readlink(link)).parent.resolve()
