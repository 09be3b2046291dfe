"""A function's annotations from its code and from recorded calls.

The calls give ranks and dtypes. Only the code ties axes, and the sizes seen can only untie them.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence

from gradtyped.checker.insight.signatures import forms
from gradtyped.checker.insight.signatures.forms import ArrayForm, Form, Group, arrays_in
from gradtyped.checker.insight.signatures.habits import Habits
from gradtyped.checker.insight.signatures.refuting import drop_refuted
from gradtyped.checker.insight.signatures.seen import SeenCall
from gradtyped.checker.insight.signatures.sharing import Names
from gradtyped.checker.insight.signatures.slots import RETURN, Places, Slot
from gradtyped.checker.insight.signatures.solving import Solver, attach
from gradtyped.checker.interpreter import hint_reader
from gradtyped.checker.sizes.shapes import plain, unknown_dims, unknown_shape
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Choice, Keywords, Value
from gradtyped.checker.values.definitions import Function
from gradtyped.checker.values.hints import TensorHint
from gradtyped.checker.values.tensors import Tensor

Axes = set[tuple[ArrayForm, int]]


def slots_of(
    run: Run, function: Function, values: Keywords, habits: Habits, calls: Sequence[SeenCall]
) -> tuple[list[Slot], Names] | None:
    seen = {name: _form(name, calls, habits) for name in calls[0].values}
    declared = dict(_declared(run, function, seen))
    result = seen.pop(RETURN, forms.ANYTHING)
    places = Places(run, function)
    arguments, slots = _arguments(function, seen, habits, places)
    if not (slots or places.slots(RETURN, result)):
        return [], Names(function.module.path, function.node.lineno, declared=[*declared.values()])
    solver = Solver(run, function, values, arguments)
    _set_outlines(solver, habits)
    outlines = {array: array.shape for array in solver.arrays}
    # An axis that was always 1 may be there to broadcast, though hardly the very first.
    ones = _axes_of_one(solver.arrays, all) - {(array, 0) for array in solver.arrays[:1]}
    for may_stretch, is_bold in (ones, True), (_axes_of_one(solver.arrays, any), False):
        for array, outline in outlines.items():
            array.shape = outline
        found = solver.solve(may_stretch, is_bold=is_bold)
        returned = _result(places, result, found.result, habits)
        names = solver.word(found, [*slots, *returned], calls)
        arrays = [array for slot in (*slots, *returned) for array in arrays_in(slot.form)]
        names.declared = [*declared.values()]
        was_refuted = drop_refuted(arrays, calls, [a for n, a in declared.items() if n != RETURN])
        if found.returned and not was_refuted:
            break
    return [*slots, *returned], names


def _form(name: str, calls: Sequence[SeenCall], habits: Habits) -> Form:
    values = [(number, call.values.get(name, "Any")) for number, call in enumerate(calls)]
    return forms.of_seen(values, habits.tuple_lengths)


def _arguments(
    function: Function, seen: dict[str, Form], habits: Habits, places: Places
) -> tuple[dict[str, Form], list[Slot]]:
    """Those that get a symbolic value, and the places for their annotations."""
    arguments: dict[str, Form] = {}
    slots: list[Slot] = []
    for name, form in seen.items():
        annotation, default = function.annotations.get(name), function.default_nodes.get(name)
        defaults_to_none = isinstance(default, ast.Constant) and default.value is None
        if name in habits.tested_for_type:
            continue
        is_float = annotation is not None and "float" in ast.unparse(annotation)
        if form == "int" and not (is_float or defaults_to_none or name in habits.tested_for_none):
            arguments[name] = form
        if not any(arrays_in(form)) or (isinstance(default, ast.Constant) and not defaults_to_none):
            continue
        if defaults_to_none or (name in habits.tested_for_none and annotation is None):
            form = forms.optional(form)
        if fitting := places.slots(name, form):
            arguments[name] = form
            slots += fitting
    return arguments, slots


def _set_outlines(solver: Solver, habits: Habits) -> None:
    """Give each array its rank, or else a run between the axes that the code reads."""
    any_rank = {
        array
        for name, form in solver.arguments.items()
        for array in arrays_in(form)
        if len(array.ranks) > 1 or name in habits.tested_for_rank
    }
    for array in solver.arrays:
        array.shape = unknown_shape() if array in any_rank else unknown_dims(*array.ranks)
    shapes = solver.solve().shapes if any_rank else {}
    for array in any_rank:
        if plain(shapes[array]):
            array.shape = shapes[array]
        elif min(array.ranks) > 0 and len(array.ranks) > 1:
            array.shape = (*unknown_shape(), *unknown_dims(1))


def _axes_of_one(arrays: Sequence[ArrayForm], quantifier: Callable[[Iterable[bool]], bool]) -> Axes:
    return {
        (array, position)
        for array in arrays
        if len(array.ranks) == 1
        for position in range(*array.ranks)
        if quantifier(shape[position] == 1 for _, shape in array.seen)
    }


def _result(places: Places, seen: Form, value: Value, habits: Habits) -> list[Slot]:
    form = habits.for_all_returns(seen)
    if form is None or not any(arrays_in(form)) or (form := _widened(form, value)) is None:
        return []
    attach(form, [value])
    return places.slots(RETURN, form)


def _widened(form: Form, value: Value) -> Form | None:
    """Allow for the paths that the run did not take. None if they give something else."""
    only, inner = forms.besides_none(value), forms.required(form)
    if isinstance(only, Choice) and any(isinstance(option, tuple) for option in only.options):
        return None
    if isinstance(inner, Group) and inner.kind == "tuple":
        if isinstance(only, Tensor):
            return None
        if isinstance(only, tuple) and len(only) == len(inner.parts):
            parts = map(_widened, inner.parts, only)
            widened = Group("tuple", tuple(part or forms.ANYTHING for part in parts))
            form = widened if inner is form else forms.optional(widened)
    return forms.optional(form) if isinstance(value, Choice) and None in value.options else form


def _declared(
    run: Run, function: Function, seen: dict[str, Form]
) -> Iterator[tuple[str, ArrayForm]]:
    """The arrays that have dim strings already."""
    for name, hint in hint_reader.of_function(run, function).items():
        form = seen.get(name)
        if isinstance(hint, TensorHint) and hint.has_shape and isinstance(form, ArrayForm):
            yield name, ArrayForm(seen=form.seen, words=[axis.text for axis in hint.type.axes])
