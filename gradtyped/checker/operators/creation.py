"""Making a tensor from sizes."""

import math

from gradtyped.checker.judging import devices
from gradtyped.checker.operators.arguments import ceiling
from gradtyped.checker.operators.conversion import storable, to_device
from gradtyped.checker.operators.kernels import filled_with_constant
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import COMPLEX, EXACT, INEXACT, INT64, to_complex
from gradtyped.checker.operators.registry import rule, sizes_from, to_dtype, to_shape, to_size
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import OTHER_KEYWORDS, Keywords, Unknown, Value, is_exact
from gradtyped.checker.values.tensors import (
    DEFAULT_DEVICE,
    Device,
    Layout,
    Placement,
    Tensor,
    Traits,
)
from gradtyped.types.dtypes import ANY, DTypes


def made(
    op: Op, shape: Shape, dtype: DTypes, options: Keywords, like: Tensor | None = None
) -> Tensor:
    """A new tensor. `options` are a factory's keywords, which override `dtype` and `like`."""
    if OTHER_KEYWORDS in options:
        options = dict.fromkeys(("dtype", "device", "layout", "requires_grad"), Unknown()) | options
    for size in plain(shape):
        op.at_least(size, 0, "cannot make a tensor with the negative size {}", size)
    if getattr(options.get("dtype"), "path", "").startswith("numpy."):
        op.fail(Code.DTYPE, "takes a dtype of torch, not one of NumPy")
    if options.get("dtype") is not None:
        dtype = to_dtype(op, options["dtype"])
    device, layout = (like.device, like.layout) if like else (op.default_device, "strided")
    if options.get("device") is not None:
        device = devices.chosen(op.run, to_device(options["device"]))
    elif device is DEFAULT_DEVICE:
        device = Device("cpu", placement=Placement.DEFAULT)
        device.origin = op.run.site
    if (chosen := options.get("layout")) is not None:
        layout = chosen.name if isinstance(chosen, Layout) else None
    grad = options.get("requires_grad", False)
    if grad is True and not dtype & INEXACT:
        op.fail(Code.GRAD, "can track the gradient of a float or complex tensor only")
    history = op.new_history._replace(is_leaf=grad is True)
    traits = Traits(device, layout, grad if isinstance(grad, bool) else None, history)
    return storable(op, Tensor(op.stamped(shape), dtype, traits))


@rule("torch.zeros", "torch.ones", "torch.empty")
def filled(op: Op, *sizes: Value, size: Value = None, **options: Value) -> Tensor:
    shape = sizes_from(op, sizes) if size is None else to_shape(op, size)
    return made(op, shape, op.default_float, options)


@rule("torch.full")
def full(op: Op, size: Shape, fill_value: Value, **options: Value) -> Tensor:
    dtype = ANY if isinstance(fill_value, Tensor) else op.promote(fill_value)
    return filled_with_constant(op, made(op, size, dtype, options), fill_value)


@rule("torch.scalar_tensor")
def scalar_tensor(op: Op, s: Value, **options: Value) -> Tensor:
    return made(op, (), op.default_float, options)


@rule("torch.empty_strided", "torch.empty_permuted")
def empty_strided(op: Op, size: Shape, *order: Value, **options: Value) -> Tensor:
    return made(op, size, op.default_float, options)


@rule(
    "torch.zeros_like",
    "torch.ones_like",
    "torch.empty_like",
    "torch.randint_like",
)
def like(op: Op, input: Tensor, *values: Value, **options: Value) -> Tensor:
    return made(op, input.shape, input.dtype, options, input)


@rule("torch.full_like")
def full_like(op: Op, input: Tensor, fill_value: Value, **options: Value) -> Tensor:
    return filled_with_constant(op, like(op, input, **options), fill_value)


@rule("Tensor.new_zeros", "Tensor.new_ones", "Tensor.new_empty")
def new_filled(op: Op, self: Tensor, *sizes: Value, size: Value = None, **options: Value) -> Tensor:
    return new_full(
        op, self, sizes_from(op, sizes) if size is None else to_shape(op, size), **options
    )


@rule("Tensor.new_full", "Tensor.new_empty_strided")
def new_full(op: Op, self: Tensor, size: Shape, *values: Value, **options: Value) -> Tensor:
    constant = values[0] if values else options.get("fill_value")
    return filled_with_constant(op, made(op, size, self.dtype, options, self), constant)


@rule("torch.eye")
def eye(op: Op, n: Dim, m: Dim | None = None, **options: Value) -> Tensor:
    return made(op, (n, n if m is None else m), op.default_float, options)


@rule("torch.linspace", "torch.logspace")
def linspace(
    op: Op, start: Value, end: Value, steps: Dim, base: Value = 10, **options: Value
) -> Tensor:
    for bound in start, end:
        if isinstance(bound, Tensor):
            op.rank(bound, 0)
    dtype = op.default_float
    if any(op.promote(bound) <= COMPLEX for bound in (start, end)):
        dtype = to_complex(dtype)
    return made(op, (steps,), dtype, options)


@rule("torch.arange")
def arange(op: Op, *bounds: Value, **options: Value) -> Tensor:
    if not is_exact(bounds) or OTHER_KEYWORDS in options:
        return made(op, (Dim.unknown(),), INT64 | op.default_float, options)
    names = ("end",) if len(bounds) == 1 and "end" not in options else ("start", "end", "step")
    given = (
        {"start": 0, "end": Unknown(), "step": 1} | options | dict(zip(names, bounds, strict=False))
    )
    start, end, step = given["start"], given["end"], given["step"]
    kinds = [op.promote(bound) for bound in (start, end, step)]
    may_be_int = all(kind & EXACT for kind in kinds)
    may_be_float = any(kind & INEXACT for kind in kinds)
    dtype = (INT64 if may_be_int else frozenset()) | (
        op.default_float if may_be_float else frozenset()
    )
    if to_dtype(op, options.get("dtype")) == INT64:
        version = op.run.loader.version_of("torch")
        if version is not None and version < (2, 14):
            start, end, step = map(_truncated, (start, end, step))
        elif version is None and any(_truncated(n) != n for n in (start, end, step)):
            return made(op, (Dim.unknown(),), dtype, options)
    return made(op, (_range_length(op, start, end, step),), dtype, options)


def _truncated(number: Value) -> Value:
    """Before torch 2.14, an int64 range drops the fractions of its bounds and its step."""
    return int(number) if isinstance(number, float) and math.isfinite(number) else number


def _range_length(op: Op, start: Value, end: Value, step: Value) -> Dim:
    if step == 0:
        op.fail(Code.SHAPE, "needs a step other than 0")
    if (
        isinstance(start, int | float)
        and isinstance(end, int | float)
        and isinstance(step, int | float)
    ):
        steps = (end - start) / step
        if steps < 0:
            op.fail(Code.SHAPE, "cannot get from {} to {} in steps of {}", start, end, step)
        if isinstance(start + end + step, float):
            return Dim.of(math.ceil(steps)) if math.isfinite(steps) else Dim.unknown()
    low, high, stride = (_whole(op, bound) for bound in (start, end, step))
    if low is None or high is None or stride is None or not isinstance(step, int | float | Dim):
        return Dim.unknown()
    span = high if low == 0 else high - low
    return span if stride == 1 else ceiling(span, stride)


def _whole(op: Op, number: Value) -> Dim | None:
    """A number as a size, unless it is known to have a fraction."""
    if isinstance(number, float):
        return Dim.of(int(number)) if number.is_integer() else None
    is_int = isinstance(number, int | Dim) or (isinstance(number, Unknown) and number.type is None)
    return to_size(op, number) if is_int else None
