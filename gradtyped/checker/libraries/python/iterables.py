"""Builtins that make or consume sequences. An iterator is modelled as the list of its elements."""

from itertools import accumulate

from gradtyped.checker.interpreter import (
    calls,
    comprehensions,
    conditions,
    iteration,
    operations,
    subscripts,
    unknowns,
)
from gradtyped.checker.operators.arguments import length_of
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule, to_size
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    Choice,
    Dict,
    External,
    Instance,
    Items,
    List,
    Range,
    Repeat,
    Unknown,
    Value,
    as_items,
    as_size,
    count_of,
    is_exact,
)
from gradtyped.checker.values.parameters import Parameters
from gradtyped.checker.values.tensors import Tensor


@rule("builtins.len")
def length(op: Op, value: Value) -> Value:
    run = op.run
    if isinstance(value, Tensor):
        return operations.apply(run, "Tensor.__len__", (value,))
    if isinstance(value, Instance):
        return as_size(calls.call_method(run, value, "__len__", (), {})) or Dim.unknown()
    if isinstance(value, Array) and value.is_surely_an_array:
        return operations.call_rule(run, "ndarray.__len__", (value,), {})
    if isinstance(value, Unknown):
        return length_of(value)
    if isinstance(value, tuple | List | Dict | Range | Choice):
        return iteration.plain_int(count_of(iteration.items_of(run, value)))
    return len(value) if isinstance(value, str) else Dim.unknown()


@rule("builtins.range")
def numbers(op: Op, first: Dim, second: Dim | None = None, step: Dim | None = None) -> Value:
    start, stop = (Dim.of(0), first) if second is None else (first, second)
    step = Dim.of(1) if step is None else step
    op.run.seen.counted |= stop.symbols
    downwards = (step.constant or 0) < 0
    count = (start - stop).ceil_div(-step) if downwards else (stop - start).ceil_div(step)
    if count.constant is None and all(k < 0 or not m for m, k in count.terms.items()):
        count = Dim.unknown()  # It may be negative, and the range then empty.
    return Range(start, step, count if count.constant is None else Dim.of(max(count.constant, 0)))


@rule("builtins.iter")
def to_iterator(op: Op, values: Value) -> Value:
    """Others may draw from it too, so the order is not kept."""
    if isinstance(values, Instance) and values.cls.defines("__iterator__"):
        return calls.call_method(op.run, values, "__iterator__", (), {})
    items = iteration.items_of(op.run, values)
    return List(op.run.heap, (Repeat((iteration.any_element(op.run, items),), optional=True),))


@rule("builtins.list")
def to_list(op: Op, values: Value = ()) -> Value:
    return List(op.run.heap, iteration.items_of(op.run, values))


@rule("builtins.tuple", "torch.Size")
def to_tuple(op: Op, values: Value = ()) -> Value:
    return tuple(iteration.items_of(op.run, values))


@rule("builtins.next", "list.__next__")
def next_element(op: Op, values: Value) -> Value:
    if isinstance(values, Instance | Choice):
        return calls.call_method(op.run, values, "__next__", (), {})
    if not isinstance(values, List | Parameters):
        raise Undetermined
    return iteration.any_element(op.run, values.items)


@rule("builtins.reversed")
def backwards(op: Op, values: Value) -> Value:
    return List(op.run.heap, subscripts.reverse(iteration.items_of(op.run, values)))


@rule("builtins.slice")
def to_slice(op: Op, *parts: Value) -> Value:
    if not (1 <= len(parts) <= 3 and is_exact(parts)):
        raise Undetermined
    return slice(*parts)


@rule("builtins.enumerate")
def numbered(op: Op, values: Value, start: Value = 0) -> Value:
    pairs: list[Value] = []
    index = to_size(op, start)
    for item in iteration.items_of(op.run, values):
        if is_exact((item,)):
            pairs.append((iteration.plain_int(index), item))
        else:
            pairs += comprehensions.mapped(op.run, (item,), lambda v: ((Dim.unknown(), v),))
        index += count_of((item,))
    return List(op.run.heap, tuple(pairs))


@rule("builtins.zip")
def zipped(op: Op, *iterables: Value, strict: Value = False) -> Value:
    if not is_exact(iterables):
        return List(op.run.heap, _columns(iterables))
    return List(op.run.heap, _zipped(op, [iteration.items_of(op.run, v) for v in iterables]))


def _columns(rows: Items) -> tuple[Items, ...]:
    """As in `texts, labels = zip(*batch)`, for any number of rows of one length."""
    pieces: list[tuple[Items, ...]] = []
    for row in rows:
        if isinstance(row, Repeat):
            pieces.append(tuple((row.of(cells, row.count),) for cells in _columns(row.items)))
        elif (cells := as_items(_present(row))) and is_exact(cells):
            pieces.append(tuple((cell,) for cell in cells))
        else:
            raise Undetermined
    if len(set(map(len, pieces))) != 1:
        raise Undetermined
    return tuple(sum(column, ()) for column in zip(*pieces, strict=True))


def _present(row: Value) -> Value:
    """A place that holds None until it is filled would raise here."""
    given = [option for option in getattr(row, "options", ()) if option is not None]
    return given[0] if len(given) == 1 else row


def _zipped(op: Op, columns: list[Items]) -> Items:
    exact = [column for column in columns if is_exact(column)]
    if len(exact) == len(columns):
        return tuple(zip(*columns, strict=False))

    def row(position: int) -> Items:
        return tuple(
            c[position] if is_exact(c) else iteration.any_element(op.run, c) for c in columns
        )

    if exact:  # The other columns may end at any row.
        return tuple(Repeat((row(i),), once=True) for i in range(min(map(len, exact))))
    counts = {op.facts.size(count_of(column)) for column in columns}
    uniform = all(len(c) == 1 and not getattr(c[0], "optional", False) for c in columns)
    rows = (Repeat((None,), counts.pop() if len(counts) == 1 else None, optional=not uniform),)
    return comprehensions.mapped(op.run, rows, lambda _: (row(0),))


@rule("builtins.map")
def mapped(op: Op, function: Value, *iterables: Value) -> Value:
    rows = iteration.items_of(op.run, zipped(op, *iterables))

    def produce(row: Value) -> Items:
        return (calls.call(op.run, function, iteration.items_of(op.run, row), {}),)

    return List(op.run.heap, comprehensions.mapped(op.run, rows, produce))


@rule("builtins.filter")
def filtered(op: Op, function: Value, values: Value) -> Value:
    def produce(item: Value) -> Items:
        test = item if function is None else calls.call(op.run, function, (item,), {})
        kept = conditions.truth(op.run, test)
        return (Repeat((item,), once=True),) if kept is None else (item,) * kept

    return List(
        op.run.heap, comprehensions.mapped(op.run, iteration.items_of(op.run, values), produce)
    )


@rule("builtins.sorted")
def in_order(op: Op, values: Value, *, key: Value = None, reverse: Value = False) -> Value:
    items = iteration.items_of(op.run, values)
    if key is None and isinstance(reverse, bool) and {*map(type, items)} in ({int}, {str}):
        return List(op.run.heap, tuple(sorted(items, reverse=reverse)))  # type: ignore[type-var]
    element = iteration.any_element(op.run, items)
    return List(op.run.heap, (Repeat((element,), count_of(items), not is_exact(items)),))


@rule("itertools.accumulate")
def running_totals(op: Op, values: Value, func: Value = None) -> Value:
    items = iteration.items_of(op.run, values)
    if not is_exact(items):
        raise Undetermined
    function = func or External("operator.add")
    totals = accumulate(items, lambda a, b: calls.call(op.run, function, (a, b), {}))
    return List(op.run.heap, tuple(totals))


@rule("itertools.pairwise")
def pairwise(op: Op, values: Value) -> Value:
    items = iteration.items_of(op.run, values)
    return zipped(op, items, subscripts.get(op.run, items, slice(1, None)))


@rule("itertools.chain")
def chained(op: Op, *iterables: Value) -> Value:
    if not is_exact(iterables):
        raise Undetermined
    return List(op.run.heap, sum((iteration.items_of(op.run, v) for v in iterables), ()))


@rule("itertools.repeat")
def repeated(op: Op, value: Value, times: int) -> Value:
    if times > iteration.MAX_ITEMS:
        raise Undetermined
    return List(op.run.heap, (value,) * times)


@rule("functools.reduce")
def reduced(op: Op, function: Value, values: Value, *initial: Value) -> Value:
    items = initial + iteration.items_of(op.run, values)
    if not items or not is_exact(items):
        return unknowns.call_code(op.run, (function, values, *initial), {})
    result, *rest = items
    for item in rest:
        result = calls.call(op.run, function, (result, item), {})
    return result
