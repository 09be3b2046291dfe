"""One run of a function on symbolic arguments, and what it shows of their axes."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from gradtyped.checker.insight.signatures import layouts, naming, remarks
from gradtyped.checker.insight.signatures.forms import ArrayForm, Form, besides_none
from gradtyped.checker.interpreter import functions
from gradtyped.checker.interpreter.watching import Watch
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.facts import Facts
from gradtyped.checker.state.findings import Doubt
from gradtyped.checker.state.records import Inquiry
from gradtyped.checker.state.run import Run
from gradtyped.checker.uses.trials import attempt
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import Choice, Keywords, List, Record, Repeat, Unknown, Value
from gradtyped.checker.values.definitions import Function, Scope
from gradtyped.checker.values.tensors import INPUT_DEVICE, Tensor, Traits


@dataclass
class Probe:
    """Every size in it is solved by what holds on all the paths that return."""

    returned: bool = False
    # The codes of the errors on the way.
    errors: set[Code] = field(default_factory=set)
    result: Value = field(default_factory=Unknown)
    shapes: dict[ArrayForm, Shape] = field(default_factory=dict)
    arguments: dict[str, Shape] = field(default_factory=dict)
    # The name that the function has for a size, the one that a callee has, and its paths.
    names: dict[Dim, str] = field(default_factory=dict)
    callee_names: dict[Dim, str] = field(default_factory=dict)
    paths: dict[Dim, list[str]] = field(default_factory=dict)
    # The usual name, by the layers that it goes through.
    roles: dict[Dim, str] = field(default_factory=dict)
    # The names of the dim strings that the function has already.
    declared: dict[Dim, str] = field(default_factory=dict)
    declared_runs: dict[Shape, str] = field(default_factory=dict)
    # The axes that a layer takes as its batch.
    batches: set[Dim] = field(default_factory=set)
    # The shapes of the arguments that it has given to the project's functions.
    passed: list[tuple[Function, str, Shape]] = field(default_factory=list)
    # The sizes that some calls need to be equal, as a loop over layers does that may have none.
    ties: list[tuple[Dim, Dim]] = field(default_factory=list)


class WatchedFacts(Facts):
    """Keeps the equations of the paths that do run, which a join with other paths forgets."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.heap)
        self._run = run
        self.ties: list[tuple[Dim, Dim]] = []

    def assume_equal(self, a: Dim, b: Dim) -> bool:
        a, b = self.size(a), self.size(b)
        if self._run.doubt <= Doubt.SOME_CALLS and (a - b).is_known:
            self.ties.append((a, b))
        return super().assume_equal(a, b)


def value_of(run: Run, form: Form, shapes: Mapping[ArrayForm, Shape], *, given: bool) -> Value:
    """With `given`, what is optional is there."""
    if isinstance(form, ArrayForm):
        if form.is_numpy:
            return Array(shapes[form], form.dtypes)
        return Tensor(shapes[form], form.dtypes, Traits(INPUT_DEVICE))
    if isinstance(form, str) or form.kind == "dict":
        return Unknown()
    parts = tuple(value_of(run, part, shapes, given=given) for part in form.parts)
    if form.kind == "optional":
        return parts[0] if given else Choice((None, *parts), free=True)
    return parts if form.kind == "tuple" else List(run.heap, (Repeat(parts),))


def probe(
    run: Run,
    function: Function,
    values: Keywords,
    shapes: Mapping[ArrayForm, Shape],
    assumed: Sequence[tuple[Dim, Dim]] = (),
    *,
    reads_names: bool = False,
) -> Probe:
    found, frame = Probe(), run.frame
    assert isinstance(run.facts, WatchedFacts)
    run.facts.ties = found.ties

    def call(arguments: Keywords) -> Value:
        frame.scope = Scope(function.module, function.closure)
        for a, b in assumed:
            run.facts.assume_equal(a, b)
        frame.mark = run.heap.mark()
        result = functions.run_body(run, frame, arguments)
        found.result = _solved(run, result)
        found.shapes = {form: _solved_shape(run, shape) for form, shape in shapes.items()}
        found.ties = [(a, b) for a, b in found.ties if run.facts.size(a) != run.facts.size(b)]
        if reads_names:
            _read_names(run, function, values, found)
            found.passed = [*_passed(run)]
            axes = (size for shape in shapes.values() for size in plain(shape))
            is_batch = (d for d in axes if run.facts.store.get((d.symbol, str)) == "batch")
            found.batches = {*map(run.facts.size, is_batch)}
        return result

    run.watch = Watch(calls={}) if reads_names else None
    # While something is sought, layers tell which axis they take as their batch.
    trial = attempt(run, call, values, Inquiry(sought=object()))
    run.watch = None
    errors = {finding.code for finding in trial.errors} & {Code.SHAPE, Code.DTYPE}
    if trial.failed:
        return Probe(errors=errors)
    found.returned, found.errors, found.arguments = True, errors, trial.shapes
    return found


def _read_names(run: Run, function: Function, values: Keywords, found: Probe) -> None:
    assert run.watch
    observed, callees = run.watch.observed, [c.observed for c in (run.watch.calls or {}).values()]
    tensors = {name: besides_none(run.resolve(value)) for name, value in values.items()}
    shapes = {n: _solved_shape(run, t.shape) for n, t in tensors.items() if isinstance(t, Tensor)}
    remarked = remarks.remarked(function, observed, shapes, found.result)
    for names, pairs in (
        (found.names, chain(naming.names_in(observed), remarked)),
        (found.callee_names, chain.from_iterable(map(naming.names_in, callees))),
        (found.roles, chain.from_iterable(map(layouts.usual_names, [observed, *callees]))),
    ):
        for size, name in pairs:
            if naming.is_a_name(name):
                names.setdefault(run.facts.size(size), name)
    for name, value in values.items():
        value = run.resolve(value)
        if isinstance(value, Dim):
            found.paths.setdefault(run.facts.size(value), []).append(name)
        elif value is run.frame.receiver and not function.name.endswith("init__"):
            for size, path in naming.attribute_paths(run, value, name):
                # What the function assigns is not yet there when its arguments are checked.
                if tuple(path.split("."))[:2] not in function.syntax.writes:
                    found.paths.setdefault(run.facts.size(size), []).append(path)
    if matcher := run.frame.matcher:
        found.declared = {run.facts.size(size): name for name, size in matcher.sizes.items()}
        found.declared_runs = {_solved_shape(run, s): name for name, s in matcher.runs.items()}


def _passed(run: Run) -> Iterator[tuple[Function, str, Shape]]:
    """A parameter has its argument's value where it is first read, unless that is too late."""
    assert run.watch
    for call in (run.watch.calls or {}).values():
        waiting = {parameter.arg for parameter in call.function.parameters}
        for node, value in call.observed.items():
            if isinstance(node, ast.Name) and node.id in waiting:
                waiting.remove(node.id)
                if isinstance(node.ctx, ast.Load) and isinstance(value, Tensor):
                    yield call.function, node.id, _solved_shape(run, value.shape)


def _solved_shape(run: Run, shape: Shape) -> Shape:
    return tuple(run.facts.size(d) if isinstance(d, Dim) else d for d in run.facts.shape(shape))


def _solved(run: Run, value: Value) -> Value:
    """A copy that outlasts the run. A list becomes a `Repeat` of its items."""
    value = run.resolve(value)
    if isinstance(value, Tensor):
        return value.with_shape(_solved_shape(run, value.shape))
    if isinstance(value, Array):
        return Array(_solved_shape(run, value.shape), value.dtype)
    if isinstance(value, Choice) and (only := besides_none(value)) is not value:
        return Choice((None, _solved(run, only)))
    if isinstance(value, List | Repeat):
        return Repeat(tuple(_solved(run, item) for item in value.items))
    if isinstance(value, tuple) and not isinstance(value, Record):
        return tuple(_solved(run, item) for item in value)
    return value
