"""`gt.initialize`: from a spec and a seed to a model."""

from typing import Any, TypeVar, overload

import torch
from torch.nn import Module
from torch.types import Device

from gradtyped.model.base import as_module
from gradtyped.model.checkpoint.left_out import left_out_of, take_digests
from gradtyped.model.combinators.container import Container
from gradtyped.model.combinators.copies import refuse_broken_ties, refuse_deep_copies
from gradtyped.model.combinators.named import Part
from gradtyped.model.combinators.stack import Stack
from gradtyped.model.errors import SpecError
from gradtyped.model.spec.building import Placement, build, built_models, for_real
from gradtyped.model.spec.copying import collector_paused
from gradtyped.model.spec.initial_values import InitialValues
from gradtyped.model.spec.tensor import is_spec
from gradtyped.model.spec.walk import CONDITIONS, named_tensors
from gradtyped.model.streams.seeds import as_seed

M = TypeVar("M", bound=Module)


@overload
def initialize(
    spec: M, seed: int | torch.Generator, *, device: Device = None, dtype: torch.dtype | None = None
) -> M: ...
@overload
def initialize(
    spec: tuple[Part, ...],
    seed: int | torch.Generator,
    *,
    device: Device = None,
    dtype: torch.dtype | None = None,
) -> Stack[Any]: ...
def initialize(
    spec: Part,
    seed: int | torch.Generator,
    *,
    device: Device = None,
    dtype: torch.dtype | None = None,
) -> Module:
    """Build a model whose every weight is a function of the seed and the weight's key.

    >>> import gradtyped as gt
    >>> spec = gt.nn.Linear(2, 3)
    >>> torch.equal(gt.initialize(spec, 0).weight, gt.initialize(spec, 0).weight)
    True

    The spec and torch's global random state stay as they are. Tensors that have values, such
    as a pretrained backbone's, are copied. `device="meta"` allocates nothing.
    """
    root, placement = as_module(spec), Placement(device, dtype)
    tensors = [tensor for _, tensor in named_tensors(root)] if root in built_models else []
    if tensors and not any(map(is_spec, tensors)):
        raise SpecError(
            "this model is already initialised, so the seed would change nothing: pass its spec "
            "for new weights, or use copy.deepcopy for the same ones"
        )
    refuse_broken_ties(root)
    conditions = []
    for path, module in root.named_modules():
        conditions += [
            (path or type(root).__name__, one) for one in vars(module).get(CONDITIONS, ())
        ]
        if isinstance(module, Container) and len(module) > 1:
            refuse_deep_copies(module, list(module))
    with for_real(), collector_paused():
        values, left_out = InitialValues(root, as_seed(seed)), left_out_of(root)
        model = build(root, values.of, placement)
        for key, condition in conditions if str(device) != "meta" else ():
            values.of(key, condition)
        take_digests(model, left_out)
        return model
