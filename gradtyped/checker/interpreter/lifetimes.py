"""An object at any time in its life, rather than as its constructor left it."""

from collections.abc import Iterable

from gradtyped.checker.source.bindings import Bindings
from gradtyped.checker.source.effects import by_method, combined
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.forgetting import (
    forget_attributes,
    forget_mutable,
    forget_placement,
    registered_tensors,
)
from gradtyped.checker.state.run import DOOMED, SUSPECT, Run
from gradtyped.checker.values.core import Dict, Instance, List, Unknown, Value
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import Tensor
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
        changing |= cls.later_effects.rebinds | cls.later_effects.fills
        changing |= {f"_{base.name}{name}" for base in cls.known_mro for name in changing}
        for name, value in instance.named:
            value = run.resolve(value)
            if _is_placeholder(value) or (name in changing and _may_stand_in(value)):
                forget_attributes(run, instance, [name])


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
    # An object that is no module has no `to`, so what it has left on the CPU may be meant for it.
    is_holder = isinstance(root, Instance) and not (root.cls.is_module or None in root.cls.mro)
    held = registered_tensors(run, root) if is_holder else []
    left = [tensor for tensor in held if tensor.device.type == "cpu"]
    forget_placement(run, root, movable=True)
    forget_placement(run, tuple(left))
    for fact in DOOMED, SUSPECT:  # A mistake in the constructor is the constructor's.
        run.facts.learn(fact, MISSING)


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
