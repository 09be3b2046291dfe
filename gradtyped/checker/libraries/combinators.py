"""How gradtyped's combinators pass a result and the side inputs to the next layer."""

from gradtyped.checker.interpreter import attributes, branches, calls, iteration, loops
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Choice,
    Instance,
    Items,
    Keywords,
    Repeat,
    Unknown,
    Value,
    is_exact,
)
from gradtyped.checker.values.definitions import Class, Function, Partial
from gradtyped.checker.values.stores import Variables
from gradtyped.checker.values.tensors import Tensor


@rule("gradtyped_stubs.in_order")
def in_order(op: Op, layers: Value, inputs: Value, side: Value) -> Value:
    run, keywords = op.run, iteration.entries_of(side)
    given = iteration.items_of(run, inputs)
    state = Variables()
    is_single = len(given) == 1 and is_exact(given)
    run.heap.write(state, None, given[0] if is_single else _Several(given))

    def feed(layer: Value) -> None:
        value = state[None]
        arguments = value.items if isinstance(value, _Several) else (value,)
        run.heap.write(state, None, _call_with(run, layer, arguments, keywords))

    loops.for_each(run, layers, feed)
    return given if isinstance(state[None], _Several) else state[None]


@rule("gradtyped_stubs.holds_modules")
def holds_modules(op: Op, value: Value) -> Value:
    """Whether it is known to be a tuple that stands for a `Stack`."""
    parts = _leaves(value) if isinstance(value, tuple) else []
    return any(isinstance(part, Instance) and part.cls.is_module for part in parts)


@rule("gradtyped_stubs.is_exactly")
def is_exactly(op: Op, value: Value, cls: Class) -> Value:
    return isinstance(value, Instance) and value.cls is cls


def _leaves(value: Value) -> list[Value]:
    items = value.items if isinstance(value, Repeat) else value
    return (
        [leaf for item in items for leaf in _leaves(item)] if isinstance(items, tuple) else [value]
    )


class _Several:
    """Several inputs, as opposed to one that is a tuple."""

    def __init__(self, items: Items) -> None:
        self.items = items


def _call_with(run: Run, layer: Value, inputs: Items, side: Keywords) -> Value:
    if isinstance(layer, Choice):
        return branches.for_each_option(run, layer, lambda one: _call_with(run, one, inputs, side))
    packed = run.resolve(inputs[0]) if len(inputs) == 1 else None
    if not side and isinstance(packed, Tensor):
        return calls.call(run, layer, inputs, {})
    forward = attributes.get(run, layer, "forward")
    given = len(forward.arguments) if isinstance(forward, Partial) else 0
    function = forward.function if isinstance(forward, Partial) else forward
    if not isinstance(function, Function):
        return calls.call(run, layer, inputs, {OTHER_KEYWORDS: Unknown()} if side else {})
    spec, positional = function.node.args, function.positional[given:]
    if spec.kwarg and function.module.name == "gradtyped._combinators":
        return calls.call(run, layer, inputs, side)
    named = {*positional[1:], *(arg.arg for arg in spec.kwonlyargs), OTHER_KEYWORDS}
    keywords = {name: value for name, value in side.items() if name in named}
    if spec.kwarg and len(keywords) < len(side):
        keywords[OTHER_KEYWORDS] = Unknown()  # It gets those that its own layers name.
    needed = [name for name in positional if name not in function.defaults and name not in keywords]
    if len(inputs) == 1 and (len(needed) > 1 or (spec.vararg and not positional)):
        inputs = iteration.items_of(run, packed) if isinstance(packed, tuple | Unknown) else inputs
    return calls.call(run, layer, inputs, keywords)
