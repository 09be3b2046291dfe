"""The tensors of a module tree, and their keys."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from inspect import isroutine
from itertools import islice
from logging import Logger
from types import FunctionType, ModuleType
from typing import Any

from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy

from gradtyped.model.errors import SpecError

TABLES = frozenset(vars(Module()))
# The attribute in which a spec keeps the conditions of its constructor.
CONDITIONS = "_conditions"
_NOT_HELD = TABLES | {CONDITIONS}
ATOMS = frozenset({int, float, bool, str, type(None)})
# How far to look into an attribute, which may be a whole vocabulary or data set.
_DEPTH, _ITEMS = 3, 1024


def join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix and name else prefix or name


def own_tensors(module: Module) -> Iterator[tuple[str, Tensor]]:
    for table in (module._parameters, module._buffers):
        for name, tensor in table.items():
            if tensor is not None:
                yield name, tensor


def named_tensors(root: Module) -> Iterator[tuple[str, Tensor]]:
    """Every parameter and buffer. A tied one comes once for each module that holds it."""
    seen: dict[str, Tensor] = {}
    for path, module in root.named_modules():
        for name, tensor in own_tensors(module):
            key = f"{path}.{name}" if path else name
            if seen.setdefault(key, tensor) is not tensor:
                raise SpecError(f"two tensors have the key {key!r}: rename one of them")
            yield key, tensor


def held_values(module: Module) -> Iterator[tuple[str, Any]]:
    """What a module holds outside torch's tables, also in a list, an object or a closure."""
    pending = [item for item in vars(module).items() if item[0] not in _NOT_HELD]
    seen: set[int] = set()
    for name, value in pending:
        if type(value) in ATOMS or isinstance(value, Module) or id(value) in seen:
            continue
        seen.add(id(value))
        yield name, value
        if name.count(".") < _DEPTH:
            pending += ((f"{name}.{key}", part) for key, part in islice(_parts(value), _ITEMS))


def loose_tensors(root: Module) -> Iterator[tuple[str, str, Tensor, bool]]:
    """Those in plain attributes, and whether a hook such as `weight_norm` computes each anew."""
    for path, module in root.named_modules():
        own = vars(module)
        if ATOMS.issuperset(map(type, map(own.get, own.keys() - _NOT_HELD))):
            continue
        for name, value in held_values(module):
            if isinstance(value, Tensor):
                hooks = [one for one in module._forward_pre_hooks.values() if not isroutine(one)]
                names = [getattr(one, key, "") for one in hooks for key in ("name", "_tensor_name")]
                recomputes = name in names or (bool(hooks) and not value.is_leaf)
                yield path, name, value, recomputes


def _parts(value: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value)
    if isinstance(value, FunctionType):
        return enumerate(closed_over(value))
    if isinstance(value, partial):
        return enumerate((value.func, *value.args, *value.keywords.values()))
    is_shared = isinstance(value, Tensor | type | ModuleType | Logger)
    return () if is_shared else getattr(value, "__dict__", {}).items()


def closed_over(function: FunctionType) -> list[Any]:
    """The values of its free variables, and its defaults."""
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable is not yet assigned.
            values.append(cell.cell_contents)
    return values


def refuse_lazy(key: str, tensor: Tensor) -> None:
    if is_lazy(tensor):
        raise SpecError(f"{key} belongs to a lazy module, so its size is unknown: state it")


def unwrapped(key: str) -> str:
    """A key without the levels that `torch.compile` and activation checkpointing add."""
    if "_orig_mod" not in key and "_wrapped_module" not in key:
        return key
    wrappers = ("_orig_mod", "_checkpoint_wrapped_module")
    return ".".join(part for part in key.split(".") if part not in wrappers)
