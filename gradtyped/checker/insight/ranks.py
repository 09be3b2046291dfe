"""The shapes in a `forward` whose code takes several ranks, at the one that it seems meant for."""

import ast
from collections.abc import Collection

from gradtyped.checker.insight.visiting import Visitor
from gradtyped.checker.interpreter.functions import run_body
from gradtyped.checker.interpreter.watching import Call, Watch
from gradtyped.checker.sizes.dims import Dim, Kind
from gradtyped.checker.source.loader import Loader
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.findings import Site
from gradtyped.checker.state.records import Inquiry
from gradtyped.checker.state.run import Frame, Run
from gradtyped.checker.uses import functions
from gradtyped.checker.uses.stack import deep_recursion
from gradtyped.checker.uses.trials import attempt
from gradtyped.checker.uses.units import Def
from gradtyped.checker.values.core import Keywords, Unknown, Value
from gradtyped.checker.values.definitions import Function, Scope
from gradtyped.checker.values.tensors import Tensor

RANKS = range(1, 6)
# A convolution takes a sample with its batch axis or without.
MOST_RANKS = 2


def at_likely_ranks(loader: Loader, module: Module, forwards: Collection[Def]) -> list[Call]:
    """The root of a `forward`'s own call is its input's parameter."""
    visitor = _Ranking(loader, module, forwards)
    with deep_recursion():
        for node in forwards:
            visitor.outcome(node)
    return visitor.calls


class _Ranking(Visitor):
    def __init__(self, loader: Loader, module: Module, forwards: Collection[Def]) -> None:
        super().__init__(loader, module)
        self.calls: list[Call] = []
        self._forwards = forwards

    def visit(self, run: Run, function: Function, receiver: functions.Receiver | None) -> None:
        if function.node not in self._forwards or len(function.parameters) < 2:
            return
        values, main = functions.enter(run, function, receiver), function.parameters[1]
        frame, given = run.frame, values.get(main.arg)
        if not (isinstance(given, Tensor) or (type(given) is Unknown and given.type is None)):
            return

        inner: dict[Frame, Call] = {}
        callees: list[Call] = []

        def call(arguments: Keywords) -> Value:
            frame.scope = Scope(function.module, function.closure)
            try:
                return run_body(run, frame, arguments)
            finally:  # A trial that fails drops its calls, which were above the error.
                callees[:] = inner.values()

        by_progress: dict[float, list[list[Call]]] = {}
        for rank in RANKS:
            shape = tuple(Dim.named(f"{main.arg}_{n}", Kind.INPUT, object()) for n in range(rank))
            tensor = (given if isinstance(given, Tensor) else Tensor()).with_shape(shape)
            inner.clear()
            run.watch = Watch(calls=inner)
            trial = attempt(run, call, values | {main.arg: tensor}, Inquiry())
            run.watch = None
            errors = (finding.chain[0].node for finding in trial.errors)
            progress = min(map(_place, errors), default=0 if trial.failed else float("inf"))
            own = Call(function, Site(function.module, main, function), trial.observed, {})
            by_progress.setdefault(progress, []).append([own, *callees])
        if len(furthest := by_progress[max(by_progress)]) <= MOST_RANKS:
            self.calls += furthest[-1]


def _place(node: ast.expr | ast.stmt | ast.arg) -> int:
    return node.end_lineno or node.lineno
