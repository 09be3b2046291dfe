"""An object at any time in its life, rather than as its constructor left it."""

from collections.abc import Iterable, Iterator

from gradtyped.checker.source.bindings import Bindings
from gradtyped.checker.source.effects import by_method, combined, helpers_of
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.forgetting import (
    forget_attributes,
    forget_mutable,
    forget_placement,
    registered_tensors,
)
from gradtyped.checker.state.run import DOOMED, SUSPECT, Run
from gradtyped.checker.values.core import Dict, Instance, List, Unknown, Value
from gradtyped.checker.values.definitions import Class
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import CPU, UNKNOWN_DEVICE, Device, Tensor
from gradtyped.checker.values.traversal import reachable


def forget_later_changes(run: Run, root: Value) -> None:
    """Methods may have run since the object was built, and other code may have patched it."""
    _start_afresh(run, root)
    training = Unknown(type=bool, free=True)
    for instance in _instances(root):
        if instance.cls.is_module:
            run.heap.write(instance.attributes, "training", training)
        forget_attributes(
            run, instance, [n for n, value in instance.named if _is_placeholder(value)]
        )
        forget_mutable(run, instance)
        for base in instance.cls.known_mro:
            _forget_patched(run, instance, base.module)


def forget_set_up(run: Run, root: Value, module: Module) -> None:
    """The object is as it was built, but for what must be filled in before it can be used."""
    _start_afresh(run, root)
    training = Unknown(type=bool, free=True)
    for instance in _instances(root):
        cls = instance.cls
        if cls.is_module:
            run.heap.write(instance.attributes, "training", training)
        if cls.module.has_presets and not cls.module.is_project:
            continue  # A library's model is ready for use, even with an `Identity` for a head.
        changing = set(module.index.patched_attributes)
        for base in () if cls.module.is_stub else cls.known_mro:
            changing |= base.module.index.patched_attributes
        changing |= _set_up_by_others(cls)
        changing |= {f"_{base.name}{name}" for base in cls.known_mro for name in changing}
        for name, value in instance.named:
            value = run.resolve(value)
            if _is_placeholder(value) or (name in changing and _may_stand_in(value)):
                forget_attributes(run, instance, [name])


def _set_up_by_others(cls: Class) -> set[str]:
    """What only `forward` and its helpers assign, such as a cache, needs no setting up."""
    own = {"__init__", *helpers_of("forward", cls.methods)}
    others, later = combined([m for m in cls.methods if m[0] not in own]), cls.later_effects
    return (others.rebinds | others.fills) & (later.rebinds | later.fills)


def forget_patches(run: Run, root: Value, module: Module) -> None:
    """Forget the attributes that a module assigns from outside their object."""
    for instance in _instances(root) if module.index.patched_attributes else ():
        _forget_patched(run, instance, module)


def forget_overridden(run: Run, instance: Instance) -> None:
    """The `self` of a base class may be a subclass's, with other hooks and layers."""
    for node in instance.cls.module.subclasses(instance.cls.name):
        methods = by_method(node, instance.cls.module.index)
        defined = Bindings(node.body).by_name
        for name in (*defined, *combined(methods).rebinds):
            if not name.startswith("__"):
                run.heap.write(instance.attributes, name, Unknown(f"self.{name}"))


def _start_afresh(run: Run, root: Value) -> None:
    left = [*_left_on_the_cpu(run, root)] if isinstance(root, Instance) else []
    forget_placement(run, root, movable=True)
    for tensor, device in left:
        if isinstance(now := run.resolve(tensor), Tensor):
            run.replace(now, now.with_device(device))
    for fact in DOOMED, SUSPECT:  # A mistake in the constructor is the constructor's.
        run.facts.learn(fact, MISSING)


def _left_on_the_cpu(run: Run, holder: Instance) -> Iterator[tuple[Tensor, Device]]:
    """An object that is no module has no `to`. Its layers stay, unless its methods move them."""
    cls = holder.cls
    for name, value in holder.named if not (cls.is_module or None in cls.mro) else ():
        bodies = [base.module.index.of(base.node) for base in cls.known_mro]
        uses = (p for body in bodies for p in body.calls | body.reads if p[:2] == ("self", name))
        is_handed_on = any(("self", name) in body.reads for body in bodies)
        may_move = is_handed_on or any(path[-1] in ("cuda", "device", "to") for path in uses)
        stays = CPU.because(f"{cls.name}.{name} is never moved with .to(device)")
        for tensor in registered_tensors(run, value):
            if tensor.device.type == "cpu":
                yield tensor, UNKNOWN_DEVICE if may_move else stays


def _instances(root: Value) -> Iterable[Instance]:
    return [value for value in reachable(root) if isinstance(value, Instance)]


def _forget_patched(run: Run, instance: Instance, module: Module) -> None:
    if not (module.is_stub or instance.cls.module.is_stub):
        patched = module.index.patched_attributes & instance.attributes.keys()
        forget_attributes(run, instance, patched)


def _is_placeholder(value: Value) -> bool:
    """Nothing could use it as it is, so something fills it: a hook, a checkpoint, a caller."""
    if isinstance(value, Tensor):
        return value.is_placeholder
    if isinstance(value, List | Dict):
        return not (value.items if isinstance(value, List) else value.entries)
    return False


def _may_stand_in(value: Value) -> bool:
    """Whether it may only hold the place of a value that other code assigns."""
    if isinstance(value, Tensor):
        return all(size in (0, 1) for size in value.shape) or not value.registered
    if isinstance(value, Instance):
        return value.cls.name == "Identity" or _is_placeholder(value.attributes.get("_items"))
    return value is None or (type(value) is int and value <= 1) or isinstance(value, List | Dict)
