"""The arguments that layers share: flags, sizes given per axis, and inputs with a batch or none."""

from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule, to_size
from gradtyped.checker.operators.sparse import require_strided
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Dims, Shape, plain, rank_of, unknown_dims
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.run import BATCH
from gradtyped.checker.values.core import Items, Unknown, Value, as_items, is_constant, is_exact
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import FLOAT, DTypes


def functional(names: str) -> list[str]:
    """The paths of these functions of `torch.nn.functional`."""
    return [f"torch.nn.functional.{name}" for name in names.split()]


def native(names: str) -> list[str]:
    """The paths of functions that `torch` and `torch.nn.functional` both have."""
    return functional(names) + [f"torch.{name}" for name in names.split()]


def flag(value: Value) -> bool | None:
    return bool(value) if is_constant(value) else None


def floats(op: Op, tensor: Tensor) -> DTypes:
    return op.dtype_in(tensor, FLOAT, "a float tensor")


def is_sizes(value: Value) -> bool:
    """Whether it is known to be an int or a sequence."""
    return isinstance(value, int | Dim) or as_items(value) is not None


def per_axis(op: Op, value: Value, count: int, name: str) -> Dims:
    """One size for all axes, or one for each."""
    items = (value,) if isinstance(value, int | Dim) else as_items(value)
    if items is None or not is_exact(items):
        return unknown_dims(count)
    if len(items) not in (1, count):
        op.fail(Code.SHAPE, f"expects a {name} of length {count}, got {{}}", value)
    return tuple(to_size(op, item) for item in items) * (count // len(items))


def rank_in(op: Op, tensor: Tensor, *allowed: int) -> None:
    """Require one of these ranks, and go on even if it stays unknown which."""
    shape = op.facts.shape(tensor.shape)
    if rank_of(shape) is not None or sum(rank >= len(plain(shape)) for rank in allowed) < 2:
        op.rank(tensor, *allowed)


def batched(op: Op, tensor: Tensor, rank: int) -> tuple[Shape, Dims]:
    """The batch axis, which may be missing, and the `rank` axes of one sample."""
    require_strided(op, tensor)
    rank_in(op, tensor, rank, rank + 1)
    return op.trailing(tensor, rank)


def treat_as_batch(op: Op, size: Dim) -> None:
    """An input's first axis that a layer takes as its batch is one, and is called so."""
    symbol, store = size.symbol, op.facts.store
    if symbol and symbol.is_batch and (symbol, BATCH) not in store:
        op.facts.learn((symbol, BATCH), True)
    elif (
        symbol
        and op.run.inquiry.sought is not None
        and not symbol.name
        and (symbol, str) not in store
    ):
        op.facts.learn((symbol, str), "batch")


def shaped(op: Op, tensor: Tensor | None, shape: Shape, name: str) -> None:
    """Require a shape of a tensor that may be left out."""
    if tensor is not None:
        op.same_shape(shape, tensor.shape, f"expects {name} of shape {{}}, got {{}}", shape, tensor)


def times(op: Op, size: Dim, factor: Dim) -> Dim:
    """The product. A size that stays as it is keeps its origin."""
    return size if factor == 1 else op.facts.size(size * factor)


def with_more_weights(op: Op, shape: Shape | None, dtype: DTypes, weight: Tensor) -> Tensor:
    """The result of a layer whose other weights, not shown to the rule, may need a gradient."""
    return op.result(shape, dtype, [*op.inputs, weight.with_grad(None)])


@rule("gradtyped_stubs.nn.spread")
def spread(op: Op, value: Value, count: int) -> Items:
    """torch's `_pair` and its kin."""
    if (items := as_items(value)) is not None:
        return items
    if isinstance(value, str):
        return tuple(value)
    if is_constant(value) or isinstance(value, Dim):
        return (value,) * count
    whole = value if isinstance(value, Unknown) else Unknown()
    return tuple(whole.part(position) for position in range(count))


@rule("gradtyped_stubs.nn.spread_sizes")
def spread_sizes(op: Op, value: Value, count: int) -> Value:
    """The same for a padding. An unknown one may have another length, or be a word like "same"."""
    return spread(op, value, count) if is_sizes(value) else value


@rule("gradtyped_stubs.nn.share")
def share(op: Op, size: Dim, parts: Dim, size_name: str, parts_name: str) -> Dim:
    """`size // parts` for a constructor that refuses a remainder."""
    if parts == 1:
        return size
    message = f"needs {size_name} ({{}}) to be divisible by {parts_name} ({{}})"
    op.at_least(parts, 1, message, size, parts)
    return op.divide(size, parts, message, size, parts)
