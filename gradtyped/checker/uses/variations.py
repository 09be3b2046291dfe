"""A call that passes, tried again with one free choice changed."""

from collections.abc import Callable, Iterator

from gradtyped.checker.judging import neighbours
from gradtyped.checker.operators.promotion import FLOAT32, INEXACT
from gradtyped.checker.sizes.dims import Dim, Symbol
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.state.records import Inquiry
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import Targets
from gradtyped.checker.uses import numbers
from gradtyped.checker.uses.trials import Call, Trial, attempt
from gradtyped.checker.values.core import Instance, Keywords, Value
from gradtyped.checker.values.definitions import Autocast
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import FLOAT

Change = Callable[[Keywords], Keywords]


def precisions_of(module: Module, targets: Targets) -> tuple[str, ...]:
    """A file that names autocast means to meet it."""
    if targets.precisions is not None:
        return targets.precisions
    return ("autocast",) if "autocast" in module.index.whole.words else ()


def of_batch(run: Run, call: Call, passing: Trial) -> Iterator[Finding]:
    """A batch of one where a bare `squeeze` has met the batch, and of three for a loop over it."""
    tensors = (value for value in passing.values.values() if isinstance(value, Tensor))
    axes = {size.symbol for tensor in tensors for size in plain(tensor.shape)}
    tied = {s for symbols, _ in numbers.conditions_in(passing.facts or run.facts) for s in symbols}
    for batch in (symbol for symbol in axes - tied if symbol and symbol.is_batch):
        found = []
        if (squeeze := passing.inquiry.squeezed.get(batch)) is not None:
            changed = _again(run, call, passing, _with_size(run, batch, 1))
            found += neighbours.after_a_squeeze(changed, squeeze)
        if batch in run.seen.counted:
            changed = _again(run, call, passing, _with_size(run, batch, 3))
            found += neighbours.failures(changed, "a batch of three")
        if found and _again(run, call, passing, _with_size(run, batch, 2)).passes:
            yield from found


def of_precision(run: Run, call: Call, passing: Trial, model: Value) -> Iterator[Finding]:
    casts = run.seen.casts.get(model.cls.node, {}) if isinstance(model, Instance) else {}
    for precision in dict.fromkeys((*run.given.precisions, *casts)):
        changed = _again(run, call, passing, _in_precision(run, model, precision))
        if changed.findings:
            single = _again(run, call, passing, _in_precision(run, model, "float32"))
            for finding in neighbours.failures(changed, precision) if single.passes else ():
                finding.precision = precision
                yield finding


def _again(run: Run, call: Call, passing: Trial, change: Change) -> Trial:
    def changed_call(values: Keywords) -> Value:
        values = change(values)
        run.frame.mark = run.heap.mark()
        return call(values)

    watch, run.watch = run.watch, None
    try:
        changed = attempt(
            run, changed_call, passing.values, Inquiry(stops=True, has_long_axes=True)
        )
    finally:
        run.watch = watch
    changed.findings = [finding for finding in changed.findings if not finding.is_about_moving]
    return changed


def _with_size(run: Run, axis: Symbol, size: int) -> Change:
    def change(values: Keywords) -> Keywords:
        run.facts.assume_equal(Dim({(axis,): 1}), Dim.of(size))
        return values

    return change


def _in_precision(run: Run, model: Value, precision: str) -> Change:
    floats = FLOAT32 if precision == "autocast" else frozenset({precision})

    def cast(tensor: Tensor) -> Tensor:
        return tensor.with_dtype(tensor.dtype - INEXACT | floats)

    def change(values: Keywords) -> Keywords:
        for weight in registered_tensors(run, model):
            if weight.dtype <= FLOAT:
                run.replace(weight, cast(weight))
        if precision == "autocast":
            run.mode = run.mode._replace(autocast=Autocast("cuda", frozenset({"bfloat16"})))
        return {
            name: cast(value) if isinstance(value, Tensor) and value.dtype & FLOAT32 else value
            for name, value in values.items()
        }

    return change
