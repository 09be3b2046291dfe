"""What a rule works with: checks that report in the user's terms, and result tensors."""

from collections.abc import Iterable, Sequence
from numbers import Number
from typing import NamedTuple, NoReturn

from gradtyped.checker.judging import coincidences, devices, paths
from gradtyped.checker.operators import promotion
from gradtyped.checker.operators.promotion import FLOAT32, INEXACT, INT64, Tier, castable
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim, Kind
from gradtyped.checker.sizes.shapes import (
    MAX_RANK,
    Dims,
    Shape,
    may_be_a_scalar,
    plain,
    rank_of,
    split,
)
from gradtyped.checker.sizes.verdicts import Verdict
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.tensors import (
    DEFAULT_DEVICE,
    NO_HISTORY,
    UNKNOWN_DEVICE,
    Device,
    History,
    Placement,
    Strides,
    Tensor,
    Traits,
)
from gradtyped.types.dtypes import ANY, BOOL, FLOAT, DTypes


class Undetermined(Exception):
    """Too little is known to go on, so the result is unknown."""


class Failed(Undetermined):
    """The operation cannot work, and that has been reported."""


class AtAxis(NamedTuple):
    before: Shape
    size: Dim
    after: Shape


class Op:
    """One operation on `inputs`.

    A message continues a sentence whose subject is the user's code ("expects ...", "cannot ...").
    It is a template with `{}` for each of the values that follow it.
    """

    def __init__(self, run: Run, inputs: Sequence[Tensor] = ()) -> None:
        self.run = run
        self.facts = run.facts
        self.inputs = inputs

    def fail(self, code: Code, message: str, *values: Value, need: Need = Need.FIT) -> NoReturn:
        paths.fail(self.run, code, message, *values, need=need)
        raise Failed

    # Sizes

    def equal(
        self, a: int | Dim, b: int | Dim, message: str, *values: Value, or_one: bool = False
    ) -> Dim:
        """Require two sizes to be equal, and return the better known. `or_one`: 1 would do too."""
        a, b = Dim.of(a), Dim.of(b)
        verdict = self.facts.judge(a, b)
        if verdict is Verdict.EQUAL:
            return better_known(a, b)
        need = Need.FIT_OR_ONE if or_one else Need.FIT
        if verdict is Verdict.IMPOSSIBLE:
            paths.fail(self.run, Code.SHAPE, message, *values, sizes=(a, b), need=need)
            raise Failed
        if coincidences.stops(self.run, verdict, (a, b), need, message, values, self.inputs):
            raise Failed
        self.run.seen.trusted += 1
        self.facts.assume_equal(a, b)
        return better_known(a, b)

    def at_least(self, size: int | Dim, bound: int | Dim, message: str, *values: Value) -> None:
        """Fail if `size` is certainly less than `bound`."""
        size, bound = self.facts.size(Dim.of(size)), self.facts.size(Dim.of(bound))
        if bound.constant is not None and (
            size.symbol or (size.constant or 0) >= bound.constant > 0
        ):
            return  # A lone symbol can be as large as it needs to be.
        if not (size.is_varying or bound.is_varying) and at_least(bound - size, 1):
            self.fail(Code.SHAPE, message, *values)

    def divide(self, size: Dim, parts: int | Dim, message: str, *values: Value) -> Dim:
        """`size // parts`, where the division must be exact."""
        quotient = self.facts.size(size) // self.facts.size(Dim.of(parts))
        self.equal(quotient * parts, size, message, *values)
        return quotient

    # Shapes

    def dims(self, tensor: Tensor) -> Dims:
        """The dims of a tensor of known rank. The result is unknown if the rank is."""
        before, run, _ = split(self.facts.shape(tensor.shape))
        if run is not None:
            raise Undetermined
        return before

    def rank(self, tensor: Tensor, *allowed: int) -> Dims:
        """Require one of these ranks, and return the dims."""
        shape = self.facts.shape(tensor.shape)
        known, is_open = len(plain(shape)), rank_of(shape) is None
        possible = [rank for rank in allowed if rank == known or (is_open and rank > known)]
        if len(possible) > 1:
            raise Undetermined
        message = f"expects a tensor of rank {' or '.join(map(str, allowed))}, got {{}}"
        return self.with_rank(tensor, (possible or allowed)[0], message, tensor)

    def with_rank(self, tensor: Tensor, rank: int, message: str, *values: Value) -> Dims:
        before, run, after = split(self.facts.shape(tensor.shape))
        missing = rank - len(before) - len(after)
        if missing < 0 or (missing and run is None):
            self.fail(Code.SHAPE, message, *values)
        if run is None:
            return before
        self.facts.assume_run(run, run.axes(missing))
        return (*before, *run.axes(missing), *after)

    def trailing(self, tensor: Tensor, count: int) -> tuple[Shape, Dims]:
        """Require at least `count` dims, and split off the last `count`."""
        shape = self._exposed(tensor, 0, count)
        return shape[: len(shape) - count], plain(shape[len(shape) - count :])

    def leading(self, tensor: Tensor, count: int) -> tuple[Dims, Shape]:
        """Require at least `count` dims, and split off the first `count`."""
        shape = self._exposed(tensor, count, 0)
        return plain(shape[:count]), shape[count:]

    def axes(self, tensor: Tensor, dims: Sequence[int]) -> tuple[Shape, list[int]]:
        """The shape, and where these axes are in it. A scalar has the shape (1,) for this."""
        shape = self.facts.shape(tensor.shape) or (Dim.of(1),)
        before, run, after = split(shape)
        first, last = max((d + 1 for d in dims), default=0), max((-d for d in dims), default=0)
        if run is None:
            for dim in dims:
                if not -len(shape) <= dim < len(shape):
                    self.fail(Code.SHAPE, "has no dim {} to use in {}", dim, tensor)
        elif first > len(before) or last > len(after):
            if (first > 0 and last > 0) or max(first, last) > MAX_RANK:
                raise Undetermined
            shape = self.facts.expose(shape, max(first, 0), max(last, 0))
        return shape, [dim % len(shape) for dim in dims]

    def axis(self, tensor: Tensor, dim: int) -> AtAxis:
        shape, (position,) = self.axes(tensor, [dim])
        size = shape[position]
        assert isinstance(size, Dim)
        return AtAxis(shape[:position], size, shape[position + 1 :])

    def same_shape(self, a: Shape, b: Shape, message: str, *values: Value) -> Shape:
        """Require two shapes to be equal, and return the better known."""
        a, b = self.facts.shape(a), self.facts.shape(b)
        (a_before, a_run, a_after), (b_before, b_run, b_after) = split(a), split(b)
        if a_run is not None and b_run is None:
            a, a_before, a_run, a_after, b, b_before, b_run, b_after = (
                *(b, b_before, b_run, b_after),
                *(a, a_before, a_run, a_after),
            )
        if a_run is b_run and len(a) != len(b) and not (a_run and a_run.varying):
            self.fail(Code.SHAPE, message, *values)
        if a_run is None and len(a) < len(b_before) + len(b_after):
            self.fail(Code.SHAPE, message, *values)
        ends = (a_after if a_run else a_before)[::-1], b_after[::-1]
        front = [
            self.equal(x, y, message, *values) for x, y in zip(a_before, b_before, strict=False)
        ]
        back = [self.equal(x, y, message, *values) for x, y in zip(*ends, strict=False)][::-1]
        a_rest, b_rest = (shape[len(front) : len(shape) - len(back)] for shape in (a, b))
        if b_run is not None and len(b_rest) == 1 and (b_run.name is None or a_rest != (a_run,)):
            self.facts.assume_run(b_run, a_rest)
        elif a_run is not None and len(a_rest) == 1:
            self.facts.assume_run(a_run, b_rest)
            a_rest = b_rest
        return (*front, *a_rest, *back)

    def _exposed(self, tensor: Tensor, first: int, last: int) -> Shape:
        shape = self.facts.expose(tensor.shape, first, last)
        if len(shape) < first + last:
            self.fail(Code.SHAPE, "expects at least rank {}, got {}", first + last, tensor)
        return shape

    # Dtypes

    @property
    def default_float(self) -> DTypes:
        return FLOAT if "dtype" in self.run.mode.unknown_defaults else FLOAT32

    def dtype_in(self, tensor: Tensor, allowed: DTypes, what: str) -> DTypes:
        """Require one of these dtypes. `what` names them: "a bool mask"."""
        if not tensor.dtype & allowed:
            self.fail(Code.DTYPE, f"expects {what}, got {{}}", tensor)
        return tensor.dtype & allowed

    def same_dtype(self, first: Tensor, *others: Tensor | None) -> DTypes:
        """Require one dtype for all."""
        shared = self.under_autocast(first.dtype)
        for other in filter(None, others):
            shared &= self.under_autocast(other.dtype)
            if not shared:
                self.fail(Code.DTYPE, "expects equal dtypes, got {} and {}", first, other)
        return shared

    def under_autocast(self, dtype: DTypes) -> DTypes:
        """An autocast of which nothing is known may have cast any float."""
        return castable(dtype) if self.run.mode.autocast is True else dtype

    def promote(self, *operands: Value) -> DTypes:
        """The dtype of arithmetic on these tensors and Python numbers."""
        readings: list[list[tuple[DTypes, Tier]]] = [[]]
        for operand in operands:
            readings = [[*r, one] for r in readings for one in self._readings(operand)]
            if len(readings) > 8:
                return ANY
        return frozenset().union(*map(promotion.promote, readings))

    def _readings(self, operand: Value) -> list[tuple[DTypes, Tier]]:
        if isinstance(operand, Tensor):
            may_be_scalar = [] if plain(operand.shape) else [Tier.SCALAR_TENSOR]
            tiers = may_be_scalar + ([Tier.TENSOR] if operand.shape else [])
            return [(operand.dtype, tier) for tier in tiers]
        kind = operand.type if isinstance(operand, Unknown) else type(operand)
        if kind is Number:
            return [(INT64 | self.default_float, Tier.NUMBER)]
        if kind is complex:
            return [(promotion.to_complex(self.default_float), Tier.NUMBER)]
        numbers = {bool: BOOL, int: INT64, Dim: INT64, float: self.default_float}
        return (
            [(numbers[kind], Tier.NUMBER)]
            if kind in numbers
            else [(ANY, Tier.TENSOR), (ANY, Tier.NUMBER)]
        )

    # Results

    @property
    def default_device(self) -> Device:
        return UNKNOWN_DEVICE if "device" in self.run.mode.unknown_defaults else DEFAULT_DEVICE

    def result(
        self, shape: Shape | None, dtype: DTypes, sources: Sequence[Tensor] | None = None
    ) -> Tensor:
        """A new tensor. Device, layout and gradient follow from `sources`, or from all inputs."""
        sources = self.inputs if sources is None else sources
        strided = all(tensor.layout == "strided" for tensor in sources)
        dtype = self.under_autocast(dtype)
        grad = self.grad(sources, dtype)
        history = _history_after(sources) if grad else self.new_history
        traits = Traits(self.device(sources), "strided" if strided else None, grad, history)
        return Tensor(shape and self.stamped(shape), dtype, traits)

    def view(self, tensor: Tensor, shape: Shape | None) -> Tensor:
        """The same data, or a copy, in another shape. It may keep its gradient under `no_grad`."""
        grad = tensor.grad if self.run.mode.grad or tensor.grad is False else None
        history = _history_after([tensor]) if grad else NO_HISTORY
        if tensor.history.is_inference:
            history = self.new_history
        traits = Traits(tensor.device, tensor.layout, grad, history)
        return Tensor(shape and self.stamped(shape), tensor.dtype, traits)

    def alias(
        self, tensor: Tensor, shape: Shape | None, strides: Strides | None, is_piece: bool = False
    ) -> Tensor:
        """A view that certainly shares the tensor's memory."""
        view, given = self.view(tensor, shape), tensor.history
        is_piece = bool(view.grad) and (is_piece or given.is_piece)
        view.history = History(
            is_leaf=bool(view.grad) and given.is_leaf,
            is_spec=bool(view.grad) and given.is_spec,
            saved=view.history.saved,
            strides=strides,
            is_inference=given.is_inference,
            is_piece=is_piece,
            is_view=True,
        )
        return view

    @property
    def new_history(self) -> History:
        return History(is_inference=True) if self.run.mode.makes_inference_tensors else NO_HISTORY

    def stamped(self, shape: Shape) -> Shape:
        """Record this operation as the origin of the axes that are new."""
        dims = plain(shape)
        self.run.sized_tensors += bool(dims)
        if all(dim.origin for dim in dims):
            return shape
        site = self.run.site
        return tuple(d.made_at(site) if isinstance(d, Dim) and not d.origin else d for d in shape)

    def grad(self, sources: Iterable[Tensor], dtype: DTypes) -> bool | None:
        flags = {tensor.grad for tensor in sources}
        if self.run.mode.grad is False or not dtype & INEXACT or flags <= {False}:
            return False
        return True if True in flags and self.run.mode.grad and dtype <= INEXACT else None

    def device(self, tensors: Sequence[Tensor]) -> Device:
        """Require one device for all. A scalar on the CPU may join tensors on any device."""
        if len(tensors) < 2:
            return tensors[0].device if tensors else self.default_device
        lead = max(tensors, key=_device_priority)
        device = lead.device
        for other in tensors:
            if other is lead or other.device == lead.device:
                continue
            if other.device.type != "cpu" or not may_be_a_scalar(self.facts.shape(other.shape)):
                device = self.same_device(lead, other) or device
                # What is not known must be on the CPU as well, or this has failed already.
                if device == UNKNOWN_DEVICE and other.device.type == "cpu":
                    device = other.device
        return device

    def same_device(self, a: Tensor, b: Tensor) -> Device | None:
        """Require one device, also of a scalar. Gives the result's, if that is in doubt."""
        if a.device.differs_from(b.device):
            message = "expects tensors on one device, got {} on {} and {} on {}{}"
            a, b = (b, a) if a.device.type == "cpu" else (a, b)
            is_explained = b.device.cause or b.device.placement is Placement.DEFAULT
            why = f": {devices.why_not_moved(self.run, b)}" if is_explained else ""
            need = (
                Need.GPU
                if a.device.is_gpu and b.device.type == "cpu" and not a.device.cause
                else Need.FIT
            )
            self.fail(Code.DEVICE, message, a, a.device, b, b.device, why, need=need)
        return devices.meet(self.run, a, b)


_MOST_SAVED = 8


def _history_after(sources: Sequence[Tensor]) -> History:
    saved = {one: None for tensor in sources for one in tensor.history.saved}
    return History(saved=tuple(saved)[:_MOST_SAVED]) if saved else NO_HISTORY


def better_known(a: Dim, b: Dim) -> Dim:
    """Of two equal sizes, the one in the signature's own names, or else a known one."""
    named = [bool(dim.symbol and dim.symbol.kind is Kind.ARGUMENT) for dim in (a, b)]
    return b if (named[1], b.is_known) > (named[0], a.is_known) and a.constant is None else a


def _device_priority(tensor: Tensor) -> tuple[bool, ...]:
    device = tensor.device
    return (
        device.type not in (None, "cpu"),
        device.placement is Placement.MOVABLE,
        device.placement is Placement.ARGUMENT,
        device.type is None,
        bool(tensor.shape),
        device.placement is Placement.FIXED,
    )
