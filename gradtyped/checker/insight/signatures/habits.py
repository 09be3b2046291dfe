"""What a function's own text shows of the values that it can take and give."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from gradtyped.checker.insight.signatures.forms import Form, Group, optional, required
from gradtyped.checker.uses.units import Def

_TYPE_TESTS = frozenset({"isinstance", "is_tensor", "type", "callable", "hasattr"})
_DISPLAYS: dict[type, str] = {
    ast.Constant: "constant",
    ast.List: "list",
    ast.ListComp: "list",
    ast.Dict: "dict",
    ast.DictComp: "dict",
}


class Habits:
    def __init__(self, node: Def) -> None:
        self.node = node
        self.parts = [part for statement in node.body for part in _own_parts(statement)]

    @property
    def computes(self) -> bool:
        """False for a helper such as `exists(value)`, which is meant for any value."""
        return any(isinstance(p, ast.Attribute | ast.Subscript | ast.BinOp) for p in self.parts)

    @property
    def returns_a_value(self) -> bool:
        return not all(isinstance(result, ast.Constant) for result in self._results)

    @cached_property
    def tested_for_type(self) -> set[str]:
        """The names whose type a branch asks for, so that they have several."""
        tests = (part.test for part in self.parts if isinstance(part, ast.If | ast.IfExp))
        calls = (call for test in tests for call in ast.walk(test) if isinstance(call, ast.Call))
        return {
            call.args[0].id
            for call in calls
            if ast.unparse(call.func).rpartition(".")[2] in _TYPE_TESTS
            and call.args
            and isinstance(call.args[0], ast.Name)
        }

    @cached_property
    def tested_for_rank(self) -> set[str]:
        """The names whose rank decides a branch that does more than refuse them."""
        branches = (part for part in self.parts if isinstance(part, ast.If | ast.IfExp))
        tests = (ast.unparse(branch.test) for branch in branches if not _only_raises(branch))
        pattern = (
            r"(?<![\w.])(\w+)\.(?:ndim|dim\(\)|ndimension\(\))|len\((\w+)\.(?:shape|size\(\))\)"
        )
        return {"".join(found) for test in tests for found in re.findall(pattern, test)}

    @cached_property
    def tested_for_none(self) -> set[str]:
        branches = (part for part in self.parts if isinstance(part, ast.If | ast.IfExp))
        tests = (ast.unparse(branch.test) for branch in branches if not _only_raises(branch))
        pattern = r"(?<![\w.])(\w+) is (?:not )?None|\bexists\((\w+)\)"
        return {"".join(found) for test in tests for found in re.findall(pattern, test)}

    @cached_property
    def tuple_lengths(self) -> set[int]:
        """Of the tuples that it returns, unpacks or declares."""
        targets = (part.targets[0] for part in self.parts if isinstance(part, ast.Assign))
        annotations = (getattr(a, "annotation", None) for a in ast.walk(self.node.args))
        declared = (n for a in (*annotations, self.node.returns) if a for n in ast.walk(a))
        slices = (n.slice for n in declared if "uple" in ast.unparse(n) and hasattr(n, "slice"))
        lengths = map(_length, (*self._results, *targets, *slices))
        return {length for length in lengths if length is not None}

    def for_all_returns(self, form: Form) -> Form | None:
        """The form, widened for a `return None`. None if some `return` gives another thing."""
        inner = required(form)
        length = len(inner.parts) if isinstance(inner, Group) and inner.kind == "tuple" else None
        for result in self._results:
            if isinstance(result, ast.Constant) and result.value is None:
                form = optional(form)
            elif isinstance(result, ast.Tuple):
                if _length(result) != length or not isinstance(inner, Group):
                    return None
            elif (length and self._returns_a_display) or _is_other_display(result, inner):
                return None
        return form

    @cached_property
    def _returns_a_display(self) -> bool:
        return any(isinstance(result, ast.Tuple) for result in self._results)

    @cached_property
    def _results(self) -> list[ast.expr]:
        returns = (part for part in self.parts if isinstance(part, ast.Return))
        return [arm for part in returns for arm in _arms(part.value or ast.Constant(None))]


def _own_parts(node: ast.AST) -> Iterator[ast.AST]:
    pending = [node]
    while pending:
        yield (part := pending.pop())
        if not isinstance(part, Def | ast.ClassDef):
            pending += ast.iter_child_nodes(part)


def _arms(node: ast.expr) -> list[ast.expr]:
    return [*_arms(node.body), *_arms(node.orelse)] if isinstance(node, ast.IfExp) else [node]


def _length(node: ast.expr) -> int | None:
    if not isinstance(node, ast.Tuple):
        return None
    is_open = any(isinstance(e, ast.Starred) or getattr(e, "value", 0) is ... for e in node.elts)
    return None if is_open else len(node.elts)


def _is_other_display(node: ast.expr, form: Form) -> bool:
    return type(node) in _DISPLAYS and _DISPLAYS[type(node)] != getattr(form, "kind", None)


def _only_raises(branch: ast.If | ast.IfExp) -> bool:
    return isinstance(branch, ast.If) and isinstance(branch.body[-1], ast.Raise)
