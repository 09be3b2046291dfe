"""Giving up what unknown code may have changed."""

import ast
from collections.abc import Iterable

from gradtyped.checker.source.syntax import EVERY, ITEM, Path
from gradtyped.checker.state.findings import Site
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import WRITTEN, Array
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Dict,
    External,
    Instance,
    List,
    Repeat,
    Unknown,
    Value,
)
from gradtyped.checker.values.definitions import Function, ModeSwitch, Partial, Scope
from gradtyped.checker.values.parameters import Parameters, is_a_parameter
from gradtyped.checker.values.tensors import (
    ARGUMENT_DEVICE,
    INPUT_DEVICE,
    NO_HISTORY,
    UNKNOWN_DEVICE,
    Device,
    History,
    Tensor,
    Traits,
)
from gradtyped.checker.values.traversal import reachable
from gradtyped.types.dtypes import FLOAT


def forget(run: Run, root: Value) -> None:
    """The value has been handed to code that may do anything to it."""
    for value in reachable(root):
        if isinstance(value, List):
            value.set(run.heap, (Repeat((_lost(run.site),), optional=True),))
        elif isinstance(value, Dict):
            value.set(run.heap, {OTHER_KEYWORDS: Unknown()})
        elif isinstance(value, Instance) and not (value.cls.dataclass or {}).get("frozen"):
            site = run.site
            for name, old in list(value.attributes.items()):
                earlier = old.lost_at if type(old) is Unknown else None
                run.heap.write(value.attributes, name, _lost(earlier or site))
        elif isinstance(value, Tensor):
            if value.reach is not None:
                value.reach.is_void = True
            tensor = run.resolve(value)
            if isinstance(tensor, Tensor) and tensor.grad is False:
                run.replace(tensor, tensor.with_grad(None))
            elif isinstance(tensor, Tensor) and tensor.history != NO_HISTORY:
                run.replace(tensor, tensor.with_history(NO_HISTORY))
        elif isinstance(value, Array):
            if value.elements is not None:
                run.heap.write(value.attributes, WRITTEN, Unknown())
        elif isinstance(value, Unknown) and not isinstance(value, External):
            forget_parts(run, value)
            run.gradients_may_leak |= isinstance(value, Parameters) or is_a_parameter(value)
        elif isinstance(value, Partial) and isinstance(value.function, External):
            forget(run, value.arguments)  # Such as `features.append`.
        elif isinstance(value, Partial):
            for argument in value.arguments:  # Such as a method that is given as a hook.
                forget_mutable(run, argument)
                if isinstance(argument, Instance):
                    argument.attributes.unsteady = frozenset(argument.cls.later_effects.rebinds)
        elif isinstance(value, Function):
            _forget_captured(run, value)
        elif isinstance(value, ModeSwitch) and value.settings and value.function is None:
            run.mode = run.mode._replace(grad=None, autocast=True)  # It may be entered for good.


def _lost(site: Site) -> Unknown:
    unknown = Unknown()
    unknown.lost_at = site
    return unknown


def forget_mutable(run: Run, instance: Value) -> None:
    """Any of an object's own methods may have run."""
    if not isinstance(instance, Instance):
        return
    rebound, filled, _, _, reached = instance.cls.later_effects
    for path in reached:
        _forget_along(run, instance, path)
    for name in filled & instance.attributes.keys():
        if not isinstance(instance.attributes[name], Tensor):
            forget(run, instance.attributes[name])
    if EVERY in rebound:
        # It restores state by name: numbers and tensors, while layers are built once.
        data = (name for name, value in instance.named if not isinstance(value, Instance))
        rebound = {*rebound, *data} - {EVERY}
    forget_attributes(run, instance, rebound)


def _forget_along(run: Run, root: Value, path: Path) -> None:
    """An assignment such as `self.parts.embed.weight = ...`, which spares the siblings."""
    *steps, name = path
    for step in steps:
        table = root.attributes if isinstance(root, Instance) else {}
        entries = table.get("_entries")
        found = entries.entries.get(step) if isinstance(entries, Dict) else table.get(step)
        if found is None:
            break
        root = found
    else:
        if isinstance(root, Instance):
            forget_attributes(run, root, [name])
            return
    forget_named(run, root, name)


def forget_named(run: Run, root: Value, name: str) -> None:
    """Some object under the root has had this attribute assigned."""
    for value in list(reachable(root)):
        if isinstance(value, Instance) and (name in value.attributes or value.cls.defines(name)):
            run.heap.write(value.attributes, name, Unknown())
        elif isinstance(value, Dict) and name in value.entries:
            value.set(run.heap, {**value.entries, name: Unknown()})


def forget_parts(run: Run, value: Unknown, keys: Iterable[object] | None = None) -> None:
    """Its attributes and items need no longer be what they were."""
    for key in list(value.attributes) if keys is None else keys:
        old = value.attributes.get(key)
        if old is not None:
            run.heap.write(value.attributes, key, Unknown(old.name, source=old.source))


def forget_attributes(run: Run, instance: Instance, names: Iterable[str]) -> None:
    for name in names:
        if name in instance.attributes or not instance.cls.has_method(name):
            place = _place_of_state(instance, run.resolve(instance.attributes.get(name)))
            run.heap.write(instance.attributes, name, Unknown(f"self.{name}", place=place))


def _place_of_state(owner: Instance, old: Value) -> Device | None:
    """A weight stays with its model. So does what comes to stand in for a None."""
    if isinstance(old, Tensor):
        return old.device if old.registered and old.device.may_move else None
    has_a_device = owner.cls.is_module or "device" in owner.attributes
    return ARGUMENT_DEVICE if has_a_device and old is None else None


def forget_placement(run: Run, root: Value, *, movable: bool = False) -> None:
    """A module may have been moved, cast or frozen."""
    device = INPUT_DEVICE if movable else UNKNOWN_DEVICE
    for tensor in registered_tensors(run, root):
        dtype = tensor.dtype | FLOAT if tensor.dtype & FLOAT else tensor.dtype
        history = History(was_trainable=bool(tensor.grad) or tensor.history.was_trainable)
        run.replace(
            tensor, Tensor(tensor.shape, dtype, Traits(device, tensor.layout, None, history), True)
        )


def set_trainable(run: Run, root: Value, trainable: bool | None) -> None:
    """Every parameter under a module is frozen or thawed. With None, any of them may be."""
    run.gradients_may_leak |= not isinstance(root, Instance)  # They may be any module's.
    for tensor in registered_tensors(run, root):
        is_known = trainable is False or tensor.history.is_leaf
        if tensor.dtype & FLOAT or tensor.history.is_leaf:
            run.replace(tensor, tensor.with_grad(trainable if is_known else None))


def forget_tensors(run: Run, root: Value) -> None:
    """They have been given as `out=`, which resizes them."""
    for value in reachable(root):
        if isinstance(value, Tensor):
            run.replace(value, Tensor())


def registered_tensors(run: Run, root: Value) -> list[Tensor]:
    """The parameters and buffers under a module, as they are now."""
    found = {
        run.resolve(value): None
        for value in reachable(root, registered=True)
        if isinstance(value, Tensor)
    }
    return [tensor for tensor in found if isinstance(tensor, Tensor) and tensor.registered]


def _read(scope: Scope, node: ast.expr) -> Value:
    """The value of `name` or `name.attribute`, if the scope holds it."""
    if isinstance(node, ast.Name):
        return scope.variables.get(node.id)
    owner = _read(scope, node.value) if isinstance(node, ast.Attribute) else None
    return owner.attributes.get(getattr(node, "attr", "")) if isinstance(owner, Instance) else None


def _forget_written(run: Run, scope: Scope, function: Function) -> None:
    """Its assignments to parts of the script's variables, such as `args.classes = ...`."""
    for first, *steps in function.syntax.writes:
        if steps and first not in function.positional:
            root = scope.variables.get(first)
            if isinstance(root, Dict | Instance) and steps[-1] in (ITEM, EVERY):
                forget(run, root)
            else:
                forget_named(run, root, steps[-1])


def _forget_captured(run: Run, function: Function) -> None:
    """A callback can run at any time, and fill or rebind the variables around it."""
    scopes = [scope for scope in (function.closure or function.home).chain() if scope.variables]
    run.modes_may_leak |= function.module.is_project
    if run.globals is not None and run.globals.module is function.module:
        _forget_written(run, run.globals, function)
    for node in ast.walk(function.node) if scopes else ():
        for scope in scopes:
            if isinstance(node, ast.Nonlocal):
                for name in scope.variables.keys() & node.names:
                    run.heap.write(scope.variables, name, Unknown())
            elif isinstance(node, ast.Name | ast.Attribute):
                captured = _read(scope, node)
                if isinstance(captured, List | Dict):
                    run.heap.write(captured.store, None, Unknown())
