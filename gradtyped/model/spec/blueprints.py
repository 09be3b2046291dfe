"""Build a layer that was built before with the same arguments, without recording it again.

To record a small layer's constructor takes ten times as long as to run it in torch.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module, init
from torch.nn.modules import module as registry

from gradtyped.model.spec import constructors, guards
from gradtyped.model.spec.steps import Memory, Output, Step, repeat
from gradtyped.model.spec.tensor import SpecTensor, attributes, spec_tensor
from gradtyped.model.spec.walk import TABLES, own_tensors

_CONSTANTS = frozenset({int, float, bool, str, type(None), torch.dtype, torch.device})
_KEPT = 1024
_initialisers = itemgetter(*(name for name in vars(init) if name[0] != "_" and name[-1] == "_"))


class _Plan(NamedTuple):
    """Of one tensor. One step makes it, and the others write to it."""

    twin: Tensor
    device: torch.device
    first: Step
    writes: list[Step]
    requires_grad: bool
    notes: dict[str, Any]

    def make(self) -> Tensor:
        made = Output(last := repeat(self.first))
        for write in self.writes:
            last = repeat(write, made, (last,))
        tensor = spec_tensor(self.twin, self.device, made, Memory(last, born=made.step.time))
        vars(tensor).update(self.notes)
        return tensor.requires_grad_() if self.requires_grad else tensor


class _Blueprint(NamedTuple):
    settings: dict[str, object]
    parameters: dict[str, _Plan | None]
    buffers: dict[str, _Plan | None]


_blueprints: dict[object, _Blueprint | None] = {}


def construct(
    layer: Module, args: tuple[Any, ...], kwargs: dict[str, Any], run: Callable[[], None]
) -> None:
    """Do what `run` does: the constructor of one of torch's layers, which reads only these."""
    key = _key(type(layer), args, kwargs)
    blueprint = _blueprints.get(key)
    if blueprint is None:
        run()
        if key is not None:
            if len(_blueprints) >= _KEPT:
                _blueprints.clear()
            _blueprints[key] = _blueprint_of(layer)
        return
    Module.__init__(layer)
    vars(layer).update(blueprint.settings)
    tables: Any = (layer._parameters, blueprint.parameters), (layer._buffers, blueprint.buffers)
    for table, plans in tables:
        for name, plan in plans.items():
            table[name] = None if plan is None else plan.make()
    guards.guard_forward(layer)


def _key(cls: type[Module], args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    """All that the constructor depends on, or None if something else may have a say."""
    is_recording = constructors.current() is not None
    modes = torch._C._len_torch_function_stack(), torch._C._len_torch_dispatch_stack()
    if modes != (is_recording, is_recording) or not _is_constant((*args, *kwargs.values())):
        return None
    if registry._global_parameter_registration_hooks or registry._global_buffer_registration_hooks:
        return None
    # Libraries replace these for a while, to skip initialisation or to move new weights.
    patchable = getattr(cls, "reset_parameters", None), cls.register_parameter, cls.register_buffer
    state = torch.get_default_dtype(), torch.is_inference_mode_enabled()
    return cls, repr((args, kwargs)), state, patchable, _initialisers(vars(init))


def _is_constant(value: object) -> bool:
    if type(value) is not tuple:
        return type(value) in _CONSTANTS
    return _CONSTANTS.issuperset(map(type, value)) or all(map(_is_constant, value))


def _blueprint_of(layer: Module) -> _Blueprint | None:
    settings = {name: value for name, value in vars(layer).items() if name not in TABLES}
    if layer._modules or layer._non_persistent_buffers_set:
        return None
    plans = {name: _plan_of(tensor) for name, tensor in own_tensors(layer)}
    if not all(plans.values()) or not _is_constant(tuple(settings.values())):
        return None
    parameters = {name: plans.get(name) for name in layer._parameters}
    return _Blueprint(settings, parameters, {name: plans.get(name) for name in layer._buffers})


def _plan_of(tensor: Tensor) -> _Plan | None:
    if not isinstance(tensor, SpecTensor):
        return None
    first, *writes = tensor.history()
    is_chain = all(step.args[:1] == (Output(first),) for step in writes)
    if tensor.source != Output(first) or not is_chain:
        return None
    # Another tensor among the arguments would not be a constant.
    if not all(_is_constant((*step.args[1:], *step.kwargs.values())) for step in writes):
        return None
    notes = attributes(tensor)
    return _Plan(tensor.twin, tensor.device, first, writes, tensor.requires_grad, notes)
