"""Separately initialised copies of a spec, and the cases in which there can be none."""

import weakref
from typing import Any

from torch import Tensor
from torch.nn import Module

from gradtyped.model.errors import SpecError
from gradtyped.model.spec.copying import collector_paused, copy_tree
from gradtyped.model.spec.fixed import maybe_drawn
from gradtyped.model.spec.tensor import REDRAW, SpecTensor
from gradtyped.model.spec.walk import named_tensors

# For each Vector, its template and the parameters that were copied from it.
_templates: "weakref.WeakKeyDictionary[Module, tuple[weakref.ref[Module], list[Any]]]"
_templates = weakref.WeakKeyDictionary()


def separate_copies(template: Module, count: int, vector: Module) -> list[Module]:
    refuse_broken_ties(template)
    if count > 1:
        for key in maybe_drawn(template):
            raise SpecError(
                f"{key} of this {type(template).__name__} already has values, which would be the "
                f"same in all {count} copies. Make it with torch inside `with gt.deferred():` (or "
                "use gt.nn, gt.parameter and gt.buffer), or write gt.Vector(n, lambda i: ...)"
            )
    _templates[vector] = weakref.ref(template), [weakref.ref(p) for p in template.parameters()]
    with collector_paused():
        return [copy_tree(template, {REDRAW: {}}) for _ in range(count)]


def refuse_identical(layers: list[Module]) -> None:
    """Refuse one model, or its deep copy, listed twice. Sharing some tensors is a tie."""
    seen: dict[frozenset[int], int] = {}
    for position, layer in enumerate(layers):
        origins = frozenset(origin for p in layer.parameters() for origin in _origins(p))
        if origins and seen.setdefault(origins, position) != position:
            raise SpecError(
                f"layers {seen[origins]} and {position} of this Vector would have the same "
                "weights. Write gt.Vector(n, model) for separate copies, or gt.Stack(model, model) "
                "to share them"
            )


def _origins(parameter: Tensor) -> list[int]:
    if isinstance(parameter, SpecTensor):
        return [id(step) for step in parameter.history() if step.random]
    return [id(parameter)]


def refuse_broken_ties(spec: Module) -> None:
    """Refuse a Vector that copied a tensor which the rest of the spec also holds."""
    modules = set(spec.modules())
    keys = {id(tensor): key for key, tensor in named_tensors(spec)}
    for module in modules:
        template, copied = _templates.get(module, (None, []))
        # A template that is itself in the spec is just a description used twice.
        if template is None or template() in modules:
            continue
        for key in filter(None, (keys.get(id(parameter())) for parameter in copied)):
            raise SpecError(
                f"{key} is also part of the model that gt.Vector(n, model) copied, and copies are "
                "not tied to it. To tie them write gt.Vector(n, lambda i: ...); otherwise give "
                "the Vector a layer of its own"
            )
