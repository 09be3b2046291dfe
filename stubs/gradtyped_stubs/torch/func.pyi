from copy import deepcopy

import torch
from gradtyped_stubs import forget_placement, part_of
from gradtyped_stubs.batching import batched, jacobian, traced, unbatched

def vmap(func, in_dims=0, out_dims=0, randomness="error", *, chunk_size=None):
    def mapped(*args, **kwargs):
        rows, size = unbatched(args, in_dims)
        return batched(func(*rows, **kwargs), size, out_dims)

    return mapped

def jacrev(func, argnums=0, has_aux=False, **options):
    def derivative(*args, **kwargs):
        result = func(*traced(args), **kwargs)
        inputs = args[argnums] if isinstance(argnums, int) else tuple(args[i] for i in argnums)
        return (jacobian(result[0], inputs), result[1]) if has_aux else jacobian(result, inputs)

    return derivative

jacfwd = grad = jacrev

def hessian(func, argnums=0):
    return jacrev(jacrev(func, argnums), argnums)

def grad_and_value(func, argnums=0, has_aux=False):
    def both(*args, **kwargs):
        return jacrev(func, argnums, has_aux)(*args, **kwargs), traced(
            func(*traced(args), **kwargs)
        )

    return both

def jvp(func, primals, tangents, *, strict=False, has_aux=False):
    for primal, tangent in zip(primals, tangents, strict=False):
        if isinstance(primal, torch.Tensor) and isinstance(tangent, torch.Tensor):
            torch.stack([primal, tangent])
    result = traced(func(*traced(primals)))
    return (result[0], result[0], result[1]) if has_aux else (result, result)

def vjp(func, *primals, has_aux=False):
    def pull_back(cotangents, *arguments, **options):
        return traced(primals)

    result = traced(func(*traced(primals)))
    return (result[0], pull_back, result[1]) if has_aux else (result, pull_back)

def functional_call(module, parameter_and_buffer_dicts, args=None, kwargs=None, **options):
    """The given weights have the module's shapes, but any dtype, device and gradient."""
    module = deepcopy(module)
    forget_placement(module)
    args = () if args is None else args if isinstance(args, tuple) else (args,)
    return module(*args, **(kwargs or {}))

def stack_module_state(models):
    return part_of(None), part_of(None)
