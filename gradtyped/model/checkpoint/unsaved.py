"""Values for the tensors that do not come straight from the checkpoint."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import Module

from gradtyped.model.checkpoint.entries import same_values
from gradtyped.model.errors import CheckpointError, SpecError
from gradtyped.model.spec.initial_values import InitialValues
from gradtyped.model.spec.outside_values import takers_of_values
from gradtyped.model.spec.tensor import SpecTensor, local_part
from gradtyped.model.spec.walk import loose_tensors, named_tensors
from gradtyped.model.streams.seeds import as_seed


class Unsaved:
    """A tensor that cannot be given the right value is an error, unless a load hook writes it."""

    def __init__(self, spec: Module, seed: int | torch.Generator | None, has_hooks: bool) -> None:
        self._spec, self._seed, self._has_hooks = spec, seed, has_hooks
        self._errors: dict[str, Exception] = {}
        self._before_hooks: dict[str, tuple[Tensor, int]] = {}

    def value(self, key: str, tensor: Tensor, is_ever_saved: bool) -> Tensor:
        try:
            value = self._initial.of(key, tensor)
            # A tensor that a partial load leaves out is in its report.
            if self._seed is None and not is_ever_saved and id(tensor) not in self._recomputed:
                self._refuse_seeded(key, tensor, value)
        except (SpecError, CheckpointError) as error:
            if not self._has_hooks:
                raise
            self._errors[key] = error
            filler = torch.nan if tensor.is_floating_point() else 0
            return torch.full(local_part(tensor).shape, filler, dtype=tensor.dtype)
        return value

    def watch(self, model: Module) -> None:
        tensors = named_tensors(model) if self._errors else ()
        self._before_hooks = {key: (one, one._version) for key, one in tensors}

    def refuse_unwritten(self, model: Module) -> None:
        now = dict(named_tensors(model)) if self._errors else {}
        for key, error in self._errors.items():
            tensor, version = self._before_hooks.get(key, (None, 0))
            if tensor is None or (now.get(key) is tensor and tensor._version == version):
                raise error

    def is_computed(self, key: str, tensor: object) -> bool:
        """Whether the spec's options alone decide a tensor, so that any change to it is meant."""
        if not isinstance(tensor, SpecTensor) or takers_of_values(tensor):
            return False
        if any(step.run is not None and step.run.drew() for step in tensor.draws()):
            return False
        return same_values(
            self._initial.of(key, tensor), InitialValues(self._spec, -1).of(key, tensor)
        )

    @cached_property
    def _initial(self) -> InitialValues:
        return InitialValues(self._spec, 0 if self._seed is None else as_seed(self._seed))

    @cached_property
    def _recomputed(self) -> set[int]:
        return {
            id(tensor) for *_, tensor, is_recomputed in loose_tensors(self._spec) if is_recomputed
        }

    @cached_property
    def _other(self) -> InitialValues:
        return InitialValues(self._spec, 1)

    def _refuse_seeded(self, key: str, tensor: Tensor, value: Tensor) -> None:
        """Refuse a tensor that no checkpoint holds, if another seed would have given another."""
        local = local_part(tensor)
        may_draw = isinstance(local, SpecTensor) and local.draws()
        if may_draw and not same_values(value, self._other.of(key, tensor)):
            raise CheckpointError(
                f"{key} is not saved in checkpoints, and is random or computed from a random "
                "initial value: pass the seed= that the saved model was initialised with, "
                "or make it a persistent buffer, or compute it in forward"
            )
