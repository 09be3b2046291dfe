"""Checking one function on its own, for whatever its callers may give it."""

import ast
from collections.abc import Callable

from gradtyped.checker.interpreter import (
    construction,
    expressions,
    functions,
    hint_reader,
    matching,
    relevance,
    symbolic,
)
from gradtyped.checker.judging import moving
from gradtyped.checker.sizes.dims import Kind
from gradtyped.checker.source.effects import combined
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.forgetting import forget_attributes
from gradtyped.checker.state.records import Free, Moves
from gradtyped.checker.state.run import Frame, Run
from gradtyped.checker.uses import examples, variations
from gradtyped.checker.uses.drafts import attach_drafts
from gradtyped.checker.uses.inference import Inference
from gradtyped.checker.uses.trials import Trial
from gradtyped.checker.uses.units import Outcome
from gradtyped.checker.values.core import External, Instance, Keywords, Made, Unknown, Value
from gradtyped.checker.values.definitions import Class, Function, ModeSwitch, Scope
from gradtyped.checker.values.traversal import has_a_stated_shape

# Any other decorator may switch gradients off or autocast on.
_PLAIN_DECORATORS = ("builtins.", "functools.", "typing.", "jaxtyping.", "beartype.", "gradtyped")
_GRAD_SWITCHES = frozenset({"no_grad", "inference_mode", "set_grad_enabled"})
# The steps for a method or a helper without shapes. Scenarios and callers follow it further.
UNANNOTATED_BUDGET = 1200

Receiver = Callable[[Class], Value]


def check(
    run: Run,
    function: Function,
    outcome: Outcome,
    receiver: Receiver | None,
    case: Keywords,
    *,
    is_preset: bool = False,
) -> None:
    """A preset is run with its defaults. A constructor leaves its object on the heap."""
    values, frame = enter(run, function, receiver, case, is_preset=is_preset), run.frame
    outcome.function, run.seen.given_the_cpu = function, outcome.given_the_cpu
    if is_preset or function.is_constructor:
        if isinstance(built := frame.receiver, Instance) and function.owner:
            built.made = construction.made_from(function.owner, function, values)
        start = len(run.findings)
        try:
            result = run.settled(functions.run_body(run, frame, values))
        finally:
            for finding in (found := run.findings[start:]):
                finding.values = values
            attach_drafts(run, function, Trial(found, failed=True))
        if is_preset and isinstance(result, Instance) and result.made:
            named = {name: v for name, v in values.items() if name in function.keyword_names}
            result.made = result.made._replace(alias=Made(function, (), named))
        outcome.followed = not run.over_budget and has_a_stated_shape(result)
        outcome.requirements = run.facts.equations(frame.mark) if run.watch else []
    else:
        _infer(run, function, values, outcome)


def enter(
    run: Run,
    function: Function,
    receiver: Receiver | None,
    case: Keywords | None = None,
    *,
    is_preset: bool = False,
) -> Keywords:
    """Give the run a frame for the function, and each open parameter its most general value."""
    decorators = [expressions.evaluate(run, node) for node in function.decorators]
    values = _receiver(run, function, decorators, receiver)
    frame = Frame(Scope(function.module, function.closure), function, 0)
    run.start_over(frame)
    frame.receiver = next(iter(values.values()), None)
    examples.take_defaults(run, function.module)
    given = examples.with_fixtures(run, function, dict(case or {}))
    values |= {name: given[name] for name in function.positional if name in given}
    is_building, run.given.is_scenario = function.is_constructor or is_preset, is_preset
    inventor = symbolic.Inventor(
        run, values, Kind.CONSTRUCTOR if is_building else Kind.ARGUMENT, uses_defaults=is_preset
    )
    if function.is_constructor and function.owner:
        inventor.build(function.owner)
    values = inventor.arguments(function)
    if recall := run.given.recall:
        bound = (each for each in function.parameters if each.arg in values)
        values |= {each.arg: recall(run, each, values[each.arg]) for each in bound}
    frame.matcher = matching.Matcher(run, values)
    with run.capturing():
        frame.matcher.conform_arguments(function, hint_reader.of_function(run, function))
    _enter_mode(run, function, decorators)
    run.given.moves = Moves.NOTHING if is_preset else moving.in_function(function)
    is_a_part = function.owner or _is_a_helper(run, function)
    if is_a_part and not (has_shapes(run, function) or _imports_shapes(function.module)):
        run.budget = UNANNOTATED_BUDGET
    run.steps, frame.mark = 0, run.heap.mark()
    return values


def has_shapes(run: Run, function: Function) -> bool:
    return any(hint.has_shape for hint in hint_reader.of_function(run, function).values())


def _is_a_helper(run: Run, function: Function) -> bool:
    """Unlike a program, it takes its tensors from a caller, and builds no model."""
    hints = hint_reader.of_function(run, function)
    return any(hint.has_tensor for hint in hints.values()) and not relevance.builds(run, function)


def _imports_shapes(module: Module) -> bool:
    return not module.index.packages.isdisjoint(("jaxtyping", "gradtyped"))


def is_expected_to_fail(function: Function) -> bool:
    marks = (ast.unparse(getattr(node, "func", node)) for node in function.decorators)
    is_marked = any(
        mark.endswith(("xfail", "expectedFailure", ".skip", "raises")) for mark in marks
    )
    return is_marked or function.name in function.module.index.whole.expected_to_fail


def _infer(run: Run, function: Function, values: Keywords, outcome: Outcome) -> None:
    frame = run.frame

    def call(arguments: Keywords) -> Value:
        frame.scope = Scope(function.module, function.closure)
        return functions.run_body(run, frame, arguments)

    free = Free.INPUTS if frame.is_of_a_model else Free.NOTHING
    free = Free.ALL if function.is_forward else free
    run.given.free = Free.NOTHING if has_shapes(run, function) else free
    trial = Inference(run, function, values, call).best()
    if passing := trial.passing:
        trial.findings += variations.of_batch(run, call, passing)
        if (
            isinstance(model := frame.receiver, Instance)
            and run.given.moves
            and model.cls.is_module
        ):
            trial.findings += variations.of_precision(run, call, passing, model)
    attach_drafts(run, function, trial)
    outcome.findings += trial.findings
    outcome.revealed |= trial.revealed
    outcome.observed |= trial.observed
    outcome.requirements, outcome.followed = trial.requirements, trial.followed


def _receiver(
    run: Run, function: Function, decorators: list[Value], receiver: Receiver | None
) -> Keywords:
    cls, paths = function.owner, {getattr(decorator, "path", None) for decorator in decorators}
    if not (cls and receiver and function.positional) or "builtins.staticmethod" in paths:
        return {}
    if "builtins.classmethod" in paths or function.name.endswith(("__new__", "subclass__")):
        return {function.positional[0]: Unknown()}
    if function.is_constructor:
        return {function.positional[0]: construction.blank(run, cls)}
    if isinstance(built := receiver(cls), Instance):
        # A constructor's helper has run already, and need not take what it has left.
        own = combined([m for m in cls.effects if f"{cls.name}.{m[0]}" == function.name])
        forget_attributes(run, built, own.rebinds - cls.later_effects.rebinds)
    return {function.positional[0]: built}


def _enter_mode(run: Run, function: Function, decorators: list[Value]) -> None:
    whole = function.module.index.whole
    name = getattr(function.node, "name", "")
    if any(path[-1] == name for path in whole.calls) and name != "forward":
        # Its callers here are followed into it, in the modes that they set.
        outside = {path[-1] for path in whole.calls - function.syntax.calls}
        grad = None if outside & _GRAD_SWITCHES else run.mode.grad
        run.mode = run.mode._replace(grad=grad, autocast="autocast" in outside)
    for decorator in decorators:
        if isinstance(decorator, ModeSwitch):
            run.mode = decorator.applied_to(run.mode)
        elif type(decorator) is not External or not decorator.path.startswith(_PLAIN_DECORATORS):
            run.mode = run.mode._replace(grad=None, autocast=True)
