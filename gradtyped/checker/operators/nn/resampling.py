"""Changing an image's size: interpolation, sampling grids, shuffles and padding."""

import math

from gradtyped.checker.operators.kernels import check_constants
from gradtyped.checker.operators.nn.arguments import floats, functional, native, rank_in, shaped
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule, to_shape, to_size
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import (
    Dims,
    Shape,
    Variadic,
    plain,
    rank_of,
    split,
    unknown_dims,
)
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Value, as_items, is_exact
from gradtyped.checker.values.tensors import Tensor

_RANK_OF_MODE = {"linear": 3, "bilinear": 4, "bicubic": 4, "lanczos": 4, "trilinear": 5}
# The mode "area" can give an empty image.
_NEEDS_OUTPUT = ("nearest", "nearest-exact", *_RANK_OF_MODE)
# A float with a larger denominator stands for some other number, such as a third.
_EXACT_DENOMINATOR = 1024


def scaled(op: Op, sizes: Dims, factors: Value) -> Dims:
    """Each size times its factor, or times the one factor, rounded down."""
    items = as_items(factors)
    if items is None:
        items = (factors,) * len(sizes)
    if len(items) != len(sizes) or not is_exact(items):
        return unknown_dims(len(sizes))
    return tuple(_scaled(op.facts.size(n), factor) for n, factor in zip(sizes, items, strict=True))


def _scaled(size: Dim, factor: Value) -> Dim:
    if isinstance(factor, int | Dim):
        return size * factor
    if not isinstance(factor, float) or not 0 < factor < _EXACT_DENOMINATOR:
        return Dim.unknown()
    if size.constant is not None:
        return Dim.of(math.floor(size.constant * factor))
    top, bottom = factor.as_integer_ratio()
    return size * top // bottom if bottom <= _EXACT_DENOMINATOR else Dim.unknown()


@rule(*functional("interpolate upsample"))
def interpolate(
    op: Op,
    input: Tensor,
    size: Value = None,
    scale_factor: Value = None,
    mode: Value = "nearest",
    align_corners: Value = None,
    recompute_scale_factor: Value = None,
    antialias: Value = False,
) -> Tensor:
    if isinstance(mode, str) and mode in _RANK_OF_MODE:
        rank = _RANK_OF_MODE[mode]
        op.with_rank(input, rank, f'expects rank {rank} in the mode "{mode}", got {{}}', input)
    for name, given in ("size", size), ("scale factor", scale_factor):
        items = None if as_items(given) is None else op.facts.shape(_as_axes(given))
        if items is not None and rank_of(items) is not None:
            message = f"expects a tensor of rank {{}} for the {name} {{}}, got {{}}"
            op.with_rank(input, len(items) + 2, message, len(items) + 2, given, input)
    rank_in(op, input, 3, 4, 5)
    before, run, _ = split(op.facts.shape(input.shape))
    if run is not None:
        return op.result((*before[:2], Variadic()), input.dtype)
    if size is None:
        sizes = scaled(op, before[2:], scale_factor)
    else:
        asked = to_shape(op, (size,) * len(before[2:]) if isinstance(size, int | Dim) else size)
        sizes = plain(asked) if is_exact(asked) else unknown_dims(len(before) - 2)
    for new in sizes:
        op.at_least(new, 1 if mode in _NEEDS_OUTPUT else 0, "cannot resize {} to {}", input, sizes)
    return op.result((*before[:2], *sizes), input.dtype)


def _as_axes(sequence: Value) -> Shape:
    """An axis for each item, which is enough to count them."""
    items = as_items(sequence) or ()
    runs = [item for item in items if not is_exact((item,))]
    run = runs[0] if len(runs) == 1 and isinstance(runs[0], Variadic) else Variadic()
    return (*unknown_dims(len(items) - len(runs)), *([run] if runs else []))


@rule(*functional("grid_sample"))
def grid_sample(op: Op, input: Tensor, grid: Tensor, *modes: Value, **named: Value) -> Tensor:
    rank_in(op, input, 4, 5)
    rank = len(op.rank(grid, 4, 5) if input.rank is None else op.dims(input))
    (batch, channels, *_), (grids, *sizes, coordinates) = op.rank(input, rank), op.rank(grid, rank)
    op.equal(rank - 2, coordinates, "expects a grid with last dim {}, got {}", rank - 2, grid)
    batch = op.equal(batch, grids, "expects a grid for each of {}, got {}", input, grid)
    floats(op, input)
    return op.result((batch, channels, *sizes), op.same_dtype(input, grid))


@rule(*functional("affine_grid"))
def affine_grid(op: Op, theta: Tensor, size: Shape, align_corners: Value = None) -> Tensor:
    if rank_of(size) is None:
        batch, rows, _ = op.rank(theta, 3)
        middle = (Variadic(),) if rows.constant is None else unknown_dims(rows.constant)
        return op.result((Dim.unknown(), *middle, rows), floats(op, theta))
    if len(size) not in (4, 5):
        op.fail(Code.SHAPE, "expects a size of length 4 or 5, got {}", size)
    batch, _, *sizes = plain(size)
    rows = Dim.of(len(sizes))
    shaped(op, theta, (batch, rows, rows + 1), "theta")
    return op.result((batch, *sizes, rows), floats(op, theta))


@rule(*native("pixel_shuffle"))
def pixel_shuffle(op: Op, input: Tensor, upscale_factor: Dim) -> Tensor:
    batch, (channels, height, width) = op.trailing(input, 3)
    area = upscale_factor * upscale_factor
    channels = op.divide(channels, area, "expects a multiple of {} channels, got {}", area, input)
    shape = (*batch, channels, height * upscale_factor, width * upscale_factor)
    return op.result(shape, input.dtype)


@rule(*native("pixel_unshuffle"))
def pixel_unshuffle(op: Op, input: Tensor, downscale_factor: Dim) -> Tensor:
    batch, (channels, *sizes) = op.trailing(input, 3)
    message = "expects a height and width divisible by {}, got {}"
    sizes = [op.divide(n, downscale_factor, message, downscale_factor, input) for n in sizes]
    return op.result((*batch, channels * downscale_factor * downscale_factor, *sizes), input.dtype)


@rule(*native("channel_shuffle native_channel_shuffle"))
def channel_shuffle(op: Op, input: Tensor, groups: Dim) -> Tensor:
    (_, channels, _), _ = op.leading(input, 3)
    op.divide(channels, groups, "expects a multiple of {} channels, got {}", groups, input)
    return op.result(input.shape, input.dtype)


@rule(*functional("pad"), "torch.constant_pad_nd")
def pad(op: Op, input: Tensor, pad: Value, mode: Value = "constant", value: Value = None) -> Tensor:
    check_constants(op, input, value)
    items = as_items(pad)
    if items is None or not is_exact(items):
        return op.result(None if input.rank is None else unknown_dims(input.rank), input.dtype)
    count, is_odd = divmod(len(items), 2)
    if is_odd:
        op.fail(Code.SHAPE, "expects two amounts for each padded dim, got {}", pad)
    if mode in ("reflect", "replicate", "circular"):
        rank_in(op, input, count + 1, count + 2)
    front, sizes = op.trailing(input, count)
    amounts = [to_size(op, item) for item in items]
    padded = []
    for size, left, right in zip(reversed(sizes), amounts[::2], amounts[1::2], strict=True):
        for amount in (left, right) if mode in ("reflect", "circular") else ():
            message = f'cannot pad {{}} by as much as {{}} in the mode "{mode}"'
            op.at_least(size, amount + (mode == "reflect"), message, input, amount)
        padded.append(size if left + right == 0 else size + left + right)
        op.at_least(padded[-1], 0, "cannot crop {} by {}", input, pad)
    return op.result((*front, *reversed(padded)), input.dtype)
