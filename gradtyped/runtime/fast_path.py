"""Writes straight-line code that recognises ordinary valid values.

The code only ever accepts. For anything else, be it wrong or merely unusual, it raises, and the
wrapper asks the full check.
"""

from collections.abc import Sequence
from typing import TypeGuard

import numpy as np
import torch

from gradtyped.runtime import arrays, hints
from gradtyped.runtime.bindings import SAME_DEVICE
from gradtyped.runtime.fast_lines import TooGeneralError
from gradtyped.runtime.fast_shapes import ShapeWriter
from gradtyped.runtime.hints import Hint


class Writer(ShapeWriter):
    """Writes the checks of one call."""

    def block(self, values: list[tuple[Hint, str, str]]) -> list[str]:
        """The code that checks each (hint, variable, name in messages)."""
        self.lines, self.prologue, self.epilogue = [], [], []
        for hint, variable, where in values:
            self._check(hint, variable, repr(where))
        return [*self.prologue, *self.lines, *self.epilogue] or ["pass"]

    def _check(self, hint: Hint, value: str, where: str) -> None:
        match hint:
            case hints.Array():
                self._array(hint, value, where, self._name(), self._name())
            case hints.Instance() | hints.Foreign():
                self._require(self._is_plain(hint, value))
            case hints.Defaulted(item=item, default=default):
                with self._under(f"if {value} is not {self._constant(default)}:"):
                    self._check(item, value, where)
            case hints.Either(arms=arms):
                self._either(arms, value, where)
            case hints.Tuple(items=items, cls=cls):
                self._require(f"_gt_isinstance({value}, {self._constant(cls)})")
                self._require(f"_gt_len({value}) == {len(items)}")
                for at, item in enumerate(items):
                    self._check(item, self._local(f"{value}[{at}]"), _place(where, "[{}]", at))
            case hints.Record(cls=cls, names=names, items=items):
                if cls is dict or hint.braced:
                    raise TooGeneralError
                self._require(f"_gt_isinstance({value}, {self._constant(cls)})")
                with self._alone(hint.own):
                    for name, item in zip(names, items, strict=True):
                        self._check(item, self._local(f"{value}.{name}"), _place(where, f".{name}"))
            case hints.Items():
                self._items(hint, value, where)

    def _is_plain(self, hint: hints.Instance | hints.Foreign, value: str) -> str:
        if isinstance(hint, hints.Foreign):
            return "True" if self.traced else f"{self._constant(hint.accepts)}({value})"
        if hint.classes == (type(None),):
            return f"{value} is None"
        is_instance = f"_gt_isinstance({value}, {self._constant(hint.classes)})"
        if self.traced:
            return is_instance
        return f"_gt_type({value}) is {self._constant(hint.classes[0])} or {is_instance}"

    def _either(self, arms: tuple[Hint, ...], value: str, where: str) -> None:
        plain = [arm for arm in arms if isinstance(arm, hints.Instance | hints.Foreign)]
        others = [arm for arm in arms if not isinstance(arm, hints.Instance | hints.Foreign)]
        is_plain = " or ".join(self._is_plain(arm, value) for arm in plain) or "False"
        if not others:
            self._require(is_plain)
            return
        if self.traced and (len(others) > 1 or any(isinstance(a, hints.Foreign) for a in plain)):
            raise TooGeneralError
        with self._under(f"if not ({is_plain}):"):
            if len(others) == 1:
                self._check(others[0], value, where)
            else:
                self._one_reading(others, value, where)

    def _one_reading(self, arms: Sequence[Hint], value: str, where: str) -> None:
        """Try each arm. Two that bind differently need the full check, which keeps both."""
        outer, attempts = self.lines, []
        for arm in arms:
            self.lines = []
            with self._under("try:"):
                self._check(arm, value, where)
            attempts.append(self.lines)
        self.lines = outer
        # Only now is it known what the arms may bind.
        names = sorted(self.unsure)
        state = f"({''.join(f'{self.variables[n]}, {self.sources[n]}, ' for n in names)})"
        before, chosen, found = self._local(state), self._local("None"), self._name()
        for attempt in attempts:
            self.lines += attempt
            self._emit(f"except _gt_Exception: {state} = {before}")
            with self._under("else:"):
                self._emit(f"{found} = {state}; {state} = {before}")
                self._require(f"{chosen} is None or {chosen} == {found}")
                self._emit(f"{chosen} = {found}")
        self._emit(f"{state} = {chosen}")

    def _items(self, hint: hints.Items, value: str, where: str) -> None:
        self._require(f"_gt_isinstance({value}, {self._constant(hint.cls)})")
        if hint.key is None and hint.cls not in (list, tuple):
            self._require(f"_gt_isinstance({value}, _gt_stored)")
        key, item = self._name(), self._name()
        pairs = f"{key}, {item} in {value}.items()"
        place = _place(where, "[{}]", key)
        if hint.key is None and self.traced:
            pairs = f"{key}, {item} in _gt_enumerate({value})"
        elif hint.key is None:
            # To count would slow every call, so a message looks the position up.
            pairs, place = f"{item} in {value}", _place(where, "[{}]", f"{item}, {value}")
        dtype, shape = self._local("None"), self._local("None")
        with self._under(f"for {pairs}:"):
            if hint.key is not None:
                self._check(hint.key, key, where)
            if not self.traced and _is_only_shape_and_dtype(hint.item):
                # A tensor like the one before it fits as well.
                alike = f"{item}.shape == {shape} and {item}.dtype is {dtype}"
                self._emit(f"if {shape} and _gt_type({item}) is _gt_Tensor and {alike}: continue")
                self._array(hint.item, item, self._local(place), dtype, shape)
            else:
                self._check(hint.item, item, place)

    def _array(self, hint: hints.Array, value: str, where: str, dtype: str, shape: str) -> None:
        """`dtype` and `shape` are the variables that get these."""
        self._read(hint, value, dtype, shape)
        if hint.dtypes is not None and issubclass(hint.cls, np.ndarray) and not self.traced:
            scalars = arrays.numpy_scalars(hint.dtype_names)
            self._require(f"{dtype}.type in {self._constant(scalars)}")
        elif hint.dtypes is not None:
            self._require(f"{dtype} in {self._constant(hint.dtypes)}")
        self._markers(hint, value, where)
        if hint.states_a_shape:
            self._shape(hint.stated.axes, shape, where)

    def _read(self, hint: hints.Array, value: str, dtype: str, shape: str) -> None:
        reads = f"{dtype} = {value}.dtype"
        if hint.states_a_shape:
            reads += f"; {shape} = {value}.shape"
        is_plain = f"_gt_type({value}) is _gt_Tensor or _gt_type({value}) is _gt_Parameter"
        is_instance = f"_gt_isinstance({value}, {self._constant(hint.cls)})"
        if hint.cls is object:
            raise TooGeneralError
        if self.traced or not issubclass(hint.cls, torch.Tensor):
            # Subclasses may have symbolic or ragged sizes.
            self._require(is_plain if hint.cls is torch.Tensor else is_instance)
            self._emit(reads)
        elif hint.dtypes is None and not hint.states_a_shape:
            self._require(is_instance)
        else:
            if hint.cls is not torch.Tensor:
                self._require(is_instance)
            self._emit(f"if {is_plain}: {reads}")
            self._emit(f"else: {dtype}, {shape} = _gt_read_subclass({value})")

    def _markers(self, hint: hints.Array, value: str, where: str) -> None:
        stated = hint.stated
        if stated.device is not None:
            # `is_cpu` is the quicker, but tracing leaves it in the graph.
            if (
                hint.cls is torch.Tensor
                and stated.device.type in ("cpu", "cuda")
                and not self.traced
            ):
                self._require(f"{value}.is_{stated.device.type}")
            else:
                self._require(f"{value}.device.type == {stated.device.type!r}")
            if stated.device.index is not None:
                self._require(f"{value}.device.index == {stated.device.index}")
        if stated.layout is not None:
            self._require(f"{value}.layout == {self._constant(getattr(torch, stated.layout.name))}")
        if stated.requires_grad is not None:
            self._require(f"{value}.requires_grad is {stated.requires_grad}")
        if stated.same_device:
            self._bind(SAME_DEVICE, f"{value}.device", where)


def _is_only_shape_and_dtype(hint: Hint) -> TypeGuard[hints.Array]:
    if not isinstance(hint, hints.Array):
        return False
    return hint.cls is torch.Tensor and hint.states_a_shape and not hint.stated.markers


def _place(outer: str, step: str, key: object = None) -> str:
    """The code for a place inside another. Only a message needs it as text."""
    return f"({outer}, {step!r}, {key})"
