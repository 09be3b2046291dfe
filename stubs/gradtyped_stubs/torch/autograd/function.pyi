import torch
from gradtyped_stubs import forget

class Function:
    setup_context = None

    @classmethod
    def apply(cls, *args, **kwargs):
        with torch.no_grad():
            if cls.setup_context is None:
                result = cls.forward(torch._C._FunctionBase(), *args, **kwargs)
            else:
                result = cls.forward(*args, **kwargs)
        forget(result)  # It joins the graph, although `forward` ran without one.
        return result
