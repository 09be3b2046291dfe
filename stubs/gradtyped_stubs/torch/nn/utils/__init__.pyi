import torch
from gradtyped_stubs import check_clipping, part_of

def weight_norm(module, *args, **kwargs):
    return module

spectral_norm = remove_weight_norm = remove_spectral_norm = weight_norm

def skip_init(module_cls, *args, **kwargs):
    return module_cls(*args, **kwargs)

def clip_grad_norm_(parameters, *args, **kwargs):
    check_clipping()
    return torch.empty((), dtype=part_of(None), device=part_of(None))

def clip_grad_value_(parameters, clip_value, foreach=None):
    check_clipping()

def parameters_to_vector(parameters):
    return torch.flatten(part_of(None))
