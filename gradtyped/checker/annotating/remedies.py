"""The small edits that may mend an error. Whether one does is for the checker to say."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from gradtyped.checker.annotating.edits import Edit
from gradtyped.checker.insight.evidence import external_path, is_tensor
from gradtyped.checker.project.file import File
from gradtyped.checker.report.diagnostics import Diagnostic
from gradtyped.checker.sizes.dims import Kind
from gradtyped.checker.sizes.shapes import plain, split
from gradtyped.checker.state.codes import Code
from gradtyped.checker.uses.units import Def, Unit
from gradtyped.checker.values.core import Instance, Value
from gradtyped.checker.values.tensors import Tensor

_FACTORY = re.compile(
    r"torch\.(zeros|ones|full|empty|eye|arange|(lin|log)space|rand(n|int|perm)?|(as_)?tensor"
    r"|tri[lu]_indices|\w+_window)"
)
_CONVERSIONS = frozenset(
    {"to", "cuda", "cpu", "float", "double", "half", "bfloat16", "long", "int", "bool", "type_as"}
)
# A line that counts from 1, and a column in bytes.
Place = tuple[int, int]


class Fix(NamedTuple):
    """It keeps the number of lines."""

    title: str
    edit: Edit


def remedies(file: File, error: Diagnostic) -> Iterator[Fix]:
    """The likeliest first. The file must `observe`."""
    around = [u for u in file.checker.units(file.module) if error.line in _lines(u, file)]
    unit = min(around, key=lambda unit: len(_lines(unit, file)))
    code = _Code(file, unit, error.line)
    if error.code in (Code.DEVICE, Code.DTYPE, Code.PORTABLE):
        yield from code.kept_copies()
    if error.code in (Code.DEVICE, Code.PORTABLE):
        yield from code.devices()
        for owner in (each for each in around if isinstance(each, ast.ClassDef)):
            for method in (m for m in owner.body if isinstance(m, Def) and m.name == "__init__"):
                yield from _Code(file, method, len(file.lines)).buffers(owner, unit)
    if error.code is Code.LAYOUT:
        yield from code.reshapes()
    if error.code in (Code.SHAPE, Code.AXIS, Code.BROADCAST):
        yield from code.squeezes()


class _Code:
    """The part of a unit up to the statement at a line, from the end backwards."""

    def __init__(self, file: File, unit: Unit, line: int) -> None:
        self._file, self._unit = file, unit
        self._parents: dict[ast.AST, ast.AST] = {}
        pending: list[ast.AST] = [unit]
        for node in pending:
            for child in ast.iter_child_nodes(node):
                is_later = isinstance(child, ast.stmt) and child.lineno > line
                if not (is_later or isinstance(child, Def | ast.ClassDef | ast.Lambda)):
                    self._parents[child] = node
                    pending.append(child)
        self._nodes = [node for node in self._parents if isinstance(node, ast.expr | ast.stmt)]
        self._nodes.sort(key=_start, reverse=True)
        self._calls = [node for node in self._nodes if isinstance(node, ast.Call)]

    @cached_property
    def _values(self) -> dict[ast.expr, Value]:
        return self._file.values_in(self._unit)

    def _methods(self, *names: str) -> Iterator[tuple[ast.Call, ast.Attribute]]:
        for call in self._calls:
            method = call.func
            if isinstance(method, ast.Attribute) and method.attr in names:
                yield from [(call, method)] * is_tensor(self._values.get(method.value))

    def kept_copies(self) -> Iterator[Fix]:
        for call, method in self._methods(*_CONVERSIONS):
            statement, name = self._parents[call], ast.unparse(method.value)
            # To assign to a global would make a local of it.
            is_own = any(self._stores(name)) or name in self._parameters
            if isinstance(statement, ast.Expr) and is_own:
                at = _start(statement)
                yield self._fix(f"Keep the result of {name}.{method.attr}()", at, at, f"{name} = ")

    def devices(self) -> Iterator[Fix]:
        for call in self._calls:
            given = [*call.args, *call.keywords]
            is_open = not any(each.arg in (None, "device", "generator") for each in call.keywords)
            is_factory = _FACTORY.fullmatch(external_path(call.func, self._values) or "")
            if is_factory and given and is_open and (device := self._device(call.lineno)):
                line, column = _end(call)
                inside = self._text(_start(call), (line, column - 1))
                gap = inside[len(inside.rstrip().rstrip(",")) :]
                if "#" not in inside:
                    text = f"{inside.removesuffix(gap)}, device={device}{gap})"
                    title = f"Make it on the right device, with device={device}"
                    yield self._fix(title, _start(call), _end(call), text)

    def _device(self, line: int) -> str | None:
        """That of the first argument, or else the only one that the code has named by then."""
        for name in self._parameters[self._is_method :][:1]:
            uses = [n for n in self._nodes if isinstance(n, ast.Name) and n.id == name]
            seen = [self._values[n] for n in uses if n in self._values and n.lineno <= line]
            seen = seen or [self._values[n] for n in uses if n in self._values][-1:]
            if seen and all(map(is_tensor, seen)):
                return f"{name}.device"
        named = set()
        for call in (call for call in self._calls if (call.end_lineno or 0) < line):
            method = getattr(call.func, "attr", "")
            named |= {ast.unparse(k.value) for k in call.keywords if k.arg == "device"}
            named |= {ast.unparse(given) for given in call.args[:1] if method in ("to", "cuda")}
            named |= {'"cuda"'} if method == "cuda" and not call.args else set()
        devices = {name.replace("'", '"') for name in named}
        return devices.pop() if len(devices) == 1 else None

    def buffers(self, owner: ast.ClassDef, user: Unit) -> Iterator[Fix]:
        """Not persistent, so that the checkpoints that were saved before still load."""
        read = {node.attr for node in ast.walk(user) if isinstance(node, ast.Attribute)}
        parts = [
            node for node in ast.walk(owner) if isinstance(getattr(node, "ctx", None), ast.Store)
        ]
        stored = [getattr(node, "attr", None) for node in parts]
        stored += [
            t.id for s in owner.body for t in getattr(s, "targets", ()) if type(t) is ast.Name
        ]
        starts = [
            call.lineno for call in self._calls if getattr(call.func, "attr", "") == "__init__"
        ]
        for node in self._nodes:
            match node:
                case ast.Assign([ast.Attribute(ast.Name(receiver) as model, name)], value):
                    built, tensor = self._values.get(model), self._values.get(value)
                    is_fixed = isinstance(tensor, Tensor) and not tensor.grad
                    is_ready = isinstance(built, Instance) and built.cls.is_module
                    is_ready = is_ready and any(start < node.lineno for start in starts)
                    if is_fixed and is_ready and name in read and stored.count(name) == 1:
                        given = self._text(_start(node), _end(node)).partition("=")[2].lstrip()
                        text = f'{receiver}.register_buffer("{name}", {given}, persistent=False)'
                        yield self._fix(f"Make {name} a buffer", _start(node), _end(node), text)

    def reshapes(self) -> Iterator[Fix]:
        """Not where the code writes into the view, since `reshape` gives a copy there."""
        for call, method in self._methods("view", "view_as"):
            user = self._parents[call]
            names = {ast.unparse(each) for each in getattr(user, "targets", ())}
            views = [call, *(n for n in ast.walk(self._unit) if getattr(n, "id", None) in names)]
            if not any(_is_written(node, views) for node in ast.walk(self._unit)):
                new, (line, end) = method.attr.replace("view", "reshape"), _end(method)
                yield self._fix(f"Use {new}", (line, end - len(method.attr)), (line, end), new)

    def squeezes(self) -> Iterator[Fix]:
        for call, method in self._methods("squeeze"):
            tensor = self._values[method.value]
            if isinstance(tensor, Tensor) and not (call.args or call.keywords):
                before, _, after = split(tensor.shape)
                axes = [*enumerate(before), *enumerate(after, -len(after))]
                ones = [at for at, size in axes if size == 1 and at]
                # Another axis of an input may be among those that were meant.
                kinds = {s.kind for size in plain(tensor.shape[1:]) for s in size.symbols}
                if ones and kinds <= {Kind.CONSTRUCTOR}:
                    dim, (line, end) = str(ones[0] if len(ones) == 1 else tuple(ones)), _end(call)
                    yield self._fix(
                        f"Squeeze only dim {dim}", (line, end - 1), (line, end - 1), dim
                    )

    @property
    def _parameters(self) -> list[str]:
        spec = self._unit.args if isinstance(self._unit, Def) else None
        return [each.arg for each in (*spec.posonlyargs, *spec.args)] if spec else []

    @property
    def _is_method(self) -> bool:
        return self._parameters[:1] in (["self"], ["cls"])

    def _stores(self, name: str) -> Iterator[ast.Name]:
        names = (node for node in self._nodes if isinstance(node, ast.Name))
        return (node for node in names if node.id == name and isinstance(node.ctx, ast.Store))

    def _text(self, start: Place, end: Place) -> str:
        lines = [line.encode() for line in self._file.lines[start[0] - 1 : end[0]]]
        lines[-1] = lines[-1][: end[1]]
        return b"\n".join(lines)[start[1] :].decode()

    def _fix(self, title: str, start: Place, end: Place, text: str) -> Fix:
        before = self._text((start[0], 0), start)
        after = self._file.lines[end[0] - 1].encode()[end[1] :].decode()
        return Fix(title, Edit(start[0] - 1, end[0], (before + text + after).split("\n")))


def _is_written(node: ast.AST, views: list[ast.AST]) -> bool:
    match node:
        case ast.Subscript(target, ctx=ast.Store()) | ast.AugAssign(target):
            return target in views
        case ast.Attribute(target, name):
            return target in views and name.endswith("_")
    return False


def _lines(unit: Unit, file: File) -> range:
    if isinstance(unit, ast.Module):
        return range(len(file.lines) + 2)
    return range(unit.lineno, (unit.end_lineno or 0) + 1)


def _start(node: ast.expr | ast.stmt) -> Place:
    return node.lineno, node.col_offset


def _end(node: ast.expr | ast.stmt) -> Place:
    return node.end_lineno or 0, node.end_col_offset or 0
