"""A checkpoint's tensors, described at once and read on demand."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeGuard

import torch
from torch import Tensor

from gradtyped.model.checkpoint import versions
from gradtyped.model.checkpoint.pickles import Skipped, refusal
from gradtyped.model.errors import CheckpointError, UninitializedError
from gradtyped.model.spec.tensor import is_spec


class Entry(NamedTuple):
    """`read` returns memory that the model may keep."""

    # A meta tensor of the same shape and dtype; or the value itself, if it is not a tensor.
    outline: Any
    read: Callable[[], Any]
    layout: torch.layout = torch.strided
    # The key that it was stored under, and the versions that were stored with it.
    origin: tuple[str, versions.Versions] | None = None


def outline(shape: torch.Size | list[int], dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")


def entries_of(state: object, take: Callable[[Any], Any]) -> dict[str, Entry]:
    """`take` turns a value in the dictionary into one that the model may keep."""
    noted: dict[str, Mapping[str, Any]] = {}
    flat = _flatten(as_dictionary(state), "", noted)
    entries = {
        key: entry_of(key, value)._replace(read=partial(take, value), origin=(key, noted))
        for key, value in flat.items()
    }
    return versions.noting(entries, noted)


def as_dictionary(state: object) -> Mapping[Any, Any]:
    if isinstance(state, Skipped) and not state:
        raise CheckpointError(f"the file {refusal(state.name)}")
    if not isinstance(state, Mapping):
        raise CheckpointError(f"expected a dictionary of tensors, found {describe(state)}")
    return state


def describe(value: object) -> str:
    name = value.name if isinstance(value, Skipped) else type(value).__name__
    return "one tensor" if isinstance(value, Tensor) else f"a value of type {name}"


def entry_of(key: str, value: object) -> Entry:
    if not isinstance(value, Tensor):
        return Entry(value, lambda: value)
    if is_spec(value):
        raise UninitializedError(f"{key} belongs to a spec, and has no values to load")
    if value.is_meta:
        raise CheckpointError(f"{key} is a meta tensor: it was saved without values")
    return Entry(outline(value.shape, value.dtype), lambda: value, value.layout)


def _flatten(
    state: Mapping[Any, object], prefix: str, noted: dict[str, Mapping[str, Any]]
) -> dict[str, object]:
    """Join the keys of nested dictionaries with dots. A module's extra state stays whole."""
    flat: dict[str, object] = {}
    noted |= versions.of_state(state, prefix)
    for name, value in state.items():
        key = f"{prefix}{name}"
        leaves = _flatten(value, f"{key}.", noted) if is_nested(value, key) else {key: value}
        for inner, leaf in leaves.items():
            if inner in flat:
                raise CheckpointError(f"two values have the key {inner!r}: rename one of them")
            flat[inner] = leaf
    return flat


def is_nested(value: object, key: object) -> TypeGuard[Mapping[Any, Any]]:
    if isinstance(value, Skipped) and not value:
        return False
    return isinstance(value, Mapping) and not str(key).endswith("_extra_state")


def as_prefix(prefix: str) -> str:
    return prefix if not prefix or prefix.endswith(".") else f"{prefix}."


def same_values(first: Tensor, second: Tensor) -> bool:
    """Whether `second` gives `first` when it is cast to its dtype."""
    if first.shape != second.shape:
        return False
    first, second = first.to_dense(), second.to_dense().to(first)
    return torch.equal(first, second) or torch.allclose(first, second, 0, 0, equal_nan=True)
