"""An optimiser in a training state. torch knows its parameters by position, and we by name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Tensor
from torch.optim import LBFGS

from gradtyped.model.checkpoint.training import sharded, tree
from gradtyped.model.checkpoint.training.part import Part, Reader, snapshot
from gradtyped.model.checkpoint.training.tree import Stored
from gradtyped.model.errors import CheckpointError


class OptimizerPart(Part):
    kind = "an optimiser"

    def __init__(self, name: str, live: Any, names: Callable[[], Mapping[int, str]]) -> None:
        """`names` gives the name of each parameter in the training state, by its id."""
        super().__init__(name, live)
        self._names = names

    def capture(self) -> dict[str, Any]:
        names = self._names()
        groups = [group["params"] for group in self.live.param_groups]
        if strays := [one for group in groups for one in group if id(one) not in names]:
            raise CheckpointError(
                f"{self.name} trains a tensor of shape {tuple(strays[0].shape)} that is not in "
                "the training state: add it, or the model that has it"
            )
        return {
            "class": type(self.live).__name__,
            "names": [[names[id(one)] for one in group] for group in groups],
            "state": self.live.state_dict(),
        }

    def prepare(self, saved: Any, reader: Reader) -> dict[str, Any]:
        now = self.capture()
        self._refuse_misfit(saved, now)
        state, parameters = saved["state"], dict[int, Tensor]()
        groups = zip(
            state["param_groups"], saved["names"], now["names"], self.live.param_groups, strict=True
        )
        for group, then, names, live in groups:
            numbers = dict(zip(then, group["params"], strict=True))
            group["params"] = [numbers[name] for name in names]
            group.pop("param_names", None)
            # Loading replaces the group, and would drop a setting that was added since.
            group.update({key: tree.Kept(live[key]) for key in live.keys() - group.keys()})
            parameters.update(zip(group["params"], live["params"], strict=True))
        moments = {
            number: tree.fill(one, None, partial(_read_for, parameters.get(number), reader))
            for number, one in state["state"].items()
        }
        rest = super().prepare(saved | {"state": state | {"state": {}}}, reader)["state"]
        return {"state": rest | {"state": moments}}

    def apply(self, state: Any) -> None:
        saved = state["state"]
        self.live.load_state_dict(saved)
        numbers = (number for group in saved["param_groups"] for number in group["params"])
        parameters = (one for group in self.live.param_groups for one in group["params"])
        for number, parameter in zip(numbers, parameters, strict=True):
            # torch casts each tensor to its parameter's dtype, which rounds one that was wider.
            loaded = self.live.state.get(parameter, {})
            for key, value in saved["state"].get(number, {}).items():
                now = loaded.get(key)
                if (
                    isinstance(value, Tensor)
                    and isinstance(now, Tensor)
                    and now.dtype != value.dtype
                ):
                    loaded[key] = value.to(now.device)

    def undoer(self) -> Callable[[], None]:
        # Loading replaces an optimiser's tensors and does not write into them.
        return partial(self.apply, snapshot(self.capture(), lambda tensor: tensor))

    def _refuse_misfit(self, saved: Any, now: Any) -> None:
        if saved["class"] != now["class"]:
            raise CheckpointError(f"{self.name} was {saved['class']}, and is {now['class']} now")
        then, here = (
            {name: at for at, names in enumerate(one["names"]) for name in names}
            for one in (saved, now)
        )
        for name in sorted({*then, *here}):
            if then.get(name) != here.get(name):
                was, now_is = (
                    f"group {one[name]}" if name in one else "no group" for one in (then, here)
                )
                raise CheckpointError(
                    f"{self.name} had {name} in {was}, and has it in {now_is} now"
                )
        if len(saved["names"]) != len(now["names"]):
            raise CheckpointError(f"{self.name} had {len(saved['names'])} parameter groups")
        # Its state is one vector over all the parameters.
        if isinstance(self.live, LBFGS) and saved["names"] != now["names"]:
            raise CheckpointError(f"{self.name} had its parameters in another order")


def _read_for(parameter: Tensor | None, reader: Reader, stored: Stored, _: object) -> Tensor:
    """A moment is sharded as its parameter is. A count of steps is not, and the rest is whole."""
    outline = reader.outline(stored)
    if parameter is None or outline.ndim == 0:
        return reader.read(stored)
    like = parameter if outline.shape == parameter.shape else sharded.replicated(outline, parameter)
    return reader.read(stored, like)
