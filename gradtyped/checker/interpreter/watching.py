"""The values of expressions, for the tools that show them."""

import ast
from dataclasses import dataclass, field
from typing import NamedTuple

from gradtyped.checker.state.findings import Site
from gradtyped.checker.state.run import Frame, Run
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.definitions import Function


class Call(NamedTuple):
    """The values in one call of a function. `root` is where the check set out towards it."""

    function: Function
    root: Site
    observed: dict[ast.expr, Value]
    blames: dict[ast.AST, Site]


@dataclass
class Watch:
    """`observed` is of the function being checked, and `calls` of its callees, if wanted."""

    observed: dict[ast.expr, Value] = field(default_factory=dict)
    calls: dict[Frame, Call] | None = None
    # For code that read a forgotten attribute, the place that made it unknown.
    blames: dict[ast.AST, Site] = field(default_factory=dict)

    def observe(self, run: Run, node: ast.expr, value: Value) -> None:
        if len(run.frames) == 1:
            self.observed[node] = run.settled(value)
        elif self.calls is not None and (frame := run.frame).function and frame.module.is_project:
            if frame not in self.calls:
                self.calls[frame] = Call(frame.function, run.frames[0].site, {}, self.blames)
            self.calls[frame].observed[node] = run.settled(value)
