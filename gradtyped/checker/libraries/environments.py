"""Which of the old gym's two interfaces a program is written for."""

import ast

from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule


@rule("gradtyped_stubs.values_per_step")
def values_per_step(op: Op) -> int | None:
    """As many as the file unpacks, or else as the installed release gives."""
    counts = set()
    for node in ast.walk(op.run.frames[0].module.tree):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Call(ast.Attribute(attr="step"))):
                is_fixed = not any(isinstance(target, ast.Starred) for target in targets)
                counts |= {len(targets)} & {4, 5} if is_fixed else set()
    version = op.run.loader.version_of("gym")
    if counts or version is None:
        return counts.pop() if len(counts) == 1 else None
    return 4 if version < (0, 26) else 5
