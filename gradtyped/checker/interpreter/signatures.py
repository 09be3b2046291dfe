"""The result of a call whose body is not followed: what its signature declares."""

from collections.abc import Callable

from gradtyped.checker.interpreter import matching, symbolic
from gradtyped.checker.operators import promotion
from gradtyped.checker.operators.op import Failed, Op
from gradtyped.checker.sizes.shapes import unknown_shape
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Choice, Unknown, Value
from gradtyped.checker.values.definitions import Function
from gradtyped.checker.values.hints import ANY_HINT
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import ANY, DTypes

# By the name of the decorator that selects each: the result's dtype, given the inputs.
DTYPE_RULES: dict[str, Callable[[Op, list[Tensor]], DTypes]] = {
    "same_dtype": lambda op, inputs: op.same_dtype(*inputs),
    "promoted_dtype": lambda op, inputs: op.promote(*inputs),
    "float_dtype": lambda op, inputs: promotion.to_float(op.promote(*inputs), op.default_float),
    "real_dtype": lambda op, inputs: promotion.to_real(op.same_dtype(*inputs)),
    "declared_dtype": lambda op, inputs: ANY,
}


def declared_result(run: Run, function: Function, matcher: "matching.Matcher | None") -> Value:
    """`matcher` holds the call's bindings, or is None if the call does not fit."""
    hint = (function.hints or {}).get("return", ANY_HINT)
    if matcher is None or hint is ANY_HINT:
        return Unknown()
    inventor = symbolic.Inventor.sharing(matcher)
    for name in matcher.stretchable if function.dtype_rule is None else ():
        inventor.runs[name] = unknown_shape()  # The result may stretch further than the inputs.
    result = inventor.invent(hint, None)
    if function.dtype_rule is None:
        return result
    op = Op(run, [tensor for _, tensor in matcher.tensors])
    if any(isinstance(value, Choice) for value in matcher.values.values()):
        op.inputs = [*op.inputs, Tensor()]
    # Masks and indices have no say in the dtype.
    data = [t for stated, t in matcher.tensors if stated.dtypes & promotion.INEXACT] or list(
        op.inputs
    )
    try:
        dtype = DTYPE_RULES[function.dtype_rule](op, data) if data else ANY
        return _as_operator_result(op, result, dtype)
    except Failed:
        return Unknown()


def _as_operator_result(op: Op, declared: Value, dtype: DTypes) -> Value:
    if isinstance(declared, tuple):
        return tuple(_as_operator_result(op, part, dtype) for part in declared)
    if not (isinstance(declared, Tensor) and op.inputs):  # As for an optional one that is None.
        return declared
    return op.result(declared.shape, declared.dtype & dtype or declared.dtype)
