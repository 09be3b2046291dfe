"""The short last batch of a dataset whose length is known, or is declared to be free.

Its size stays a symbol, since code has many ways to skip it. It counts only on a path that is sure
to get there.
"""

from typing import NamedTuple

from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.run import Run

# The name by which a `gt.check` says that the data may have any number of rows.
ROWS = "rows"


class ShortBatch(NamedTuple):
    size: int
    cause: str


def short_batch(size: int, samples: int) -> Dim:
    return _last(ShortBatch(size, f"the last batch holds only {size} of the {samples} samples"))


def last_of_any_rows(run: Run, length: Dim, full: int) -> Dim:
    """The last batch of a dataset of unknown length. Only one of `ROWS` is taken to be short."""
    rows = run.facts.size(length)
    is_free = (rows.symbol, ROWS) in run.facts.store
    if not is_free or run.facts.are_known_equal(rows % full, Dim.of(0)):
        return Dim.unknown()
    cause = f"the last batch is short unless the number of {ROWS} is a multiple of {full}"
    return _last(ShortBatch(full - 1, cause))


def _last(batch: ShortBatch) -> Dim:
    last = Dim.unknown()
    next(iter(last.symbols)).owner = batch
    return last


def misfit(run: Run, a: Dim, b: Dim, or_one: bool) -> str | None:
    """If the sizes differ in the last batch, a note that says so. `or_one`: 1 would do too."""
    a, b = run.facts.size(a), run.facts.size(b)
    symbols = a.symbols | b.symbols
    last = next(iter(symbols)).owner if len(symbols) == 1 else None
    if not isinstance(last, ShortBatch):
        return None
    if any(frame.exits or any(loop.breaks for loop in frame.loops) for frame in run.frames):
        return None
    x, y = (size.substitute(lambda _: Dim.of(last.size)).constant for size in (a, b))
    if x == y or (or_one and 1 in (x, y)):
        return None
    return f"{last.cause}; take the size from the batch, or pass drop_last=True"
