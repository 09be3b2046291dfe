"""Making an instance: from a call, or for any arguments at all."""

import ast
from typing import NamedTuple

from gradtyped.checker.interpreter import (
    attributes,
    calls,
    declarations,
    expressions,
    functions,
    hint_reader,
    lifetimes,
    matching,
    symbolic,
    unknowns,
)
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.findings import Doubt, Site
from gradtyped.checker.state.forgetting import forget
from gradtyped.checker.state.records import Built, Construction
from gradtyped.checker.state.run import PathEnded, Run
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Instance,
    Items,
    Keywords,
    List,
    Made,
    Record,
    Unknown,
    Value,
    as_items,
    is_constant,
    is_exact,
)
from gradtyped.checker.values.definitions import Class, Function
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.traversal import reachable

# The scenarios that are kept of one function.
MAX_BUILT = 8
# The longest list of sizes whose elements are noted.
MAX_LISTED = 8
# The steps for a model that is built from unknown keywords.
OPEN_MODEL_STEPS = 300


class Field(NamedTuple):
    """A field of a dataclass or a named tuple. `options` are those of its `field(...)`."""

    owner: Class
    options: dict[str, ast.expr]
    keyword_only: bool
    init_only: bool


def construct(run: Run, cls: Class, arguments: Items, keywords: Keywords) -> Value:
    run.frames[0].module.uses.add(cls.module)
    if cls.enum is not None and len(arguments) == 1 and not keywords:
        members = (attributes.get(run, cls, name) for name in cls.bindings.by_name)
        given = arguments[0] if is_constant(arguments[0]) else MISSING
        by_value = (m for m in members if (m[1] if isinstance(m, Record) else m) == given)
        return next(by_value, Unknown())
    if cls.defines("__new__"):
        return unknowns.call_code(run, arguments, keywords)
    if cls.is_named_tuple or generated_init(cls.mro):
        values = bind_fields(run, cls, arguments, keywords)
        if values is None:
            return unknowns.call_code(run, arguments, keywords)
        record(run, cls, values)
        return _made_by(from_fields(run, cls, values), Made(cls, arguments, keywords))
    instance = blank(run, cls)
    instance.made = Made(cls, arguments, keywords)
    initializer = attributes.find(run, cls.mro, "__init__")
    if initializer is not MISSING and cls.is_module and _is_left_open(run, cls, keywords):
        with run.within(OPEN_MODEL_STEPS):
            calls.call(run, initializer, (instance, *arguments), keywords)
        return instance
    if initializer is not MISSING:
        calls.call(run, initializer, (instance, *arguments), keywords)
    elif cls.is_transformed or arguments or keywords:
        forget(run, instance)
    if run.seen.built is not None and cls.is_module:
        _note_scenario(run, run.seen.built, instance, (*arguments, *keywords.items()))
    return instance


def _made_by(built: Value, made: Made) -> Value:
    if isinstance(built, Instance):
        built.made = made
    return built


def _is_left_open(run: Run, cls: Class, keywords: Keywords) -> bool:
    """As in `Net(**kwargs)` in a builder, which says no more than the check for all sizes."""
    return OTHER_KEYWORDS in keywords and not (cls.module.is_stub or run.frame.receiver)


def _note_scenario(run: Run, built: list[Built], model: Instance, given: Items) -> None:
    is_part = any(
        isinstance(frame.receiver, Instance) and frame.receiver.cls.is_module
        for frame in run.frames
    )
    if is_part or not model.cls.module.is_project or run.doubt is Doubt.DEAD:
        return
    key = model.cls.node, *map(_stated, given)
    if len(built) < MAX_BUILT and all(key != other.key for other in built):
        takes_models = any(isinstance(v, Instance) and v.cls.is_module for v in reachable(given))
        takes_models |= any(isinstance(v, Function) and v.module.is_a_test for v in given)
        built.append(Built(model, key, run.frames[0].site, run.heap.changes(0), takes_models))


def _stated(value: Value) -> object:
    """What tells one scenario's argument from another's."""
    if isinstance(value, Instance):
        return value.cls.node, *((n, v) for n, v in value.named if is_constant(v))
    items = as_items(value)
    if items is not None:
        return tuple(map(_stated, items))
    if isinstance(value, Dim) and value.constant is not None:
        return value.constant
    return value if is_constant(value) else value.node if isinstance(value, Class) else ...


def record(run: Run, cls: Class, values: Keywords) -> None:
    """Note the sizes that the project gives to a class."""
    sizes = {name: run.resolve(value) for name, value in values.items()}
    for name, value in list(sizes.items()):
        items = value.unread_items if isinstance(value, List) else value
        if type(items) is tuple and len(items) <= MAX_LISTED and is_exact(items):
            sizes |= {f"{name}[{index}]": item for index, item in enumerate(items)}
    run.seen.constructions.append(
        Construction(
            cls.node,
            {
                name: run.facts.size(
                    value.as_size() if isinstance(value, Unknown) else Dim.of(value)
                )
                for name, value in sizes.items()
                if isinstance(value, int | Dim) or (isinstance(value, Unknown) and value.is_setting)
            },
        )
    )


def blank(run: Run, cls: Class) -> Instance:
    instance = Instance(run.heap, cls, run.site)
    if None in cls.mro:
        forget(run, instance)
    return instance


def any_instance(run: Run, cls: Class, inventor: "symbolic.Inventor") -> Value:
    """An instance built from any arguments, at any time in its life."""
    mark = run.heap.mark()
    try:
        with run.capturing():
            instance = from_any_arguments(run, cls, inventor)
    except PathEnded:
        run.heap.undo(mark)
        instance = blank(run, cls)
        forget(run, instance)
    lifetimes.forget_later_changes(run, instance)
    return instance


def fields_of(cls: Class) -> dict[str, Field]:
    fields: dict[str, Field] = {}
    for base in reversed(cls.known_mro):
        if base.dataclass is None and not base.is_named_tuple:
            continue
        keyword_only = bool((base.dataclass or {}).get("kw_only"))
        for name, node in base.bindings.annotated.items():
            annotation = ast.unparse(node.annotation).partition("[")[0]
            keyword_only |= annotation.endswith("KW_ONLY")
            if not annotation.endswith(("ClassVar", "KW_ONLY")):
                options = _field_options(node.value)
                own = keyword_only or "kw_only" in options
                fields[name] = Field(base, options, own, annotation.endswith("InitVar"))
    return fields


def from_fields(run: Run, cls: Class, values: Keywords, into: Instance | None = None) -> Value:
    fields, matcher = fields_of(cls), matching.Matcher(run, values)
    for name, value in values.items():
        hint = hint_reader.of_attribute(run, cls, name)
        # `__post_init__` may well be what brings a tensor into its declared shape.
        if not (hint.has_tensor and cls.defines("__post_init__")):
            values[name] = matcher.conform(hint, value, f"expects {name}:", cls)
    if cls.is_named_tuple:
        return Record(values, cls)
    instance = into or blank(run, cls)
    for name, value in values.items():
        if not fields[name].init_only:
            run.heap.write(instance.attributes, name, value)
    if cls.defines("__post_init__"):
        passed = tuple(values[name] for name in values if fields[name].init_only)
        calls.call_method(run, instance, "__post_init__", passed, {})
    return instance


def generated_init(mro: list[Class | None]) -> Class | None:
    """The dataclass whose generated `__init__` a call would reach, if any."""
    for base in mro:
        if base is None or "__init__" in base.bindings.by_name:
            return None
        if base.dataclass is not None and base.dataclass.get("init", True):
            return base
    return None


def from_any_arguments(run: Run, cls: Class, inventor: "symbolic.Inventor") -> Value:
    if cls.is_named_tuple or generated_init(cls.mro):
        values: Keywords = {}
        chosen: Keywords = {}
        inventor.build(cls)
        for name, field in fields_of(cls).items():
            inventor.site = Site(
                field.owner.module, field.owner.bindings.annotated[name].target, None
            )
            has_default = not field.options.keys().isdisjoint(("default", "default_factory"))
            hint = hint_reader.of_attribute(run, cls, name)
            default = _default(run, field) if inventor.uses_defaults and has_default else MISSING
            is_taken = default is not MISSING and inventor.takes(default, hint)
            values[name] = default if is_taken else inventor.invent(hint, inventor.prefix + name)
            if not is_taken and "init" not in field.options:
                chosen[name] = values[name]
        return _made_by(from_fields(run, cls, values), Made(cls, (), chosen))
    instance = blank(run, cls)
    initializer = attributes.find(run, cls.mro, "__init__")
    written = written_method(run, cls, "__init__")
    if written is not None and written.positional and not isinstance(initializer, Unknown):
        inventor.build(written.owner or cls)
        inventor.values = {**inventor.values, written.positional[0]: instance}
        values = inventor.arguments(written)
        instance.made = made_from(cls, written, values)
        if isinstance(initializer, Function) and initializer.node is written.node:
            functions.call_bound(run, initializer, values, instance)
        else:
            calls.call(run, initializer, (instance,), dict(instance.made.keywords))
    elif initializer is not MISSING or cls.is_transformed:
        forget(run, instance)
    return instance


def made_from(cls: Class, initializer: Function, values: Keywords) -> Made:
    """The call that gives a constructor these values."""
    spec = initializer.node.args
    return Made(cls, (), {a.arg: values[a.arg] for a in (*spec.args[1:], *spec.kwonlyargs)})


def defaults_of(run: Run, callee: Value) -> dict[str, ast.expr]:
    if isinstance(callee, Class) and (callee.is_named_tuple or generated_init(callee.mro)):
        options = ((name, field.options) for name, field in fields_of(callee).items())
        return {name: n for name, o in options if (n := o.get("default", o.get("default_factory")))}
    written = written_method(run, callee, "__init__") if isinstance(callee, Class) else callee
    return written.default_nodes if isinstance(written, Function) else {}


def written_method(run: Run, cls: Class, name: str) -> Function | None:
    """A method as its `def` has it, without its decorators."""
    member = attributes.find(run, cls.mro, name)
    base = next((base for base in cls.mro if base is None or name in base.bindings.by_name), None)
    node = base and base.bindings.only(name)
    if base is None or not isinstance(node, ast.FunctionDef):
        return member if isinstance(member, Function) else None
    if isinstance(member, Function) and member.node is node:
        return member
    return declarations.make_function(Run(run.loader, base.scope), node)


def bind_fields(run: Run, cls: Class, arguments: Items, keywords: Keywords) -> Keywords | None:
    fields = fields_of(cls)
    positional = [n for n, f in fields.items() if not f.keyword_only and "init" not in f.options]
    # The fields of an unknown base come first, and shift the positions.
    if (
        not is_exact(arguments)
        or len(arguments) > len(positional)
        or (arguments and None in cls.mro)
    ):
        return None
    given = dict(zip(positional, arguments, strict=False)) | keywords
    if OTHER_KEYWORDS in keywords:
        return {name: given.get(name, Unknown()) for name in fields}
    return {n: given[n] if n in given else _default(run, field) for n, field in fields.items()}


def _default(run: Run, field: Field) -> Value:
    source = field.options.get("default_factory") or field.options.get("default")
    if source is None:
        return Unknown()
    value = expressions.evaluate(Run(run.loader, field.owner.scope), source)
    return calls.call(run, value, (), {}) if "default_factory" in field.options else value


def _field_options(value: ast.expr | None) -> dict[str, ast.expr]:
    if isinstance(value, ast.Call) and ast.unparse(value.func) in ("field", "dataclasses.field"):
        return {keyword.arg or "": keyword.value for keyword in value.keywords}
    return {} if value is None else {"default": value}
