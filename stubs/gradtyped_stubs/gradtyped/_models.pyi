from copy import deepcopy

import torch
from gradtyped._combinators import as_module
from gradtyped_stubs import convert, forget_placement, with_values
from gradtyped_stubs.weights import check_loaded, note_saved, saved_in, state_of
from torch.nn import Module

def parameter(shape, init, *, dtype=None, device=None, requires_grad=True):
    declared = torch.nn.Parameter(torch.empty(shape, dtype=dtype, device=device), requires_grad)
    if dtype is not None:
        forget_placement(declared)  # `initialize` must not be taken to cast it.
    return declared

def buffer(shape, init, *, dtype=None, device=None, persistent=True):
    return parameter(shape, init, dtype=dtype, device=device, requires_grad=False)

def initialize(spec, seed, *, device=None, dtype=None):
    model = convert(with_values(deepcopy(as_module(spec))), "to", device=device)
    return convert(model, "to", dtype=dtype, only_if_known=True)

def forward(model, /, *inputs, generator=None, **side):
    return model(*inputs, **side)

def load(spec, path, *, device=None, dtype=None, **options):
    return from_state_dict(spec, saved_in(path), device=device, dtype=dtype, **options)

def save(model, path, **options):
    note_saved(None if options else state_of(model), path)

def from_state_dict(spec, state, *, device=None, dtype=None, **options):
    if not options:
        check_loaded(spec, state, False)
    return initialize(spec, None, device=device, dtype=dtype)

def to_state_dict(model, *, prefix=""): ...

class Exported(Module):
    def __init__(self, signature):
        self._signature = signature

    def forward(self, *args, **kwargs):
        return self._signature(*args, **kwargs)

def load_module(path, signature, *, keep_mode=False):
    return Exported(signature)

def summary(model, /, *inputs, depth=None, **side): ...
def save_training(state, path): ...
