"""In a collection, each record has sizes of its own, as the layers' entries in a cache do."""

from collections.abc import Iterable, Set
from dataclasses import replace

from gradtyped.runtime import hints
from gradtyped.runtime.hints import Hint
from gradtyped.types.expressions import Name, leaves


def written_in(signature: Iterable[Hint]) -> frozenset[str]:
    """The names that these hints write themselves, outside any record."""
    return _names(part for hint in signature for part in hints.parts(hint, into_records=False))


def marked(hint: Hint, tied: Set[str], is_collected: bool = False) -> Hint:
    """With the `own` names of each record in a collection: all that are not `tied`."""
    match hint:
        case hints.Either(arms=arms):
            return replace(hint, arms=tuple(marked(arm, tied, is_collected) for arm in arms))
        case hints.Defaulted(item=item):
            return replace(hint, item=marked(item, tied, is_collected))
        case hints.Items(item=item):
            return replace(hint, item=marked(item, tied, True))
        case hints.Tuple(items=items):
            return replace(hint, items=tuple(marked(one, tied, is_collected) for one in items))
        case hints.Record(items=items):
            own = _names(hints.parts(hint)) - tied if is_collected else ()
            inside = written_in(items) | tied
            return replace(
                hint, items=tuple(marked(one, inside) for one in items), own=(*sorted(own),)
            )
    return hint


def _names(parts: Iterable[Hint]) -> frozenset[str]:
    axes = (axis for part in parts if isinstance(part, hints.Array) for axis in part.stated.axes)
    return frozenset(
        "*" * axis.variadic + leaf.name
        for axis in axes
        if axis.size is not None
        for leaf in leaves(axis.size)
        if isinstance(leaf, Name)
    )
