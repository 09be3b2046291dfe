"""Making a tensor from sizes."""

from gradtyped.checker.diagnostics import Code
from gradtyped.checker.op import Op
from gradtyped.checker.promotion import INEXACT
from gradtyped.checker.rules.conversion import to_device
from gradtyped.checker.rules.registry import rule, sizes_from, to_dtype, to_shape
from gradtyped.checker.sizes.shapes import Shape, plain
from gradtyped.checker.tensors import Layout, Tensor, Traits
from gradtyped.checker.values import OTHER_KEYWORDS, Keywords, Unknown, Value
from gradtyped.types.dtypes import DTypes


def made(
    op: Op, shape: Shape, dtype: DTypes, options: Keywords, like: Tensor | None = None
) -> Tensor:
    """A new tensor. `options` are a factory's keywords, which override `dtype` and `like`."""
    if OTHER_KEYWORDS in options:
        options = dict.fromkeys(("dtype", "device", "layout", "requires_grad"), Unknown()) | options
    for size in plain(shape):
        op.at_least(size, 0, "cannot make a tensor with the negative size {}", size)
    if options.get("dtype") is not None:
        dtype = to_dtype(op, options["dtype"])
    device, layout = (like.device, like.layout) if like else (op.default_device, "strided")
    if options.get("device") is not None:
        device = to_device(options["device"])
    if (chosen := options.get("layout")) is not None:
        layout = chosen.name if isinstance(chosen, Layout) else None
    grad = options.get("requires_grad", False)
    if grad is True and not dtype & INEXACT:
        op.fail(Code.GRAD, "can track the gradient of a float or complex tensor only")
    return Tensor(
        op.stamped(shape), dtype, Traits(device, layout, grad if isinstance(grad, bool) else None)
    )


@rule("torch.zeros", "torch.ones", "torch.empty", "torch.rand", "torch.randn")
def filled(op: Op, *sizes: Value, size: Value = None, **options: Value) -> Tensor:
    shape = sizes_from(op, sizes) if size is None else to_shape(op, size)
    return made(op, shape, op.default_float, options)
