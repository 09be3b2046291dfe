"""Which attributes keep the value that the constructor gave them."""

import ast
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gradtyped.checker.definitions import Class
from gradtyped.checker.forgetting import forget
from gradtyped.checker.run import Run
from gradtyped.checker.tensors import Tensor
from gradtyped.checker.traversal import reachable
from gradtyped.checker.values import Instance, Unknown, Value

_CONSTRUCTORS = frozenset({"__init__", "__post_init__"})
_SETTERS = frozenset({"register_buffer", "register_parameter", "add_module", "register_module"})
_MUTATORS = frozenset(
    {"add_module", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}
)
_RESIZERS = frozenset(
    {"resize_", "resize_as_", "set_", "squeeze_", "unsqueeze_", "t_", "transpose_"}
)


class Effects(NamedTuple):
    """What one method does through `self`."""

    rebinds: set[str]
    fills: set[str]
    mentions: set[str]


_effects: WeakKeyDictionary[ast.ClassDef, dict[str, Effects]] = WeakKeyDictionary()


def forget_later_changes(run: Run, root: Value) -> None:
    """Methods may have run since the object was built, and other code may have patched it."""
    training = Unknown(type=bool, free=True)
    for instance in [value for value in reachable(root) if isinstance(value, Instance)]:
        rebound, filled = _changes_after_construction(instance.cls)
        if instance.cls.is_module:
            run.heap.write(instance.attributes, "training", training)
        for name in filled & instance.attributes.keys():
            if not isinstance(instance.attributes[name], Tensor):
                forget(run, instance.attributes[name])
        for name in rebound:
            is_method = (
                instance.cls.defines(name)
                and name not in instance.attributes
                and _is_def(instance.cls, name)
            )
            if not is_method:
                run.heap.write(instance.attributes, name, Unknown(f"self.{name}"))


def _is_def(cls: Class, name: str) -> bool:
    found = (base.bindings.by_name.get(name, ()) for base in cls.known_mro)
    return any(isinstance(node, ast.FunctionDef) for nodes in found for node in nodes)


def _changes_after_construction(cls: Class) -> tuple[set[str], set[str]]:
    own = [base for base in cls.known_mro if not base.module.is_stub]
    methods = [item for base in own for item in _effects_of(base.node).items()]
    early = set(_CONSTRUCTORS)
    for _ in methods:
        late = {
            name for method, effects in methods if method not in early for name in effects.mentions
        }
        helpers = {
            name for method, effects in methods if method in early for name in effects.mentions
        }
        if helpers - late <= early:
            break
        early |= helpers - late
    later = [effects for method, effects in methods if method not in early]
    rebound = {name for effects in later for name in effects.rebinds}
    assigned = {name for _, effects in methods for name in effects.rebinds}
    patched = {name for base in own for _, name in base.module.attribute_writes}
    return rebound | (patched & assigned), {name for effects in later for name in effects.fills}


def _effects_of(node: ast.ClassDef) -> dict[str, Effects]:
    if node not in _effects:
        found: dict[str, Effects] = {}
        for method in node.body:
            if isinstance(method, ast.FunctionDef | ast.AsyncFunctionDef):
                _scan(method, found.setdefault(method.name, Effects(set(), set(), set())))
        _effects[node] = found
    return _effects[node]


def _scan(method: ast.AST, effects: Effects) -> None:
    for node in ast.walk(method):
        if isinstance(node, ast.Attribute | ast.Subscript):
            name = _attribute_of_self(node)
            if name is None:
                continue
            effects.mentions.add(name)
            if not isinstance(node.ctx, ast.Load):
                (effects.rebinds if isinstance(node, ast.Attribute) else effects.fills).add(name)
            elif isinstance(node, ast.Attribute) and node.attr in _RESIZERS | _MUTATORS:
                (effects.rebinds if node.attr in _RESIZERS else effects.fills).add(name)
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", getattr(node.func, "id", ""))
            named = (
                node.args[1:2]
                if called == "setattr"
                else node.args[:1]
                if called in _SETTERS
                else []
            )
            effects.rebinds.update(str(n.value) for n in named if isinstance(n, ast.Constant))


def _attribute_of_self(node: ast.expr) -> str | None:
    """The `name` in `self.name`, `self.name.weight` or `self.name[0]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "self":
            return node.attr
        node = node.value
    return None
