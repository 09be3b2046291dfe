"""A plain value in a training state, such as the step, a history or the options."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gradtyped.model.checkpoint.training import records, tree
from gradtyped.model.checkpoint.training.ignoring import Ignored
from gradtyped.model.checkpoint.training.in_place import Writes, local
from gradtyped.model.checkpoint.training.modules import mismatch
from gradtyped.model.checkpoint.training.part import Part, Reader
from gradtyped.model.checkpoint.training.tree import Kept, Record, Stored
from gradtyped.model.errors import CheckpointError

# The keys of the state dicts that are copies, so that to fill one leaves its owner as it was.
_COPIES = {
    "optimiser": {"state", "param_groups"},
    "scheduler": {"_last_lr"},
    "gradient scaler": {"scale", "_growth_tracker"},
    "loader": {"_iterator_finished"},
}


class ValuePart(Part):
    """It is filled in place where it can be, and else goes into the container that holds it."""

    kind = "a plain value"

    def __init__(self, name: str, holder: Any, key: Any, ignored: Ignored, writes: Writes) -> None:
        super().__init__(name, tree.member(holder, key))
        self._holder, self._key, self._ignored, self._writes = holder, key, ignored, writes

    def capture(self) -> Any:
        return self.live

    def check(self) -> None:
        super().check()
        self._refuse_copies(self.live, self.name)

    def prepare(self, saved: Any, reader: Reader) -> Any:
        return super().prepare(self._fitted(saved, self.live, self.name, reader), reader)

    def apply(self, state: Any) -> None:
        value = self._writes.fill(self.live, state, self.name)
        if value is not self.live:
            self._writes.put(self._holder, self._key, value)

    def undoer(self) -> Callable[[], None]:
        return self._writes.undo

    def _refuse_copies(self, live: Any, place: str) -> None:
        if place in self._ignored:
            return
        if isinstance(live, dict) and (owner := _owner_out_of_reach(live)):
            raise CheckpointError(
                f"{place} is a copy of the state of its {owner}, and to restore it would leave the "
                f"{owner} as it is: put the {owner} itself there, without .state_dict(), or None "
                "to get the saved dictionary"
            )
        for key, one in tree.nested(live).items():
            self._refuse_copies(one, f"{place}.{key}")

    def _fitted(self, saved: Any, live: Any, place: str, reader: Reader) -> Any:
        """What was saved, with the program's own values at the places to ignore."""
        if place in self._ignored:
            return Kept(live)
        if isinstance(saved, Stored):
            if _is_borrowed(live) and (how := mismatch(reader.outline(saved), live)):
                raise CheckpointError(f"{place} has {how}")
            return saved
        if isinstance(saved, dict | Record):
            then = saved.fields if isinstance(saved, Record) else saved
            fields = self._fitted_fields(then, live, place, reader)
            # A program may go from vars(args) to args, and back.
            if isinstance(saved, Record):
                return fields if isinstance(live, dict) else Record(saved.cls, fields, place)
            return (
                Record(records.class_name(live), fields, place)
                if records.is_record(live)
                else fields
            )
        if type(saved) in (list, tuple) and (self._ignored.patterns or not tree.is_flat(saved)):
            now = tree.members(live) if isinstance(live, list | tuple) else {}
            return type(saved)(
                self._fitted(one, now[at], f"{place}.{at}", reader) if at in now else one
                for at, one in enumerate(saved)
            )
        return saved

    def _fitted_fields(self, saved: Any, live: Any, place: str, reader: Reader) -> Any:
        now, fields = tree.members(live) if not isinstance(live, list) else {}, saved.copy()
        is_models = any(map(_is_borrowed, now.values())) and all(map(torch.is_tensor, now.values()))
        for key in saved | now:
            name = f"{place}.{key}"
            if name in self._ignored and key not in now:
                del fields[key]
            elif name in self._ignored:
                fields[key] = Kept(now[key])
            elif key in saved and (key in now or not is_models):
                fields[key] = self._fitted(saved[key], now.get(key), name, reader)
            # It may be a new option, to keep, or an entry that the run had removed.
            elif is_models or (type(live) is dict and isinstance(key, str)):
                was, now_is = ("there", "absent") if key in saved else ("absent", "there")
                raise CheckpointError(
                    f"{name!r} was {was} when the state was saved, and is {now_is} now: "
                    f"make them agree, or pass ignore=[{name!r}] to leave it as it is"
                )
        return fields


def _owner_out_of_reach(state: dict[Any, Any]) -> str | None:
    has_extra = any(str(key).rpartition(".")[2] == "_extra_state" for key in state)
    if has_extra and any(map(_is_borrowed, state.values())):
        return "model"
    return next((owner for owner, keys in _COPIES.items() if keys <= state.keys()), None)


def _is_borrowed(value: object) -> bool:
    """Whether it is another tensor's memory, as in a state dict. To replace it would do nothing."""
    if not isinstance(value, Tensor) or value.layout != torch.strided or value._is_view():
        return False
    storage = local(value).untyped_storage()
    # One use is the tensor's, and one that of the object that we hold.
    return bool(torch._C._storage_Use_Count(storage._cdata) > 2)
