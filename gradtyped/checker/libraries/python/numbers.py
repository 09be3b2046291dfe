"""Builtins and `math` functions on numbers and sizes."""

import ast
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from numbers import Number
from typing import Any

from gradtyped.checker.interpreter import arithmetic, conditions, iteration, operations
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.properties import check_single
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim, extreme
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.values.arrays import Array, as_number
from gradtyped.checker.values.core import (
    Fraction,
    Items,
    Repeat,
    Unknown,
    Value,
    as_items,
    as_size,
    is_exact,
)
from gradtyped.checker.values.tensors import Tensor

_FLOAT_FUNCTIONS = (
    "acos asin atan atan2 cos cosh erf erfc exp expm1 fabs fmod gamma hypot lgamma log log10 "
    "log1p log2 pow radians sin sinh sqrt tan tanh"
)


def _rounded(op: Op, value: Value, function: Callable[[Any], int]) -> Value:
    check_single(op.run, value)
    value = as_number(value)
    if isinstance(value, Dim):
        return value
    if isinstance(value, int | float) and math.isfinite(value):
        return function(value)
    if isinstance(value, Fraction) and at_least(value.top, 0) and function is not round:
        top, bottom = op.facts.size(value.top), op.facts.size(value.bottom)
        return top.ceil_div(bottom) if function is math.ceil else top // bottom
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        return int(value)
    if isinstance(value, Unknown):
        return value.part(function.__name__).as_size()
    return Dim.unknown(minimum=None)


@rule("builtins.int", "math.trunc")
def to_int(op: Op, value: Value) -> Value:
    return _rounded(op, value, int)


@rule("math.floor")
def floor(op: Op, value: Value) -> Value:
    return _rounded(op, value, math.floor)


@rule("math.ceil")
def ceil(op: Op, value: Value) -> Value:
    return _rounded(op, value, math.ceil)


@rule("builtins.round")
def rounded(op: Op, value: Value) -> Value:
    return _rounded(op, value, round)


@rule("builtins.float")
def to_float(op: Op, value: Value) -> Value:
    check_single(op.run, value)
    if isinstance(value, Array) and value.type is float:
        return as_number(value)
    if isinstance(value, int | float | str):
        with suppress(ValueError, OverflowError):
            return float(value)
    return Fraction(value, Dim.of(1)) if isinstance(value, Dim) else Unknown(type=float)


@rule("builtins.bool")
def to_bool(op: Op, value: Value) -> Value:
    return conditions.conjunction(op.run, [value])


def _register_float_function(name: str) -> None:
    @rule(f"math.{name}")
    def apply(op: Op, *arguments: Value) -> Value:
        known = [
            op.facts.size(v).constant if isinstance(v, Dim) else as_number(v) for v in arguments
        ]
        try:
            return getattr(math, name)(*known)
        except (TypeError, ValueError, OverflowError):
            return Unknown(type=float)


for _name in _FLOAT_FUNCTIONS.split():
    _register_float_function(_name)


@rule("math.comb", "math.factorial", "math.gcd", "math.lcm")
def some_count(op: Op, *arguments: Value) -> Value:
    return Dim.unknown()


@rule("random.random", "random.uniform", "random.gauss", "time.time", "time.perf_counter")
def some_float(op: Op, *arguments: Value) -> Value:
    return Unknown(type=float)


@rule("random.randint", "random.randrange")
def some_int(op: Op, *arguments: Value) -> Value:
    return Dim.unknown(minimum=None)


@rule("math.isqrt")
def integer_root(op: Op, value: Dim) -> Value:
    return Dim.unknown() if value.constant is None else math.isqrt(abs(value.constant))


@rule("builtins.abs")
def absolute(op: Op, value: Value) -> Value:
    if isinstance(value, Tensor):
        return operations.apply(op.run, "torch.abs", (value,))
    if isinstance(value, Array):
        return operations.call_rule(op.run, "ndarray.__abs__", (value,), {})
    if isinstance(value, Dim):
        return value if at_least(value, 0, typical=False) else Dim.unknown()
    return abs(value) if isinstance(value, int | float) else Unknown()


@rule("builtins.divmod")
def divide(op: Op, a: Value, b: Value) -> Value:
    return tuple(arithmetic.binary(op.run, kind, a, b) for kind in (ast.FloorDiv, ast.Mod))


def _register_operator(kind: type[ast.operator], name: str) -> None:
    @rule(f"operator.{name}")
    def apply(op: Op, a: Value, b: Value) -> Value:
        return arithmetic.binary(op.run, kind, a, b)


for _kind, (_method, *_) in arithmetic.BINARY.items():
    _register_operator(_kind, _method)


@rule("builtins.pow")
def power(op: Op, base: Value, exponent: Value) -> Value:
    return arithmetic.binary(op.run, ast.Pow, base, exponent)


def _extreme(op: Op, name: str, arguments: Items) -> Value:
    values = iteration.items_of(op.run, arguments[0]) if len(arguments) == 1 else arguments
    if values and all(isinstance(value, int | float) for value in values):
        return (min if name == "min" else max)(values)  # type: ignore[type-var]
    sizes = [op.facts.size(Dim.of(value)) for value in values if isinstance(value, int | Dim)]
    if not sizes or len(sizes) != len(values):
        return _loose_extreme(name, values)

    def pick(a: Dim, b: Dim) -> Dim:
        for low, high in (a, b), (b, a):
            if at_least(high - low, 0, typical=False):
                return low if name == "min" else high
        return extreme(name, a, b)

    return reduce(pick, sizes)


def _loose_extreme(name: str, values: Items) -> Value:
    """The extreme of values that are not all ints. Of numbers, it is a number."""
    kinds = {value.type if isinstance(value, Unknown) else type(value) for value in values}
    if kinds and kinds <= {float}:
        return Unknown(type=float)
    is_number = bool(kinds) and kinds <= {int, Dim, float, Number}
    sizes = [as_size(value) for value in values] if kinds <= {int, Dim, Number, None} else []
    size = reduce(partial(extreme, name), filter(None, sizes)) if sizes else None
    return Unknown(type=Number if is_number else None, size=size)


@rule("builtins.min")
def minimum(op: Op, *arguments: Value) -> Value:
    return _extreme(op, "min", arguments)


@rule("builtins.max")
def maximum(op: Op, *arguments: Value) -> Value:
    return _extreme(op, "max", arguments)


def _fold(op: Op, kind: type[ast.operator], start: Value, items: Items) -> Value:
    for item in items:
        if isinstance(item, Variadic):
            item = item.count_of_elements if kind is ast.Mult else Dim.unknown()
        elif isinstance(item, Repeat):
            # Tensors add up to one shape however many there are; numbers do not.
            item = iteration.any_element(op.run, (item,))
            if not isinstance(item, Tensor):
                raise Undetermined
        start = arithmetic.binary(op.run, kind, start, item)
    return start


@rule("builtins.sum")
def total(op: Op, values: Value, start: Value = 0) -> Value:
    return _fold(op, ast.Add, start, iteration.items_of(op.run, values))


@rule("math.prod", "tuple.numel")
def multiplied(op: Op, values: Value) -> Value:
    if as_items(values) is None:
        raise Undetermined
    return _fold(op, ast.Mult, 1, iteration.items_of(op.run, values))


def _all_or_any(op: Op, values: Value, combine: Callable[..., Value]) -> Value:
    items = iteration.items_of(op.run, values)
    return combine(op.run, items) if is_exact(items) else Unknown(type=bool)


@rule("builtins.all")
def every(op: Op, values: Value) -> Value:
    return _all_or_any(op, values, conditions.conjunction)


@rule("builtins.any")
def some(op: Op, values: Value) -> Value:
    return _all_or_any(op, values, conditions.disjunction)
