"""Finds a function's tensor expressions, and traces each unknown shape back to its loss."""

import ast
from collections.abc import Iterable, Iterator
from types import UnionType
from typing import Literal, NamedTuple

from gradtyped.checker.insight.evidence import (
    Level,
    external_path,
    forgotten_at,
    gives_tensor,
    is_open,
    is_tensor,
    level_of,
    states_shape,
)
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.source.module import Module
from gradtyped.checker.uses.units import Def, Outcome, Unit
from gradtyped.checker.values.core import Instance, List, Unknown, Value
from gradtyped.checker.values.definitions import Function
from gradtyped.checker.values.descriptions import quote
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import reachable

Kind = Literal["assignment", "declaration", "return", "requirement"]
UNREACHED = "code that the checker did not reach"


class Loss(NamedTuple):
    """A place whose result is less known than its inputs."""

    cause: str
    line: int


class Status(NamedTuple):
    is_tensor: bool = False
    level: Level = Level.ALL
    loss: Loss | None = None


class Trace:
    """The status of each expression and assignment target of one unit.

    The checker's values decide what is known. Which loss is to blame follows the order of the
    source, so it is a guide and no proof.
    """

    def __init__(self, module: Module, unit: Unit, outcome: Outcome) -> None:
        self.statuses: dict[ast.expr, Status] = {}
        self.tensors: set[ast.expr] = set()
        self.results: dict[ast.expr, Kind] = {}
        # The value of each parameter where it is first read.
        self.arguments: dict[ast.arg, Value] = {}
        self.unit, self.outcome = unit, outcome
        self._module, self._values = module, outcome.observed
        self._variables: dict[str, Status] = {}
        self._assigned_in_loop: dict[str, ast.expr] = {}
        self._parameters = {p.arg: p for p in parameters_of(unit)}
        self._block(unit.body)

    def _block(self, statements: Iterable[ast.AST]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.AST) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                pass  # Units of their own.
            case ast.Assign(targets=targets, value=value):
                status = self._expression(value)
                for target in targets:
                    self._assign(target, status, value)
            case ast.AnnAssign(target=target, value=value):
                if value is not None:
                    self._assign(target, self._expression(value), value, "declaration")
            case ast.AugAssign(target=target, value=value):
                old = self._variables.get(_variable(target), Status())
                self._assign(target, _worst([old, self._expression(value)]), value)
            case ast.Return(value=ast.expr() as value):
                self._expression(value)
                self.results[value] = "return"
            case ast.Expr(value=value):
                self._expression(value)
                self.tensors.discard(value)  # Its shape can matter to nothing.
            case ast.If():
                self._branches(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.expr():
                self._expression(node)
            case _:
                self._block(ast.iter_child_nodes(node))

    def _branches(self, node: ast.If) -> None:
        self._expression(node.test)
        before, ends = self._variables, []
        for block in node.body, node.orelse:
            self._variables = dict(before)
            self._block(block)
            if not (block and isinstance(block[-1], ast.Return | ast.Raise)):
                ends.append(self._variables)
        names = {name for end in ends for name in end}
        self._variables = {n: _worst([end[n] for end in ends if n in end]) for n in names}

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        if isinstance(node, ast.While):
            self._expression(node.test)
        else:
            self._assign(node.target, self._expression(node.iter), node.iter)
        for inner in reversed([n for n in ast.walk(node) if isinstance(n, ast.Assign)]):
            for target in (n for part in inner.targets for n in ast.walk(part)):
                if isinstance(target, ast.Name):
                    self._assigned_in_loop[target.id] = inner.value
        self._block((*node.body, *node.orelse))

    def _assign(
        self, target: ast.expr, source: Status, origin: ast.expr, kind: Kind = "assignment"
    ) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            paired = isinstance(origin, ast.Tuple) and len(origin.elts) == len(target.elts)
            for position, element in enumerate(target.elts):
                part = origin.elts[position] if paired and isinstance(origin, ast.Tuple) else origin
                self._assign(element, self.statuses.get(part, source), part)
            return
        for child in _operands(target):
            self._expression(child)
        status = source
        if target in self._values:
            value = self._values[target]
            level = level_of(value)
            loss = None if level is Level.ALL else source.loss or self._loss_at(origin)
            status = Status(is_tensor(value) or (source.is_tensor and is_open(value)), level, loss)
        if name := _variable(target):
            self.statuses[target] = self._variables[name] = status
            self.results[target] = kind

    def _expression(self, root: ast.expr) -> Status:
        # Without recursion, since a long sum nests deeply.
        pending, order = [root], []
        while pending:
            order.append(pending.pop())
            pending += _operands(order[-1])
        for node in reversed(order):
            status = self.statuses[node] = self._status(node)
            if status.is_tensor and not isinstance(getattr(node, "ctx", None), ast.Store):
                self.tensors.add(node)
                if isinstance(node, ast.Name):
                    self._variables.setdefault(node.id, status)
            if isinstance(node, ast.NamedExpr):
                self._assign(node.target, status, node.value)
        return self.statuses[root]

    def _status(self, node: ast.expr) -> Status:
        inputs = [self.statuses[operand] for operand in _operands(node)]
        variable = self._variables.get(_variable(node))
        evident = gives_tensor(node, self.tensors, self._values) or self._is_tensor_argument(node)
        evident = variable.is_tensor if variable else evident
        if node not in self._values:
            if evident and _variable(node):
                unreached = Loss(UNREACHED, node.lineno)
                loss = variable.loss if variable else self._loss_at(node)
                return Status(True, Level.NOTHING, loss or unreached)
            return _worst(inputs)._replace(is_tensor=evident)
        value = self._values[node]
        if not variable and (parameter := self._parameters.get(_variable(node))):
            self.arguments.setdefault(parameter, value)
        tensor, level = is_tensor(value) or (evident and is_open(value)), level_of(value)
        if level is Level.ALL:
            return Status(tensor)
        loss = variable.loss if variable else self._inherited(node, value, level)
        return Status(tensor, level, loss or self._loss_at(node))

    def _is_tensor_argument(self, node: ast.expr) -> bool:
        parameter = self._parameters.get(node.id) if isinstance(node, ast.Name) else None
        if parameter is None or parameter.annotation is not None:
            return parameter is not None and states_shape(parameter.annotation)
        is_forward = getattr(self.unit, "name", "") == "forward"
        return is_forward and parameter in list(self._parameters.values())[1:2]

    def _inherited(self, node: ast.expr, value: Value, level: Level) -> Loss | None:
        """The loss in an input that accounts for what is unknown of the result."""
        operands = _operands(node)
        holders = [n for n in operands if n in self.tensors or _holds(self._values.get(n), Tensor)]
        worst = _worst([self.statuses[operand] for operand in holders])
        if worst.level <= level:
            return worst.loss
        if level is Level.PART:
            operands = [n for n in operands if _is_size(self._values.get(n))]
        elif isinstance(node, ast.Call | ast.Attribute) and not _holds(value, Dim | Variadic):
            # An unknown setting does not explain why even the rank is gone. An unknown shape does.
            operands = [n for n in operands if _holds(self._values.get(n), Variadic)]
        return _worst([self.statuses[n] for n in operands]).loss

    def _loss_at(self, node: ast.expr) -> Loss:
        """A value that unknown code may have changed was lost there, not where it is used."""
        handed = (forgotten_at(self._values.get(part)) for part in (node, *_operands(node)))
        site = self.outcome.blames.get(node) or next(filter(None, handed), None)
        if site is None or not isinstance(site.node, ast.Call):
            return self._own_loss(node)
        if site.module is self._module:
            return Loss(f"{self._callee(site.node.func)}()", site.node.lineno)
        place = f"{site.module.path.name}:{site.node.lineno}"
        return Loss(f"{quote(site.module, site.node.func)}() in {place}", node.lineno)

    def _own_loss(self, node: ast.expr) -> Loss:
        if isinstance(node, ast.Name):
            return self._loss_of_variable(node)
        if isinstance(node, ast.Call):
            return Loss(f"{self._callee(node.func)}()", node.lineno)
        if isinstance(node, ast.Attribute):
            owner = node.value
            text = f"Tensor.{node.attr}" if owner in self.tensors else quote(self._module, node)
            return Loss(text, node.lineno)
        if isinstance(node, ast.BinOp):
            sample = ast.unparse(ast.BinOp(ast.Name("a"), node.op, ast.Name("b")))
            return Loss(f"`{sample}`", node.lineno)
        if isinstance(node, ast.Subscript) and node.value in self.tensors:
            return Loss("indexing a tensor", node.lineno)
        return Loss(f"`{quote(self._module, node)}`", node.lineno)

    def _loss_of_variable(self, node: ast.Name) -> Loss:
        name = node.id
        parameter = None if name in self._variables else self._parameters.get(name)
        later = self._assigned_in_loop.get(name)
        had_a_shape = parameter is None or states_shape(parameter.annotation)
        if had_a_shape and later is not None and not isinstance(later, ast.Name):
            where = "" if is_open(self._values.get(later)) else " in a loop"
            return Loss(self._loss_at(later).cause + where, later.lineno)
        if parameter is not None:
            return Loss(f"argument {name} of {getattr(self.unit, 'name', '')}", parameter.lineno)
        if name in self._variables:
            return Loss(f"{name}, changed by a branch, a loop or a call", node.lineno)
        return Loss(f"the variable {name}", node.lineno)

    def _callee(self, node: ast.expr) -> str:
        if path := external_path(node, self._values):
            return path.removeprefix("builtins.")
        value = self._values.get(node)
        if isinstance(value, Instance | Function):
            return value.cls.node.name if isinstance(value, Instance) else value.name
        if isinstance(node, ast.Attribute):
            if node.value in self.tensors or is_tensor(self._values.get(node.value)):
                return f"Tensor.{node.attr}"
            if any(isinstance(part, ast.Call) for part in ast.walk(node)):
                return f"(...).{node.attr}"
        return quote(self._module, node)


def parameters_of(unit: Unit) -> Iterator[ast.arg]:
    if isinstance(unit, Def):
        yield from (node for node in ast.iter_child_nodes(unit.args) if isinstance(node, ast.arg))


def _operands(node: ast.AST) -> list[ast.expr]:
    """The expressions directly inside one. A method counts as its call, not as an attribute."""
    found: list[ast.expr] = []
    for child in ast.iter_child_nodes(node):
        is_method = isinstance(child, ast.Attribute) and child is getattr(node, "func", None)
        found += [child] if isinstance(child, ast.expr) and not is_method else _operands(child)
    return found


def _variable(node: ast.expr) -> str:
    """The name under which `x` or `self.x` is remembered; empty for anything else."""
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _worst(statuses: list[Status]) -> Status:
    worst = min(statuses, key=lambda status: (status.level, not status.is_tensor), default=Status())
    return worst._replace(is_tensor=any(status.is_tensor for status in statuses))


def _holds(value: Value, kind: type | UnionType) -> bool:
    parts = reachable(value) if isinstance(value, tuple | List) else [value]
    return any(isinstance(part, kind) for part in parts)


def _is_size(value: Value) -> bool:
    return _holds(value, Dim | Variadic) or (isinstance(value, Unknown) and value.has_size)
