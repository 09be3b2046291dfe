"""Open a safetensors file, with what gradtyped keeps in its metadata."""

import json
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load

from gradtyped.model.checkpoint import complex_pairs, sparse, versions
from gradtyped.model.checkpoint.entries import Entry, outline
from gradtyped.model.errors import CheckpointError


def read_safetensors(path: Path, mmap: bool) -> dict[str, Entry]:
    try:
        file: Any = safe_open(path, "pt", backend="mmap" if mmap else "pread")
    except SafetensorError as error:
        raise CheckpointError(f"the safetensors file is truncated or damaged: {error}") from None
    entries = {}
    for key in file.offset_keys():
        header = file.get_slice(key)
        described = outline(header.get_shape(), _dtype(header.get_dtype()))
        entries[key] = Entry(described, partial(file.get_tensor, key))
    metadata = file.metadata() or {}
    noted = versions.from_field(metadata)
    whole = sparse.put_together(complex_pairs.put_together(entries, metadata), metadata)
    entries = {key: entry._replace(origin=(key, noted)) for key, entry in whole.items()}
    return versions.noting(entries, noted)


@cache
def _dtype(name: str) -> torch.dtype:
    """safetensors has no public table of dtypes, so ask it to load an empty tensor."""
    header = json.dumps({"empty": {"dtype": name, "shape": [0], "data_offsets": [0, 0]}}).encode()
    return load(len(header).to_bytes(8, "little") + header)["empty"].dtype
