"""A use passes, and fails once one free choice changes. The passing one is the evidence."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gradtyped.checker.sizes.dims import Kind
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Doubt, Finding, Need, Note
from gradtyped.checker.state.records import Option
from gradtyped.checker.values.tensors import Tensor

if TYPE_CHECKING:
    from gradtyped.checker.uses.trials import Trial


def failures(changed: Trial, change: str, *, frees_a_size: bool = False) -> list[Finding]:
    """The author's own `assert` or `raise` turns the change down, which is no bug.

    Nor is a change that calls for other sizes, unless it frees a size or adds a weight.
    """
    found = [
        finding
        for finding in changed.findings
        if finding.code in (Code.SHAPE, Code.DTYPE)
        and not (finding.withdrawn or finding.need is Need.CONSENT)
        and finding.doubt < Doubt.UNKNOWN
        and (frees_a_size or not finding.is_by_chance)
    ][:1]
    found += [f for f in changed.findings if f.code is Code.DEVICE and f.is_about_moving]
    for finding in found:
        finding.change = change
    return found


def is_of_a_new_weight(finding: Finding, usual: list[Tensor]) -> bool:
    """Whether two weights disagree, of which the change has added one. It could have fitted."""
    sites = [size.origin for size, _ in finding.sizes]
    makers = [site.function.name if site and site.function else "" for site in sites]
    known = {size.origin for weight in usual for size in plain(weight.shape)}
    return all(name.endswith(".__init__") for name in makers) and not known.issuperset(sites)


def follows_from(finding: Finding, number: int) -> bool:
    """An int option may call for other lengths, and a rate with an int default stays below 1."""
    if any(type(argument) is int and argument == number for argument in finding.arguments):
        return True
    symbols = (symbol for _, solved in finding.sizes for symbol in solved.symbols)
    return any(symbol.kind is not Kind.CONSTRUCTOR for symbol in symbols)


def of_a_program(usual: list[Finding], changed: list[Finding], option: Option) -> list[Finding]:
    """What a program gains by one option. After a mistake of its own, nothing passes."""
    if any(finding.code in (Code.SHAPE, Code.DTYPE) and not finding.change for finding in usual):
        return []
    known = {finding.node for finding in usual}
    found = [f for f in changed if f.node not in known and f.need is not Need.CONSENT]
    for finding in found:
        finding.change = " ".join(option.words) or f"{option.name}: {option.value}"
    return found


def after_a_squeeze(changed: Trial, squeeze: Finding) -> list[Finding]:
    """What fails for a batch of one is the fault of the bare `squeeze` before it."""
    for failure in failures(changed, "a batch of one"):
        first = failure.chain[0]
        if failure.code is Code.SHAPE and failure.step >= squeeze.step:
            site = failure.chain[-1] if failure.module is first.module else first
            squeeze.notes = [Note("with a batch of one, ", site, f" {failure.message}")]
            squeeze.shows_as, squeeze.change = failure, failure.change
            squeeze.facts, squeeze.values = failure.facts, failure.values
            return [squeeze]
    return []
