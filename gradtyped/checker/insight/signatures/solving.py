"""Finding the dim strings of one function, once it is known which of its values are arrays."""

from collections.abc import Sequence

from gradtyped.checker.insight.signatures import forms
from gradtyped.checker.insight.signatures.forms import MANY, ArrayForm, Form, Group, arrays_in
from gradtyped.checker.insight.signatures.probing import Probe, probe, value_of
from gradtyped.checker.insight.signatures.seen import SeenCall
from gradtyped.checker.insight.signatures.sharing import Names
from gradtyped.checker.insight.signatures.slots import Places, Slot
from gradtyped.checker.insight.signatures.wording import Wording
from gradtyped.checker.sizes.dims import Dim, Kind, Symbol
from gradtyped.checker.sizes.shapes import (
    Shape,
    Variadic,
    plain,
    rank_of,
    unknown_dims,
    unknown_shape,
)
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Keywords, Repeat, Value
from gradtyped.checker.values.definitions import Function

_NOT_ALWAYS = ("optional", *MANY)


class Solver:
    """`values` are the most general arguments. Those named in `arguments` get narrower ones."""

    def __init__(
        self, run: Run, function: Function, values: Keywords, arguments: dict[str, Form]
    ) -> None:
        self.run = run
        self.function = function
        self.values = values
        self.arguments = arguments
        # Off for a run that only asks whether the function takes its arguments.
        self.reads_names = True
        self.arrays = [array for form in arguments.values() for array in arrays_in(form)]
        self.certain = [a for f in arguments.values() for a in arrays_in(f, skipping=_NOT_ALWAYS)]

    def solve(
        self, may_stretch: set[tuple[ArrayForm, int]] | None = None, *, is_bold: bool = False
    ) -> Probe:
        """Run on a new symbol for each axis of each array's `shape`.

        A broadcast does not tie the axes in `may_stretch`, since they may be 1. None means all.
        If it `is_bold`, a tie on a path that only some calls take holds for all.
        """
        shapes: dict[ArrayForm, Shape] = {}
        # An equation is solved for its newest symbol, which should be an optional argument's.
        for array in sorted(self.arrays, key=lambda array: array not in self.certain):
            shapes[array] = tuple(
                Variadic()
                if isinstance(axis, Variadic)
                else Dim.varying()
                if _is_ragged(array, position)
                else Dim.unknown(minimum=1)
                if may_stretch is None or (array, position) in may_stretch
                else Dim({(Symbol(None, Kind.INPUT, 1, object()),): 1})
                for position, axis in enumerate(array.shape)
            )
        found = self.probe(shapes)
        own = {s for array in self.certain for d in plain(shapes[array]) for s in d.symbols}
        ties = [tie for tie in found.ties if is_bold and _ties_one_of(own, *tie)]
        if ties and (tied := self.probe(shapes, ties)).returned and not tied.errors:
            found = tied
        else:
            ties = []
        if found.returned and len(self.certain) < len(self.arrays):
            # What ties an optional argument holds only on the paths that use it.
            others = {a: shape for a, shape in shapes.items() if a not in self.certain}
            given = self.probe(shapes, ties, given=True)
            if given.returned:
                found = self.probe(shapes | {a: given.shapes[a] for a in others}, ties)
                found.names, found.roles = given.names | found.names, given.roles | found.roles
        found.shapes = shapes | found.shapes
        return found

    def probe(
        self,
        shapes: dict[ArrayForm, Shape],
        ties: Sequence[tuple[Dim, Dim]] = (),
        *,
        given: bool = False,
    ) -> Probe:
        values = dict(self.values)
        for name, form in self.arguments.items():
            if form == "int":
                values[name] = self.values[name] = _as_int(name, self.values[name])
            else:
                values[name] = value_of(self.run, form, shapes, given=given)
        return probe(self.run, self.function, values, shapes, ties, reads_names=self.reads_names)

    def word(self, found: Probe, slots: Sequence[Slot], calls: Sequence[SeenCall]) -> Names:
        def can_read(path: str) -> bool:
            if "." not in path and (path,) in self.function.syntax.writes:
                return False
            return all(path in call.sizes for call in calls)

        for array in self.arrays:
            array.shape = found.shapes[array]
        taken = Places(self.run, self.function).dim_names
        return Wording(self.function, found, can_read, taken).fill(slots)


def attach(form: Form, values: Sequence[Value]) -> None:
    """Give the arrays of a result their shapes: the checker's, where it has one for all."""
    values = [forms.besides_none(value) for value in values]
    if isinstance(form, ArrayForm):
        shapes = {forms.shape_of(value) for value in values}
        shape = shapes.pop() if len(shapes) == 1 else None
        form.shape = _at_ranks(unknown_shape() if shape is None else shape, form.ranks)
    elif isinstance(form, Group) and form.kind == "optional":
        attach(form.parts[0], values)
    elif isinstance(form, Group) and form.kind == "tuple":
        fits = all(isinstance(v, tuple) and len(v) == len(form.parts) for v in values)
        for position, part in enumerate(form.parts):
            attach(part, [v[position] for v in values if fits and isinstance(v, tuple)])
    elif isinstance(form, Group):
        attach(form.parts[0], [item for value in values for item in _items(value)])


def _items(value: Value) -> list[Value]:
    items = value.items if isinstance(value, Repeat) else value
    if not isinstance(items, tuple):
        return [None]
    return [part for item in items for part in (_items(item) if type(item) is Repeat else [item])]


def _at_ranks(shape: Shape, ranks: set[int]) -> Shape:
    """A run that had one length in all calls is spelled out."""
    if len(ranks) != 1 or rank_of(shape) is not None:
        return shape
    at = next(position for position, axis in enumerate(shape) if isinstance(axis, Variadic))
    return (*shape[:at], *unknown_dims(min(ranks) - len(shape) + 1), *shape[at + 1 :])


def _ties_one_of(axes: set[Symbol], a: Dim, b: Dim) -> bool:
    """Not to a number: a branch such as `if n == 1` says nothing of the other calls."""
    return (a.symbol in axes or b.symbol in axes) and a.constant is None and b.constant is None


def _is_ragged(array: ArrayForm, position: int) -> bool:
    """Whether the elements of one list have differed in this axis."""
    if len(array.ranks) != 1 or rank_of(array.shape) is None:
        return False
    sizes = {(call, shape[position]) for call, shape in array.seen}
    return len(sizes) > len({call for call, _ in sizes})


def _as_int(name: str, value: Value) -> Value:
    is_ready = isinstance(value, Dim) and value.is_known
    return value if is_ready else Dim.named(name, Kind.ARGUMENT, object(), minimum=0)
