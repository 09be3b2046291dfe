"""The files of a training state, and how they are read.

gradtyped-training.json     names the current folder below; replacing it completes a save
.state-<random>.discard     lets a save delete that folder, unless it is the current one
state-<random>/
    rank-N.json             that rank's values
    rank-N.safetensors      its tensors, except those that the first rank has as well
    sharded/                the tensors that are spread over ranks
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.types import Device

from gradtyped.model.checkpoint import paths
from gradtyped.model.checkpoint.entries import Entry, outline
from gradtyped.model.checkpoint.safetensors_files import read_safetensors
from gradtyped.model.checkpoint.training import sharded, tree
from gradtyped.model.checkpoint.training.tree import Stored
from gradtyped.model.errors import CheckpointError
from gradtyped.model.spec import sharding

FORMAT = 1
DATA_FOLDER = r"state-[0-9a-f]{16}"
SHARDED = "sharded"


class Manifest(NamedTuple):
    folder: str
    ranks: int
    # Whether ranks had parameters or gradients of their own, as the stages of a pipeline do.
    weights_differ: bool
    sizes: dict[str, int]


def files_of_rank(data: Path, rank: int) -> tuple[Path, Path]:
    return data / f"rank-{rank}.json", data / f"rank-{rank}.safetensors"


def discard_mark(data: Path) -> Path:
    return data.with_name(f".{data.name}.discard")


def data_folders(folder: Path) -> list[Path]:
    return sorted(one for one in folder.glob("state-*") if re.fullmatch(DATA_FOLDER, one.name))


def describe(tensor: Tensor) -> Any:
    return [list(tensor.shape), tree.encode(tensor.dtype, "")]


def read_manifest(folder: Path) -> Manifest:
    with _damage(paths.TRAINING_NAME):
        content = json.loads((folder / paths.TRAINING_NAME).read_bytes())
        if content["format"] != FORMAT:
            raise CheckpointError("a later version of gradtyped saved this training state")
        manifest = Manifest(*(content[name] for name in Manifest._fields))
        if not re.fullmatch(DATA_FOLDER, manifest.folder) or manifest.ranks < 1:
            raise ValueError(f"it names {manifest.folder!r}, on {manifest.ranks} ranks")
        return manifest._replace(sizes=dict(manifest.sizes))


class SavedRank:
    """What one rank saved. A rank that the saved run did not have gets the first one's."""

    def __init__(self, folder: Path, rank: int) -> None:
        self.manifest = read_manifest(folder)
        self._data = folder / self.manifest.folder
        # torch would leave the part of a tensor that was in a missing file as it found it.
        for name, size in self.manifest.sizes.items():
            if not (file := self._data / name).is_file() or file.stat().st_size != size:
                raise CheckpointError(f"{self.manifest.folder}/{name} is missing or truncated")
        text, own = files_of_rank(self._data, rank if rank < self.manifest.ranks else 0)
        self._entries: dict[str, Entry] = {}
        for file in dict.fromkeys([files_of_rank(self._data, 0)[1], own]):
            self._entries |= read_safetensors(file, mmap=False)
        with _damage(text.name):
            content = json.loads(text.read_bytes())
            self.parts, self.generators = (
                {
                    name: (kind, tree.decode(node, name))
                    for name, (kind, node) in content[key].items()
                }
                for key in ("parts", "generators")
            )
            self._sharded = {
                key: outline(shape, tree.decode(dtype, key))
                for key, (shape, dtype) in content["sharded"].items()
            }
        self._waiting: list[dict[str, Tensor]] = []

    def outline(self, stored: Stored) -> Tensor:
        with _damage("the list of tensors"):
            is_sharded = stored.key in self._sharded
            found: Tensor = (
                self._sharded[stored.key] if is_sharded else self._entries[stored.key].outline
            )
        return found

    def read(self, stored: Stored, like: object = None, device: Device = None) -> Tensor:
        """Laid out as `like` is. One that was sharded has its values only after `finish`."""
        described = self.outline(stored)
        form = described
        if isinstance(like, Tensor) and (like.layout, like.shape) == (torch.strided, form.shape):
            form = like
        is_spread = sharding.is_distributed(form)
        device = form.device if is_spread else device or "cpu"
        # A fused optimiser pairs the elements of a weight and its moments by their place in memory.
        empty = partial(torch.empty_like, form, dtype=described.dtype, device=device)
        if stored.key not in self._sharded:
            whole: Tensor = self._entries[stored.key].read()
            if is_spread:
                return sharding.distribute_like(sharding.own_part(whole, form), form)
            as_it_is = form.is_contiguous() or whole.layout != torch.strided
            return whole.to(device) if as_it_is else empty().copy_(whole)
        target = empty()
        # One read fills one tensor for each key, and a tied weight is asked for twice.
        batch = next((one for one in self._waiting if stored.key not in one), None)
        if batch is None:
            self._waiting.append(batch := {})
        batch[stored.key] = target
        return target

    def finish(self) -> None:
        while self._waiting:
            with _damage(SHARDED):
                sharded.read_into(self._data / SHARDED, self._waiting.pop())


@contextmanager
def _damage(where: str) -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RuntimeError,
        SafetensorError,
    ) as error:
        raise CheckpointError(f"{where} is damaged: {error!r}") from None
