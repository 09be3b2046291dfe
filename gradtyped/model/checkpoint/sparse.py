"""Sparse tensors in safetensors files, which hold only dense ones."""

import json
from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor

from gradtyped.model.checkpoint.entries import Entry, outline
from gradtyped.model.errors import CheckpointError

# The metadata field that gives each sparse key's layout and shape.
FIELD = "gradtyped.sparse"
_BY_ROW, _BY_COLUMN = ("crow_indices", "col_indices"), ("ccol_indices", "row_indices")
_INDICES = {
    "sparse_coo": ("indices",),
    "sparse_csr": _BY_ROW,
    "sparse_bsr": _BY_ROW,
    "sparse_csc": _BY_COLUMN,
    "sparse_bsc": _BY_COLUMN,
}


def take_apart(tensors: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Dense tensors only, with `key:values` and so on for a sparse one, and the metadata."""
    dense, described = {}, {}
    for key, tensor in tensors.items():
        if tensor.layout == torch.strided:
            dense[key] = tensor
            continue
        layout = str(tensor.layout).removeprefix("torch.")
        whole = tensor.coalesce() if tensor.is_sparse else tensor
        described[key] = {"layout": layout, "shape": list(tensor.shape)}
        dense |= {f"{key}:{part}": getattr(whole, part)() for part in (*_INDICES[layout], "values")}
    return dense, {FIELD: json.dumps(described)} if described else {}


def put_together(entries: dict[str, Entry], metadata: Mapping[str, str]) -> dict[str, Entry]:
    try:
        for key, described in json.loads(metadata.get(FIELD, "{}")).items():
            name, shape = described["layout"], described["shape"]
            parts = [entries.pop(f"{key}:{part}") for part in (*_INDICES[name], "values")]
            layout = getattr(torch, name)
            read = partial(_assemble, key, parts, shape, layout)
            entries[key] = Entry(outline(shape, parts[-1].outline.dtype), read, layout)
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise CheckpointError(f"the list of sparse tensors is damaged: {error!r}") from None
    return entries


def _assemble(key: str, parts: list[Entry], shape: list[int], layout: torch.layout) -> Tensor:
    *indices, values = (part.read() for part in parts)
    # Unchecked indices would let a file make torch read and write out of bounds.
    try:
        if layout == torch.sparse_coo:
            return torch.sparse_coo_tensor(
                indices[0], values, shape, check_invariants=True, is_coalesced=True
            )
        return torch.sparse_compressed_tensor(
            indices[0], indices[1], values, shape, layout=layout, check_invariants=True
        )
    except RuntimeError as error:
        raise CheckpointError(f"the sparse tensor {key} is damaged: {error}") from None
