"""Where an annotation can go: on a parameter that has none, or in place of a bare `Tensor`."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from gradtyped.checker.insight.signatures.forms import ArrayForm, Form, Group, optional, required
from gradtyped.checker.interpreter import hint_reader
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.definitions import Function
from gradtyped.checker.values.hints import Hint, NumpyHint, TensorHint
from gradtyped.types.expressions import Name, leaves
from gradtyped.types.shapes import Axis
from gradtyped.types.tensor_type import TensorType

RETURN = "return"
_SEQUENCES = frozenset({"list", "List", "Sequence"})


class Slot(NamedTuple):
    """`name` is a parameter's, or "return". `leaf` counts the names of an existing annotation."""

    name: str
    form: Form
    leaf: int | None = None


class Places:
    """Those of one function."""

    def __init__(self, run: Run, function: Function) -> None:
        self._function = function
        self._hints = hint_reader.of_function(run, function)
        self._run = Run(run.loader, function.home)

    def slots(self, name: str, form: Form) -> list[Slot]:
        annotation = self._function.annotations.get(name)
        if annotation is None:
            return [Slot(name, form)]
        names = list(names_of(annotation))
        return [Slot(name, part, names.index(n)) for n, part in self._paired(annotation, form)]

    @property
    def dim_names(self) -> set[str]:
        """Those that its annotations use already."""
        sizes = (axis.size for hint in self._hints.values() for axis in _axes(hint))
        return {n.name for size in sizes if size for n in leaves(size) if isinstance(n, Name)}

    def _is_bare(self, node: ast.expr, form: ArrayForm) -> bool:
        if not isinstance(node, ast.Name | ast.Attribute):
            return False
        if form.is_numpy:
            return _last_name(node) == "ndarray"
        hint = hint_reader.evaluate(self._run, node)
        return isinstance(hint, TensorHint) and not hint.array and hint.type == TensorType()

    def _paired(
        self, node: ast.expr, form: Form, allows_none: bool = False
    ) -> list[tuple[ast.expr, Form]]:
        inner = required(form)
        if isinstance(inner, ArrayForm) and self._is_bare(node, inner):
            return [(node, inner if allows_none or inner is form else optional(inner))]
        if (only := _besides_none(node)) is not None:
            return self._paired(only, form, allows_none=True)
        if not (isinstance(node, ast.Subscript) and isinstance(inner, Group)):
            return []
        if inner is not form and not allows_none:
            return []
        items, generic = _items(node), _last_name(node.value)
        is_tuple = generic in ("tuple", "Tuple")
        is_open = is_tuple and getattr(items[-1], "value", None) is ...
        if is_tuple and not is_open and inner.kind == "tuple" and len(items) == len(inner.parts):
            both = zip(items, inner.parts, strict=True)
            return [pair for item, part in both for pair in self._paired(item, part)]
        if (is_open or generic in _SEQUENCES) and inner.kind in ("list", "tuples"):
            return self._paired(items[0], inner.parts[0])
        if generic in ("dict", "Dict", "Mapping") and inner.kind == "dict":
            return self._paired(items[-1], inner.parts[0])
        return []


def _axes(hint: Hint) -> Iterator[Axis]:
    if isinstance(hint, TensorHint | NumpyHint):
        yield from hint.type.axes
    for part in hint.parts:
        yield from _axes(part)


def _besides_none(node: ast.expr) -> ast.expr | None:
    arms = [node.left, node.right] if isinstance(node, ast.BinOp) else []
    if isinstance(node, ast.Subscript) and _last_name(node.value) in ("Optional", "Union"):
        arms = _items(node)
    others = [arm for arm in arms if not (isinstance(arm, ast.Constant) and arm.value is None)]
    return others[0] if len(others) == 1 else None


def names_of(node: ast.AST) -> Iterator[ast.expr]:
    """Each name, dotted or not, from left to right."""
    if isinstance(node, ast.Name | ast.Attribute):
        yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from names_of(child)


def _items(node: ast.Subscript) -> list[ast.expr]:
    return getattr(node.slice, "elts", None) or [node.slice]


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
