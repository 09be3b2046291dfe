"""Open checkpoint files. Nothing here runs code from them."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import _getdtype
from torch import Tensor

from gradtyped.model.checkpoint import index, sparse
from gradtyped.model.checkpoint.entries import Entry, outline
from gradtyped.model.errors import CheckpointError

DEFAULT_NAME = "model.safetensors"
_RUNS_CODE = "which can run code: if you trust it, open it with gt.load_module"


def locate(path: Path) -> Path:
    """The file or shard index that a path stands for. A single file comes before an index."""
    files = [path / DEFAULT_NAME, path / "pytorch_model.bin"] if path.is_dir() else [path]
    for file in files:
        for candidate in (file, index.index_of(file)):
            if candidate.is_file():
                return candidate
    if (path / ".metadata").is_file():
        raise CheckpointError(
            "this folder is from torch.distributed.checkpoint, whose metadata can run code: "
            "if you trust it, initialise the model and use torch.distributed.checkpoint.load"
        )
    if path.is_dir():
        raise FileNotFoundError(f"{path} has no {files[0].name} or {files[1].name}: name the file")
    raise FileNotFoundError(f"there is no checkpoint at {path}")


def kind_of(path: Path) -> str:
    """`"safetensors"`, `"zip"` or `"pickle"`, by the first bytes."""
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"PK\x03\x04"):
        return "zip"
    if start[8:9] == b"{":
        return "safetensors"
    if re.match(rb"\x80[\x02-\x05]", start):
        return "pickle"
    if start.startswith(b"version https://git-lfs"):
        raise CheckpointError("this is a Git LFS pointer, not the weights: run `git lfs pull`")
    if len(start) <= 8:
        raise CheckpointError(f"the file is empty or truncated: it has {len(start)} bytes")
    raise CheckpointError(f"not a safetensors or torch.save file: it starts with {start[:16]!r}")


def read_safetensors(path: Path, mmap: bool) -> dict[str, Entry]:
    try:
        file: Any = safe_open(path, "pt", backend="mmap" if mmap else "pread")
    except SafetensorError as error:
        raise CheckpointError(f"the safetensors file is truncated or damaged: {error}") from None
    entries = {}
    for key in file.offset_keys():
        header = file.get_slice(key)
        described = outline(header.get_shape(), _getdtype(header.get_dtype()))
        entries[key] = Entry(described, partial(file.get_tensor, key))
    return sparse.put_together(entries, file.metadata() or {})


def read_pickle(path: Path, mmap: bool) -> object:
    is_zip = kind_of(path) == "zip"
    if is_zip:
        _refuse_programs(path)
    try:
        with torch.sparse.check_sparse_tensor_invariants(), warnings.catch_warnings():  # type: ignore[no-untyped-call]
            warnings.filterwarnings("ignore", "Detected pickle protocol")
            # Mapping needs a path, and given a path torch goes by its suffix.
            if mmap and is_zip and path.suffix != ".safetensors":
                return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            with path.open("rb") as file:
                return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        found = re.search(r"GLOBAL (\S+)", str(error))
        raise CheckpointError(
            f"not a dictionary of tensors: it holds {found[1] if found else 'other objects'}, "
            "and building that could run code. Save model.state_dict() and plain values instead"
        ) from None
    except MemoryError:
        raise
    except Exception as error:
        raise CheckpointError(f"the torch.save file is truncated or damaged: {error!r}") from None


def names_in_archive(file: Path | BinaryIO) -> set[str]:
    """The last part of each member's name, which tells torch's zip formats apart."""
    with zipfile.ZipFile(file) as archive:
        return {name.rpartition("/")[2] for name in archive.namelist()}


def _refuse_programs(path: Path) -> None:
    try:
        names = names_in_archive(path)
    except zipfile.BadZipFile as error:
        raise CheckpointError(f"the torch.save file is truncated or damaged: {error}") from None
    if "constants.pkl" in names:
        raise CheckpointError(f"this is a TorchScript file, {_RUNS_CODE}")
    if names & {"archive_format", "serialized_exported_program.json"}:
        raise CheckpointError(f"this is a torch.export archive, {_RUNS_CODE}")
    if "data.pkl" not in names:
        raise CheckpointError("this zip archive was not written by torch.save")


def read_shards(path: Path, read_shard: Callable[[Path], dict[str, Entry]]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for shard, keys in index.read_index(path).items():
        if not shard.is_file():
            raise CheckpointError(f"the shard {shard.name!r} is missing")
        try:
            held = read_shard(shard)
        except CheckpointError as error:
            raise CheckpointError(f"in the shard {shard.name!r}: {error}") from None
        if twice := held.keys() & entries.keys():
            raise CheckpointError(f"two tensors have the key {min(twice)}: it is in two shards")
        if lacking := set(keys) - held.keys():
            raise CheckpointError(
                f"the index puts {min(lacking)!r} in {shard.name!r}, which lacks it"
            )
        entries |= held
    return entries


class Adopter:
    """Hands over tensors that were just read, copying only those whose memory is already taken."""

    def __init__(self) -> None:
        self._taken: set[int] = set()

    def __call__(self, value: object) -> object:
        if not isinstance(value, Tensor):
            return value
        if value.layout != torch.strided or value.untyped_storage().data_ptr() in self._taken:
            return value.detach().clone()
        self._taken.add(value.untyped_storage().data_ptr())
        return value.detach()
