"""Neighbour tables: which input row reaches which output row through which kernel offset."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from gradtyped.sparse.sites import Sites

# A block's products should stay in the cache of a CPU. An accelerator wants few, large calls.
CPU_BLOCK_PAIRS = 1 << 17
ACCELERATOR_BLOCK_PAIRS = 1 << 22


class Run(NamedTuple):
    """Pairs of site ranks joined by one kernel offset. Both sides increase strictly."""

    tap: int
    sources: Tensor
    targets: Tensor


class Side(NamedTuple):
    """What a table needs to know of the sites at one of its ends."""

    length: int
    order: Tensor | None

    @classmethod
    def of(cls, sites: Sites) -> Side:
        return cls(len(sites), sites.order)

    def rows(self, ranks: Tensor) -> Tensor:
        return ranks if self.order is None else self.order.index_select(0, ranks)

    def by_rank(self, features: Tensor) -> Tensor:
        """`features` in rank order, where neighbours in space are near in memory."""
        return features.contiguous() if self.order is None else features.index_select(0, self.order)


class Piece(NamedTuple):
    """The part of a run that ends in one block. Its products fill `slots` of the block's buffer."""

    tap: int
    sources: Tensor
    targets: Tensor
    slots: slice


class Block(NamedTuple):
    """Consecutive target ranks. Each is the sum of one bag of slots, as in `embedding_bag`."""

    ranks: slice
    pieces: list[Piece]
    bags: Tensor
    bag_starts: Tensor


@dataclass(frozen=True)
class Table:
    """All the pairs of one operator between two site sets."""

    runs: list[Run]
    source: Side
    target: Side
    device: torch.device
    _is_transposed: bool = False
    # Shared with the transposed table, which would otherwise need a reference cycle.
    _blocks: dict[bool, list[Block]] = field(default_factory=dict)

    @classmethod
    def between(cls, source: Sites, target: Sites, runs: list[Run]) -> Table:
        runs = [run for run in runs if len(run.sources)]
        return cls(runs, Side.of(source), Side.of(target), source.keys.device)

    def transposed(self) -> Table:
        runs = [Run(tap, targets, sources) for tap, sources, targets in self.runs]
        flipped = not self._is_transposed
        return Table(runs, self.target, self.source, self.device, flipped, self._blocks)

    def row_pairs(self) -> tuple[Tensor, Tensor]:
        """The source row and the target row of every pair."""
        none = torch.empty(0, dtype=torch.int64, device=self.device)
        sources = torch.cat([none, *(run.sources for run in self.runs)])
        targets = torch.cat([none, *(run.targets for run in self.runs)])
        return self.source.rows(sources), self.target.rows(targets)

    def blocks(self) -> list[Block]:
        """The pairs, cut into blocks of neighbouring targets. Built on first use."""
        if self._is_transposed not in self._blocks:
            self._blocks[self._is_transposed] = _cut_into_blocks(self) if self.runs else []
        return self._blocks[self._is_transposed]


def _cut_into_blocks(table: Table) -> list[Block]:
    device, runs = table.device, table.runs
    bag_starts = _bag_starts(table)
    total = int(bag_starts[-1])

    # Cut by pairs rather than rows, so that the buffer has one size for any kernel and density.
    block_pairs = CPU_BLOCK_PAIRS if device.type == "cpu" else ACCELERATOR_BLOCK_PAIRS
    cuts = torch.searchsorted(bag_starts, torch.arange(0, total, block_pairs, device=device))
    cuts = torch.unique_consecutive(torch.cat([cuts, cuts.new_tensor([table.target.length])]))
    block_of_rank = torch.repeat_interleave(cuts.diff()).int()

    # In its block's buffer, a piece follows the pieces of the earlier runs.
    run_cuts = torch.stack([torch.searchsorted(run.targets, cuts) for run in runs])
    lengths = run_cuts.diff()
    first_slots = lengths.cumsum(0) - lengths
    shifts = (first_slots - run_cuts[:, :-1]).int()

    # A counting sort of the slots by target, a run at a time: a run names no target twice.
    bags = torch.empty(total, dtype=torch.int32, device=device)
    cursors = bag_starts.clone()
    steps = torch.arange(table.target.length, dtype=torch.int32, device=device)
    for run, shift in zip(runs, shifts, strict=True):
        slots = shift.index_select(0, block_of_rank.index_select(0, run.targets))
        places = cursors.index_select(0, run.targets)
        bags.scatter_(0, places, slots.add_(steps[: len(slots)]))
        cursors.scatter_(0, run.targets, places.add_(1))

    pieces: list[list[Piece]] = [[] for _ in range(len(cuts) - 1)]
    for run, counts, firsts in zip(runs, lengths.tolist(), first_slots.tolist(), strict=True):
        parts = torch.split(run.sources, counts), torch.split(run.targets, counts)
        for found, count, first, sources, targets in zip(
            pieces, counts, firsts, *parts, strict=True
        ):
            if count:
                found.append(Piece(run.tap, sources, targets, slice(first, first + count)))

    ranks_at, pairs_at = cuts.tolist(), bag_starts[cuts].tolist()
    blocks = []
    for i, found in enumerate(pieces):
        span = slice(ranks_at[i], ranks_at[i + 1])
        starts = (bag_starts[span] - pairs_at[i]).int()
        blocks.append(Block(span, found, bags[pairs_at[i] : pairs_at[i + 1]], starts))
    return blocks


def _bag_starts(table: Table) -> Tensor:
    """How many pairs precede each target rank, followed by the total."""
    counts = torch.zeros(table.target.length + 1, dtype=torch.int64, device=table.device)
    one = counts.new_ones(1)
    for run in table.runs:
        counts[1:].scatter_add_(0, run.targets, one.expand(len(run.targets)))
    return counts.cumsum_(0)
