"""A plan changes the width that one rank sees of a layer's input or output."""

from gradtyped_stubs import forget, forget_placement, part_of, surely
from torch.nn import Linear

class _Style:
    def __init__(self, **layouts):
        self._is_plain = not layouts

    def _apply(self, layer, ranks):
        whole = layer.forward
        is_known = surely(self._is_plain and isinstance(layer, Linear))
        layer.forward = (
            (lambda input: self._local(whole, input, ranks)) if is_known else part_of(None)
        )

class ColwiseParallel(_Style):
    def _local(self, whole, input, ranks):
        output = whole(input)
        return output[..., : (output.shape[-1] + ranks - 1) // ranks].contiguous()

class RowwiseParallel(_Style):
    def _local(self, whole, input, ranks):
        return whole(input.repeat_interleave(ranks, -1))

def parallelize_module(module, device_mesh=None, parallelize_plan=None, **options):
    plan = (
        {"": parallelize_plan} if surely(isinstance(parallelize_plan, _Style)) else parallelize_plan
    )
    if not surely(
        all("*" not in path and isinstance(style, _Style) for path, style in plan.items())
    ):
        forget(module)
        return module
    forget_placement(module)
    for path, style in plan.items():
        layer = module
        for name in path.split(".") if path else ():
            layer = layer[int(name)] if name.isdigit() else getattr(layer, name)
        style._apply(layer, device_mesh.size())
        if not surely(isinstance(layer, Linear)):
            forget(module)
    return module
