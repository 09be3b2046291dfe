import torch
from gradtyped_stubs import batching

def _outputs(func, inputs):
    with torch.enable_grad():
        return func(*batching.traced(inputs if isinstance(inputs, tuple) else (inputs,)))

def jacobian(func, inputs, *args, **kwargs):
    return batching.jacobian(_outputs(func, inputs), inputs)

def hessian(func, inputs, *args, **kwargs):
    _outputs(func, inputs)
    return batching.jacobian(inputs, inputs)
