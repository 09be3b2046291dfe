"""Finding the tensors that a call works with."""

from __future__ import annotations

import types
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

MAX_DEPTH = 4
MAX_ITEMS = 256
_REGISTERED = ("_parameters", "_buffers", "_modules")
Path = tuple[object, ...]


def parts_of(value: Any, path: Path = (), *, modules: bool = False) -> Iterator[tuple[Path, Any]]:
    """The value and all that it holds. The insides of modules come only on request."""
    yield path, value
    if len(path) >= MAX_DEPTH or isinstance(value, (Tensor, str, type, types.ModuleType)):
        return
    if isinstance(value, nn.Module):
        if modules:
            yield from (((*path, name), t) for name, t in value.state_dict(keep_vars=True).items())
        return
    if isinstance(value, (list, tuple)):
        inner: Any = enumerate(value[:MAX_ITEMS])
    else:
        table = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        inner = [*dict.items(table)][:MAX_ITEMS] if isinstance(table, dict) else ()
    for key, part in inner:
        yield from parts_of(part, (*path, key), modules=modules)


def held_by(value: Any) -> list[Tensor]:
    """Each tensor once, in order."""
    return [*{id(part): part for _, part in parts_of(value) if isinstance(part, Tensor)}.values()]


def loose_in(model: nn.Module) -> dict[Path, Tensor]:
    """The tensors that `model.to(...)` passes over, by where they are kept."""
    known = {id(tensor) for tensor in (*model.parameters(), *model.buffers())}
    return {
        (name, *path): part
        for name, module in model.named_modules()
        for key, value in vars(module).items()
        if key not in _REGISTERED
        for path, part in parts_of(value, (key,), modules=True)
        if isinstance(part, Tensor) and id(part) not in known
    }
