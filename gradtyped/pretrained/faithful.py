"""Whether a model is still the one that its config describes, which is all that a folder says."""

from collections.abc import Callable, Iterator, Mapping

import torch
from torch import Tensor
from torch.nn import Module

import gradtyped as gt
from gradtyped import nn
from gradtyped.model.spec.guards import Listing
from gradtyped.model.spec.sharding import is_distributed
from gradtyped.model.spec.walk import ATOMS, unwrapped
from gradtyped.pretrained.blocks.relative import RelativeBias
from gradtyped.pretrained.families.resnet import ResNet
from gradtyped.pretrained.family import Config, EncoderDecoder, Family, evaluating

_ADVICE = "set model.config to one that fits, or save the model with gt.save"


def is_tied(model: Family) -> bool:
    weights = {unwrapped(key): one for key, one in model.named_parameters(remove_duplicate=False)}
    return "embed.weight" in weights and weights["embed.weight"] is weights.get(model.tied_key)


def require_faithful(
    model: Family, state: Mapping[str, Tensor], family: Callable[[Config], Family]
) -> None:
    """Refuse a model that would load again with other logits."""
    spec = family(model.config)
    _require_shapes(state, spec)
    if is_tied(spec) and not is_tied(model) and "tie_word_embeddings" in model.config.fixed:
        raise gt.CheckpointError(
            f"the head of a {type(spec).__name__} must be tied to its embeddings: use gt.save"
        )
    # A wrapper comes before what it wraps, which then takes its place.
    found = {unwrapped(path): one for path, one in model.named_modules(remove_duplicate=False)}
    described = dict(spec.named_modules(remove_duplicate=False))
    changes = {
        path: change
        for path in described | found
        if (change := _change(path or "the model", found.get(path), described.get(path)))
    }
    # A trial is too short to show how far positions are told, and shards cannot make one.
    certain = [
        change
        for path, change in changes.items()
        if isinstance(described.get(path), nn.Rotary | RelativeBias)
    ]
    if any(map(is_distributed, state.values())):
        certain = list(changes.values())
    elif not certain and (suspects := [*changes.values(), *_own_code(found, described)]):
        # Many changes are harmless, such as another rate of dropout, or a hook that only looks.
        certain = [] if _gives_the_same(model, state, spec) else suspects
    if certain:
        raise gt.CheckpointError(
            f"this model would load again with other logits: {'; '.join(certain[:3])}: {_ADVICE}"
        )


def _require_shapes(state: Mapping[str, Tensor], spec: Family) -> None:
    listing = spec.state_dict(destination=Listing(), keep_vars=True)
    found, wanted = ({key: tuple(one[key].shape) for key in one} for one in (state, listing))
    for key in found | wanted:
        if found.get(key) != wanted.get(key):
            raise gt.CheckpointError(
                f"{key} is {found.get(key, 'absent')} in the model, and by its config it is "
                f"{wanted.get(key, 'absent')}: merge its adapters, or {_ADVICE}"
            )


def _change(place: str, found: Module | None, described: Module | None) -> str | None:
    if found is None or described is None or not isinstance(found, type(described)):
        now, then = (
            "absent" if one is None else f"a {type(one).__name__}" for one in (found, described)
        )
        return f"{place} is {now}, and by its config {then}"
    for name, value in vars(described).items():
        is_setting = type(value) in (*ATOMS, tuple) and name != "training" and name[0] != "_"
        if is_setting and (setting := getattr(found, name, None)) != value:
            return f"{place} has {name}={setting!r}, and by its config {value!r}"
    return None


def _own_code(found: Mapping[str, Module], described: Mapping[str, Module]) -> Iterator[str]:
    for path, module in found.items():
        place = path or "the model"
        if module._forward_hooks or module._forward_pre_hooks:
            yield f"{place} has a hook"
        elif any(callable(getattr(type(module), name, None)) for name in vars(module)):
            yield f"{place} has a method of its own"
        elif type(module) is not type(described.get(path, module)):
            yield f"{place} is a {type(module).__name__}"


def _gives_the_same(model: Family, state: Mapping[str, Tensor], spec: Family) -> bool:
    """With the same weights, the same operators give the same bits."""
    twin = gt.initialize(spec, 0, device="meta").eval()
    twin.load_state_dict(state, assign=True)
    weight, generator = next(model.parameters()), torch.Generator().manual_seed(0)
    if isinstance(spec, ResNet):
        images = torch.randn(1, spec.config.num_channels, 64, 64, generator=generator, device="cpu")
        inputs = [images.to(weight)]
    else:
        length = min(32, spec.max_length or 32)
        tokens = torch.randint(
            len(state["embed.weight"]), (1, length), generator=generator, device="cpu"
        )
        inputs = [tokens.to(weight.device)] * (2 if isinstance(spec, EncoderDecoder) else 1)
    with evaluating(model), torch.no_grad(), torch.compiler.set_stance("force_eager"):
        found, expected = model(*inputs), twin(*inputs)
    is_alike = isinstance(found, Tensor) and (found.shape, found.dtype) == (
        expected.shape,
        expected.dtype,
    )
    return is_alike and torch.allclose(found, expected, rtol=0, atol=0, equal_nan=True)
