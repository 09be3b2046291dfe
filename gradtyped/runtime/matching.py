"""The full check of values against hints. It is the one judge of what is refused.

`torch.compile` traces this code where the fast path does not reach, so it stays plain Python.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from gradtyped.runtime import arrays, braces, hints, plain_hints
from gradtyped.runtime.bindings import (
    Bindings,
    Choice,
    Claim,
    DeviceClaim,
    DimClaim,
    RunClaim,
    Scoped,
    Subject,
    solve,
)
from gradtyped.runtime.errors import TensorTypeError
from gradtyped.runtime.messages import Mismatch, alternatives, count, explain, show_key
from gradtyped.runtime.sizes import Shape
from gradtyped.types.errors import AnnotationError
from gradtyped.types.expressions import Argument, Expression, Name
from gradtyped.types.shapes import Axis

_MISSING = object()


def enforce(
    caller: str, subjects: list[Subject], arguments: Mapping[str, Any], readings: list[Bindings]
) -> list[Bindings]:
    """Extend the readings by the subjects' dims, or raise `TensorTypeError`."""
    __tracebackhide__ = True
    claims: list[Claim] = []
    for subject in subjects:
        try:
            mismatch = _collect(subject, arguments, claims)
        except AnnotationError as error:
            raise AnnotationError(f"{caller}: {subject.where}: {error}") from None
        if mismatch is not None:
            earlier = solve(claims, readings)
            if not isinstance(earlier, Mismatch):
                mismatch.bound = earlier[0].mismatch(subject, []).bound
            raise TensorTypeError(explain(caller, mismatch))
    solved = solve(claims, readings)
    if isinstance(solved, Mismatch):
        raise TensorTypeError(explain(caller, solved))
    return solved


def fits(subjects: list[Subject], arguments: Mapping[str, Any]) -> bool:
    claims: list[Claim] = []
    for subject in subjects:
        if _collect(subject, arguments, claims) is not None:
            return False
    return not isinstance(solve(claims, [Bindings()]), Mismatch)


def _collect(
    subject: Subject, arguments: Mapping[str, Any], claims: list[Claim]
) -> Mismatch | None:
    """Check all that does not depend on other values, and add the claims that do."""
    hint, value = subject.hint, subject.value
    if isinstance(value, torch.fx.Proxy):
        return None
    if isinstance(hint, hints.Array):
        return _collect_array(subject, hint, arguments, claims)
    if isinstance(hint, hints.Either):
        return _collect_either(subject, hint, arguments, claims)
    if isinstance(hint, hints.Defaulted):
        if value is hint.default:
            return None
        return _collect(Subject(subject.where, hint.item, value), arguments, claims)
    if isinstance(hint, hints.Instance):
        is_right = isinstance(value, hint.classes) or plain_hints.is_traced_scalar(value, hint)
        return None if is_right else _mismatch(subject)
    if isinstance(hint, hints.Foreign):
        is_right = is_dynamo_compiling() or hint.accepts(value) or _holds_proxy(value)
        return None if is_right else _mismatch(subject)
    if not isinstance(value, hint.cls):
        return _mismatch(subject)
    if isinstance(hint, hints.Tuple) and len(subject.value) != len(hint.items):
        items = count(len(subject.value), "item")
        return _mismatch(subject, f"it has {items}, not {len(hint.items)}")
    if isinstance(hint, hints.Record):
        arguments = _braced_in(hint, value)
        if hint.own:
            scoped = Scoped(hint.own, [])
            claims.append(scoped)
            claims = scoped.claims
    for element in _elements(subject.where, hint, value):
        mismatch = _collect(element, arguments, claims)
        if mismatch is not None:
            return mismatch
    return None


def _elements(
    where: str, hint: hints.Items | hints.Tuple | hints.Record, value: Any
) -> list[Subject]:
    if isinstance(hint, hints.Tuple):
        return [Subject(f"{where}[{at}]", item, value[at]) for at, item in enumerate(hint.items)]
    if isinstance(hint, hints.Record):
        fields = zip(hint.names, hint.items, strict=True)
        if hint.cls is dict:
            found = [(f"[{name!r}]", item, value.get(name, _MISSING)) for name, item in fields]
        else:
            found = [(f".{name}", item, getattr(value, name, _MISSING)) for name, item in fields]
        return [Subject(where + step, item, at) for step, item, at in found if at is not _MISSING]
    if hint.key is not None:
        keys = [Subject(f"a key of {where}", hint.key, key) for key in value]
        return keys + [Subject(f"{where}[{show_key(key)}]", hint.item, value[key]) for key in value]
    if isinstance(value, hints.STORED):
        return [Subject(f"{where}[{at}]", hint.item, item) for at, item in enumerate(value)]
    return []


def _braced_in(hint: hints.Record, record: Any) -> dict[str, Any]:
    """In a record's annotations, `{n}` and `{self.n}` both mean its field `n`."""
    if hint.cls is dict:
        return {name: record[name] for name in hint.braced if name in record}
    fields = {name: getattr(record, name) for name in hint.braced if hasattr(record, name)}
    return {**fields, "self": record}


def _collect_either(
    subject: Subject, hint: hints.Either, arguments: Mapping[str, Any], claims: list[Claim]
) -> Mismatch | None:
    arms: list[list[Claim]] = []
    near_misses: list[Mismatch] = []
    for arm in hint.arms:
        found: list[Claim] = []
        mismatch = _collect(Subject(subject.where, arm, subject.value), arguments, found)
        if mismatch is None and not found:
            return None
        if mismatch is None:
            arms.append(found)
        elif mismatch.problem or mismatch.where != subject.where:
            near_misses.append(mismatch)
    if arms:
        claims.extend(arms[0] if len(arms) == 1 else [Choice(subject, arms)])
        return None
    if len(near_misses) == 1:
        return near_misses[0]
    return _mismatch(subject, *alternatives(near_misses))


def _collect_array(
    subject: Subject, hint: hints.Array, arguments: Mapping[str, Any], claims: list[Claim]
) -> Mismatch | None:
    array = subject.value
    if not isinstance(array, hint.cls):
        return _mismatch(subject)
    if hint.cls is object and not (hasattr(array, "shape") and hasattr(array, "dtype")):
        return _mismatch(subject, "it has no shape and dtype")
    problem = arrays.fault(hint, array)
    if problem is not None:
        return _mismatch(subject, problem)
    if hint.stated.same_device:
        claims.append(DeviceClaim(subject, arrays.device_of(array)))
    shape = arrays.shape_of(array)
    if shape is None:
        return None
    return _collect_dims(subject, _expand(hint.stated.axes, arguments), shape, claims)


def _expand(
    axes: tuple[Axis, ...], arguments: Mapping[str, Any]
) -> list[tuple[Axis, Expression | None]]:
    """Each axis with its expected size, after reading the braces and splicing in tuples."""
    expanded: list[tuple[Axis, Expression | None]] = []
    for axis in axes:
        if isinstance(axis.size, Argument):
            value = braces.read(axis.size, arguments, axis.text)
            if not isinstance(value, (tuple, list)):
                expanded.append((axis, braces.as_size(value, axis.text)))
                continue
            for at, item in enumerate(value):
                part = Axis(f"{axis.text}[{at}]", axis.size, False, axis.broadcast)
                expanded.append((part, braces.as_size(item, axis.text)))
        elif axis.size is None:
            expanded.append((axis, None))
        else:
            expanded.append((axis, braces.substitute(axis.size, arguments, axis.text)))
    return expanded


def _collect_dims(
    subject: Subject, axes: list[tuple[Axis, Expression | None]], shape: Shape, claims: list[Claim]
) -> Mismatch | None:
    fixed = len([axis for axis, _ in axes if not axis.variadic])
    spare = len(shape) - fixed
    if spare < 0 or (spare > 0 and fixed == len(axes)):
        wanted = f"not {fixed}" if fixed == len(axes) else f"and needs at least {fixed}"
        return _mismatch(subject, f"it has {count(len(shape), 'dim')}, {wanted}")
    index = 0
    for axis, expected in axes:
        if axis.variadic:
            if isinstance(expected, Name):
                claims.append(RunClaim(subject, axis, expected.name, shape[index : index + spare]))
            index += spare
            continue
        actual = shape[index]
        if expected is not None and actual is not None:
            claims.append(DimClaim(subject, axis, index, expected, actual))
        index += 1
    return None


def _holds_proxy(value: object) -> bool:
    items = value if isinstance(value, tuple | list) else ()
    return any(isinstance(item, torch.fx.Proxy) for item in items)


def _mismatch(subject: Subject, *problem: object) -> Mismatch:
    return Mismatch(subject.where, subject.hint.text, subject.value, list(problem), [])
