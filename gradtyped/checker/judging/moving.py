"""Which code is meant to work on any device."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gradtyped.checker.judging.intent import MAX_USERS
from gradtyped.checker.source.effects import helpers_of
from gradtyped.checker.source.loader import Loader
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.records import Moves
from gradtyped.checker.values.definitions import Class, Function

if TYPE_CHECKING:
    from gradtyped.checker.uses.units import Outcome

# How many of a function's callers, and of theirs, are looked at.
MAX_CALLERS = 24


def in_function(function: Function) -> Moves:
    """What may be on any device when it is checked on its own. `is_meant` has the last word."""
    owner, name = function.owner, function.name.rpartition(".")[2]
    whole, own = function.module.index.whole, function.syntax
    if function.is_a_cpu_hook or _stays(function.module) or _is_a_plain_test(function):
        return Moves.NOTHING
    if name == "__init__":
        return Moves.WEIGHTS if own.speaks_of_devices else Moves.NOTHING
    if owner is None and function.home.parent and (name,) in whole.calls:
        return Moves.NOTHING  # The function around it calls it, with what that has.
    if owner is None or function.is_forward:
        return Moves.ALL
    # A file that trains is a program. A method that takes and gives nothing may be a self-test.
    is_a_use = "backward" in whole.words or not (function.positional[1:] or own.returns)
    is_for_the_cpu = is_a_use and not whole.speaks_of_devices
    # A constructor's helper runs before anything is moved.
    early = helpers_of("__init__", owner.methods) | owner.module.index.called_on_parts
    return Moves.NOTHING if is_for_the_cpu or name in early else Moves.ALL


def as_built(cls: Class) -> Moves:
    """A model that is told of a device has to be told of the right one."""
    if _stays(cls.module):
        return Moves.NOTHING
    for base in (base for base in cls.known_mro if base.module.is_project):
        for method in (node for node in base.node.body if isinstance(node, ast.FunctionDef)):
            told = {argument.arg for argument in (*method.args.args, *method.args.kwonlyargs)}
            if method.name == "__init__":
                told |= base.module.index.of(method).members
            if "device" in told:
                return Moves.NOTHING
    return Moves.ALL


def _stays(module: Module) -> bool:
    """A test that names no device runs on the CPU, and so do the models that it defines."""
    index = module.index
    return index.is_of_another_framework or (module.is_a_test and not index.whole.speaks_of_devices)


def _is_a_plain_test(function: Function) -> bool:
    """Its arguments are fixtures, which are on the CPU unless it moves things itself."""
    is_a_test = function.module.is_a_test and function.name.rpartition(".")[2].startswith("test")
    moves = not function.syntax.members.isdisjoint(("cuda", "to"))
    return is_a_test and not (moves or any(n.endswith("device") for n in function.positional))


def is_meant(
    loader: Loader, start: Function, outcome_of: Callable[[Module, ast.FunctionDef], Outcome]
) -> bool:
    """Whether its arguments move. It takes that from its callers, or else from whom it serves."""
    pending, seen = [start], {start.node}
    for function in pending:
        if in_function(function) is not Moves.ALL:
            continue
        name = function.name.rpartition(".")[2]
        if function.is_forward or (not function.owner and loader.is_offered(function.module, name)):
            return True
        callers = _callers(loader, function, name)
        if callers == [] and _serves_any_device(loader, function, name):
            return True
        for module, node in callers or ():
            if node not in seen and len(seen) < MAX_CALLERS:
                seen.add(node)
                outcome = outcome_of(module, node)
                if outcome.function and function.node not in outcome.given_the_cpu:
                    pending.append(outcome.function)
    return False


def _serves_any_device(loader: Loader, function: Function, name: str) -> bool:
    owner, module, index = function.owner, function.module, function.module.index
    if owner is not None and (owner.is_module or owner.has_method("forward")):
        return True
    if not (owner or function.parameters) or (name.startswith("_") and not name.endswith("__")):
        return False
    if index.asks_for_a_device or index.of((owner or function).node).speaks_of_devices:
        return True
    is_tested = not owner and len(loader.users_of(module, name, MAX_USERS) or ()) > 1
    return is_tested and not module.is_a_test


def _callers(
    loader: Loader, function: Function, name: str
) -> list[tuple[Module, ast.FunctionDef]] | None:
    """Those of a method are in its class or a subclass. None if only a top level calls it."""
    owner, here = function.owner, function.module
    if owner is not None:
        family = owner.node, *here.subclasses(owner.name)
        methods = (node for cls in family for node in _functions(cls) if node is not function.node)
        return [(here, node) for node in methods if ("self", name) in here.index.of(node).calls]
    users = [
        other
        for other in loader.users_of(here, name, MAX_USERS) or [here]
        if not other.is_a_test
        if other is here or not isinstance(other.bindings.only(name), ast.FunctionDef)
    ]
    named = ((m, node) for m in users for node in _functions(m.tree) if node is not function.node)
    found = [(m, node) for m, node in named if name in m.index.of(node).words]
    is_used = any(path[-1] == name for m in users for path in m.index.whole.calls)
    return found or (None if is_used and name not in function.syntax.words else [])


def _functions(parent: ast.Module | ast.ClassDef) -> Iterator[ast.FunctionDef]:
    for node in parent.body:
        if isinstance(node, ast.FunctionDef):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node)
