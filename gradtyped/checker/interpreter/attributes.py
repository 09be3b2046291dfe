"""`owner.name`, read and written."""

import ast

from gradtyped.checker.interpreter import (
    branches,
    calls,
    construction,
    hint_reader,
    matching,
    names,
    operations,
    symbolic,
)
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.forgetting import (
    forget,
    forget_named,
    forget_parts,
    forget_placement,
    registered_tensors,
    set_trainable,
)
from gradtyped.checker.state.joins import either
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import RESIZED, Array
from gradtyped.checker.values.core import (
    Choice,
    Dict,
    External,
    Instance,
    List,
    Record,
    Unknown,
    Value,
    place_of,
)
from gradtyped.checker.values.definitions import (
    Class,
    Descriptor,
    Function,
    ModeSwitch,
    Partial,
    Super,
)
from gradtyped.checker.values.hints import ANY_HINT
from gradtyped.checker.values.outside import origin_of, was_moved
from gradtyped.checker.values.parameters import is_a_parameter
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import (
    INPUT_DEVICE,
    UNKNOWN_DEVICE,
    Device,
    DType,
    Tensor,
)

# Values whose attributes are rules, under `prefix.name` or `prefix.@name`.
_RULE_PREFIXES: dict[type, str] = {
    List: "list",
    Dict: "dict",
    tuple: "tuple",
    Record: "tuple",
    str: "str",
    Device: "device",
    DType: "dtype",
}


def get(run: Run, owner: Value, name: str) -> Value:
    if isinstance(owner, Instance):
        found = _of_instance(run, owner, _mangled(run, owner, name))
        is_open = name == "device" and type(found) is Unknown and not found.name
        return INPUT_DEVICE if is_open and owner is run.frames[0].receiver else found
    if isinstance(owner, External):
        return names.member_of(run, owner.path, name)
    if isinstance(owner, Tensor):
        return operations.attribute(run, "Tensor", owner, name)
    if isinstance(owner, Array) and name in ("shape", "ndim", "size", "T"):
        return operations.attribute(run, "ndarray", owner, name)
    if name == "device" and isinstance(owner, Unknown) and not owner.name:
        return _device_of(run, owner)
    if name == "weight" and type(owner) is Unknown and run.frames[0].is_of_a_model:
        owner.part(name).place = place_of(owner.part(name)) or INPUT_DEVICE
    if name == "data" and (is_a_parameter(owner) or _is_a_weight(owner)):
        return operations.attribute(run, "Tensor", owner, name)
    if isinstance(owner, Unknown):
        return (
            operations.attribute(run, "Tensor", owner, name)
            if name == "shape"
            or (owner.is_input and name in ("ndim", "T", "mT"))
            or (name == "dtype" and was_moved(owner))
            else owner.part(name)
        )
    if isinstance(owner, Choice):
        return branches.for_each_option(run, owner, lambda option: get(run, option, name))
    if isinstance(owner, Class) and owner.enum is not None and name in owner.bindings.by_name:
        return _enum_member(run, owner, name)
    if isinstance(owner, Class) and name == "__name__":
        return owner.name
    if isinstance(owner, Class):
        found = _bound(run, find(run, owner.mro, name), None, owner)
        return Unknown() if found is MISSING else found
    if isinstance(owner, Super):
        return _of_super(run, owner, name)
    if isinstance(owner, Record):
        if name in owner.fields:
            return owner[owner.fields.index(name)]
        if owner.cls is not None and name in owner.cls.bindings.by_name:
            return _bound(run, find(run, owner.cls.mro, name), owner, owner.cls)
    if isinstance(owner, Partial) and name in ("func", "keywords"):
        return operations.attribute(run, "partial", owner, name)
    prefix = _RULE_PREFIXES.get(type(owner))
    run.seen.trusted += owner is None or isinstance(owner, int | Dim)  # It may well raise.
    return Unknown() if prefix is None else operations.attribute(run, prefix, owner, name)


def _is_a_weight(value: Value) -> bool:
    return type(value) is Unknown and value.place is INPUT_DEVICE and not origin_of(value)


def _device_of(run: Run, owner: Unknown) -> Value:
    """Of what unknown code has given. Only a weight or an input's result is meant to move."""
    if not is_a_parameter(owner):
        return place_of(owner) or owner.part("device")
    devices = {tensor.device for tensor in registered_tensors(run, owner.source)}
    return devices.pop() if len(devices) == 1 and UNKNOWN_DEVICE not in devices else INPUT_DEVICE


def was_left_out(owner: Value, name: str) -> bool:
    """Whether only a constructor sets it, and has not for this object."""
    if not isinstance(owner, Instance) or owner.is_open or name in owner.attributes:
        return False
    cls = owner.cls
    is_set = any(name in effects.rebinds for _, effects in cls.effects)
    is_later = name in cls.later_effects.rebinds or name in cls.module.index.patched_attributes
    return is_set and not (is_later or name.startswith("__") or cls.defines(name))


def put(run: Run, owner: Value, name: str, value: Value) -> None:
    if isinstance(owner, Instance):
        name = _mangled(run, owner, name)
        hook = find(run, list(owner.cls.known_mro), "__setattr__")
        if isinstance(hook, Function):
            calls.call(run, hook, (owner, name, value), {})
        else:
            store(run, owner, name, value)
    elif isinstance(owner, Choice):
        branches.for_each_option(run, owner, lambda option: put(run, option, name, value))
    elif isinstance(owner, Tensor) and name == "data":
        data = value if isinstance(value, Tensor) else Tensor()
        traits = owner.traits._replace(device=data.device, layout=data.layout)
        run.replace(owner, Tensor(data.shape, data.dtype, traits, owner.registered))
    elif isinstance(owner, Tensor) and name == "requires_grad":
        calls.call_method(run, owner, "requires_grad_", (value,), {})
    elif isinstance(owner, Array) and name in ("shape", "dtype"):
        run.heap.write(owner.attributes, RESIZED, Unknown())
    elif isinstance(owner, Unknown) and not isinstance(owner, External):
        forget_parts(run, owner, [name])
        if name == "requires_grad":
            set_trainable(run, owner.source, None)
        elif name in ("data", "grad"):
            forget_placement(run, owner.source)
        else:
            forget_named(run, owner.source, name)


def store(run: Run, owner: Instance, name: str, value: Value) -> None:
    """`object.__setattr__`."""
    member = find(run, list(owner.cls.known_mro), name)
    if isinstance(member, Descriptor) and member.kind == "property":
        _call_setter(run, owner, name, value)
        return
    hint = hint_reader.of_attribute(run, owner.cls, name)
    is_placeholder = isinstance(value, Tensor) and value.is_placeholder
    if hint.has_shape and owner.cls.dataclass is None and not is_placeholder:
        value = matching.Matcher(run, {"self": owner}).conform(hint, value, "is declared")
    old = run.resolve(owner.attributes.get(name))
    if isinstance(value, Tensor) and isinstance(old, Tensor) and old.registered > value.registered:
        value = Tensor(value.shape, value.dtype, value.traits, registered=True)
    is_steady = not (owner.attributes.is_shared or name in owner.attributes.unsteady)
    run.heap.write(owner.attributes, name, value if is_steady else Unknown())


def _call_setter(run: Run, owner: Instance, name: str, value: Value) -> None:
    for cls in owner.cls.known_mro:
        for node in cls.node.body:
            marks = getattr(node, "decorator_list", ()) if getattr(node, "name", "") == name else ()
            if isinstance(node, ast.FunctionDef) and [*map(ast.unparse, marks)] == [
                f"{name}.setter"
            ]:
                calls.call(run, Function(node, cls.scope), (owner, value), {})
                return
    forget(run, owner)


def find(run: Run, mro: list[Class | None], name: str) -> Value:
    """A class member: MISSING if there is none, and unknown if an unknown base may have it."""
    for cls in mro:
        if cls is None:
            return Unknown()
        if name in cls.bindings.by_name:
            run.frames[0].module.uses.add(cls.module)
            if any(
                (cls.name, name) in m.index.attribute_writes
                for m in (cls.module, run.frames[0].module)
                if not cls.module.is_stub
            ):
                return Unknown()
            member = names.class_member(run, cls, name)
            is_method = isinstance(member, Function | Descriptor | ModeSwitch)
            return member if is_method or not (cls.is_transformed or None in mro) else Unknown()
    return MISSING


def _enum_member(run: Run, cls: Class, name: str) -> Value:
    value = names.class_member(run, cls, name)
    if isinstance(value, Function | Descriptor):
        return Unknown()
    # A member of an IntEnum or a StrEnum is its value.
    return Record({"name": name, "value": value}, cls) if cls.enum == "enum.Enum" else value


def _mangled(run: Run, owner: Instance, name: str) -> str:
    """A base class and its subclass each have their own `self.__name`."""
    is_private = name.startswith("__") and not name.endswith("__") and not owner.cls.defines(name)
    function = run.frame.function
    return f"_{function.owner.name}{name}" if is_private and function and function.owner else name


def _of_instance(run: Run, owner: Instance, name: str) -> Value:
    own = owner.attributes.get(name, MISSING)
    if own is MISSING:
        return _inherited(run, owner, name)
    if isinstance(own, Choice) and any(option is MISSING for option in own.options):
        options = [option for option in own.options if option is not MISSING]
        if owner.cls.defines(name):
            options.append(_inherited(run, owner, name))
        return either(run, options)
    if type(own) is not Unknown:
        return own
    if own.lost_at is not None and run.watch:
        run.watch.blames.update((frame.node, own.lost_at) for frame in run.frames)
    return _as_declared(run, owner, name, own)


def _inherited(run: Run, owner: Instance, name: str) -> Value:
    if name == "__class__":
        return owner.cls if owner.exact else Unknown()
    if name == "__dict__":
        return Unknown(source=owner)
    member = find(run, owner.cls.mro, name)
    if _is_a_method(member):
        value = _bound(run, member, owner, owner.cls)
        if isinstance(member, Descriptor) and member.kind == "cached_property":
            store(run, owner, name, value)
        return value
    if not (member is MISSING or type(member) is Unknown or owner.is_open):
        return member
    if member is MISSING and not owner.is_open:
        fallback = find(run, owner.cls.mro, "__getattr__")
        if isinstance(fallback, Function):
            return calls.call(run, fallback, (owner, name), {})
    unseen = owner.attributes.get(None)
    unknown = unseen.part(name) if isinstance(unseen, Unknown) else Unknown(source=owner)
    return _as_declared(run, owner, name, unknown)


def _as_declared(run: Run, owner: Instance, name: str, unknown: Unknown) -> Value:
    """What the class's annotation says of an attribute whose value is unknown."""
    hint = hint_reader.of_attribute(run, owner.cls, name)
    if hint is ANY_HINT or unknown in run.facts.store:
        return unknown
    value = symbolic.Inventor(run, {"self": owner}).invent(hint, unknown.name)
    if type(value) is Unknown:
        return unknown
    run.facts.learn(unknown, value)
    return value


def _of_super(run: Run, proxy: Super, name: str) -> Value:
    receiver = proxy.receiver
    cls = receiver.cls if isinstance(receiver, Instance) else receiver
    if not isinstance(cls, Class) or proxy.after not in cls.mro:
        return Unknown()
    rest = cls.mro[cls.mro.index(proxy.after) + 1 :]
    if name == "__init__" and (base := construction.generated_init(rest)) is not None:
        return Partial(External("gradtyped_stubs.dataclass_init"), (base, receiver))
    member = find(run, rest, name)
    if member is MISSING:
        return Partial(External(f"builtins.object.{name}"), (receiver,))
    return _bound(run, member, receiver if receiver is not cls else None, cls)


def _is_a_method(member: Value) -> bool:
    """A decorator may give one function or another, as versions differ."""
    options = member.options if isinstance(member, Choice) else (member,)
    return any(isinstance(option, Function | Descriptor | ModeSwitch) for option in options)


def _bound(run: Run, member: Value, receiver: Value, cls: Class) -> Value:
    if isinstance(member, Choice):
        return either(run, [_bound(run, option, receiver, cls) for option in member.options])
    if isinstance(member, Descriptor):
        if member.kind.endswith("property"):
            return (
                Unknown() if receiver is None else calls.call(run, member.function, (receiver,), {})
            )
        return (
            member.function if member.kind == "staticmethod" else Partial(member.function, (cls,))
        )
    is_method = isinstance(member, Function | ModeSwitch)
    return Partial(member, (receiver,)) if is_method and receiver is not None else member
