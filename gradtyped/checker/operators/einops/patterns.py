"""Reading einops patterns, and the arrays that they describe."""

import re
from typing import NamedTuple

from gradtyped.checker.operators.einsum import ELLIPSIS, spread
from gradtyped.checker.operators.op import Op
from gradtyped.checker.sizes.shapes import Shape, Variadic
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Unknown, Value, place_of
from gradtyped.checker.values.tensors import Tensor


class Side(NamedTuple):
    """One side of a pattern, as a group of names for each axis. A number is its own name."""

    text: str
    groups: list[tuple[str, ...]]
    # The position of an ellipsis that is not in parentheses.
    run_at: int | None

    @property
    def names(self) -> list[str]:
        return [name for group in self.groups for name in group]

    def spread(self, op: Op, tensor: Tensor) -> list[Shape]:
        """The tensor's axes under each group."""
        return spread(op, tensor, len(self.groups), self.run_at, self.text)


def paths(name: str) -> tuple[str, str]:
    return f"einops.{name}", f"einops.einops.{name}"


def parse_sides(op: Op, pattern: str) -> tuple[Side, Side]:
    left, right = split_at_arrow(op, pattern)
    return parse(op, left), parse(op, right)


def split_at_arrow(op: Op, pattern: str) -> tuple[str, str]:
    if pattern.count("->") != 1:
        op.fail(Code.SHAPE, "needs one -> in the pattern '{}'", pattern)
    left, right = pattern.split("->")
    return left, right


def parse(op: Op, text: str, *, underscore: bool = False, repeats: bool = False) -> Side:
    text = text.strip(" ")
    groups: list[tuple[str, ...]] = []
    run_at = None
    for bracketed, bare in re.findall(r"\(([^()]*)\)|([^ ()]+|[()])", text.replace("…", ELLIPSIS)):
        if bare in ("(", ")"):
            op.fail(Code.SHAPE, "has unbalanced or nested parentheses in '{}'", text)
        if bare == ELLIPSIS:
            run_at = len(groups)
        names = filter(None, (bare or bracketed).split(" "))
        groups.append(tuple(name for name in names if name.lstrip("0") != "1"))
    side = Side(text, groups, run_at)
    for name in side.names:
        if name.isdecimal() or (underscore and name == "_"):
            continue
        if name != ELLIPSIS:
            check_name(op, name, text)
        if side.names.count(name) > 1 and (name == ELLIPSIS or not repeats):
            op.fail(Code.SHAPE, "repeats the axis {} in '{}'", name, text)
    return side


def check_name(op: Op, name: str, text: str) -> None:
    if not name.isidentifier() or name != name.strip("_"):
        op.fail(Code.SHAPE, "has {} in '{}', which cannot name an axis", repr(name), text)


def like(op: Op, given: Value, result: Tensor) -> Value:
    """An unknown input may be another library's array, so its result is a shape and no more."""
    if isinstance(op.run.resolve(given), Tensor):
        return result
    array = Unknown(place=place_of(op.run.resolve(given)))
    (run,) = array.as_tensor().shape
    assert isinstance(run, Variadic)
    op.facts.assume_run(run, result.shape)
    return array
