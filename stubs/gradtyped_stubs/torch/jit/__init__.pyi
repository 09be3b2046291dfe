from gradtyped_stubs import part_of
from torch.nn import Module

class ScriptModule(Module): ...

def _called(function, inputs, keywords=None):
    inputs = inputs if isinstance(inputs, (tuple, list)) else (inputs,)
    return function(*inputs, **(keywords or {}))

def trace(func, example_inputs=None, *arguments, example_kwarg_inputs=None, **options):
    _called(func, () if example_inputs is None else example_inputs, example_kwarg_inputs)
    return func

def trace_module(mod, inputs, *arguments, **options):
    for name, example in inputs.items():
        _called(getattr(mod, name), example)
    return mod

def _get_trace_graph(f, args=(), kwargs=None, **options):
    _called(f, args if isinstance(args, tuple) else (args,), kwargs)
    return part_of(None)

def freeze(mod, *arguments, **options):
    return mod

optimize_for_inference = freeze

def save(m, f, _extra_files=None): ...
