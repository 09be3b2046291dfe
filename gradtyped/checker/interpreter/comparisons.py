"""The comparison operators."""

import ast
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from gradtyped.checker.interpreter import calls, counters, iteration, operations, subscripts
from gradtyped.checker.interpreter.conditions import (
    Predicate,
    conjunction,
    disjunction,
    is_free,
    is_of_parameters,
    negation,
    sizes_equal,
    test_options,
    truth,
)
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim, Symbol
from gradtyped.checker.sizes.shapes import Shape, Variadic
from gradtyped.checker.state.findings import Doubt
from gradtyped.checker.state.records import GIVEN, Boundary
from gradtyped.checker.state.run import LOOSELY_RELATED, SOME_PASSES, Run
from gradtyped.checker.values.arrays import Array, as_number
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    REQUIRED_OPTION,
    Choice,
    Dict,
    External,
    Instance,
    Items,
    List,
    Record,
    Unknown,
    Value,
    as_items,
    is_constant,
    is_exact,
)
from gradtyped.checker.values.definitions import Class, Function, Partial
from gradtyped.checker.values.outside import was_moved
from gradtyped.checker.values.tensors import DType, Layout, Tensor

TYPE_PATHS: dict[type, str] = {
    tuple: "builtins.tuple",
    List: "builtins.list",
    Dict: "builtins.dict",
    int: "builtins.int",
    Dim: "builtins.int",
    str: "builtins.str",
    Tensor: "torch.Tensor",
}
_COMPARISONS: dict[type[ast.cmpop], tuple[str, Callable[[Any, Any], Value]]] = {
    ast.Eq: ("eq", operator.eq),
    ast.NotEq: ("ne", operator.ne),
    ast.Lt: ("lt", operator.lt),
    ast.LtE: ("le", operator.le),
    ast.Gt: ("gt", operator.gt),
    ast.GtE: ("ge", operator.ge),
}
# Where every name is a class or a function, such as `float` or `np.float32`.
_NEVER_NONE = ("builtins.", "numpy.", "torch.nn.", "torch.optim.")


def compare(run: Run, kind: type[ast.cmpop], a: Value, b: Value) -> Value:
    if kind in (ast.Is, ast.IsNot):
        same = _identical(run, a, b)
        return same if kind is ast.Is else negation(run, same)
    if kind in (ast.In, ast.NotIn):
        found = _contains(run, b, a)
        return found if kind is ast.In else negation(run, found)
    name, function = _COMPARISONS[kind]
    is_ordered = was_moved(a) and (kind not in (ast.Eq, ast.NotEq) or isinstance(b, int | float))
    if is_ordered or operations.is_tensor(a) or operations.is_tensor(b):
        return operations.with_tensor(run, name, a, b)
    if isinstance(a, Instance) and a.cls.module.is_stub and a.cls.defines(f"__{name}__"):
        return calls.call_method(run, a, f"__{name}__", (b,), {})
    if any(isinstance(value, Array) and value.is_surely_an_array for value in (a, b)):
        return operations.call_rule(run, "ndarray.__compare__", (a, b), {})
    a, b = as_number(a), as_number(b)
    if is_constant(a) and is_constant(b):
        with suppress(TypeError):
            return function(a, b)
    if type(b) is int and (setting := _as_setting(a)):
        run.tells_apart(setting, Boundary(b - (kind in (ast.Lt, ast.GtE))))
    if kind in (ast.Eq, ast.NotEq):
        same = equality(run, a, b)
        return same if kind is ast.Eq else _keeping_type(negation(run, same), same)
    if isinstance(a, int | Dim) and isinstance(b, int | Dim):
        low, high = (a, b) if kind in (ast.Lt, ast.LtE) else (b, a)
        return _not_negative(run, Dim.of(high) - low - int(kind in (ast.Lt, ast.Gt)))
    return Unknown(free=is_free(a) and is_constant(b))


def _as_setting(value: Value) -> Unknown | Symbol | None:
    if isinstance(value, Dim):
        return value.symbol if is_of_parameters(value) else None
    return value if isinstance(value, Unknown) and value.is_setting else None


def equality(run: Run, a: Value, b: Value) -> Value:
    a, b = run.resolve(a), run.resolve(b)
    if is_constant(a) and is_constant(b):
        return a == b
    for one, other in (a, b), (b, a):
        if isinstance(one, Choice) and is_constant(other):
            return test_options(run, one, lambda o: truth(run, equality(run, o, other)))  # noqa: B023
    if isinstance(a, Class) and isinstance(b, Class):
        return a.node is b.node
    if _are_classes(a, b):
        return getattr(a, "path", a) == getattr(b, "path", b)
    if isinstance(a, Unknown) or isinstance(b, Unknown):
        return _unknown_equality(run, a, b)
    if isinstance(a, int | Dim) and isinstance(b, int | Dim):
        return sizes_equal(run, Dim.of(a), Dim.of(b))
    left, right = as_items(a), as_items(b)
    if left is not None and right is not None and isinstance(a, List) == isinstance(b, List):
        return _sequences_equal(run, iteration.resolved(run, left), iteration.resolved(run, right))
    if isinstance(a, DType) and isinstance(b, DType):
        return _dtypes_equal(a, b)
    if isinstance(a, Layout) and isinstance(b, Layout) and a.name and b.name:
        return a.name == b.name
    if any(isinstance(v, str) or v is None for v in (a, b)):
        return (
            False
            if any(isinstance(v, Dim | tuple | List | Class | Function | Partial) for v in (a, b))
            else Unknown()
        )
    return Unknown()


def _are_classes(*values: Value) -> bool:
    """As in `type(out) is tuple`."""
    return all(getattr(value, "path", None) in TYPE_PATHS.values() for value in values)


def _are_members(*values: Value) -> bool:
    return all(isinstance(v, Record) and v.cls is not None and v.cls.enum for v in values)


def _dtypes_equal(a: DType, b: DType) -> Value:
    if not a.names & b.names:
        return False
    return True if len(a.names | b.names) == 1 else Unknown(type=bool)


def _keeping_type(negated: Value, original: Value) -> Value:
    """`a != b` on unknown values may be a tensor, so it cannot be called a bool."""
    if isinstance(negated, Unknown) and isinstance(original, Unknown):
        negated.type = original.type
    return negated


def _unknown_equality(run: Run, a: Value, b: Value) -> Value:
    unknown, other = (a, b) if isinstance(a, Unknown) else (b, a)
    assert isinstance(unknown, Unknown)

    def learn(run: Run, outcome: bool) -> None:
        if unknown.owner is REQUIRED_OPTION:
            run.frame.doubt = Doubt.DEAD  # This choice may call for other values of the rest.
        if isinstance(other, str | bool):
            run.tells_apart(unknown, other)
        if outcome and (isinstance(other, str) or other is None):
            run.facts.learn(unknown, other)
        elif outcome and isinstance(other, int | Dim | Unknown):
            size = other.as_size() if isinstance(other, Unknown) else Dim.of(other)
            run.facts.assume_equal(unknown.as_size(), size)
        elif outcome and isinstance(other, tuple):
            run.facts.learn(LOOSELY_RELATED, True)

    predicate = Predicate(
        learn, free=unknown.free and is_constant(other), about_sizes=isinstance(other, Dim)
    )
    predicate.type = None
    return predicate


def _sequences_equal(run: Run, a: Items, b: Items) -> Value:
    if len(a) == len(b) and all(x is y or is_exact((x, y)) for x, y in zip(a, b, strict=True)):
        pairs = [(x, y) for x, y in zip(a, b, strict=True) if x is not y]
        return conjunction(run, [equality(run, x, y) for x, y in pairs])
    if is_exact(a) and is_exact(b):
        return False

    def learn(run: Run, outcome: bool) -> None:
        for one, other in ((a, b), (b, a)) if outcome else ():
            is_shape = all(isinstance(item, Dim | Variadic) for item in other)
            if is_shape and len(one) == 1 and isinstance(one[0], Variadic):
                run.facts.assume_run(one[0], cast(Shape, other))
                return
        if outcome:
            run.facts.learn(LOOSELY_RELATED, True)

    return Predicate(learn, about_sizes=True)


def _not_negative(run: Run, size: Dim) -> Value:
    size = run.facts.size(size)
    if not size.is_varying:
        if at_least(size, 0, typical=False):
            return True
        if at_least(-size, 1, typical=False):
            return False

    if counters.changes_sign(size):
        return Predicate(lambda run, outcome: run.facts.learn(SOME_PASSES, outcome), free=True)

    def learn(run: Run, outcome: bool) -> None:
        at_most_zero = -size if outcome else size + 1
        if at_most_zero.symbol is not None and at_most_zero.symbol.minimum is not None:
            run.facts.assume_equal(at_most_zero, Dim.of(0))
        elif (at_most_zero + 1).symbol is not None:
            run.facts.learn(LOOSELY_RELATED, True)  # A size of at most 1 broadcasts with any other.

    offset = size.terms.get((), 0)
    is_sign_test = is_of_parameters(size) and len(size.symbols) == 1 and abs(offset) <= 2
    return Predicate(
        learn, about_sizes=True, typical=at_least(size - offset, 0) if is_sign_test else None
    )


def _identical(run: Run, a: Value, b: Value) -> Value:
    if a is None or isinstance(a, bool):
        a, b = b, a
    if not (b is None or isinstance(b, bool)):
        if (
            (isinstance(a, DType) and isinstance(b, DType))
            or (isinstance(a, Class) and isinstance(b, Class))
            or _are_classes(a, b)
            or _are_members(a, b)
            or (isinstance(a, str) and isinstance(b, str))  # Members of an enumeration of strings.
        ):
            return equality(run, a, b)
        is_one = isinstance(a, Instance) and not a.attributes.is_shared
        return (
            True if a is b and (is_one or isinstance(a, Class | Function)) else Unknown(type=bool)
        )
    if isinstance(a, Choice):
        return test_options(run, a, lambda option: truth(run, _identical(run, option, b)))
    if isinstance(a, Array) and a.is_surely_an_array:
        return False
    if not isinstance(a, Unknown) or (isinstance(a, External) and a.path.startswith(_NEVER_NONE)):
        return a is b
    if b is None and (a.type is not None or run.facts.store.get((a, None)) or truth(run, a)):
        return False

    def learn(run: Run, outcome: bool) -> None:
        run.tells_apart(a, GIVEN if b is None else b)
        if outcome:
            run.facts.learn(a, b)
        elif b is None:
            run.facts.learn((a, None), True)

    return Predicate(learn, free=a.is_mask)


def _contains(run: Run, container: Value, item: Value) -> Value:
    if isinstance(container, str) and isinstance(item, str):
        return item in container
    container = iteration.as_mapping(run, container)
    if isinstance(container, Dict) and is_constant(item):
        found = item in container.entries
        return found if found or OTHER_KEYWORDS not in container.entries else Unknown(type=bool)
    items = as_items(container)
    if items is None or not is_exact(items) or isinstance(item, Tensor):
        return Unknown(type=bool)
    if type(item) is Unknown:
        subscripts.offer_names(run, item, items)
    return disjunction(run, [equality(run, item, element) for element in items])
