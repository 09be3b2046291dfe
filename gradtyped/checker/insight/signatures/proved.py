"""A function's annotations from its code alone."""

from gradtyped.checker.insight.signatures import forms
from gradtyped.checker.insight.signatures.forms import ArrayForm, Form
from gradtyped.checker.insight.signatures.habits import Habits
from gradtyped.checker.insight.signatures.probing import probe
from gradtyped.checker.insight.signatures.sharing import Names
from gradtyped.checker.insight.signatures.slots import RETURN, Places, Slot
from gradtyped.checker.insight.signatures.solving import Solver, attach
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.run import Run
from gradtyped.checker.uses.inference import Inference
from gradtyped.checker.values.core import Keywords, Unknown
from gradtyped.checker.values.definitions import Function
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import ANY, BOOL, FLOAT, SIGNED, DTypes

_COMPLEX_WORDS = frozenset({"fft", "complex", "conj", "real", "imag", "polar", "view_as_real"})


def slots_of(
    run: Run, function: Function, values: Keywords, habits: Habits
) -> tuple[list[Slot], Names] | None:
    places = Places(run, function)
    bare = [name for name in function.annotations if places.slots(name, ArrayForm())]
    arguments = _arrays(run, function, values, habits, bare)
    ints: dict[str, Form] = {n: "int" for n, value in values.items() if isinstance(value, Dim)}
    solver = Solver(run, function, values, arguments | ints)
    for array in solver.arrays:
        array.dtypes = _dtypes(solver, array)
    found = solver.solve()
    if found.errors or not found.returned:
        return None
    result = None if function.is_deferred else habits.for_all_returns(forms.of_value(found.result))
    if result is not None:
        attach(result, [found.result])
        arguments[RETURN] = result
    slots = [slot for name, form in arguments.items() for slot in places.slots(name, form)]
    return slots, solver.word(found, slots, [])


def _arrays(
    run: Run, function: Function, values: Keywords, habits: Habits, bare: list[str]
) -> dict[str, Form]:
    """The arguments that are tensors on every path, each with the axes that the code needs."""
    inputs = Inference(run, function, values, lambda _: None).inputs
    shapes = probe(run, function, values, {}).arguments
    found: dict[str, Form] = {}
    for name in (parameter.arg for parameter in function.parameters):
        value, shape = values[name], shapes.get(name)
        if shape is None or name in habits.tested_for_type:
            continue
        is_main = function.name.endswith(".forward") and [name] == function.positional[1:2]
        is_used_so = name in inputs and name not in function.annotations
        if (isinstance(value, Tensor) and name in bare) or (
            isinstance(value, Unknown) and is_used_so and (plain(shape) or is_main)
        ):
            form = ArrayForm(shape=shape)
            may_be_none = name in habits.tested_for_none and name not in bare
            found[name] = forms.optional(form) if may_be_none else form
    return found


def _dtypes(solver: Solver, array: ArrayForm) -> DTypes:
    """The one kind of dtype that the code does not refuse, if there is just one."""
    if solver.function.syntax.words & _COMPLEX_WORDS:
        return ANY
    accepted = []
    for dtypes in FLOAT, SIGNED, BOOL:
        array.dtypes = dtypes
        if Code.DTYPE not in (found := solver.solve()).errors or found.returned:
            accepted.append(dtypes)
        if len(accepted) > 1:
            return ANY
    return accepted[0] if accepted else ANY
