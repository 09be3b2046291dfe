"""In-place methods that have no function of the same name to follow."""

from gradtyped.checker.operators.axes import listed
from gradtyped.checker.operators.broadcasting import broadcast_to
from gradtyped.checker.operators.gathering import filled_with
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import INEXACT
from gradtyped.checker.operators.registry import rule, to_shape, to_tensor
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.tensors import Tensor


@rule("torch.fill")
def fill(op: Op, input: Tensor, value: Value) -> Tensor:
    is_unchecked = isinstance(value, int | float) and all(size == 1 for size in input.shape)
    return filled_with(op, op.result(input.shape, input.dtype), 0 if is_unchecked else value)


@rule("Tensor.copy")
def copy(op: Op, self: Tensor, src: Value, non_blocking: Value = False) -> Tensor:
    """Serves `copy_`, which converts the dtype and crosses devices."""
    if isinstance(src, Tensor):
        source = to_tensor(op, src)
        broadcast_to(op, source.shape, self.shape, "cannot copy {} into {}", source, self)
    return self


@rule(
    "Tensor.zero_",
    "Tensor.random_",
    "Tensor.bernoulli_",
    "Tensor.geometric_",
    "Tensor.fill_diagonal_",
    "Tensor.share_memory_",
    "Tensor.apply_",
)
def overwrite(op: Op, self: Value, *arguments: Value, **options: Value) -> Tensor:
    return self if isinstance(self, Tensor) else Tensor()


@rule(
    "Tensor.uniform_",
    "Tensor.normal_",
    "Tensor.log_normal_",
    "Tensor.cauchy_",
    "Tensor.exponential_",
)
def draw(op: Op, self: Value, *arguments: Value, **options: Value) -> Tensor:
    target = overwrite(op, self)
    op.dtype_in(target, INEXACT, "a float or complex tensor")
    return target


@rule("Tensor.resize_")
def resize(op: Op, self: Value, *sizes: Value, size: Value = None, **options: Value) -> Tensor:
    target = overwrite(op, self)
    return op.run.replace(target, target.with_shape(op.stamped(to_shape(op, listed(sizes, size)))))


@rule("Tensor.resize_as_")
def resize_as(op: Op, self: Value, the_template: Value, **options: Value) -> Tensor:
    return resize(op, self, overwrite(op, the_template).shape)


@rule("torch.utils.swap_tensors")
def swap(op: Op, t1: Value, t2: Value) -> None:
    first, second = overwrite(op, t1), overwrite(op, t2)
    op.run.replace(first, second.with_shape(second.shape))
    op.run.replace(second, first.with_shape(first.shape))
