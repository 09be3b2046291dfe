from copy import deepcopy

from gradtyped_stubs import convert

from gradtyped.model.base import as_module

def initialize(spec, seed, *, device=None, dtype=None):
    model = convert(deepcopy(as_module(spec)), "to", device=device)
    return convert(model, "to", dtype=dtype, only_if_known=True)
