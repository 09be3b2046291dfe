"""Elementwise operations on several operands."""

from gradtyped.checker.broadcasting import broadcast
from gradtyped.checker.op import Op
from gradtyped.checker.promotion import to_float
from gradtyped.checker.rules.registry import Operand, rule
from gradtyped.checker.tensors import Tensor
from gradtyped.checker.values import Value
from gradtyped.types.dtypes import BOOL, DTypes


def elementwise(op: Op, dtype: DTypes) -> Tensor:
    """The result of an operation that broadcasts all its tensor inputs."""
    return op.result(broadcast(op, *op.inputs), dtype)


@rule("torch.add", "torch.sub", "torch.mul")
def promoting(op: Op, input: Operand, other: Operand, *, alpha: Value = 1) -> Tensor:
    return elementwise(op, op.promote(input, other))


@rule("torch.true_divide")
def true_divide(op: Op, input: Operand, other: Operand) -> Tensor:
    return elementwise(op, to_float(op.promote(input, other), op.default_float))


@rule("torch.eq", "torch.ne", "torch.lt", "torch.le", "torch.gt", "torch.ge")
def comparison(op: Op, input: Operand, other: Operand) -> Tensor:
    return elementwise(op, BOOL)
