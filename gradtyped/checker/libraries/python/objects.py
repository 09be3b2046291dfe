"""Builtins and library functions that inspect, copy or wrap objects."""

import ast

from gradtyped.checker.interpreter import (
    attributes,
    branches,
    calls,
    comparisons,
    conditions,
    construction,
    functions,
    hint_reader,
    names,
    symbolic,
)
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import RULES, proven_tensor, rule
from gradtyped.checker.sizes.dims import Dim, Kind
from gradtyped.checker.state.findings import Doubt
from gradtyped.checker.state.forgetting import forget, forget_placement
from gradtyped.checker.state.run import PathEnded, Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Choice,
    Container,
    Dict,
    External,
    Instance,
    List,
    Record,
    Repeat,
    Unknown,
    Value,
    is_constant,
)
from gradtyped.checker.values.definitions import Class, Function, Partial, Super
from gradtyped.checker.values.hints import BuiltinHint, ClassHint, TensorHint, UnionHint
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import ARGUMENT_DEVICE, Tensor

_SEQUENCES = (tuple, List, str)
# What stands for the instances of each class. `Dim` is an int, and a list may be an iterator.
_REPRESENTATIONS: dict[str, tuple[type, ...]] = {
    "builtins.int": (int, Dim),
    "builtins.float": (float,),
    "builtins.bool": (bool,),
    "builtins.str": (str,),
    "builtins.slice": (slice,),
    "builtins.tuple": (tuple,),
    "builtins.list": (List,),
    "builtins.dict": (Dict,),
    "collections.OrderedDict": (Dict,),
    "collections.abc.Mapping": (Dict,),
    "typing.Dict": (Dict,),
    "typing.List": (List,),
    "typing.Mapping": (Dict,),
    "typing.Tuple": (tuple,),
    "collections.abc.Sequence": _SEQUENCES,
    "collections.abc.Iterable": (*_SEQUENCES, Dict, Tensor),
    "typing.Sequence": _SEQUENCES,
    "typing.Iterable": (*_SEQUENCES, Dict, Tensor),
    "numbers.Number": (int, float, Dim),
    "numbers.Integral": (int, Dim),
    "torch.Tensor": (Tensor,),
}


@rule("builtins.isinstance")
def is_instance(op: Op, value: Value, classes: Value) -> Value:
    run, kinds = op.run, _classes(classes)

    def test(option: Value) -> bool | None:
        outcomes = [_is_instance(run.resolve(option), kind) for kind in kinds]
        return True if True in outcomes else None if None in outcomes else False

    if isinstance(value, Choice):
        return conditions.test_options(run, value, test)
    if not isinstance(value, Unknown) or (isinstance(value, Array) and value.is_surely_an_array):
        known = test(value)
        return Unknown(type=bool) if known is None else known

    if value.is_input:
        value.part("__class__")  # It need not be a tensor.

    def learn(run: Run, outcome: bool) -> None:
        if outcome and kinds == ["torch.Tensor"]:
            matcher = run.frames[0].matcher
            if matcher and any(value is given for given in matcher.values.values()):
                value.place = ARGUMENT_DEVICE
            run.facts.learn(value, proven_tensor(run, value))
        elif outcome and kinds == ["builtins.int"]:
            run.facts.learn(value, value.as_size())

    return conditions.Predicate(learn)


@rule("torch.jit.isinstance")
def is_scripted_instance(op: Op, value: Value, classes: External) -> Value:
    """With a type such as `List[Tensor]`, it looks at the elements too."""
    return is_instance(op, value, classes)


@rule("torch.is_tensor")
def is_tensor(op: Op, value: Value) -> Value:
    return is_instance(op, value, External("torch.Tensor"))


def _classes(value: Value) -> list[Class | str]:
    if isinstance(value, tuple | UnionHint):
        parts = value if isinstance(value, tuple) else value.parts
        return [kind for part in parts for kind in _classes(part)]
    if isinstance(value, BuiltinHint):
        return [f"builtins.{value.type.__name__}"]
    if isinstance(value, TensorHint) and not value.has_shape and value.array is None:
        return ["torch.Tensor"]
    cls = value.cls if isinstance(value, ClassHint) else value
    return [cls if isinstance(cls, Class) else getattr(cls, "path", "")]


def _is_instance(value: Value, kind: Class | str) -> bool | None:
    cls = value.cls if isinstance(value, Instance | Record) else None
    if kind in ("typing.Callable", "collections.abc.Callable"):
        return _is_callable(value)
    if isinstance(kind, Class) and cls is not None and cls.inherits(kind):
        return True
    if isinstance(value, Array) and value.is_surely_an_array and isinstance(kind, str):
        if kind == "numpy.ndarray" or kind.endswith(".Iterable"):
            return True
        return False if kind in _REPRESENTATIONS else None
    if isinstance(value, Tensor) and kind == "numpy.ndarray":
        return False
    if isinstance(value, Unknown) or (isinstance(kind, Class) and not kind.is_nominal):
        return None
    if isinstance(value, Instance):
        is_closed = value.exact and None not in value.cls.mro
        if any(base.path == "_libraries.mappings.Dictionary" for base in value.cls.known_mro):
            return True if kind == "builtins.dict" else None
        concrete = "builtins.", "torch.Tensor", "numpy.ndarray"
        is_concrete = isinstance(kind, Class) or kind.startswith(concrete)
        if isinstance(kind, str) and kind.endswith((".Sequence", ".Mapping")):
            is_concrete = not any(base.module.is_stub for base in value.cls.known_mro)
        return False if is_closed and is_concrete else None
    if isinstance(kind, Class):
        return None if isinstance(value, Tensor) and None in kind.mro else False
    if kind in ("functools.partial", "types.FunctionType") and _is_partial(value):
        return kind == "functools.partial"
    if kind == "functools.partial" and isinstance(value, Function):
        return False
    if kind in ("builtins.type", "functools.partial", "types.FunctionType"):
        return (
            None
            if isinstance(value, Partial | Function) and kind != "builtins.type"
            else (isinstance(value, Class) and kind == "builtins.type")
        )
    if isinstance(value, Container) and value.store.is_imitation and kind.startswith("builtins."):
        return False
    if kind in _REPRESENTATIONS:
        return isinstance(value, _REPRESENTATIONS[kind])
    is_plain = is_constant(value) or isinstance(value, Dim | tuple | List | Dict | Tensor)
    if is_plain and kind.startswith(
        ("numpy.", "PIL.", "pandas.", "pathlib.", "enum.", "builtins.set")
    ):
        return (
            False if not isinstance(value, float | Dim | List) or kind == "numpy.ndarray" else None
        )
    return False if value is None and kind and not kind.endswith(("NoneType", "object")) else None


def _is_partial(value: Value) -> bool:
    """Whether it surely comes from `functools.partial`, and is no bound method."""
    return isinstance(value, Partial) and not value.arguments


@rule("partial.@func")
def partial_function(op: Op, owner: Value) -> Value:
    return owner.function if isinstance(owner, Partial) and _is_partial(owner) else Unknown()


@rule("partial.@keywords")
def partial_keywords(op: Op, owner: Value) -> Value:
    is_known = isinstance(owner, Partial) and _is_partial(owner)
    return (
        Dict(op.run.heap, owner.keywords) if is_known and isinstance(owner, Partial) else Unknown()
    )


@rule("builtins.issubclass")
def is_subclass(op: Op, cls: Class, classes: Value) -> Value:
    kinds = _classes(classes)
    if any(isinstance(kind, Class) and cls.inherits(kind) for kind in kinds):
        return True
    is_closed = None not in cls.mro and all(isinstance(k, Class) and k.is_nominal for k in kinds)
    return False if is_closed else Unknown(type=bool)


@rule("builtins.callable")
def is_callable(op: Op, value: Value) -> Value:
    known = _is_callable(value)
    return Unknown(type=bool) if known is None else known


def _is_callable(value: Value) -> bool | None:
    if isinstance(value, Function | Class | Partial) or (
        isinstance(value, Instance) and value.cls.is_module
    ):
        return True
    return False if is_constant(value) or isinstance(value, tuple | List | Dict | Dim) else None


@rule("builtins.hasattr")
def has_attribute(op: Op, owner: Value, name: Value) -> Value:
    if isinstance(owner, Instance) and isinstance(name, str):
        own = owner.attributes.get(name, MISSING)
        # An unknown one may stand for what was never assigned, unless it has a device.
        is_sure = not isinstance(own, Unknown | Choice) or getattr(own, "place", None)
        if is_sure and (own is not MISSING or owner.cls.defines(name)):
            return True
        if _lacks(op.run, owner, name):
            return False
    if isinstance(name, str) and (is_constant(owner) or type(owner) is tuple):
        return hasattr(owner, name)
    if isinstance(owner, Tensor) and isinstance(name, str):
        if type(attributes.get(op.run, owner, name)) is not Unknown:
            return True
        # As in `hasattr(out, "logits")`, which is there for things other than tensors.
        return conditions.Predicate(
            lambda run, outcome: branches.doubt(run, Doubt.DEAD if outcome else Doubt.NONE)
        )
    is_of_torch = getattr(owner, "path", "").startswith("torch") and isinstance(name, str)
    if is_of_torch and _is_described(op.run, owner, str(name)):
        return True  # The way around an older release is not taken with today's.
    return Unknown(type=bool, free=isinstance(owner, External))  # As versions differ.


def _is_described(run: Run, module: Value, name: str) -> bool:
    found = attributes.get(run, module, name)
    return isinstance(found, Function | Class) or getattr(found, "path", "") in RULES


def _lacks(run: Run, owner: Instance, name: str) -> bool:
    """Whether an attribute is surely absent. A stub need not list all that its class has."""
    cls = owner.cls
    if owner.is_open or name in owner.attributes or cls.may_define(name) or name.startswith("_"):
        return False
    modules = {run.frames[0].module, *(base.module for base in cls.known_mro)}
    if cls.is_transformed or any(
        name in m.index.patched_attributes for m in modules if not m.is_stub
    ):
        return False
    if not cls.defines("__getattr__"):
        return all(base.name == "Module" or not base.module.is_stub for base in cls.known_mro)
    mark, run.is_asking = run.heap.mark(), True
    try:
        calls.call(run, attributes.find(run, cls.mro, "__getattr__"), (owner, name), {})
    except PathEnded:
        return True
    finally:
        run.heap.undo(mark)
        run.is_asking = False
    return False


@rule("builtins.getattr")
def get_attribute(op: Op, owner: Value, name: Value, *default: Value) -> Value:
    if isinstance(name, str) and isinstance(owner, External):
        found = attributes.get(op.run, owner, name)
        return Unknown() if default and isinstance(found, Unknown) else found
    if isinstance(name, str) and (not default or has_attribute(op, owner, name) is True):
        return attributes.get(op.run, owner, name)
    if isinstance(name, str) and isinstance(owner, Instance):
        if _lacks(op.run, owner, name):
            return default[0]
        # Whether it is there or not, the result is the attribute or the default.
        return branches.choose(
            op.run,
            Unknown(type=bool),
            lambda: attributes.get(op.run, owner, name),
            lambda: default[0],
        )
    return Unknown(source=owner.source if isinstance(owner, Unknown) else owner)


@rule("builtins.setattr")
def set_attribute(op: Op, owner: Value, name: Value, value: Value) -> None:
    if isinstance(name, str):
        attributes.put(op.run, owner, name, value)
    else:
        forget(op.run, (owner, getattr(owner, "source", None)))
        forget_placement(op.run, value)  # It moves with its owner, under a name that is not known.


@rule("builtins.delattr")
def delete_attribute(op: Op, owner: Value, name: Value) -> None:
    set_attribute(op, owner, name, Unknown())


@rule("builtins.object.__setattr__")
def store_attribute(op: Op, owner: Value, name: Value, value: Value) -> None:
    if isinstance(owner, Instance) and isinstance(name, str):
        attributes.store(op.run, owner, name, value)
    else:
        forget(op.run, owner)


@rule("builtins.vars")
def variables(op: Op, owner: Value) -> Value:
    """A write to the dict changes the object, so it is known only where `**` copies it at once."""
    frame = op.run.frame
    if isinstance(owner, Instance) and owner.cls.path == "types.SimpleNamespace":
        keywords = (node for node in ast.walk(frame.statement) if isinstance(node, ast.keyword))
        if not owner.is_open and any(k.arg is None and k.value is frame.node for k in keywords):
            return Dict(op.run.heap, dict(owner.named))
    return Unknown(source=owner)


@rule("builtins.super")
def parent(op: Op, cls: Value = None, receiver: Value = None) -> Value:
    if cls is None:
        frame = op.run.frame
        cls, receiver = frame.function and frame.function.owner, frame.receiver
    return Super(cls, receiver) if isinstance(cls, Class) else Unknown(source=receiver)


@rule("builtins.type")
def type_of(op: Op, value: Value) -> Value:
    if type(value) is Unknown and value.is_setting:
        value.part("__class__")  # It may be of several types, so none is guessed.
    if type(value) in comparisons.TYPE_PATHS:
        return External(comparisons.TYPE_PATHS[type(value)])
    return value.cls if isinstance(value, Instance) and value.exact else Unknown()


@rule("importlib.import_module")
def import_module(op: Op, name: str) -> Value:
    return Unknown() if name.startswith(".") else External(name)


@rule("functools.partial")
def partial(op: Op, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
    if isinstance(function, Partial) and _is_partial(function):  # Python flattens these too.
        return Partial(function.function, arguments, function.keywords | keywords)
    return Partial(function, arguments, keywords)


@rule("typing.cast", "torch.jit.annotate")
def cast(op: Op, kind: Value, value: Value) -> Value:
    # A cast to a shape type is the user overruling what was inferred.
    return (
        Tensor()
        if hint_reader.to_hint(op.run, kind).has_shape and isinstance(value, Tensor)
        else value
    )


@rule("dataclasses.replace", "tuple._replace")
def replaced(op: Op, original: Value, /, **changes: Value) -> Value:
    if OTHER_KEYWORDS in changes:
        raise Undetermined
    if isinstance(original, Record):
        return Record(dict(zip(original.fields, original, strict=True)) | changes, original.cls)
    if not (isinstance(original, Instance) and original.cls.dataclass is not None):
        raise Undetermined
    names = construction.fields_of(original.cls)
    values = {name: changes.get(name, attributes.get(op.run, original, name)) for name in names}
    return construction.from_fields(op.run, original.cls, values)


@rule("gradtyped_stubs.by_name")
def by_name(op: Op, function: Function, /, *arguments: Value, **keywords: Value) -> Value:
    """The value that a call would give to each of a function's parameters, as a dict."""
    values = functions.bind(op.run, function, arguments, keywords)
    return Unknown() if values is None else Dict(op.run.heap, values)


@rule("gradtyped_stubs.fields")
def fields(op: Op, record: Instance) -> Value:
    """A dataclass's fields and their values, as a dict."""
    names = construction.fields_of(record.cls)
    return Dict(op.run.heap, {name: attributes.get(op.run, record, name) for name in names})


@rule("gradtyped_stubs.dataclass_init")
def dataclass_init(
    op: Op, cls: Class, into: Instance, /, *arguments: Value, **keywords: Value
) -> None:
    values = construction.bind_fields(op.run, cls, arguments, keywords)
    if values is None:
        forget(op.run, into)
    else:
        construction.from_fields(op.run, cls, values, into)


@rule("gradtyped_stubs.any_instance")
def any_instance(op: Op, cls: Class) -> Value:
    built = symbolic.Inventor(op.run, {}, Kind.CONSTRUCTOR).invent(ClassHint(cls), None)
    forget_placement(op.run, built)  # It has been loaded to some device, not to any.
    return built


@rule("copy.deepcopy")
def deep_copy(op: Op, value: Value) -> Value:
    return _copied(op.run, value, {})


def _copied(run: Run, value: Value, copies: dict[int, Value]) -> Value:
    value = run.resolve(value)
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, Instance | Container):
        copy = copies[id(value)] = value.blank_copy()
        old, new = (v.attributes if isinstance(v, Instance) else v.store for v in (value, copy))
        for key, part in list(old.items()):
            run.heap.write(new, key, _copied(run, part, copies))
        return copy
    if isinstance(value, Tensor):
        return copies.setdefault(id(value), value.with_shape(value.shape))
    if isinstance(value, dict):
        return {key: _copied(run, part, copies) for key, part in value.items()}
    if isinstance(value, Repeat):
        items = tuple(_copied(run, item, copies) for item in value.items)
        return value.of(items, value.count)
    if isinstance(value, Choice):
        return Choice(tuple(_copied(run, option, copies) for option in value.options), value.free)
    return tuple(_copied(run, item, copies) for item in value) if type(value) is tuple else value


@rule("builtins.globals")
def module_names(op: Op) -> Value:
    module = op.run.frame.module
    if op.run.loader.load(module.name) is not module:
        return Unknown()
    namespace = names.member_of(op.run, "_libraries.namespace", "Namespace")
    return calls.call(op.run, namespace, (External(module.name),), {})
