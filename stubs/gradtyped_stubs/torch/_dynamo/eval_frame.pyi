from torch.nn import Module

class OptimizedModule(Module):
    def __init__(self, mod):
        object.__setattr__(self, "_orig_mod", mod)

    def forward(self, *args, **kwargs):
        return self._orig_mod(*args, **kwargs)

    def __getattr__(self, name):
        return getattr(self._orig_mod, name)

    def __setattr__(self, name, value):
        setattr(self._orig_mod, name, value)

    @property
    def training(self):
        return self._orig_mod.training
