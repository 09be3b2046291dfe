"""From a checkpoint's entries to a model."""

import sys
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, TypedDict

import torch
from torch import Tensor
from torch.nn import Module
from torch.types import Device

from gradtyped.model.checkpoint import left_out, report, versions
from gradtyped.model.checkpoint.entries import (
    Entry,
    as_dictionary,
    as_prefix,
    entries_of,
    same_values,
)
from gradtyped.model.checkpoint.handover import Handover
from gradtyped.model.checkpoint.hooks import Hooks, keys_below
from gradtyped.model.checkpoint.matching import Matcher, Paired, as_patterns, matches_any
from gradtyped.model.checkpoint.nested import find_weights
from gradtyped.model.checkpoint.pickles import refusal, skipped_in
from gradtyped.model.checkpoint.renaming import Renamer, Table
from gradtyped.model.checkpoint.report import Differences
from gradtyped.model.checkpoint.unsaved import Unsaved
from gradtyped.model.combinators.copies import refuse_broken_ties
from gradtyped.model.errors import CheckpointError
from gradtyped.model.spec import sharding
from gradtyped.model.spec.building import Placement, build
from gradtyped.model.spec.guards import Listing
from gradtyped.model.spec.walk import join, named_tensors, unwrapped

# For each tensor of the spec, by its id, the keys under which it is stored.
Sources = dict[int, dict[str, Entry]]


class LoadOptions(TypedDict, total=False):
    """The keywords of `gt.load` and `gt.from_state_dict`, which documents them."""

    prefix: str
    rename: Table | None
    ignore: Sequence[str]
    cast: bool
    partial: bool | Sequence[str]
    seed: int | torch.Generator
    device: Device
    dtype: torch.dtype | None


class Loader:
    """One load of one spec. What no hook can change is checked before a tensor is read."""

    def __init__(self, spec: Module, options: LoadOptions, *, keep_views: bool = False) -> None:
        for name in options.keys() - LoadOptions.__optional_keys__:
            known = ", ".join(LoadOptions.__annotations__)
            raise TypeError(f"loading has no option {name!r}; it has {known}")
        self._spec, self._options, self._keep_views = spec, options, keep_views
        self._placement = Placement(options.get("device"), options.get("dtype"))
        self._prefix = unwrapped(as_prefix(options.get("prefix", "")))
        listing = Listing()
        vars(listing)["_metadata"] = {}
        listed = spec.state_dict(destination=listing, keep_vars=True)
        self._wanted = {unwrapped(key): value for key, value in listed.items()}
        self._versions = versions.of_state(listing)
        self._registered = {id(tensor) for _, tensor in named_tensors(spec)}
        extra = (key for key, value in self._wanted.items() if id(value) not in self._registered)
        self._hooks = Hooks(spec, extra)
        renamer, ignore = (
            Renamer(options.get("rename") or {}),
            as_patterns(options.get("ignore", ())),
        )
        self._matcher = Matcher(self._wanted, renamer, ignore, self._hooks.rewrites)

    def from_dictionary(self, state: object, take: Callable[[Any], Any]) -> Module:
        fits = partial(self._matcher.fits, prefix=self._prefix)
        weights, prefix = find_weights(as_dictionary(state), self._prefix, fits)
        return self.from_entries(entries_of(weights, take), prefix)

    def from_entries(self, stored: Mapping[str, Entry], prefix: str | None = None) -> Module:
        """`prefix` is what is left of that option, if part of it chose the entries."""
        paired = self._matcher.pair(stored, self._prefix if prefix is None else prefix)
        sources, found = self._compare(paired)
        allowed = self._allowed(paired, found)
        # Hooks need values, and a model on the meta device has none.
        has_hooks = bool(self._hooks) and str(self._placement.device) != "meta"
        refused = found.beyond(allowed)
        if refused.without(self._hooks.may_excuse, self._hooks.rewrites) if has_hooks else refused:
            raise refused.as_error()

        unsaved = Unsaved(self._spec, self._options.get("seed"), has_hooks)
        listed = set(map(id, self._wanted.values()))

        def values(key: str, tensor: Tensor) -> Tensor:
            if id(tensor) in sources:
                return self._read(sources[id(tensor)], tensor)
            is_ever_saved = id(tensor) in listed or unwrapped(key) in self._wanted
            return unsaved.value(key, tensor, is_ever_saved)

        refuse_broken_ties(self._spec)
        drawn = left_out.left_out_of(self._spec)
        model = build(self._spec, values, self._placement)
        is_rewritten = left_out.take_digests(model, drawn)
        if has_hooks:
            unsaved.watch(model)
            found = self._run_hooks(model, paired, sources, found, refused)
            if refused := found.beyond(self._allowed(paired, found)):
                raise refused.as_error()
            unsaved.refuse_unwritten(model)

        def is_meant(path: str, name: str) -> bool:
            key = unwrapped(join(path, name))
            if matches_any(key, self._matcher.ignore) or is_rewritten(path, name):
                return True
            return unsaved.is_computed(key, drawn.get((path, name)))

        origins = {key: entry.origin for key, entry in paired.entries.items() if entry.origin}
        note_of = partial(left_out.note_of, origins, versions.of_state(stored))
        left_out.refuse_other_values(model, note_of, is_meant)
        if found:
            warnings.warn(found.as_warning(), stacklevel=_caller_level())
        return model

    def _compare(self, paired: Paired) -> tuple[Sources, Differences]:
        """The tensors that come straight from the checkpoint, and how the two sides differ."""
        found = Differences(unexpected=paired.unexpected, problems=paired.problems)
        sources: Sources = {}
        present = set()
        for key, entry in paired.entries.items():
            if key not in self._wanted:
                found.unexpected += [] if key in paired.plain else [key]
            elif skipped := next(skipped_in(entry.outline), None):
                found.problems.append(f"{key} {refusal(skipped)}")
            elif id(wanted := self._wanted[key]) not in self._registered:
                continue
            elif difference := self._mismatch(entry, wanted):
                found.mismatched[key] = difference
            else:
                present.add(id(wanted))
                if not self._hooks.rewrites(key):
                    sources.setdefault(id(wanted), {})[key] = entry
        # A tied tensor needs only one of its keys.
        absent = (key for key, wanted in self._wanted.items() if id(wanted) not in present)
        found.missing = [key for key in absent if key not in paired.entries]
        return sources, found

    def _allowed(self, paired: Paired, found: Differences) -> Sequence[str]:
        """The patterns of a partial load. To ask for one is not to ask that nothing be loaded."""
        allowed = self._options.get("partial", False)
        if not paired.entries.keys() - {*found.unexpected, *found.mismatched, *paired.plain}:
            return []
        return ["*"] * allowed if isinstance(allowed, bool) else as_patterns(allowed)

    def _run_hooks(
        self,
        model: Module,
        paired: Paired,
        sources: Sources,
        found: Differences,
        refused: Differences,
    ) -> Differences:
        unfit = keys_below([*refused.missing, *refused.unexpected, *refused.mismatched])

        def assumed_version(path: str) -> Mapping[str, Any]:
            """Where none was stored, entries that fit a module are taken to be of its version."""
            return {} if path in unfit else self._versions.get(path, {})

        handover = Handover(model, self._hooks, paired.entries, assumed_version, self._mismatch)
        loaded = [key for entries in sources.values() for key in entries]
        found = handover.run(loaded, found.without(self._hooks.rewrites, self._hooks.rewrites))
        found.unexpected = [key for key in found.unexpected if key not in paired.plain]
        return found

    def _mismatch(self, entry: Entry, wanted: Tensor) -> str | None:
        dtype = self._placement.dtype_of(wanted)
        is_float = isinstance(entry.outline, Tensor) and entry.outline.is_floating_point()
        asked = self._options.get("cast", False) or (is_float and dtype == self._placement.dtype)
        return report.mismatch(entry, wanted, dtype, asked)

    def _read(self, entries: Mapping[str, Entry], wanted: Tensor) -> Tensor:
        (key, entry), *tied = entries.items()
        value: Tensor = entry.read()
        for other_key, other in tied:
            if not same_values(value, other.read()):
                raise CheckpointError(report.tied_but_different(key, other_key))
        if sharding.is_distributed(wanted):
            return sharding.own_part(value, wanted)
        if self._keep_views or value.layout != torch.strided:
            return value
        # The spec's memory format is kept, such as channels last.
        channels_last = wanted.ndim == 4 and wanted.stride(1) == 1 and wanted.stride(3) > 1
        form = torch.channels_last if channels_last else torch.contiguous_format
        is_view = value.nbytes != value.untyped_storage().nbytes()
        return value.clone(memory_format=form) if is_view else value.contiguous(memory_format=form)


def _caller_level() -> int:
    """The `stacklevel` of the first caller outside the library."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    inside = takewhile(
        lambda frame: frame.f_globals.get("__name__", "").startswith("gradtyped."), frames
    )
    return len(list(inside)) + 1
