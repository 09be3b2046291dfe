"""Calling a model that has been built, on inputs that are inferred."""

import ast
from collections.abc import Iterator

from gradtyped.checker.interpreter import calls, construction, lifetimes, symbolic
from gradtyped.checker.sizes.dims import Kind
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.records import Free
from gradtyped.checker.state.run import Run
from gradtyped.checker.uses import variations
from gradtyped.checker.uses.drafts import attach_drafts
from gradtyped.checker.uses.inference import Inference, as_mask
from gradtyped.checker.uses.trials import Trial
from gradtyped.checker.values.core import Choice, Instance, Keywords, Unknown, Value
from gradtyped.checker.values.definitions import Class, Function
from gradtyped.checker.values.tensors import Tensor


def forward_of(cls: Class) -> ast.AST | None:
    """The code that a scenario of the class would reach, if there is any."""
    for base in cls.mro:
        if base is None or "forward" in base.bindings.by_name:
            node = base and not base.module.is_stub and base.bindings.only("forward")
            if isinstance(node, ast.FunctionDef):
                return node
            return cls.node if _is_sequence(cls) else None
    return None


def checked(run: Run, model: Value, usual: Trial | None = None) -> Trial:
    """`usual` is for a model with one option changed. Any other has its call varied too."""
    assert isinstance(model, Instance)
    function = construction.written_method(run, model.cls, "forward")
    is_read = function and (not function.module.is_stub or _is_sequence(model.cls))
    if not (function and function.has_body and is_read):
        return Trial()
    mark = run.heap.mark()
    lifetimes.forget_set_up(run, model, run.frame.module)
    run.seen.spent += run.heap.mark() - mark  # Copies of layers take few steps, but much time.
    run.given.free = max(run.given.free, Free.INPUTS)
    trial = _trial(run, model, function, set(), usual)
    own = (f for f in trial.findings if f.code is Code.SHAPE and not f.change)
    if any(finding.is_in_a_layer or usual or _is_for_want_of_an_input(finding) for finding in own):
        # As a `context_dim` that differs from `dim` calls for the optional `context`.
        trial = next(_with_optional_inputs(run, model, function), trial)
    run.heap.undo(mark)
    return trial


def _is_for_want_of_an_input(finding: Finding) -> bool:
    """Whether it lies under a test of an optional argument."""
    site = finding.chain[-1]
    if site.function is None:
        return False
    optional = {name for name, value in site.function.defaults.items() if value is None}
    return any(
        node.lineno <= site.node.lineno <= (node.end_lineno or 0)
        and any(getattr(part, "id", None) in optional for part in ast.walk(node.test))
        for node in ast.walk(site.function.node)
        if isinstance(node, ast.If)
    )


def _is_sequence(cls: Class) -> bool:
    return any(base.path == "torch.nn.modules.container.Sequential" for base in cls.known_mro)


def _with_optional_inputs(run: Run, model: Instance, function: Function) -> Iterator[Trial]:
    """The calls that pass once they are given one optional tensor, or all of them."""
    names = *function.positional[2:], *(a.arg for a in function.node.args.kwonlyargs)
    tensors: set[str] = set()
    for name in (name for name in names if function.defaults.get(name, 0) is None):
        trial = _trial(run, model, function, {name})
        given = trial.values[name]
        if isinstance(given, Tensor) or (isinstance(given, Unknown) and given.was_used_as_tensor):
            tensors.add(name)
            yield from [trial] * trial.passes
    if len(tensors) > 1 and (trial := _trial(run, model, function, tensors)).passes:
        yield trial


def _trial(
    run: Run, model: Instance, function: Function, given: set[str], usual: Trial | None = None
) -> Trial:
    """Optional arguments are left out, but for the first and those `given`."""
    spec, mark = function.node.args, run.heap.mark()
    receiver, *positional = function.positional or [""]
    defaults = {n: v for n, v in function.defaults.items() if n not in (*given, *positional[:1])}
    values = symbolic.Inventor(run, {receiver: model, **defaults}, Kind.ARGUMENT).arguments(
        function
    )
    for name in positional[:1]:
        if isinstance(choice := values[name], Choice):
            values[name] = choice.options[-1]
        _as_main_input(values[name])
    values |= {name: as_mask(Unknown(name)) for name in given}
    for name in {*positional, *given} - defaults.keys():
        if isinstance(values[name], Unknown):
            run.facts.learn((values[name], None), True)

    def call(values: Keywords) -> Value:
        by_name = {a.arg: values[a.arg] for a in spec.kwonlyargs if a.arg not in defaults}
        leading = [name for name in positional if name not in function.defaults]
        by_name |= {n: values[n] for n in positional if n not in leading and n not in defaults}
        rest = values[spec.vararg.arg] if spec.vararg and not positional else ()
        assert isinstance(rest, tuple)
        return calls.call(run, model, (*(values[name] for name in leading), *rest), by_name)

    own = {name: value for name, value in values.items() if name not in defaults}
    inference = Inference(run, function, own, call, is_caller=True)
    earlier = usual and usual.passing
    inference.needs_a_batch = bool(earlier and earlier.has_a_batch)
    trial = (earlier and inference.as_in(earlier)) or inference.best(stops=True)
    if usual is None and not given and (passing := trial.passing):
        trial.findings += variations.of_batch(run, call, passing)
        trial.findings += variations.of_precision(run, call, passing, model)
    attach_drafts(run, function, trial)
    run.heap.undo(mark)
    return trial


def _as_main_input(value: Value) -> None:
    """Its named axes are held to the rules for inferred ones, so that naming them loses nothing."""
    sizes = plain(value.shape) if isinstance(value, Tensor) else ()
    for position, size in enumerate(sizes):
        if (symbol := size.symbol) and symbol.kind is Kind.ARGUMENT:
            symbol.kind, symbol.is_batch = Kind.INPUT, not position and len(sizes) > 1
