"""The tensors of a module tree, and their keys."""

from collections.abc import Iterator

from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy

from gradtyped.model.errors import SpecError


def join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix and name else prefix or name


def own_tensors(module: Module) -> Iterator[tuple[str, Tensor]]:
    for table in (module._parameters, module._buffers):
        yield from ((name, tensor) for name, tensor in table.items() if tensor is not None)


def named_tensors(root: Module) -> Iterator[tuple[str, Tensor]]:
    """Every parameter and buffer. A tied one comes once for each module that holds it."""
    seen: dict[str, Tensor] = {}
    for path, module in root.named_modules():
        for name, tensor in own_tensors(module):
            key = join(path, name)
            if seen.setdefault(key, tensor) is not tensor:
                raise SpecError(f"two tensors have the key {key!r}: rename one of them")
            yield key, tensor


def refuse_lazy(key: str, tensor: Tensor) -> None:
    if is_lazy(tensor):
        raise SpecError(f"{key} belongs to a lazy module, so its size is unknown: state it")


def unwrapped(key: str) -> str:
    """A key without the levels that `torch.compile` and activation checkpointing add."""
    if "_orig_mod" not in key and "_wrapped_module" not in key:
        return key
    wrappers = ("_orig_mod", "_checkpoint_wrapped_module")
    return ".".join(part for part in key.split(".") if part not in wrappers)
