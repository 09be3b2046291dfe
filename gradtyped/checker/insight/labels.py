"""What `explain` and an editor write beside the source."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from gradtyped.checker.insight.evidence import Level, has_rank, is_inferred, is_open, is_tensor
from gradtyped.checker.insight.tracing import Kind, Loss, Trace, parameters_of
from gradtyped.checker.sizes.dims import Compound, Dim
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.uses.units import Def, Outcome
from gradtyped.checker.values.core import Choice, List, Repeat, Value
from gradtyped.checker.values.descriptions import describe
from gradtyped.checker.values.tensors import Tensor

NO_FACTS = FactsView({})


class Label(NamedTuple):
    """`node` is an assignment's target, a returned expression, or a function."""

    kind: Kind
    node: ast.expr | Def
    text: str
    loss: Loss | None = None

    @property
    def line(self) -> int:
        """Where it is shown: a function's is the last line of its signature."""
        node = self.node
        if not isinstance(node, Def):
            return node.lineno
        parts = [*ast.iter_child_nodes(node.args), node.returns]
        return max(
            (getattr(part, "end_lineno", node.lineno) for part in parts), default=node.lineno
        )


def labels(trace: Trace, story: str) -> Iterator[Label]:
    if isinstance(trace.unit, Def):
        yield from (Label("requirement", trace.unit, text) for text in heading(trace, story))
    yield from results(trace)


def results(trace: Trace) -> Iterator[Label]:
    observed = trace.outcome.observed
    for node, kind in trace.results.items():
        value, status = observed.get(node), trace.statuses[node]
        if node in observed and (status.is_tensor or holds_tensor(value)):
            loss = None if status.level is Level.ALL else status.loss
            yield Label(kind, node, type_text(value), loss)


def heading(trace: Trace, story: str) -> list[str]:
    """What the types in a function rest on. `story` names their scenario, if they are of one."""
    given = arguments_text(trace, every=bool(story))
    if story:
        return [f"{given}, {story}" if given else story]
    return [text for text in (given and f"inferred {given}", requirements(trace.outcome)) if text]


def arguments_text(trace: Trace, *, every: bool) -> str:
    """The arguments of known rank: `every` one, or those that no annotation has given it."""
    return ", ".join(
        f"{parameter.arg}: {type_text(value)}"
        for parameter in parameters_of(trace.unit)
        if has_rank(value := trace.arguments.get(parameter))
        and (every or parameter.annotation is None or is_inferred(value))
    )


def requirements(outcome: Outcome) -> str:
    conditions = dict.fromkeys(_condition(*pair) for pair in outcome.requirements)
    return f"requires {', '.join(conditions)}" if conditions else ""


def holds_tensor(value: Value) -> bool:
    if isinstance(value, List | Repeat):
        return holds_tensor(value.items)
    return any(map(holds_tensor, value)) if isinstance(value, tuple) else is_tensor(value)


def type_text(value: Value, *, in_full: bool = False) -> str:
    if isinstance(value, Choice):
        options = sorted(value.options, key=lambda option: option is None)
        return " | ".join(dict.fromkeys(type_text(option, in_full=in_full) for option in options))
    if isinstance(value, tuple | List):
        items = value if isinstance(value, tuple) else value.items
        texts = [type_text(item, in_full=in_full) for item in items]
        inside = (
            f"{texts[0]} * {len(texts)}" if texts[2:] and len({*texts}) == 1 else ", ".join(texts)
        )
        return f"({inside})" if isinstance(value, tuple) else f"[{inside}]"
    if isinstance(value, Repeat):
        return ", ".join([*(type_text(item, in_full=in_full) for item in value.items), "..."])
    text = "unknown" if is_open(value) else describe(value, NO_FACTS, in_full=in_full)
    return "Tensor" if text == repr(Tensor()) else text


def _condition(left: Dim, right: Dim) -> str:
    for atom in left.atoms:
        if isinstance(atom, Compound) and left == right // atom.right * atom.right:
            dividend, divisor = (
                f"{side}" if side.symbol or side.constant else f"({side})"
                for side in (right, atom.right)
            )
            return f"{dividend} % {divisor} == 0"
    if repr(left) == repr(right):  # A dim and a constructor's parameter can share a name.
        return f"{left} == the constructor's {right}"
    return f"{left} == {right}"
