"""Convolution over a neighbour table, with its derivatives.

A block of outputs at a time, each kernel offset gathers its inputs and multiplies them into one
reused buffer, and `embedding_bag` sums the buffer's rows. Nothing the size of the table is
allocated or saved for backward, and no two threads add to one row.
"""

from __future__ import annotations

from typing import Any, cast

import torch
from torch import Tensor

from gradtyped.sparse.table import Table


def convolve(features: Tensor, weight: Tensor, bias: Tensor | None, table: Table) -> Tensor:
    """Sum `features[source] @ weight[tap]` into each target row.

    `weight` is `[taps, groups, in_channels / groups, out_channels / groups]`.
    """
    device = features.device.type
    if torch.is_autocast_enabled(device) and features.dtype != torch.float64:
        # Autocast passes over operators that write to `out=`.
        dtype = torch.get_autocast_dtype(device)
        features, weight = features.to(dtype), weight.to(dtype)
    if (features.dtype, features.device) != (weight.dtype, weight.device):
        raise TypeError(
            f"the grid is {features.dtype} on {features.device}, but the weight is "
            f"{weight.dtype} on {weight.device}: move one of them with .to(...)"
        )
    result = _apply(features, weight, table)
    return result if bias is None else result.add_(bias)


def _apply(features: Tensor, weight: Tensor, table: Table) -> Tensor:
    return cast(Tensor, _Convolve.apply(features, weight, table))  # type: ignore[no-untyped-call]


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(features: Tensor, weight: Tensor, table: Table) -> Tensor:
        return _sweep(features, weight, table)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Table], output: Tensor) -> None:
        features, weight, ctx.table = inputs
        ctx.save_for_backward(features, weight)
        ctx.save_for_forward(features, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        features, weight = ctx.saved_tensors
        wants_features, wants_weight, _ = ctx.needs_input_grad
        back = ctx.table.transposed()
        if wants_features and wants_weight and not torch.is_grad_enabled():
            # Both gradients read the same rows of `grad`, so one sweep gathers them once.
            weight_grad = weight.new_zeros(weight.shape, dtype=_wide(weight.dtype))
            features_grad = _sweep(grad, weight.mT, back, (features, weight_grad))
            return features_grad, weight_grad.to(weight.dtype), None
        return (
            _apply(grad, weight.mT, back) if wants_features else None,
            _weight_grad(features, grad, weight, ctx.table) if wants_weight else None,
            None,
        )

    @staticmethod
    def jvp(ctx: Any, features_tangent: Tensor, weight_tangent: Tensor, _: None) -> Tensor:
        features, weight = ctx.saved_tensors
        through_features = _apply(features_tangent, weight, ctx.table)
        return through_features + _apply(features, weight_tangent, ctx.table)

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[int | None, ...], features: Tensor, weight: Tensor, table: Table
    ) -> tuple[Tensor, int]:
        # The mapped dim becomes more groups.
        features, weight = (
            tensor.expand(info.batch_size, *tensor.shape).movedim(0, 1)
            if dim is None
            else tensor.movedim(dim, 1)
            for tensor, dim in zip((features, weight), in_dims, strict=False)
        )
        result = _apply(features.flatten(1), weight.flatten(1, 2), table)
        return torch.unflatten(result, 1, (info.batch_size, -1)), 1


def _sweep(
    features: Tensor, weight: Tensor, table: Table, outer: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """The convolution.

    Given `outer = (left, total)`, also add `left[target].T @ features[source]` to `total[tap]`.
    """
    _, groups, _, group_width = weight.shape
    shape = (table.target.length, groups * group_width)
    blocks = table.blocks()
    if not blocks:
        return features.new_zeros(shape)

    # Sorting the rows pays only if each is then read several times.
    presorted = sum(len(block.bags) for block in blocks) >= 2 * len(features)
    features = table.source.by_rank(features) if presorted else features.contiguous()
    taps = weight.contiguous().squeeze(1).unbind()
    longest = max(piece.slots.stop - piece.slots.start for b in blocks for piece in b.pieces)
    gathered = features.new_empty(longest, features.shape[1])
    products = features.new_empty(
        max(b.pieces[-1].slots.stop for b in blocks if b.pieces), shape[1]
    )
    result = features.new_empty(shape)
    order = table.target.order
    if outer is not None:
        ranked = table.target.by_rank(outer[0])
        totals = outer[1].squeeze(1).unbind()
        gathered_left = ranked.new_empty(longest, ranked.shape[1])

    for block in blocks:
        for tap, sources, targets, slots in block.pieces:
            count = slots.stop - slots.start
            sources = sources if presorted else table.source.rows(sources)
            rows = torch.index_select(features, 0, sources, out=gathered[:count])
            _multiply(rows, taps[tap], products[slots])
            if outer is not None:
                left = torch.index_select(ranked, 0, targets, out=gathered_left[:count])
                _add_outer_sum(totals[tap], left, rows)
        sums = torch.embedding_bag(products, block.bags, block.bag_starts)[0]
        if order is None:
            result[block.ranks] = sums
        else:
            result.index_copy_(0, order[block.ranks], sums)
    return result


def _by_group(rows: Tensor, groups: int) -> Tensor:
    return torch.unflatten(rows, 1, (groups, -1)).transpose(0, 1)


def _multiply(rows: Tensor, tap: Tensor, out: Tensor) -> None:
    if tap.ndim == 2:
        torch.mm(rows, tap, out=out)
    elif tap.shape[1:] == (1, 1):
        torch.mul(rows, tap.flatten(), out=out)
    else:
        _by_group(out, len(tap)).copy_(torch.bmm(_by_group(rows, len(tap)), tap))


def _outer_sum(left: Tensor, right: Tensor, groups: int) -> Tensor:
    """`left.T @ right` within each group."""
    if groups == 1:
        return torch.mm(left.T, right)[None]
    if left.shape[1] == right.shape[1] == groups:
        return (left * right).sum(0)[:, None, None]
    return torch.bmm(_by_group(left, groups).mT, _by_group(right, groups))


def _add_outer_sum(total: Tensor, left: Tensor, right: Tensor) -> None:
    if total.ndim == 2 and total.dtype == left.dtype:
        total.addmm_(left.T, right)
    else:
        total += _outer_sum(left, right, 1 if total.ndim == 2 else len(total)).view_as(total)


def _weight_grad(features: Tensor, grad: Tensor, weight: Tensor, table: Table) -> Tensor:
    """The weight's gradient alone, in operators that autograd can differentiate again."""
    totals = list(torch.zeros_like(weight).unbind())
    features, grad = table.source.by_rank(features), table.target.by_rank(grad)
    for tap, sources, targets in table.runs:
        left, right = features.index_select(0, sources), grad.index_select(0, targets)
        totals[tap] = totals[tap] + _outer_sum(left, right, weight.shape[1])
    return torch.stack(totals)


def _wide(dtype: torch.dtype) -> torch.dtype:
    """The dtype to accumulate in: a bfloat16 running sum stops growing at 256 terms."""
    return torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype


def sum_rows(rows: Tensor, targets: Tensor, count: int, divisor: Tensor | int = 1) -> Tensor:
    """`count` rows, each the sum of the `rows` that target it, over `divisor`."""
    wide = rows.to(_wide(rows.dtype))
    sums = wide.new_zeros(count, rows.shape[1]).index_add(0, targets, wide)
    return (sums if isinstance(divisor, int) and divisor == 1 else sums / divisor).to(rows.dtype)


def mean_rows(rows: Tensor, targets: Tensor, count: int) -> Tensor:
    """Like `sum_rows`, but the mean. It is zero where there are no rows."""
    counts = torch.bincount(targets, minlength=count).clamp_(min=1)
    return sum_rows(rows, targets, count, counts[:, None])


def max_rows(rows: Tensor, targets: Tensor, count: int) -> Tensor:
    """Like `sum_rows`, but the maximum. Rows that tie share its gradient equally."""
    lowest = rows.new_full((count, rows.shape[1]), -torch.inf)
    return lowest.scatter_reduce(0, targets[:, None].expand_as(rows), rows, "amax")


def take_rows(features: Tensor, rows: Tensor) -> Tensor:
    """`features[rows]`, with zeros where `rows` is -1."""
    padded = torch.cat([features.new_zeros(1, features.shape[1]), features])
    return padded.index_select(0, rows + 1)
