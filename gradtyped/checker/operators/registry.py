"""Rules by the dotted path of what they describe, and how a call's values reach a rule.

A rule's parameters after `op` are those of the real function. Each annotation says what the rule
needs to know: if an argument is not that, the result is unknown and the rule does not run.
"""

import inspect
import operator
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce
from numbers import Number
from typing import Any, TypeAlias, TypeVar

from gradtyped.checker.operators.misuse import NOT_UNPACKED, is_an_output
from gradtyped.checker.operators.op import Failed, Op, Undetermined
from gradtyped.checker.operators.remains import note_reduction, remains
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Dims, Shape, Variadic, with_one_run
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    LOOSE,
    OTHER_KEYWORDS,
    Choice,
    Instance,
    Items,
    Keywords,
    Repeat,
    Unknown,
    Value,
    as_int,
    as_items,
    as_size,
    is_exact,
    is_no_int,
    place_of,
)
from gradtyped.checker.values.outside import origin_of
from gradtyped.checker.values.parameters import is_a_parameter
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import UNKNOWN_DEVICE, DType, Tensor
from gradtyped.types.dtypes import ANY, FLOAT, DTypes

Ints: TypeAlias = tuple[int, ...]
# A tensor or a Python number, known or not.
Operand: TypeAlias = Tensor | Dim | complex | Unknown
Converter: TypeAlias = Callable[[Op, Value], Any]
F = TypeVar("F", bound=Callable[..., Value])

RULES: dict[str, "Rule"] = {}

_KEYWORD_ALIASES = {"dim": "axis", "keepdim": "keepdims"}
_POSITIONAL_ONLY = inspect.Parameter.POSITIONAL_ONLY
_EITHER = inspect.Parameter.POSITIONAL_OR_KEYWORD
_KEYWORD_ONLY = inspect.Parameter.KEYWORD_ONLY
_VAR_POSITIONAL = inspect.Parameter.VAR_POSITIONAL
_VAR_KEYWORD = inspect.Parameter.VAR_KEYWORD
_SINGLE = _POSITIONAL_ONLY, _EITHER, _KEYWORD_ONLY
_KEYWORDS_WITHOUT_EFFECT = frozenset(
    {"generator", "inplace", "memory_format", "non_blocking", "pin_memory"}
)


def rule(*paths: str) -> Callable[[F], F]:
    """Register a rule. `torch.f` also serves `x.f()` and `x.f_()`; `Tensor.@f` is an attribute."""

    def register(function: F) -> F:
        described = Rule(function)
        for path in paths:
            if RULES.setdefault(path, described) is not described:
                raise ValueError(f"{path} has two rules")
        return function

    return register


class Rule:
    def __init__(self, function: Callable[..., Value]) -> None:
        self.function = function
        self.is_an_operator = function.__module__.startswith(__package__)

    @cached_property
    def _parameters(self) -> list[tuple[str, object, bool, Converter]]:
        """The name and the kind of each, whether it is required, and what converts its value."""
        listed = list(inspect.signature(self.function).parameters.values())[1:]
        return [
            (p.name, p.kind, p.default is p.empty and p.kind in _SINGLE, _converter(p.annotation))
            for p in listed
        ]

    def apply(self, run: Run, arguments: Sequence[Value], keywords: Keywords) -> Value:
        """The rule's result, or `Undetermined`."""
        op = Op(run, [])
        rest = list(arguments)
        named = dict(keywords)
        positional: list[Value] = []
        passed: Keywords = {}
        for name, kind, is_required, convert in self._parameters:
            if not rest and not keywords:
                if is_required:
                    raise Undetermined
            elif kind is _VAR_POSITIONAL:
                positional += [convert(op, value) for value in rest]
                rest = []
            elif kind is _VAR_KEYWORD:
                passed |= {key: run.resolve(value) for key, value in named.items()}
                named = {}
            elif rest and kind is not _KEYWORD_ONLY:
                if type(value := rest.pop(0)) in LOOSE:
                    raise Undetermined
                positional.append(convert(op, value))
            else:
                key = name if name in keywords else _KEYWORD_ALIASES.get(name, name)
                if key in keywords and kind is not _POSITIONAL_ONLY:
                    passed[name] = convert(op, keywords[key])
                    named.pop(key, None)
                elif is_required or (OTHER_KEYWORDS in keywords and not self._takes_any(kind)):
                    raise Undetermined
        if rest or (named and named.keys() - _KEYWORDS_WITHOUT_EFFECT):
            raise Undetermined
        return self.function(op, *positional, **passed)

    def result(self, run: Run, arguments: Items, keywords: Keywords) -> Value:
        """As `apply`, but a shape that cannot be told does not take all the rest with it."""
        try:
            return note_reduction(self.function, self.apply(run, arguments, keywords))
        except Failed:
            raise
        except Undetermined:
            known = remains(run, self.function, arguments) if self._gives_a_tensor else None
            if known is None:
                raise
            return known

    @property
    def _gives_a_tensor(self) -> bool:
        return self.function.__annotations__.get("return") is Tensor

    def _takes_any(self, missing: object) -> bool:
        """Whether unknown keywords are the rule's own business, and cannot be of this kind."""
        return self._parameters[-1][1] is _VAR_KEYWORD and missing is not _EITHER

    def unknown_result(self) -> Value:
        return Tensor() if self._gives_a_tensor else Unknown()


def proven_tensor(run: Run, value: Unknown, *, is_sure: bool = False) -> Tensor:
    """The code has treated the value as only a tensor can be. An input is where its caller is."""
    tensor = run.resolve(value.as_tensor())
    assert isinstance(tensor, Tensor)
    value.is_proven = True
    if tensor.device is UNKNOWN_DEVICE and not origin_of(value) and (place := place_of(value)):
        tensor = run.replace(tensor, tensor.with_device(place))
    # A write to a part of a module has to reach that module.
    if value.is_input or (is_sure and not isinstance(value.source, Instance)):
        run.facts.learn(value, tensor)
    return tensor


def to_tensor(op: Op, value: Value, *, may_be_number: bool = False) -> Tensor:
    value = present(op.run, value)
    if is_an_output(value):
        op.fail(Code.SHAPE, NOT_UNPACKED, need=Need.TENSOR)
    if isinstance(value, Array) and value.is_surely_an_array:
        message = "expects a tensor, got {}: convert it with torch.from_numpy"
        op.fail(Code.DTYPE, message, value, need=Need.TENSOR)
    if isinstance(value, Unknown) and value.type is None:
        # No number has a shape.
        is_a_tensor = is_a_parameter(value) or (value.is_input and _has_a_read_shape(value))
        is_open = may_be_number and not is_a_tensor
        value = op.run.resolve(value.as_tensor()) if is_open else proven_tensor(op.run, value)
    elif isinstance(value, Choice):
        value = Tensor()
    if not isinstance(value, Tensor):
        raise Undetermined
    tensor = op.run.sharpened(value)
    op.inputs = [*op.inputs, tensor]
    return tensor


def _has_a_read_shape(value: Unknown) -> bool:
    shape = value.tensor_so_far.shape if value.tensor_so_far else ()
    return any(isinstance(item, Variadic) and item.has_an_axis for item in shape)


def to_size(op: Op, value: Value) -> Dim:
    size = as_size(op.run.resolve(value))
    if size is None:
        raise Undetermined
    return op.facts.sharpened(size)


def to_int(op: Op, value: Value) -> int:
    known = as_int(op.facts.size(value) if isinstance(value, Dim) else op.run.resolve(value))
    if known is None:
        raise Undetermined
    return known


def to_shape(op: Op, value: Value) -> Shape:
    """A size argument: a sequence of ints, or one int."""
    value = op.run.resolve(value)
    items = (value,) if isinstance(value, int | Dim) else as_items(value)
    if isinstance(value, Array):
        items = (value,) if value.is_scalar else value.elements
    if items is None:
        return (Variadic(has_an_axis=True),)
    check_ints(op, items)
    runs = (Variadic(has_an_axis=True) if isinstance(item, Repeat) else item for item in items)
    shape = tuple(item if isinstance(item, Variadic) else to_size(op, item) for item in runs)
    return op.facts.shape(with_one_run(shape))


def check_ints(op: Op, sizes: Iterable[Value]) -> None:
    if any(is_no_int(op.run.resolve(size)) for size in sizes):
        op.fail(Code.DTYPE, "needs sizes that are ints, got a float: divide with //", need=Need.INT)


def is_width(value: Value) -> bool:
    """A setting that may be an int or a shape is an int, unless the code treats it as a shape."""
    if not (isinstance(value, Unknown) and value.is_setting) or value.attributes:
        return False
    name = (value.name or "").rpartition(".")[2]
    is_computed = value.has_size and not name
    return (
        value.type is Number
        or is_computed
        or (bool(name) and name != "size" and not name.endswith(("shape", "sizes", "dims")))
    )


def sizes_from(op: Op, arguments: Items) -> Shape:
    """Sizes that are given either one by one or as one sequence, as to `view`."""
    alone = len(arguments) == 1 and is_exact(arguments)
    return to_shape(op, arguments[0] if alone and not is_width(arguments[0]) else arguments)


def to_dtype(op: Op, value: Value) -> DTypes:
    value = op.run.resolve(value)
    if isinstance(value, DType):
        return value.names
    builtin = {"builtins.float": "float64", "builtins.int": "int64", "builtins.bool": "bool"}
    name = builtin.get(getattr(value, "path", ""))
    return frozenset({name}) if name else ANY


def present(run: Run, value: Value) -> Value:
    """An optional tensor as the tensor: with None there is nothing to check."""
    value = run.resolve(value)
    if isinstance(value, Choice):
        given = [option for option in value.options if option is not None and option is not MISSING]
        if len(given) == 1 and isinstance(tensor := run.resolve(given[0]), Tensor):
            return tensor.with_grad(None) if tensor.grad else tensor
    return value


def _to_optional_size(op: Op, value: Value) -> Dim | None:
    """An unknown that may be None can mean another size in each call."""
    value = op.run.resolve(value)
    if isinstance(value, Unknown) and not value.has_size:
        return Dim.unknown(minimum=None)
    return None if value is None else to_size(op, value)


def _to_operand(op: Op, value: Value) -> Value:
    """A tensor or a Python number."""
    value = present(op.run, value)
    if isinstance(value, int | float | complex | Dim):
        return value
    if isinstance(value, Array) and value.is_scalar:
        return Unknown(type=float if value.dtype <= FLOAT else Number)
    is_number = isinstance(value, Unknown) and value.type in (bool, float, complex, Number)
    return value if is_number else to_tensor(op, value, may_be_number=True)


def _to_instance_of(kind: type) -> Converter:
    def convert(op: Op, value: Value) -> Value:
        value = op.run.resolve(value)
        if kind is bool and isinstance(value, int):
            return bool(value)
        if not isinstance(value, kind):
            raise Undetermined
        return value

    return convert


def _to_sequence(element: Converter, make: type, *, or_single: bool) -> Converter:
    def convert(op: Op, value: Value) -> Value:
        value = op.run.resolve(value)
        items = (value,) if or_single and isinstance(value, int | Dim) else as_items(value)
        if items is None or not is_exact(items):
            raise Undetermined
        return make(element(op, item) for item in items)

    return convert


_CONVERTERS: dict[object, Converter] = {
    Tensor: to_tensor,
    Dim: to_size,
    Dim | None: _to_optional_size,
    int: to_int,
    Shape: to_shape,
    DTypes: to_dtype,
    Operand: _to_operand,
    Ints: _to_sequence(to_int, tuple, or_single=True),
    Dims: _to_sequence(to_size, tuple, or_single=True),
    list[Tensor]: _to_sequence(to_tensor, list, or_single=False),
    object: lambda op, value: op.run.resolve(value),
}


def _converter(annotation: object) -> Converter:
    if annotation in _CONVERTERS:
        return _CONVERTERS[annotation]
    if isinstance(annotation, types.UnionType):
        given = (arm for arm in typing.get_args(annotation) if arm is not type(None))
        convert = _converter(reduce(operator.or_, given))
        return lambda op, value: None if op.run.resolve(value) is None else convert(op, value)
    assert isinstance(annotation, type), f"a rule cannot take a {annotation}"
    return _to_instance_of(annotation)
