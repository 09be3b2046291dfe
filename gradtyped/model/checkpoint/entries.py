"""A checkpoint's tensors, described at once and read on demand."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeGuard

import torch
from torch import Tensor

from gradtyped.model.errors import CheckpointError, UninitializedError
from gradtyped.model.spec.tensor import is_spec


class Entry(NamedTuple):
    """`read` returns memory that the model may keep."""

    # A meta tensor of the same shape and dtype; or the value itself, if it is not a tensor.
    outline: Any
    read: Callable[[], Any]
    layout: torch.layout = torch.strided


def outline(shape: torch.Size | list[int], dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")


def entries_of(state: object, take: Callable[[Any], Any]) -> dict[str, Entry]:
    """`take` turns a value in the dictionary into one that the model may keep."""
    flat = flatten(as_dictionary(state))
    return {key: _entry(key, value, partial(take, value)) for key, value in flat.items()}


def as_dictionary(state: object) -> Mapping[Any, Any]:
    if not isinstance(state, Mapping):
        raise CheckpointError(f"expected a dictionary of tensors, found {describe(state)}")
    return state


def describe(value: object) -> str:
    return "one tensor" if isinstance(value, Tensor) else f"a value of type {type(value).__name__}"


def _entry(key: str, value: object, read: Callable[[], Any]) -> Entry:
    if not isinstance(value, Tensor):
        return Entry(value, read)
    if is_spec(value):
        raise UninitializedError(f"{key} belongs to a spec, and has no values to load")
    if value.is_meta:
        raise CheckpointError(f"{key} is a meta tensor: it was saved without values")
    return Entry(outline(value.shape, value.dtype), read, value.layout)


def flatten(state: Mapping[Any, object], prefix: str = "") -> dict[str, object]:
    """Join the keys of nested dictionaries with dots. A module's extra state stays whole."""
    flat: dict[str, object] = {}
    for name, value in state.items():
        key = f"{prefix}{name}"
        leaves = flatten(value, f"{key}.") if is_nested(value, key) else {key: value}
        for inner, leaf in leaves.items():
            if inner in flat:
                raise CheckpointError(f"two values have the key {inner!r}: rename one of them")
            flat[inner] = leaf
    return flat


def is_nested(value: object, key: object) -> TypeGuard[Mapping[Any, Any]]:
    return isinstance(value, Mapping) and not str(key).endswith("_extra_state")


def as_prefix(prefix: str) -> str:
    return prefix if not prefix or prefix.endswith(".") else f"{prefix}."
