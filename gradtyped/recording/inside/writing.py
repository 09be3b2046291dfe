"""Values as source text, which gives their like when it is evaluated in a module of the project."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

from .calls import Call, Constructions
from .values import is_a

MAX_DEPTH = 6
MAX_ITEMS = 32
# What cannot be written.
GAP = "..."


class Writer:
    """`scope` holds the module's names. A string is written only if `may_quote` allows it."""

    def __init__(
        self, scope: Mapping[str, Any], built: Constructions, may_quote: Callable[[str], bool]
    ) -> None:
        self._scope, self._built, self._may_quote = scope, built, may_quote
        self._names = {id(value): name for name, value in [*scope.items()][::-1]}
        self._depth = 0
        self.is_whole = True

    def use(self, call: Call) -> str:
        """Such as `Net(gated=True)(torch.randn(2, 5, 8))`."""
        if call.owner is None:
            return self._call(call.function, call.args, call.kwargs)
        is_module = is_a(type(call.owner), "torch.nn", "Module")
        mode = ".eval()" if is_module and not call.owner.training else ""
        method = "" if call.name == ("forward" if is_module else "__call__") else f".{call.name}"
        return f"{self.model(call.owner)}{mode}{method}({self.arguments(call.args, call.kwargs)})"

    def model(self, owner: object) -> str:
        text = self.value(owner)
        return f"{type(owner).__name__}({GAP})" if text == GAP else text

    def arguments(self, args: Any, kwargs: Mapping[str, Any]) -> str:
        named = (f"{name}={self.value(value)}" for name, value in kwargs.items())
        return ", ".join((*map(self.value, args), *named))

    def value(self, value: Any) -> str:
        self._depth += 1
        text = self._text(value) if self._depth <= MAX_DEPTH else None
        self._depth -= 1
        self.is_whole &= text is not None
        return GAP if text is None else text

    def _text(self, value: Any) -> str | None:
        kind = type(value)
        if value is None or kind in (bool, int):
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if kind is str:
            return repr(value) if self._may_quote(value) else None
        if kind in (tuple, list, dict):
            return self._container(value) if len(value) <= MAX_ITEMS else None
        if is_a(kind, "torch", "Tensor"):
            return _tensor(value)
        if is_a(kind, "torch", "dtype") or is_a(kind, "torch", "Size"):
            return repr(value)
        if is_a(kind, "torch", "device"):
            return f"torch.device('{value}')"
        if is_a(kind, "numpy", "generic"):
            return self._text(value.item())
        if issubclass(kind, enum.Enum):
            return f"{self._name(kind)}.{value.name}"
        if issubclass(kind, type) or inspect.isroutine(value):
            return self._name(value)
        return self._object(value)

    def _container(self, value: Any) -> str:
        if type(value) is dict:
            pairs = (f"{self.value(key)}: {self.value(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        items = self.arguments(value, {})
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"

    def _object(self, value: Any) -> str | None:
        kind = type(value)
        if dataclasses.is_dataclass(kind):
            fields = (field for field in dataclasses.fields(kind) if field.init)
            given = ((field, getattr(value, field.name, field.default)) for field in fields)
            return self._call(kind, (), {f.name: v for f, v in given if v is not f.default})
        if made := self._built.of(value):
            return self._call(kind, made.args, made.kwargs)
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return self._call(kind, value, {})
        if is_a(kind, "functools", "partial"):
            return self._call(kind, (value.func, *value.args), value.keywords)
        if is_a(kind, "argparse", "Namespace") or is_a(kind, "types", "SimpleNamespace"):
            return self._call(kind, (), vars(value))
        if kind.__module__.startswith("torch.nn.modules."):
            return self._layer(value)
        return None

    def _layer(self, layer: Any) -> str | None:
        """torch's layers keep their arguments as attributes."""
        kind = type(layer)
        if kind.__name__ in ("Sequential", "ModuleList"):
            return self._call(kind, [*layer] if kind.__name__ == "Sequential" else [[*layer]], {})
        if layer._modules:
            return None
        kwargs = {}
        for name, parameter in inspect.signature(kind).parameters.items():
            value = getattr(layer, name, parameter.default)
            if type(parameter.default) is bool and type(value) is not bool:
                value = value is not None  # As `bias` is.
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and value is not parameter.default:
                if value is parameter.empty:
                    return None
                kwargs[name] = value
        return self._call(kind, (), kwargs)

    def _call(self, function: Any, args: Any, kwargs: Mapping[str, Any]) -> str:
        name = self._name(function)
        self.is_whole &= name is not None
        return f"{name or function.__name__}({self.arguments(args, kwargs)})"

    def _name(self, thing: Any) -> str | None:
        if id(thing) in self._names:
            return self._names[id(thing)]
        home, name = getattr(thing, "__module__", None) or "", getattr(thing, "__qualname__", "<")
        for public in "torch.nn", "torch.nn.functional", "torch":
            own = getattr(thing, "__name__", "")
            if vars(sys.modules.get(public, sys)).get(own) is thing:
                return f"{public}.{own}"
        if "<" in name or home not in sys.modules or inspect.ismethod(thing):
            return None
        if home in ("builtins", self._scope.get("__name__")):
            return name
        if alias := self._names.get(id(sys.modules[home])):
            return f"{alias}.{name}"
        return None if home == "__main__" else f"__import__('{home}', fromlist=['_']).{name}"


def _tensor(tensor: Any) -> str | None:
    torch = sys.modules["torch"]
    if tensor.is_nested or tensor.layout is not torch.strided:
        return None
    sizes = ", ".join(map(str, tensor.shape)) or "()"
    if tensor.dtype is torch.float32:
        return f"torch.randn({sizes})"
    # Zeros are valid indices, and a mask of ones hides nothing.
    maker = "ones" if tensor.dtype is torch.bool else "zeros"
    return (
        f"torch.{'randn' if tensor.is_floating_point() else maker}({sizes}, dtype={tensor.dtype})"
    )
