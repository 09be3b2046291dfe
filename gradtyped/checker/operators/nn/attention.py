"""Scaled dot-product and multi-head attention."""

from gradtyped.checker.operators.broadcasting import broadcast_all, broadcast_to
from gradtyped.checker.operators.nn.arguments import (
    flag,
    floats,
    functional,
    rank_in,
    shaped,
    with_more_weights,
)
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import FLOAT32, castable
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.operators.wrong_axes import check_time_axis, note_softmax
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Dims, Shape, unknown_dims
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import BOOL, FLOAT


@rule(*functional("scaled_dot_product_attention"))
def scaled_dot_product_attention(
    op: Op,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: Value = 0.0,
    is_causal: Value = False,
    scale: Value = None,
    enable_gqa: Value = False,
) -> Tensor:
    batch, (queries, width) = op.trailing(query, 2)
    key_batch, (keys, key_width) = op.trailing(key, 2)
    value_batch, (values, value_width) = op.trailing(value, 2)
    message = "expects a query and a key with the same last dim, got {} and {}"
    op.equal(width, key_width, message, query, key)
    op.equal(keys, values, "expects a value for each key, got {} and {}", key, value)
    note_softmax(op, keys)
    if flag(enable_gqa) is not False:
        key_batch, value_batch = (_ungrouped(op, query, t, enable_gqa) for t in (key, value))
    message = "cannot broadcast the batch dims of {}, {} and {}"
    batch = broadcast_all(op, [batch, key_batch, value_batch], message, query, key, value)
    if attn_mask is not None:
        op.dtype_in(attn_mask, BOOL | FLOAT, "a bool or float mask")
        allowed = BOOL | FLOAT32 | op.under_autocast(query.dtype)
        op.dtype_in(attn_mask, allowed, "a mask that is bool, float32 or of the query's dtype")
        scores = (*batch, queries, keys)
        message = "cannot apply the mask {} to scores of shape {}"
        broadcast_to(op, attn_mask.shape, scores, message, attn_mask, scores)
    floats(op, query)
    return op.result((*batch, queries, value_width), op.same_dtype(query, key, value))


@rule("torch.nn.attention.flex_attention.flex_attention")
def flex_attention(
    op: Op,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: Value = None,
    block_mask: Value = None,
    scale: Value = None,
    enable_gqa: Value = False,
    return_lse: bool = False,
    kernel_options: Value = None,
) -> Value:
    for tensor in query, key, value:
        op.rank(tensor, 4)
    output = scaled_dot_product_attention(op, query, key, value, enable_gqa=enable_gqa)
    if score_mod is not None and not output.grad:
        output = output.with_grad(None)  # It may bring in weights.
    return (output, op.result(output.shape[:-1], FLOAT)) if return_lse else output


def _ungrouped(op: Op, query: Tensor, grouped: Tensor, enable_gqa: Value) -> Shape:
    """The batch of a key or a value whose heads may each serve several of the query's."""
    batch, _ = op.trailing(grouped, 2)
    if not batch or not isinstance(groups := batch[-1], Dim):
        return batch
    if enable_gqa is True:
        message = "expects the heads of {} to divide those of {}"
        op.divide(op.trailing(query, 3)[1][0], groups, message, grouped, query)
    return (*batch[:-1], Dim.of(1))


@rule("gradtyped_stubs.nn.multi_head_attention")
def multi_head_attention(
    op: Op,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    widths: Dims,
    heads: Dim,
    added_keys: Dim,
    batch_first: Value,
    out_weight: Tensor,
    key_padding_mask: Tensor | None,
    attn_mask: Tensor | None,
    need_weights: Value,
    average_weights: Value,
) -> Value:
    """`widths` are those of the three inputs. `added_keys` counts the bias key and the zero key."""
    op.divide(widths[0], heads, "cannot share the width {} among {} heads", widths[0], heads)
    inputs = {"": query, "a key with ": key, "a value with ": value}
    rank = next((tensor.rank for tensor in inputs.values() if tensor.rank in (2, 3)), None)
    for (name, tensor), width in zip(inputs.items(), widths, strict=True):
        rank_in(op, tensor, *((2, 3) if rank is None else (rank,)))
        message = f"expects {name}last dim {{}}, got {{}}"
        op.equal(width, op.trailing(tensor, 2)[1][1], message, width, tensor)
    for mask in filter(None, (key_padding_mask, attn_mask)):
        op.dtype_in(mask, BOOL | FLOAT, "a bool or float mask")
    weights: Shape | None = None
    if rank is not None:
        batch, queries, keys = _sequences(op, query, key, value, flag(batch_first))
        shaped(op, key_padding_mask, (*batch, keys), "a padding mask")
        if attn_mask is not None:
            rank_in(op, attn_mask, 2, 3)
            stack = (heads * (batch[0] if batch else 1),) if attn_mask.rank == 3 else ()
            shaped(op, attn_mask if attn_mask.rank else None, (*stack, queries, keys), "a mask")
        if (averages := flag(average_weights)) is not None:
            per_head = () if averages else (heads,)
            weights = (*batch, *per_head, queries, keys if added_keys == 0 else keys + added_keys)
    dtype = op.same_dtype(query, key, value, out_weight)
    if flag(need_weights) and attn_mask is not None and attn_mask.dtype <= FLOAT:
        op.same_dtype(query, attn_mask)
    front, _ = op.trailing(query, 1)
    output = with_more_weights(op, (*front, op.rank(out_weight, 2)[0]), dtype, out_weight)
    if not flag(need_weights):
        return output, None if flag(need_weights) is False else Unknown()
    dtype = castable(dtype) if op.run.mode.autocast else dtype  # They come from a softmax.
    return output, op.result(weights, dtype).with_grad(output.grad and None)


def _sequences(
    op: Op, query: Tensor, key: Tensor, value: Tensor, batch_first: bool | None
) -> tuple[Dims, Dim, Dim]:
    """The batch axis if there is one, and the numbers of queries and of keys."""
    queries, keys, values = (op.dims(tensor)[:-1] for tensor in (query, key, value))
    op.same_shape(keys, values, "expects a value for each key, got {} and {}", key, value)
    if len(queries) == 1:
        return (), queries[0], keys[0]
    if batch_first is None:
        return unknown_dims(1), Dim.unknown(), Dim.unknown()
    axis = 0 if batch_first else 1
    message = f"expects a query and a key with the same batch size in dim {axis}, got {{}} and {{}}"
    batch = op.equal(queries[axis], keys[axis], message, query, key)
    check_time_axis(op, query, queries, batch_first=batch_first)
    return (batch,), queries[1 - axis], keys[1 - axis]
