"""A model built again, with one of its options changed."""

from collections.abc import Iterator
from typing import NamedTuple

from gradtyped.checker.interpreter import construction, functions
from gradtyped.checker.state.records import GIVEN, Asked, Boundary
from gradtyped.checker.state.run import CHANGED, Run
from gradtyped.checker.uses.drafts import attach_drafts
from gradtyped.checker.uses.trials import Trial
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Dict,
    Instance,
    Keywords,
    Unknown,
    Value,
    is_constant,
)
from gradtyped.checker.values.definitions import Class, Constructor


class Change(NamedTuple):
    """`path` leads from the constructor's parameter through any config objects."""

    path: tuple[str, ...]
    value: Value

    @property
    def is_optional(self) -> bool:
        """Whether it gives some value for a None."""
        return self.value is GIVEN

    @property
    def text(self) -> str:
        name = ".".join(self.path)
        return f"a value for {name}" if self.is_optional else f"{name}={self.value!r}"


def changes(run: Run, model: Instance, asked: Asked) -> Iterator[Change]:
    """Each value that the class's code tells apart from the one that this model was given."""
    for name, values in sorted(asked.items()):
        path = tuple(name.split("."))
        old = _at(run, model, path)
        is_open = type(old) is Unknown and old.is_untouched
        for value in values:
            if value is GIVEN:
                is_other = old is None
            elif isinstance(value, Boundary):
                # Few options mean 0 unless that is their default, and a size of 1 hides mistakes.
                is_other = type(old) is int and 0 <= value.last <= min(old, 1)
                is_other &= value.last == old or value.last == 1
                value = 2 if value.last == old else 1
            else:  # A test of a size's truth does not make it a flag.
                is_other = is_open or (type(old) is type(value) and old != value)
                is_other |= old is None and isinstance(value, str)
            if is_other:
                yield Change(path, value)


def rebuilt(run: Run, instance: Instance, change: Change) -> Value:
    (name, *rest), arguments = change.path, _arguments(run, instance)
    old = run.resolve(arguments.get(name))
    if not rest:
        arguments[name] = given(run, name, instance.cls) if change.is_optional else change.value
    elif isinstance(old, Instance):
        arguments[name] = rebuilt(run, old, change._replace(path=tuple(rest)))
    else:
        run.facts.learn(_at(run, instance, change.path), change.value)
        run.facts.learn(CHANGED, object())
    try:
        return construction.construct(run, instance.cls, (), arguments)
    finally:
        if run.findings and (written := construction.written_method(run, instance.cls, "__init__")):
            for finding in run.findings:
                finding.values = arguments
            attach_drafts(run, written, Trial(run.findings, failed=True))


def given(run: Run, name: str, cls: Class) -> Unknown:
    value = Unknown(name)
    value.is_setting, value.owner = True, Constructor(cls.node, cls.module)
    run.facts.learn((value, None), True)
    return value


def _at(run: Run, value: Value, path: tuple[str, ...]) -> Value:
    """`...` if there is no such option."""
    for name in path:
        if isinstance(value, Instance):
            value = run.resolve(_arguments(run, value).get(name, ...))
        elif type(value) is Unknown and value.is_setting:
            value = run.resolve(value.part(name))
        else:
            return ...
    return value if is_constant(value) or type(value) is Unknown else ...


def _arguments(run: Run, instance: Instance) -> Keywords:
    """By name, with the defaults filled in. Empty if it cannot be built from those."""
    made, cls = instance.made, instance.cls
    if made is None:
        return {}
    if construction.generated_init(cls.mro):
        return construction.bind_fields(run, cls, made.arguments, made.keywords) or {}
    written = construction.written_method(run, cls, "__init__")
    values = written and functions.bind(run, written, (instance, *made.arguments), made.keywords)
    if not (written and values) or written.node.args.posonlyargs:
        return {}
    spec = written.node.args
    if spec.vararg and values.pop(spec.vararg.arg):
        return {}
    others = values.pop(spec.kwarg.arg) if spec.kwarg else None
    del values[written.positional[0]]
    values |= others.entries if isinstance(others, Dict) else {}
    return {} if OTHER_KEYWORDS in values else values
