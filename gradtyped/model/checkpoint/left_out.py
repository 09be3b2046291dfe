"""Digests of the values that no checkpoint holds, which show a spec that gives other ones.

A model takes them when it is built, since a forward pass may change a cache. They are saved beside
each module's version, in a state dict's `_metadata`.
"""

import math
from collections.abc import Callable, Container, Mapping
from functools import cache
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, Parameter

from gradtyped.model.checkpoint.versions import Versions
from gradtyped.model.errors import CheckpointError
from gradtyped.model.spec.outside_values import LISTS, takers_of_values
from gradtyped.model.spec.tensor import SpecTensor
from gradtyped.model.spec.walk import join, loose_tensors, named_tensors, unwrapped

# The key of a module's digests in its note, and that of their hook, to which torch gives none.
_NOTE, _HOOK = "left_out", -1
# The path of a module, and a name in it.
Place = tuple[str, str]
_CHUNK, _LARGEST_HALF = 2**14, 6e4


class Digests(dict[str, list[Any]]):
    """By name. As a hook, it adds them to the module's note. A pickled model names this class."""

    def __call__(self, module: Module, state: object, prefix: str, note: dict[str, Any]) -> None:
        note[_NOTE] = dict(self)


def left_out_of(spec: Module) -> dict[Place, Any]:
    """By path and name, all that may be drawn: not what torch computes from nothing."""
    return {place: value for place, value in _values(spec).items() if _may_be_drawn(value)}


def _may_be_drawn(value: object) -> bool:
    return not isinstance(value, SpecTensor) or bool(value.draws() or takers_of_values(value))


def take_digests(model: Module, left_out: Container[Place]) -> Callable[[str, str], bool]:
    """Returns a test of whether a value has been written since, as by a load hook."""
    taken: dict[str, Digests] = {}
    values = _values(model) if left_out else {}
    for (path, name), value in values.items():
        if (path, name) in left_out and (digest := _digest(value)):
            taken.setdefault(path, Digests())[name] = digest
    for path, digests in taken.items():
        # A part of a model that was built before keeps those of that time.
        model.get_submodule(path)._state_dict_hooks.setdefault(_HOOK, digests)
    versions = {place: getattr(value, "_version", None) for place, value in values.items()}

    def is_rewritten(*place: Any) -> bool:
        now = _values(model).get(place)
        return now is not values.get(place) or getattr(now, "_version", None) != versions.get(place)

    return is_rewritten


def refuse_other_values(
    model: Module, saved: Callable[[str], Mapping[str, Any]], is_meant: Callable[[str, str], bool]
) -> None:
    """`saved` gives the note that was stored for a module, by its path."""
    for path, module in model.named_modules():
        ours: Any = module._state_dict_hooks.get(_HOOK, {})
        theirs = saved(unwrapped(path)).get(_NOTE, {}) if ours else {}
        for name, digest in ours.items():
            key = unwrapped(join(path, name))
            if _differ(digest, theirs, name) and not is_meant(path, name):
                raise CheckpointError(
                    f"{key} is not saved in checkpoints, and had other values in the saved model. "
                    "If it is drawn, pass the seed= of that model, or seed its generator as it "
                    "was seeded then; a persistent buffer needs neither. If the change is meant, "
                    f"pass ignore=[{key!r}]"
                )


def take_over_digests(model: Module, saved: Versions) -> None:
    """For a model whose buffers have been given the values of a saved one."""
    for path, module in model.named_modules():
        if ours := module._state_dict_hooks.get(_HOOK):
            theirs = saved.get(unwrapped(path), {}).get(_NOTE, {})
            # Without a saved digest, nothing is known of the buffer.
            kept = {
                name: one
                for name, one in cast(Digests, ours).items()
                if name not in module._buffers
            }
            module._state_dict_hooks[_HOOK] = Digests(theirs | kept)


def note_of(
    origins: Mapping[str, tuple[str, Versions]], noted: Versions, path: str
) -> Mapping[str, Any]:
    """A module's stored note. The keys at or around it tell under which path it was stored."""
    parts = path.split(".") if path else []
    for depth in range(len(parts), -1, -1):
        above, below = "".join(f"{part}." for part in parts[:depth]), ".".join(parts[depth:])
        for key, (stored, notes) in origins.items():
            stored, rest = f".{unwrapped(stored)}", f".{key.removeprefix(above)}"
            if key.startswith(above) and stored.endswith(rest):
                return notes.get(join(stored.removesuffix(rest)[1:], below), {})
    return noted.get(path, {})


def _values(root: Module) -> dict[Place, Any]:
    found: dict[Place, Any] = {}
    for path, module in root.named_modules():
        own = vars(module)
        for name in own.get("_non_persistent_buffers_set", ()):
            found[path, name] = module._buffers.get(name)
        for name in own.get(LISTS, ()):
            found[path, name] = own.get(name)
        if np.ndarray in map(type, own.values()):
            found |= {(path, name): one for name, one in own.items() if type(one) is np.ndarray}
    loose = [one for one in loose_tensors(root) if not one[-1]]
    registered = {id(tensor) for _, tensor in named_tensors(root)} if loose else ()
    return found | {(path, name): one for path, name, one, _ in loose if id(one) not in registered}


def _digest(value: Any) -> list[Any] | None:
    """The shape, the precision, the norm and four projections: near for values that are near.

    The last bits depend on the processor, and a model may be loaded in another dtype.
    """
    if type(value) in (list, np.ndarray):
        try:
            value = torch.from_numpy(np.array(value, order="C"))
        except (TypeError, ValueError):
            return None
    if type(value) not in (Tensor, Parameter) or value.is_meta or value.is_quantized:
        return None
    numbers = value.detach() if value.layout == torch.strided else value.to_sparse_coo()._values()
    numbers = torch.view_as_real(numbers.resolve_conj()) if numbers.is_complex() else numbers
    is_float = numbers.is_floating_point()
    squares, sums = 0.0, torch.zeros(4, dtype=torch.float64)
    for at, part in enumerate(numbers.flatten().split(_CHUNK)):
        part = part.to("cpu", torch.float64)
        part = part.nan_to_num().clamp(-_LARGEST_HALF, _LARGEST_HALF) if is_float else part
        squares += float(part @ part)
        sums += math.cos(at * at) * (_directions()[:, : len(part)] @ part)
    precision = max(4 * torch.finfo(numbers.dtype).eps, 1e-4) if is_float else 1e-9
    return [list(value.shape), precision, math.sqrt(squares), *sums.tolist()]


@cache
def _directions() -> Tensor:
    return torch.arange(1, 4 * _CHUNK + 1, dtype=torch.float64).square().sin().view(4, -1)


def _differ(ours: list[Any], theirs: Any, name: str) -> bool:
    """Another shape is no other draw, but another option, such as a longer context."""
    try:
        if name not in theirs or ours[0] != theirs[name][0]:
            return False
        tolerance = max(ours[1], theirs[name][1]) * ours[2]
        return any(abs(a - b) > tolerance for a, b in zip(ours[2:], theirs[name][2:], strict=True))
    except (TypeError, ValueError, LookupError) as error:
        raise CheckpointError(f"the digest of {name} is damaged: {error!r}") from None
