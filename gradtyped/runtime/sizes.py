"""Arithmetic on sizes, which may be symbolic while torch traces a model."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch.compiler import is_dynamo_compiling

from gradtyped.types.errors import AnnotationError
from gradtyped.types.expressions import Apply, Argument, Expression, Name

# None is a size that cannot be known, such as a ragged one. It fits anything.
Size: TypeAlias = int | None
Shape: TypeAlias = tuple[Size, ...]


def known(condition: bool) -> bool:
    """True if the condition holds; False if it fails, or depends on a traced tensor's data."""
    if not is_dynamo_compiling() and not isinstance(condition, torch.SymBool):
        return bool(condition)
    # Only tracing pays for this import, which brings in sympy.
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    return guard_or_false(condition)


def same(left: Size, right: Size, *, insist: bool = False) -> bool:
    """Whether two sizes can be equal. With `insist`, the graph tests what tracing cannot."""
    if left is None or right is None or known(left == right):
        return True
    if known(left != right):
        return False
    if insist:
        torch._check(  # type: ignore[no-untyped-call]
            left == right, lambda: "a data-dependent size does not fit its annotation"
        )
    return True


def may_be_one(size: Size) -> bool:
    return same(size, 1)


def broadcast(left: Shape, right: Shape) -> Shape | None:
    """The shape that both broadcast to, if there is one."""
    rank = max(len(left), len(right))
    left, right = (1,) * (rank - len(left)) + left, (1,) * (rank - len(right)) + right
    result: list[Size] = []
    for one, other in zip(left, right, strict=True):
        if may_be_one(one) or may_be_one(other):
            # Of a known size and an unknown one, keep the one that says more.
            takes_other = (one is not None and known(one == 1)) or not may_be_one(other)
            result.append(other if takes_other else one)
        elif same(one, other):
            result.append(one)
        else:
            return None
    return tuple(result)


def same_shape(left: Sequence[Size], right: Sequence[Size], *, insist: bool = False) -> bool:
    if len(left) != len(right):
        return False
    return all(same(left[axis], right[axis], insist=insist) for axis in range(len(left)))


def read_argument(argument: Argument, arguments: Mapping[str, Any], text: str) -> Any:
    try:
        value = arguments[argument.name]
        for step in argument.path:
            if value is None:
                break
            value = getattr(value, step) if isinstance(step, str) else value[step]
    except (AttributeError, LookupError, TypeError) as error:
        raise AnnotationError(f"cannot read the dim {text}: {error!r}") from None
    return value


def substitute(size: Expression, arguments: Mapping[str, Any], text: str) -> Expression | None:
    """Put in the values of what stands in braces. None if one of them is None."""
    if isinstance(size, Argument):
        return as_size(read_argument(size, arguments, text), text)
    if not isinstance(size, Apply):
        return size
    first = size.operands[0]
    if size.operator == "len" and isinstance(first, Argument):
        value = read_argument(first, arguments, text)
        return None if value is None else len(value)
    operands = [substitute(operand, arguments, text) for operand in size.operands]
    values = tuple([operand for operand in operands if operand is not None])
    return Apply(size.operator, values) if len(values) == len(operands) else None


def as_size(value: Any, text: str) -> Size:
    if value is None or isinstance(value, int | float | torch.SymInt | torch.SymFloat):
        return value  # type: ignore[return-value]
    if isinstance(value, torch.fx.Proxy) or (is_dynamo_compiling() and torch.is_tensor(value)):
        return None
    try:
        return operator.index(value)
    except TypeError:
        raise AnnotationError(
            f"the dim {text} is a {type(value).__name__}: it must be an int, "
            "or a tuple of ints where it stands alone"
        ) from None


def unbound(size: Expression, dims: Mapping[str, Size]) -> list[str]:
    """The names in the expression that have no value, once for each use."""
    if isinstance(size, Name):
        return [] if size.name in dims else [size.name]
    if isinstance(size, Apply):
        return [name for operand in size.operands for name in unbound(operand, dims)]
    return []


def is_linear(size: Expression, dims: Mapping[str, Size]) -> bool:
    """Whether the unbound names meet only `+`, `-` and `*`."""
    if not isinstance(size, Apply) or not unbound(size, dims):
        return True
    operands = [is_linear(operand, dims) for operand in size.operands]
    return size.operator in ("+", "-", "*") and all(operands)


def evaluate(size: Expression, dims: Mapping[str, Size]) -> Any:
    """The value of an expression without braces. None where it divides by zero."""
    if isinstance(size, Name):
        return dims[size.name]
    if not isinstance(size, Apply):
        return size
    result = evaluate(size.operands[0], dims)
    for operand in size.operands[1:]:
        value = evaluate(operand, dims)
        if result is None or value is None:
            return None
        if size.operator in ("/", "//", "%") and known(value == 0):
            return None
        result = _OPERATORS[size.operator](result, value)
    return result


_OPERATORS: dict[str, Any] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "min": torch.sym_min,
    "max": torch.sym_max,
}
