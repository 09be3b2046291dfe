"""How much of a module its check has really seen."""

import ast
from collections.abc import Iterator, Mapping

from gradtyped.checker.source.module import Module
from gradtyped.checker.source.syntax import Syntax
from gradtyped.checker.uses.units import BLOCKS

_TENSOR_METHODS = frozenset(
    {"argmax", "contiguous", "cpu", "cuda", "detach", "expand", "flatten", "float", "long", "mean"}
    | {"permute", "reshape", "softmax", "squeeze", "to", "transpose", "unsqueeze", "view"}
)


def of_statements(module: Module, known: Mapping[ast.stmt, bool | None]) -> tuple[int, int]:
    """`known` tells whether a statement gave a known shape. None is for a wholly unknown value."""
    imports = module.index.whole.imports.items()
    of_torch = {
        name
        for name, (statement, alias) in imports
        if (getattr(statement, "module", None) or alias.name).startswith(("torch", "einops"))
    }
    forwards = [
        range(node.lineno, (node.end_lineno or 0) + 1)
        for cls in module.tree.body
        for node in getattr(cls, "body", ())
        if isinstance(node, ast.FunctionDef) and node.name == "forward"
    ]

    def computes_a_tensor(statement: ast.stmt) -> bool:
        calls = Syntax([statement]).calls
        if any(statement.lineno in lines for lines in forwards):
            return bool(calls)
        return any(
            path[-1] in _TENSOR_METHODS if path[0] not in of_torch else _is_an_operator(path)
            for path in calls
        )

    own = ((node, known[node]) for node in _statements(module.tree) if node in known)
    counted = [v for node, v in own if v is not None or computes_a_tensor(node)]
    return counted.count(True), len(counted)


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for block in BLOCKS:
        for child in getattr(node, block, ()):
            yield child
            yield from _statements(child)


def _is_an_operator(path: tuple[str, ...]) -> bool:
    """As `torch.cat` and `F.relu` are, and neither `nn.Linear` nor `torch.optim.SGD`."""
    return len(path) <= 2 and path[-1].islower() and path[-1] not in ("device", "load", "compile")
