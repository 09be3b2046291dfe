"""The value of an expression."""

import ast
from collections.abc import Callable
from typing import Any

from gradtyped.checker.interpreter import (
    arithmetic,
    attributes,
    branches,
    calls,
    comparisons,
    comprehensions,
    conditions,
    counters,
    declarations,
    iteration,
    names,
    operations,
    subscripts,
)
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.run import FINAL, SOME_PASSES, PathEnded, Run
from gradtyped.checker.values.core import (
    Choice,
    Dict,
    External,
    Instance,
    Items,
    Keywords,
    List,
    Unknown,
    Value,
    is_constant,
)
from gradtyped.checker.values.definitions import Function

# Expressions and calls inside each other, past which a value is unknown.
MAX_NESTING = 400


def evaluate(run: Run, node: ast.expr) -> Value:
    if type(node) is ast.Constant:
        return node.value
    if run.nesting > MAX_NESTING:
        return Unknown()
    run.nesting += 1
    try:
        value = _EVALUATORS.get(type(node), _anything)(run, node)
    finally:
        run.nesting -= 1
    if type(value) not in FINAL:
        value = run.resolve(value)
    if run.watch:
        run.watch.observe(run, node, value)
    return value


def evaluate_items(run: Run, nodes: list[ast.expr]) -> Items:
    items: list[Value] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            items += iteration.items_of(run, evaluate(run, node.value))
        else:
            items.append(evaluate(run, node))
    return tuple(items)


def evaluate_keywords(run: Run, nodes: list[ast.keyword]) -> Keywords:
    keywords: Keywords = {}
    for node in nodes:
        value = evaluate(run, node.value)
        if node.arg is None:
            keywords |= iteration.entries_of(iteration.as_mapping(run, value))
        else:
            keywords[node.arg] = value
    return keywords


def _name(run: Run, node: ast.Name) -> Value:
    return names.lookup(run, run.frame.scope, node.id)


def _attribute(run: Run, node: ast.Attribute) -> Value:
    owner = evaluate(run, node.value)
    run.frame.node = node
    if run.given.is_scenario and attributes.was_left_out(owner, node.attr):
        raise PathEnded(raised=True)
    return attributes.get(run, owner, node.attr)


def _call(run: Run, node: ast.Call) -> Value:
    function = node.func
    target = evaluate(run, function.value if isinstance(function, ast.Attribute) else function)
    found = len(run.findings)
    arguments, keywords = evaluate_items(run, node.args), evaluate_keywords(run, node.keywords)
    if type(target) is External and target.path == "builtins.next":
        del run.findings[found:]  # It leaves the rest of a generator unevaluated.
    run.frame.node = node
    if isinstance(function, ast.Attribute):
        if run.given.is_scenario and attributes.was_left_out(target, function.attr):
            raise PathEnded(raised=True)
        return calls.call_method(run, target, function.attr, arguments, keywords)
    return calls.call(run, target, arguments, keywords)


def _subscript(run: Run, node: ast.Subscript) -> Value:
    owner, index = evaluate(run, node.value), evaluate(run, node.slice)
    run.frame.node = node
    return subscripts.get(run, owner, index)


def _slice(run: Run, node: ast.Slice) -> Value:
    return slice(*(part and evaluate(run, part) for part in (node.lower, node.upper, node.step)))


def _binary(run: Run, node: ast.BinOp) -> Value:
    # A long sum nests to the left, deeper than recursion could go.
    spine = [node]
    while isinstance(spine[-1].left, ast.BinOp):
        spine.append(spine[-1].left)
    value = evaluate(run, spine[-1].left)
    for step in reversed(spine):
        right = evaluate(run, step.right)
        run.frame.node = step
        value = arithmetic.binary(run, type(step.op), value, right)
        if run.watch:
            run.watch.observe(run, step, value)
    return value


def _unary(run: Run, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return conditions.negation(run, branches.test(run, node.operand))
    operand = evaluate(run, node.operand)
    run.frame.node = node
    return arithmetic.unary(run, type(node.op), operand)


def _compare(run: Run, node: ast.Compare) -> Value:
    left, results = evaluate(run, node.left), []
    for operator, operand in zip(node.ops, node.comparators, strict=True):
        if isinstance(operand, ast.Set) and isinstance(operator, ast.In | ast.NotIn):
            operand = ast.copy_location(ast.Tuple(operand.elts), operand)
        right = evaluate(run, operand)
        run.frame.node = node
        results.append(comparisons.compare(run, type(operator), left, right))
        left = right
    if isinstance(results[0], Unknown) and counters.comes_round(run.frame, node):
        return conditions.Predicate(
            lambda run, is_met: run.facts.learn(SOME_PASSES, is_met), free=True
        )
    return results[0] if len(results) == 1 else conditions.conjunction(run, results)


def _conditional(run: Run, node: ast.IfExp) -> Value:
    condition = branches.test(run, node.test)
    value = branches.choose(
        run, condition, lambda: evaluate(run, node.body), lambda: evaluate(run, node.orelse), node
    )
    falls_back = getattr(node.orelse, "value", None) == "cpu" and isinstance(value, Unknown)
    if falls_back and "cuda.is_available()" in ast.unparse(node.test):
        return Choice(("cuda", "cpu"))  # Whatever the other name is, it is meant to be a GPU's.
    return value


def _dict(run: Run, node: ast.Dict) -> Value:
    entries: dict[Any, Value] = {}
    for key_node, value_node in zip(node.keys, node.values, strict=True):
        key = key_node and evaluate(run, key_node)
        value = evaluate(run, value_node)
        if key_node is not None and is_constant(key):
            entries[key] = value
            continue
        added = iteration.as_mapping(run, value) if key_node is None else Unknown()
        entries = iteration.updated(entries, iteration.entries_of(added))
    return Dict(run.heap, entries)


def _formatted(run: Run, node: ast.JoinedStr) -> Value:
    text: str | None = ""
    for part in node.values:
        value = evaluate(run, part.value if isinstance(part, ast.FormattedValue) else part)
        if isinstance(value, Instance):
            value = operations.call_rule(run, "builtins.str", (value,), {})
        value = run.facts.size(value).constant if isinstance(value, Dim) else value
        plain = not isinstance(part, ast.FormattedValue) or (part.conversion, part.format_spec) == (
            -1,
            None,
        )
        text = (
            f"{text}{value}"
            if text is not None and plain and isinstance(value, str | int)
            else None
        )
    return text if text is not None else run.text_from(getattr(node.values[0], "value", None))


def _walrus(run: Run, node: ast.NamedExpr) -> Value:
    value = evaluate(run, node.value)
    scope = run.frame.scope
    while scope.is_comprehension and scope.parent is not None:
        scope = scope.parent
    run.heap.write(scope.variables, node.target.id, value)
    return value


def _yield(run: Run, node: ast.Yield | ast.YieldFrom) -> Value:
    """A generator is run to its end at once, and stands for the list of what it yields."""
    value = node.value and evaluate(run, node.value)
    if run.frame.yielded is not None:
        items = value if isinstance(node, ast.YieldFrom) else (value,)
        calls.call_method(run, run.frame.yielded, "extend", (items,), {})
    return Unknown()


def _lambda(run: Run, node: ast.Lambda) -> Function:
    return declarations.make_function(run, node)


def _anything(run: Run, node: ast.expr) -> Value:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            evaluate(run, child)
    return Unknown()


_EVALUATORS: dict[type, Callable[[Run, Any], Value]] = {
    ast.Name: _name,
    ast.Attribute: _attribute,
    ast.Call: _call,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.Compare: _compare,
    ast.BoolOp: lambda run, node: branches.boolean(run, node, as_test=False),
    ast.IfExp: _conditional,
    ast.Tuple: lambda run, node: evaluate_items(run, node.elts),
    ast.List: lambda run, node: List(run.heap, evaluate_items(run, node.elts)),
    ast.Dict: _dict,
    ast.JoinedStr: _formatted,
    ast.NamedExpr: _walrus,
    ast.Lambda: _lambda,
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
    ast.ListComp: lambda run, node: comprehensions.sequence(run, node),
    ast.GeneratorExp: lambda run, node: comprehensions.sequence(run, node),
    ast.DictComp: lambda run, node: comprehensions.mapping(run, node),
    ast.SetComp: lambda run, node: Unknown(),
}
