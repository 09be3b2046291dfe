"""Taking one or both sides of a condition."""

import ast
from collections.abc import Callable, Sequence
from functools import partial

from gradtyped.checker.interpreter import conditions, counters, expressions
from gradtyped.checker.judging import paths
from gradtyped.checker.operators.properties import check_single
from gradtyped.checker.sizes.dims import Compound
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Doubt
from gradtyped.checker.state.joins import merge
from gradtyped.checker.state.run import DEVICE_TESTED, DOOMED, WITHOUT_GPU, Path, PathEnded, Run
from gradtyped.checker.values.core import Choice, Instance, Repeat, Unknown, Value
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import Tensor

Arm = Callable[[], Value]


def fork(run: Run, *arms: Arm) -> Value:
    """Run each arm from the current state, and go on from where those that finish meet."""
    frame, mark, doubt = run.frame, run.heap.mark(), run.frame.doubt
    ends: list[Path] = []
    # Of the arms that finish, and of those that return or leave a loop.
    doubts, jumps = list[Doubt](), list[Doubt]()
    failure = None
    run.forks += 1
    for arm in arms:
        frame.doubt = doubt
        try:
            value = arm()
            ends.append(Path(run.heap.changes(mark), value))
            doubts.append(frame.doubt)
        except PathEnded as ended:
            jumps += [frame.doubt] * (not ended.raised)
            if ended.raised and DOOMED in run.facts.store:
                failure = failure or run.facts.store[DOOMED]
        run.heap.undo(mark)
    run.forks -= 1
    # After `if flag: return`, the rest of the function is itself a branch.
    frame.doubt = max([doubt, *(doubts or jumps)]) if jumps else doubt
    if not ends:
        if failure and not jumps:
            run.facts.learn(DOOMED, failure)
            paths.reconsider(run)
        raise PathEnded(raised=not jumps)
    value = merge(run, ends)
    paths.reconsider(run)
    return value


def test(run: Run, node: ast.expr) -> Value:
    """An expression of which only the truth matters."""
    if isinstance(node, ast.BoolOp):
        return boolean(run, node, as_test=True)
    return expressions.evaluate(run, node)


def choose(
    run: Run, condition: Value, if_true: Arm, if_false: Arm, node: ast.If | ast.IfExp | None = None
) -> Value:
    known = conditions.truth(run, condition)
    if known is not None:
        if run.given.moves and run.given.is_scenario and _tests_device(run, condition, node):
            run.facts.learn(WITHOUT_GPU, True)  # A GPU may call for another setting.
        return if_true() if known else if_false()
    check_single(run, condition)

    usual = conditions.typical(condition) if run.given.is_scenario else None
    if usual is not None:  # A scenario needs only some sizes that the constructor accepts.
        mark = run.heap.mark()
        try:
            conditions.assume(run, condition, usual)
            return if_true() if usual else if_false()
        except PathEnded as ended:
            if not ended.raised or DOOMED in run.facts.store:
                raise
        run.heap.undo(mark)
        conditions.assume(run, condition, not usual)
        return if_false() if usual else if_true()

    def side(outcome: bool, arm: Arm) -> Value:
        is_met = conditions.is_free(condition) or counters.ends_the_loop(
            run.frame, node, not outcome
        )
        doubt(run, Doubt.SOME_CALLS if is_met else Doubt.UNKNOWN)
        if outcome and _guards_against_nothing(condition):
            doubt(run, Doubt.DEAD)
        mark = run.heap.mark()
        conditions.assume(run, condition, outcome)
        if tests_device or run.device_flags:
            decided = run.heap.changes(mark).get(id(run.facts.store), (None, {}))[1].keys()
            run.device_flags |= decided if tests_device else set()
            if tests_device or not run.device_flags.isdisjoint(decided):
                run.facts.learn(DEVICE_TESTED, True)
        value = arm()
        if outcome and node and len(run.frames) == 1:
            _check_given(run, condition, node.test)
        finished.append(outcome)
        return value

    finished: list[bool] = []
    was_tested, tests_device = DEVICE_TESTED in run.facts.store, _tests_device(run, condition, node)
    value = fork(run, lambda: side(True, if_true), lambda: side(False, if_false))
    if len(finished) == 2 and DEVICE_TESTED in run.facts.store and not was_tested:
        run.facts.learn(DEVICE_TESTED, MISSING)
    return value


def _check_given(run: Run, condition: Value, test: ast.expr) -> None:
    """Code that asks `if mask:` has gone on to use it as a tensor with axes."""
    is_optional = isinstance(condition, Choice) or getattr(condition, "is_mask", False)
    tensor = run.resolve(condition)
    if is_optional and isinstance(tensor, Tensor) and plain(run.facts.shape(tensor.shape)):
        run.frame.node = test
        message = "is true or false only with exactly one element: ask if it `is not None`"
        paths.remark(run, Code.SHAPE, message)


def _tests_device(run: Run, condition: Value, node: ast.If | ast.IfExp | None) -> bool:
    """A flag of unknown meaning is about the device if its sides name different ones."""
    module = run.frame.module
    if node is None or module.is_stub:
        return False
    in_test, in_arms = module.index.names_a_device(node)
    is_understood = isinstance(condition, conditions.Predicate) and condition.about_sizes
    receiver = run.frame.receiver
    is_mode = isinstance(receiver, Instance) and condition is receiver.attributes.get("training")
    return in_test or (in_arms and not (is_understood or is_mode))


def _guards_against_nothing(condition: Value) -> bool:
    """As in `if x.dim() == 0` for an unknown `x`, a case that annotations seldom allow for."""
    pairs = condition.pairs if isinstance(condition, conditions.Predicate) else ()
    return any(b == 0 and not a.is_named and Compound not in map(type, a.atoms) for a, b in pairs)


def doubt(run: Run, level: Doubt = Doubt.UNKNOWN) -> None:
    run.frame.doubt = max(run.frame.doubt, level)


def doubt_repeat(run: Run, repeat: Repeat) -> None:
    """The function being checked does get elements from its data loader; a callee may get none."""
    if repeat.optional:
        is_own = len(run.frames) == 1 and not repeat.once
        doubt(run, Doubt.SOME_CALLS if is_own else Doubt.UNKNOWN)


def boolean(run: Run, node: ast.BoolOp, *, as_test: bool) -> Value:
    """`and` or `or`. Each operand is evaluated where those before it have let it be."""
    is_and = isinstance(node.op, ast.And)
    operands: list[Value] = []

    def rest_from(position: int) -> Value:
        operand = node.values[position]
        value = test(run, operand) if as_test else expressions.evaluate(run, operand)
        operands.append(value)
        if position + 1 == len(node.values):
            return None if as_test else value
        if run.nesting + position > expressions.MAX_NESTING:
            operands.append(Unknown())
            return operands[-1]
        go_on, stop = lambda: rest_from(position + 1), lambda: None if as_test else value
        return choose(run, value, *((go_on, stop) if is_and else (stop, go_on)))

    result = rest_from(0)
    if as_test or (isinstance(result, Unknown) and result.type is bool):
        return (conditions.conjunction if is_and else conditions.disjunction)(run, operands)
    return result


def for_each_option(run: Run, choice: Choice, action: Callable[[Value], Value]) -> Value:
    """Use a value that is one of several. It is a mistake only if it is one for them all.

    None is left out, since using it would raise.
    """
    options: Sequence[Value] = [o for o in choice.options if o is not None and o is not MISSING]
    if len(options) <= 1:
        return action(run.resolve(options[0])) if options else Unknown()
    attempts, covered = [], set(run.seen.covered)

    def attempt(option: Value) -> Value:
        with run.capturing() as found:
            attempts.append(found)
            return action(run.resolve(option))

    result = fork(run, *(partial(attempt, option) for option in options))
    run.seen.covered = covered  # A mistake in one option alone has not been reported.
    if all(attempts):
        run.findings += attempts[0]
    return result
