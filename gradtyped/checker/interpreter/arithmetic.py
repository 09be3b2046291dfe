"""Arithmetic on numbers, sizes, sequences and tensors."""

import ast
import operator
from collections.abc import Callable
from contextlib import suppress
from numbers import Number
from typing import Any

from gradtyped.checker.interpreter import branches, calls, hint_reader, iteration, operations
from gradtyped.checker.operators import graphs, misuse
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import MAX_COEFFICIENT, MAX_DEGREE, Dim, Kind, product
from gradtyped.checker.state.forgetting import forget
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import Array, as_number
from gradtyped.checker.values.core import (
    MAIN_INPUT,
    Choice,
    Dict,
    External,
    Fraction,
    Instance,
    Items,
    List,
    Repeat,
    Unknown,
    Value,
    as_int,
    as_items,
    as_size,
    is_no_int,
    place_of,
)
from gradtyped.checker.values.definitions import Class
from gradtyped.checker.values.hints import Hint
from gradtyped.checker.values.parameters import is_a_parameter

# The special method, the torch function and the Python function of each operator.
BINARY: dict[type[ast.operator], tuple[str, str, Callable[[Any, Any], Value]]] = {
    ast.Add: ("add", "add", operator.add),
    ast.Sub: ("sub", "sub", operator.sub),
    ast.Mult: ("mul", "mul", operator.mul),
    ast.Div: ("truediv", "true_divide", operator.truediv),
    ast.FloorDiv: ("floordiv", "floor_divide", operator.floordiv),
    ast.Mod: ("mod", "remainder", operator.mod),
    ast.Pow: ("pow", "pow", operator.pow),
    ast.MatMult: ("matmul", "matmul", operator.matmul),
    ast.BitAnd: ("and", "bitwise_and", operator.and_),
    ast.BitOr: ("or", "bitwise_or", operator.or_),
    ast.BitXor: ("xor", "bitwise_xor", operator.xor),
    ast.LShift: ("lshift", "bitwise_left_shift", operator.lshift),
    ast.RShift: ("rshift", "bitwise_right_shift", operator.rshift),
}
_UNARY: dict[type[ast.unaryop], tuple[str, Callable[[Any], Value]]] = {
    ast.USub: ("neg", operator.neg),
    ast.UAdd: ("positive", operator.pos),
    ast.Invert: ("bitwise_not", operator.invert),
}
_SHIFTS: dict[type[ast.operator], type[ast.operator]] = {
    ast.LShift: ast.Mult,
    ast.RShift: ast.FloorDiv,
}
_POLYNOMIAL = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
MAX_EXPONENT = 1024
# Multiples of its inverse are floats without rounding error.
EXACT_DENOMINATOR = 64


def binary(run: Run, kind: type[ast.operator], a: Value, b: Value) -> Value:
    method, torch_name, function = BINARY[kind]
    if kind is not ast.BitOr:
        a, b = _unless_none(run, a), _unless_none(run, b)
    if isinstance(a, Instance):
        return calls.call_method(run, a, f"__{method}__", (b,), {})
    if isinstance(b, Instance):
        return calls.call_method(run, b, f"__r{method}__", (a,), {})
    if operations.is_tensor(a) or operations.is_tensor(b):
        if any(isinstance(side, Array) and side.is_surely_an_array for side in (a, b)):
            misuse.check_convertible(run, (a, b))
        if kind is not ast.Mult:  # A tensor can repeat a sequence, and extend a list.
            misuse.check_not_several(run, tuple(v for v in (a, b) if isinstance(v, tuple)))
        return operations.with_tensor(run, torch_name, a, b)
    if operations.is_on_arrays(a, b):
        return operations.call_rule(run, f"ndarray.__{method}__", (a, b), {})
    a, b = as_number(a), as_number(b)
    if _scales_an_input(kind, a, b) or _scales_an_input(kind, b, a):
        return operations.apply(run, f"torch.{torch_name}", (a, b))
    if isinstance(a, int | float | complex) and isinstance(b, int | float | complex):
        return _on_constants(kind, a, b)
    if kind is ast.BitOr and isinstance(a, Dict) and isinstance(b, Dict):
        return Dict(run.heap, iteration.updated(a.entries, b.entries))
    if kind is ast.BitOr and any(isinstance(v, Hint | Class | External | None) for v in (a, b)):
        return hint_reader.union(run, (a, b))
    if isinstance(a, str) and kind is ast.Mod:
        return operations.call_rule(run, "str.__mod__", (a, b), {})
    if isinstance(a, tuple | List) or isinstance(b, tuple | List):
        return _on_sequences(run, kind, a, b)
    if isinstance(a, str) or isinstance(b, str):
        both = kind is ast.Add and isinstance(a, str) and isinstance(b, str)
        return function(a, b) if both and len(str(a)) < 10_000 else Unknown(type=str)
    result = _on_numbers(run, kind, a, b)
    if type(result) is Unknown:
        result.place = place_of(a, b)
    stated = [value.stated for value in (a, b) if type(value) is Dim and value.stated]
    if stated and type(result) is int:
        return Dim.of(result).stated_by(stated[0] | stated[-1])
    return result


def _unless_none(run: Run, value: Value) -> Value:
    """An optional number as the number, since arithmetic on None raises."""
    if not isinstance(value, Choice) or operations.is_tensor(value):
        return value
    given = [option for option in value.options if option is not None]
    return run.resolve(given[0]) if len(given) == 1 else value


def _scales_an_input(kind: type[ast.operator], value: Value, other: Value) -> bool:
    """As in `image / 255`. Arithmetic that a count could take part in shows nothing."""
    if not (type(value) is Unknown and value.is_input and value.type is None):
        return False
    is_scaled = isinstance(other, float) or (kind is ast.Div and isinstance(other, int))
    return value.was_used_as_tensor or (is_scaled and value.owner is MAIN_INPUT)


def in_place(run: Run, kind: type[ast.operator], a: Value, b: Value) -> Value:
    method, torch_name, _ = BINARY[kind]
    if operations.is_tensor(a) and kind is not ast.MatMult and not isinstance(b, Instance):
        if isinstance(b, Array) and not b.is_scalar:
            return binary(run, kind, a, b)  # The array computes it, and makes a new tensor.
        return calls.call_method(run, a, f"{torch_name}_", (b,), {})
    if is_a_parameter(a):
        graphs.check_writable(run, a)
    if isinstance(a, Array) and a.is_surely_an_array:
        forget(run, a)
        return a
    if isinstance(a, Choice) and any(isinstance(option, List) for option in a.options):
        return branches.for_each_option(run, a, lambda option: in_place(run, kind, option, b))
    if isinstance(a, Instance) and a.cls.may_define(f"__i{method}__"):
        return calls.call_method(run, a, f"__i{method}__", (b,), {})
    if isinstance(a, List):
        grown = as_items(binary(run, kind, a, b))
        a.set(run.heap, iteration.items_of(run, Unknown()) if grown is None else grown)
        return a
    if isinstance(a, Dict):
        calls.call_method(run, a, "update", (b,), {})
        return a
    return binary(run, kind, a, b)


def unary(run: Run, kind: type[ast.unaryop], value: Value) -> Value:
    torch_name, function = _UNARY[kind]
    if operations.is_tensor(value):
        return operations.apply(run, f"torch.{torch_name}", (value,))
    if isinstance(value, Array) and value.type is float and kind is ast.USub:
        return binary(run, ast.Mult, value, -1)
    if isinstance(value, Array) and not value.is_scalar:
        return operations.call_rule(run, "ndarray.__unary__", (value,), {})
    if kind is ast.USub and isinstance(value, Dim | Unknown):
        negated = _on_numbers(run, ast.Sub, 0, value)
        if isinstance(negated, Dim | Unknown) and (size := as_size(negated)) is not None:
            size.negated = True
        if type(negated) is Unknown:
            negated.place = place_of(value)
        return negated
    if isinstance(value, int | float | complex):
        with suppress(TypeError):
            return function(value)
    return Unknown()


def _on_constants(kind: type[ast.operator], a: complex, b: complex) -> Value:
    if kind in (ast.Pow, ast.LShift) and abs(b) > MAX_EXPONENT:
        return Unknown()
    try:
        result = BINARY[kind][2](a, b)
    except (ArithmeticError, TypeError, ValueError):
        return Unknown()
    too_big = isinstance(result, int) and abs(result) > MAX_COEFFICIENT
    return Dim.unknown(minimum=None) if too_big else result


def _on_numbers(run: Run, kind: type[ast.operator], a: Value, b: Value) -> Value:
    types = [_number_type(value) for value in (a, b)]
    a, b = (_as_constant(run, value) for value in (a, b))
    if isinstance(a, int | float) and isinstance(b, int | float):
        return _on_constants(kind, a, b)
    if kind in _SHIFTS and type(b) is int and 0 <= b <= MAX_EXPONENT:
        kind, b = _SHIFTS[kind], 2**b
    exponent = as_int(b) if kind is ast.Pow else None
    if None not in types and (float in types or kind is ast.Div or (exponent or 0) < 0):
        result = _fraction(kind, a, b) or Unknown(type=float)
        result.is_a_quotient = kind is ast.Div or any(map(is_no_int, (a, b)))
        return result
    if not all(isinstance(value, int | float | Dim | Unknown) for value in (a, b)):
        return Unknown()
    if float in types:
        return _typed_by_operands(Unknown(), kind, a, b)
    x, y = as_size(a), as_size(b)
    assert x is not None and y is not None
    size = None
    if kind in _POLYNOMIAL:
        size = BINARY[kind][2](x, y)
    elif exponent is not None and 0 <= exponent <= MAX_DEGREE:
        size = product([x] * exponent)
    if types == [int, int] and size is not None:
        return size
    if types == [int, int] and kind is ast.Pow and y.is_known:
        return Dim.unknown()
    result = Unknown(size=size if isinstance(size, Dim) else None)
    result.is_a_quotient = kind is ast.Div or (kind in _POLYNOMIAL and any(map(is_no_int, (a, b))))
    are_settings = all(s.kind is Kind.CONSTRUCTOR for s in x.symbols | y.symbols)
    if kind is ast.Div and are_settings and y != 0:
        result.attributes["int"] = Unknown(size=x // y)  # As in `int(width / heads)`.
    return _typed_by_operands(result, kind, a, b)


def _typed_by_operands(result: Unknown, kind: type[ast.operator], *operands: Value) -> Unknown:
    """Settings that are multiplied together, floored or raised to a power are numbers."""
    unsure = [value for value in operands if isinstance(value, Unknown) and value.type is None]
    result.is_setting = all(value.is_setting for value in unsure)
    is_product = kind is ast.Mult and sum("__len__" not in v.attributes for v in unsure) == 2
    is_arithmetic = kind in (ast.FloorDiv, ast.Pow) or is_product
    if not unsure or (result.is_setting and is_arithmetic):
        result.type = Number
    return result


def _fraction(kind: type[ast.operator], a: Value, b: Value) -> Fraction | None:
    """`d / 2` or `d * 0.5`, which `int` and `ceil` can turn back into a size."""
    sides = []
    for value in a, b:
        if isinstance(value, Fraction):
            sides.append((value.top, value.bottom))
        elif isinstance(value, int | Dim):
            sides.append((Dim.of(value), Dim.of(1)))
        elif isinstance(value, float) and (value * EXACT_DENOMINATOR).is_integer():
            sides.append((Dim.of(int(value * EXACT_DENOMINATOR)), Dim.of(EXACT_DENOMINATOR)))
        else:
            return None
    (p, q), (r, s) = sides
    if kind is ast.Mult:
        return Fraction(p * r, q * s)
    return Fraction(p * s, q * r) if kind is ast.Div else None


def _as_constant(run: Run, value: Value) -> Value:
    known = run.facts.size(value).constant if isinstance(value, Dim) else None
    return value if known is None else known


def _number_type(value: Value) -> type | None:
    if isinstance(value, int | Dim):
        return int
    kind = value.type if isinstance(value, Unknown) else type(value)
    return float if kind is float else int if kind is bool else None


def _on_sequences(run: Run, kind: type[ast.operator], a: Value, b: Value) -> Value:
    sequence, other = (a, b) if isinstance(a, tuple | List) else (b, a)
    items: Items
    if kind is ast.Add:
        items = iteration.items_of(run, a) + iteration.items_of(run, b)
    elif kind is ast.Mult and (count := as_size(other)) is not None:
        items = iteration.items_of(run, sequence)
        times = run.facts.size(count).constant
        exact = times is not None and times * len(items) <= iteration.MAX_ITEMS
        count = count if at_least(count, 0) or count.symbol else Dim.unknown()
        items = items * (times or 0) if exact else (Repeat(items, count),)
    else:
        run.seen.trusted += 1
        return Unknown()
    if len(items) > 16 * iteration.MAX_ITEMS:
        return Unknown()
    return List(run.heap, items) if isinstance(sequence, List) else items
