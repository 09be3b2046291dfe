"""What `coverage` counts of a function."""

from collections.abc import Iterator
from typing import NamedTuple

from gradtyped.checker.insight.evidence import Level, has_rank, stand_ins
from gradtyped.checker.insight.tracing import Loss, Trace, parameters_of
from gradtyped.checker.sizes.dims import Kind, Symbol
from gradtyped.checker.uses.units import Def


class Counted(NamedTuple):
    """A known shape counts as `ranked` though it has a named run, such as `*batch`."""

    level: Level
    ranked: bool
    loss: Loss | None


def counted(trace: Trace) -> Iterator[Counted]:
    """One for each tensor expression. A name merely given to an unknown size is no knowledge."""
    given = {parameter.arg for parameter in parameters_of(trace.unit)}
    for node in trace.tensors:
        status, value = trace.statuses[node], trace.outcome.observed.get(node)
        named = (symbol for symbol in stand_ins(value) if not _is_given(symbol, given))
        if status.level is not Level.ALL:
            yield Counted(status.level, has_rank(value), status.loss)
        elif (symbol := next(named, None)) is None:
            yield Counted(Level.ALL, True, None)
        elif symbol.kind is Kind.INPUT and isinstance(unit := trace.unit, Def):
            loss = Loss(f"the inferred input of {unit.name}", unit.lineno)
            yield Counted(Level.PART, has_rank(value), loss)
        else:
            yield Counted(Level.PART, has_rank(value), Loss(f"the size {symbol.name}", node.lineno))


def last_loss(trace: Trace) -> Loss | None:
    """What the function's result is unknown for."""
    returned = (trace.statuses[node] for node, kind in trace.results.items() if kind == "return")
    return next((status.loss for status in returned if status.loss), None)


def _is_given(symbol: Symbol, parameters: set[str]) -> bool:
    """Whether the size is an argument or a setting, such as `n` or `config.width`."""
    name = symbol.name or ""
    return symbol.kind is not Kind.INPUT and (name in parameters or not name.isidentifier())
