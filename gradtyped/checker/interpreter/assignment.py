"""Assigning to names, attributes, items and patterns of them."""

import ast

from gradtyped.checker.interpreter import (
    arithmetic,
    attributes,
    expressions,
    hint_reader,
    iteration,
    matching,
    names,
    subscripts,
)
from gradtyped.checker.judging import paths
from gradtyped.checker.sizes.dims import UNNAMED_INT, Dim
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Items, List, Repeat, Unknown, Value, is_exact
from gradtyped.checker.values.outside import piece_of
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import is_bare


def assign(run: Run, target: ast.expr, value: Value) -> None:
    is_own = run.frame.module.is_project
    if is_own and isinstance(value, Dim) and isinstance(target, ast.Name | ast.Attribute):
        value = _named(run, value, target.id if isinstance(target, ast.Name) else target.attr)
    if isinstance(target, ast.Name):
        value = run.given.recall(run, target, value) if run.given.recall else value
        names.assign(run, target.id, value)
    elif isinstance(target, ast.Attribute):
        owner = expressions.evaluate(run, target.value)
        run.frame.node = target
        attributes.put(run, owner, target.attr, value)
    elif isinstance(target, ast.Subscript):
        owner, index = expressions.evaluate_items(run, [target.value, target.slice])
        run.frame.node = target
        subscripts.put(run, owner, index, value)
    elif isinstance(target, ast.Tuple | ast.List):
        run.frame.node = target
        for element, item in zip(target.elts, _unpacked(run, target.elts, value), strict=True):
            assign(run, element.value if isinstance(element, ast.Starred) else element, item)
    if run.watch:
        run.watch.observe(run, target, value)


def _named(run: Run, size: Dim, name: str) -> Dim:
    """An int that differs between paths, or an argument's axis, takes its variable's name."""
    symbol = size.symbol
    if symbol is None or symbol.name is not None or (symbol, str) in run.facts.store:
        return size
    if symbol.owner is UNNAMED_INT and symbol not in run.facts.store:
        named = Dim.unknown(name, symbol.minimum)
        run.facts.learn(symbol, named)
        return named
    if run.inquiry.sought is not None:
        run.facts.learn((symbol, str), name)
    return size


def annotated(run: Run, node: ast.AnnAssign) -> None:
    if node.value is None:
        return
    value = expressions.evaluate(run, node.value)
    hint = hint_reader.evaluate(run, node.annotation)
    if hint.has_tensor:
        run.frame.node = node.target
        outer = run.frame.matcher
        # A local's new names bind for that statement only, as they do in `gt.check`.
        matcher = outer.extended() if outer else matching.Matcher(run, run.frame.scope.variables)
        value = matcher.conform(hint, value, "is declared")
    assign(run, node.target, value)


def augmented(run: Run, node: ast.AugAssign) -> None:
    def combined(old: Value) -> Value:
        right = expressions.evaluate(run, node.value)
        run.frame.node = node
        value = arithmetic.in_place(run, type(node.op), run.resolve(old), right)
        if run.watch:
            run.watch.observe(run, node.target, value)
        return value

    target = node.target
    run.frame.node = target
    if isinstance(target, ast.Name):
        names.assign(run, target.id, combined(names.lookup(run, run.frame.scope, target.id)))
    elif isinstance(target, ast.Attribute):
        owner = expressions.evaluate(run, target.value)
        attributes.put(run, owner, target.attr, combined(attributes.get(run, owner, target.attr)))
    else:
        owner, index = expressions.evaluate_items(run, [target.value, target.slice])
        run.frame.node = node
        subscripts.put(run, owner, index, combined(subscripts.get(run, owner, index)))


def _unpacked(run: Run, targets: list[ast.expr], value: Value) -> Items:
    """One value for each target; a starred one gets a list."""
    star = next((i for i, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if type(value) is Unknown and star is None:
        return tuple(piece_of(value, position) for position in range(len(targets)))
    items = iteration.items_of(run, value)
    if star is not None:
        taken = iteration.take(run, items, star, len(targets) - star - 1)
        if taken is not None:
            return (*taken[0], List(run.heap, taken[1]), *taken[2])
    else:
        loose = [item for item in items if not is_exact((item,))]
        missing = len(targets) - len(items) + len(loose)
        if len(loose) == 1 and missing >= 0:
            position = next(i for i, item in enumerate(items) if item is loose[0])
            return (*items[:position], *_spread(run, loose[0], missing), *items[position + 1 :])
        if not loose and not missing:
            return items
    tensors = [item for item in items if isinstance(item, Tensor)]
    are_tensors = len(tensors) == len(items) and not all(map(is_bare, tensors))
    if (
        is_exact(items)
        and isinstance(value, tuple | Tensor)
        and (are_tensors or iteration.is_shape(items))
    ):
        paths.fail(run, Code.SHAPE, "cannot unpack {}", items)
    return tuple(Unknown() for _ in targets)


def _spread(run: Run, item: Value, count: int) -> Items:
    """The elements of a run or a repeat, whose length the unpacking settles."""
    if isinstance(item, Variadic):
        run.facts.assume_run(item, item.axes(count))
        return item.axes(count)
    assert isinstance(item, Repeat)
    if len(item.items) == 1 and is_exact(item.items):
        run.facts.assume_equal(item.count, Dim.of(count))
    return tuple(iteration.any_element(run, (item,)) for _ in range(count))
