"""`gt.parameter` and `gt.buffer`: spec tensors that are declared with an initialiser."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.types import Device

from gradtyped.init import Initializer
from gradtyped.model.errors import SpecError, UninitializedError
from gradtyped.model.spec.recording import allocate
from gradtyped.model.spec.tensor import SpecTensor, share_memory


def parameter(
    shape: int | Sequence[int],
    init: Initializer,
    *,
    dtype: torch.dtype | None = None,
    device: Device = None,
    requires_grad: bool = True,
) -> torch.nn.Parameter:
    """Declare a parameter. It gets its values from `gt.initialize` or `gt.load`.

    >>> import gradtyped as gt
    >>> gt.parameter((2, 3), init=gt.init.normal(std=0.02))
    SpecTensor(shape=(2, 3), dtype=torch.float32, device='cpu')

    A `dtype` stated here holds even if the model is built in another.
    """
    return torch.nn.Parameter(_declare(shape, init, dtype, device), requires_grad)


def buffer(
    shape: int | Sequence[int],
    init: Initializer,
    *,
    dtype: torch.dtype | None = None,
    device: Device = None,
    persistent: bool = True,
) -> Tensor:
    """Declare a buffer. Assigning it to a module registers it.

    >>> import gradtyped as gt
    >>> gt.buffer((4, 4), lambda mask: mask.fill_(1).tril(), dtype=torch.bool, persistent=False)
    SpecTensor(shape=(4, 4), dtype=torch.bool, device='cpu')

    One that is not `persistent` stays out of checkpoints, and `gt.load` computes it again.
    A `dtype` stated here holds even if the model is built in another.
    """
    return torch.nn.Buffer(_declare(shape, init, dtype, device), persistent=persistent)


def _declare(
    shape: int | Sequence[int], init: Initializer, dtype: torch.dtype | None, device: Device
) -> SpecTensor:
    if not callable(init):
        raise TypeError(f"init must be a function such as gt.init.zeros, not {type(init).__name__}")
    if getattr(init, "__module__", None) == "gradtyped.init":
        raise TypeError(f"gt.init.{init.__name__} makes an initialiser: call it, with parentheses")
    size = (shape,) if isinstance(shape, int) else tuple(shape)
    place = torch.get_default_device() if device is None else torch.device(device)
    tensor = allocate(size, dtype, place)
    tensor.memory.plain, tensor.memory.pinned_dtype = False, dtype is not None
    tensor.overwrite_with(partial(_fill, init), takes_generator=False)
    return tensor


def _fill(init: Initializer, tensor: Tensor) -> None:
    """Run an initialiser over marked memory, to see that it leaves no element out."""
    inexact = tensor.is_floating_point() or tensor.is_complex()
    tensor.fill_(torch.nan if inexact else 0)
    version = tensor._version
    try:
        result = init(tensor)
        if isinstance(result, SpecTensor):
            result = result.constant_value("an initialiser")
    except UninitializedError as error:
        raise SpecError(
            "its initialiser reads a tensor of the spec, which the seed draws anew. Draw inside "
            "the initialiser, or compute the values in the constructor and use torch.nn.Parameter "
            "or register_buffer"
        ) from error
    if isinstance(result, Tensor) and not share_memory(result, tensor):
        if result.shape != tensor.shape:
            raise SpecError(
                f"its initialiser returned shape {tuple(result.shape)}, "
                f"but it is declared as {tuple(tensor.shape)}"
            )
        tensor.copy_(result)
    if tensor.isnan().any() if inexact else tensor._version == version:
        raise SpecError("its initialiser must write every element, or return a tensor of values")
