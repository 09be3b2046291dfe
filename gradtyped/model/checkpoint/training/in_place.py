"""Fill the program's own lists, tensors and records, since it may have other names for them."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gradtyped.model.checkpoint.training import records, tree
from gradtyped.model.checkpoint.training.part import off_the_accelerator
from gradtyped.model.errors import CheckpointError
from gradtyped.model.spec.sharding import is_distributed
from gradtyped.model.spec.walk import ATOMS


class Writes:
    """The writes of one restore, which can be undone. Nothing is written twice."""

    def __init__(self, weights: Callable[[], Iterable[Tensor]]) -> None:
        """`weights` gives the tensors that the models of the state restore themselves."""
        self._weights = weights
        self._filled: dict[object, tuple[Any, str]] = {}
        self._undo: list[Callable[[], object]] = []

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()

    def put(self, holder: Any, key: Any, value: Any) -> None:
        write = (
            partial(setattr, holder)
            if isinstance(key, str) and records.is_record(holder)
            else holder.__setitem__
        )
        before = tree.member(holder, key)
        write(key, value)
        self._undo.append(partial(write, key, before))

    def fill(self, live: Any, saved: Any, place: str) -> Any:
        """`live` with the saved contents or, if it cannot take them, the value to replace it."""
        if live is saved or not _can_take(live, saved):
            return saved
        address = _address(live)
        if address in self._models:
            # As in `best = model.state_dict()`, which the run has since replaced with a copy.
            return live if self._models[address] is live and _same(live, saved) else saved
        if address in self._filled:
            return self._again(live, saved, place)
        self._filled[address] = live, place
        if isinstance(live, Tensor | np.ndarray):
            before = off_the_accelerator(live) if isinstance(live, Tensor) else live.copy()
            self._undo.append(partial(_write_elements, live, before))
            _write_elements(live, saved)
            return live
        if isinstance(live, dict | list | tuple) or records.is_record(live):
            saved = self._with_filled_members(live, saved, place)
        if isinstance(live, tuple) or (records.is_record(live) and records.is_frozen(live)):
            return live if _is_unchanged(live, saved) else saved
        if not isinstance(live, type(saved)):
            return saved
        contents = records.fields_of(live) if records.is_record(live) else live.copy()
        self._undo.append(partial(_write_contents, live, contents))
        _write_contents(live, records.fields_of(saved) if records.is_record(live) else saved)
        return live

    @cached_property
    def _models(self) -> dict[object, Tensor]:
        return {_address(one): one for one in self._weights()}

    def _with_filled_members(self, live: Any, saved: Any, place: str) -> Any:
        # In a list that has grown or shrunk, a position says nothing.
        if isinstance(saved, list | tuple) and len(saved) != len(live):
            return saved
        now = tree.nested(live)
        filled = {
            key: self.fill(now[key], one, f"{place}.{key}")
            for key, one in (tree.nested(saved) if now else {}).items()
            if key in now
        }
        if isinstance(saved, tuple):
            return (
                tuple.__new__(type(saved), (tree.members(saved) | filled).values())
                if filled
                else saved
            )
        for key, one in filled.items():
            if records.is_record(saved):
                object.__setattr__(saved, key, one)
            else:
                saved[key] = one
        return saved

    def _again(self, live: Any, saved: Any, place: str) -> Any:
        first, first_place = self._filled[_address(live)]
        if _same(live, saved):
            return live
        if first is not live:
            raise CheckpointError(
                f"{first_place} and {place} are one tensor now, and were saved with different "
                "values: make one of them a copy"
            )
        return saved


def local(tensor: Any) -> Tensor:
    part: Tensor = tensor._local_tensor if is_distributed(tensor) else tensor
    return part


def _can_take(live: Any, saved: Any) -> bool:
    if isinstance(live, Tensor) and isinstance(saved, Tensor):
        if (live.shape, live.dtype, live.layout) != (saved.shape, saved.dtype, saved.layout):
            return False
        is_expanded = live.layout == torch.strided and 0 in live.stride()
        return live.is_leaf and not (is_expanded or live.is_inference() or live.is_meta)
    if isinstance(live, np.ndarray) and isinstance(saved, np.ndarray):
        return (live.shape, live.dtype) == (saved.shape, saved.dtype) and live.flags.writeable
    if isinstance(live, dict) and isinstance(saved, dict):
        return True
    is_container = isinstance(live, list | tuple | set | deque) or records.is_record(live)
    return is_container and type(live) is type(saved)


def _address(value: Any) -> object:
    has_memory = isinstance(value, Tensor) and value.layout == torch.strided
    if has_memory and local(value).numel():
        return value.device, local(value).data_ptr()
    return id(value)


def _write_elements(live: Any, values: Any) -> None:
    if isinstance(live, Tensor):
        live.copy_(values)
    else:
        np.copyto(live, values)


def _write_contents(live: Any, contents: Any) -> None:
    if records.is_record(live):
        for name in records.fields_of(live).keys() - contents.keys():
            delattr(live, name)
        for name, value in contents.items():
            object.__setattr__(live, name, value)
        return
    live.clear()
    (live.update if isinstance(live, dict | set) else live.extend)(contents)


def _is_unchanged(live: Any, saved: Any) -> bool:
    """For a value that cannot change, once its members have been filled."""
    now, then = tree.members(live), tree.members(saved)
    return now.keys() == then.keys() and all(
        now[key] is one or (type(one) in ATOMS and _same(now[key], one))
        for key, one in then.items()
    )


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        return torch.equal(local(first).to_dense().cpu(), local(second).to_dense().cpu())
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second)
    if type(first) is not type(second):
        return False
    one, other = tree.members(first), tree.members(second)
    if not one:
        return bool(first == second)
    return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
