"""What an editor shows for the code under the pointer."""

import ast
from typing import NamedTuple

from gradtyped.checker.insight.evidence import Level, is_inferred
from gradtyped.checker.insight.labels import heading, holds_tensor, type_text
from gradtyped.checker.insight.tracing import Trace
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.uses.units import Def


class Hover(NamedTuple):
    column: int
    end_column: int
    text: str
    remark: str = ""


def hover(trace: Trace, story: str, line: int, column: int) -> Hover | None:
    unit, outcome = trace.unit, trace.outcome
    if isinstance(unit, Def) and unit.lineno == line and (texts := heading(trace, story)):
        return Hover(unit.col_offset, column + 1, "\n".join(texts))
    under = [node for node in outcome.observed if _covers(node, line, column)]
    node = min(under, key=_extent, default=None)
    if node is None or node not in trace.statuses:
        return None
    value, status = outcome.observed[node], trace.statuses[node]
    parts = value if isinstance(value, tuple) else (value,)
    is_size = any(isinstance(part, Dim) for part in parts) and status.level is Level.ALL
    if not (status.is_tensor or holds_tensor(value) or is_size):
        return None
    remarks = [f"This is {story}."] * bool(story)
    if is_inferred(value):
        remarks.append("The rank of the input is inferred from its uses.")
    if status.loss is not None:
        remarks.append(f"The shape is lost at {status.loss.cause}, line {status.loss.line}.")
    on_one_line = node.lineno == node.end_lineno
    span = (node.col_offset, node.end_col_offset or 0) if on_one_line else (column, column + 1)
    return Hover(*span, type_text(value, in_full=True), " ".join(remarks))


def _covers(node: ast.expr, line: int, column: int) -> bool:
    end = node.end_lineno or node.lineno, node.end_col_offset or 0
    return (node.lineno, node.col_offset) <= (line, column) < end


def _extent(node: ast.expr) -> tuple[int, int]:
    return (node.end_lineno or 0) - node.lineno, (node.end_col_offset or 0) - node.col_offset
