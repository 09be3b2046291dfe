from gradtyped_stubs import (
    children,
    convert,
    forget,
    forget_placement,
    named_children,
    parameters_of,
    part_of,
    set_trainable,
    set_training,
)
from gradtyped_stubs.weights import check_loaded, state_of
from torch.nn import Buffer

class _Children:
    def __init__(self, module):
        self.module = module

    def __getitem__(self, name):
        return getattr(self.module, name)

    def __setitem__(self, name, child):
        setattr(self.module, name, child)

    def values(self):
        return self.module.children()

    def items(self):
        return self.module.named_children()

    def __getattr__(self, name):
        forget(self.module)  # Such as `pop` or `clear`.
        return part_of(None)

class Module:
    training = True

    def __init__(self): ...
    @property
    def _modules(self):
        return _Children(self)

    def register_buffer(self, name, tensor, persistent=True):
        setattr(self, name, Buffer(tensor))

    def add_module(self, name, module):
        setattr(self, name, module)

    register_module = add_module

    def register_parameter(self, name, param):
        setattr(self, name, param)

    def to(self, *args, **kwargs):
        return convert(self, "to", *args, **kwargs)

    def to_empty(self, *, device, recurse=True):
        return convert(self, "to", device=device)

    def type(self, dst_type):
        return convert(self, "type", dst_type)

    def cpu(self):
        return convert(self, "cpu")

    def cuda(self, device=None):
        return convert(self, "cuda", device)

    def float(self):
        return convert(self, "float")

    def double(self):
        return convert(self, "double")

    def half(self):
        return convert(self, "half")

    def bfloat16(self):
        return convert(self, "bfloat16")

    def requires_grad_(self, requires_grad=True):
        return set_trainable(self, requires_grad)

    def train(self, mode=True):
        return set_training(self, mode)

    def eval(self):
        return set_training(self, False)

    def apply(self, fn):
        fn(part_of(self))
        return self

    def register_forward_hook(self, hook, **options):
        forget(hook)
        object.__setattr__(self, "forward", part_of(None))
        return part_of(None)

    register_forward_pre_hook = register_forward_hook

    def children(self):
        return children(self)

    def named_children(self):
        return named_children(self)

    def parameters(self, recurse=True):
        return parameters_of(self) if recurse else part_of(self)

    def named_parameters(self, prefix="", recurse=True, remove_duplicate=True):
        return parameters_of(self, True) if recurse else part_of(self)

    def modules(self, *args, **kwargs):
        return part_of(self)

    buffers = named_buffers = named_modules = modules
    get_submodule = get_parameter = get_buffer = modules

    def load_state_dict(self, state_dict, strict=True, assign=False):
        check_loaded(self, state_dict, strict)
        if assign:
            forget_placement(self)
        return part_of(None)

    def state_dict(self, *args, keep_vars=False, **kwargs):
        return part_of(None) if args or kwargs else state_of(self)

    def zero_grad(self, *args, **kwargs): ...
    extra_repr = compile = share_memory = zero_grad
    register_backward_hook = register_full_backward_hook = zero_grad
