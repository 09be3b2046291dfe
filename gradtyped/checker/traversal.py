"""Walking over everything that a value holds."""

from collections.abc import Iterator

from gradtyped.checker.values import Choice, Dict, Instance, List, Repeat, Value


def reachable(root: Value) -> Iterator[Value]:
    """Each value under `root`, once. A value's parts are read before it is yielded."""
    pending, seen = [root], {}
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, tuple):
            pending += value
        elif isinstance(value, List | Repeat):
            pending += value.items
        elif isinstance(value, Dict):
            pending += value.entries.values()
        elif isinstance(value, Instance):
            pending += value.attributes.values()
        elif isinstance(value, Choice):
            pending += value.options
        yield value
