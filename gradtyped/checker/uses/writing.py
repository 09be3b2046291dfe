"""Abstract values as Python source, with their open sizes left in place."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Number

from gradtyped.checker.interpreter import construction, names
from gradtyped.checker.sizes.dims import Dim, Symbol
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.sizes.shapes import Dims, Variadic
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import HOLE
from gradtyped.checker.values.core import (
    ELEMENT,
    OTHER_KEYWORDS,
    Choice,
    Dict,
    External,
    Instance,
    Key,
    Keywords,
    List,
    Made,
    Repeat,
    Unknown,
    Value,
    is_constant,
)
from gradtyped.checker.values.definitions import Class, Function, Partial, Scope
from gradtyped.checker.values.tensors import Device, DType, Tensor
from gradtyped.types.dtypes import DTypes

MAX_DEPTH = 6
# The length of a list whose length is open.
LENGTH = 3
_USUAL_DTYPES = ("float32", "int64", "bool")
_USUAL_VALUES = {float: "0.1", bool: "False", Number: "1"}


@dataclass(eq=False)
class Slot:
    """A tensor among the arguments."""

    shape: Dims
    dtypes: DTypes
    requires_grad: bool = False

    @property
    def choices(self) -> list[str]:
        return [name for name in _USUAL_DTYPES if name in self.dtypes] or [min(self.dtypes)]


# The class `Device` stands for the use's device.
Text = list["str | Dim | Slot | type[Device]"]


class Writer:
    def __init__(self, run: Run, module: Module, facts: FactsView, *, gives_all: bool) -> None:
        self.gives_all = gives_all
        # Whether it has left out an optional tensor.
        self.omits = False
        self.run = run
        self.module = module
        self.facts = facts
        self.imports: set[str] = set()
        # The defaults of the sizes that have been left open.
        self.preferred: dict[Symbol, int] = {}
        self.depth = 0

    def call(self, function: Function, values: Keywords, skipped: int = 0) -> list[Text]:
        """The arguments, by position for as long as they are required."""
        texts: list[Text] = []
        is_positional, spec = True, function.node.args
        for parameter in function.parameters[skipped:]:
            name = parameter.arg
            if parameter is spec.vararg:
                texts += self._items(values.get(name, ())) if is_positional else []
            elif name in values and parameter is not spec.kwarg:
                default = function.default_nodes.get(name)
                is_positional &= name in function.positional and default is None
                if text := self._argument(values[name], default):
                    texts.append(text if is_positional else [f"{name}=", *text])
            is_positional &= name in values and parameter is not spec.vararg
        return texts

    def of(self, value: Value) -> Text:
        if self.depth > MAX_DEPTH:
            return [HOLE]
        self.depth += 1
        try:
            return self._text(self._resolved(value))
        finally:
            self.depth -= 1

    def _argument(self, value: Value, default: ast.expr | None) -> Text:
        """Nothing, where the default will do."""
        value = self._resolved(value)
        if default is None:
            return self.of(value)
        tests = ((value, fact) for fact in (bool, None) if isinstance(value, Unknown))
        is_tested = any(test in self.facts.known for test in tests)
        is_optional = isinstance(value, Choice) and None in value.options
        given = value.options[-1] if isinstance(value, Choice) else value
        if isinstance(given, Tensor) or getattr(given, "was_used_as_tensor", False):
            is_optional |= type(value) is Unknown and ast.unparse(default) == "None"
            self.omits |= is_optional and not (is_tested or self.gives_all)
            return [] if is_optional and not (is_tested or self.gives_all) else self.of(value)
        if is_optional:
            return []
        if isinstance(value, Unknown) and not isinstance(value, External):
            if not is_tested and (value.is_untouched or ast.unparse(default) == "None"):
                return self.of(value) if value.is_called("device") else []
            if value.attributes and value.is_setting:
                return []
        size = value.as_size() if isinstance(value, Unknown) and value.has_size else value
        number = getattr(default, "value", None)
        if isinstance(size, Dim) and size.symbol and type(number) is int and number > 0:
            self.preferred[size.symbol] = number
        text = self.of(value)
        return [] if text in ([ast.unparse(default)], [HOLE]) else text

    def _resolved(self, value: Value) -> Value:
        while isinstance(value, Unknown | Choice) and value in self.facts.known:
            value = self.facts.known[value]
        return value

    def _text(self, value: Value) -> Text:
        if is_constant(value):
            is_odd = isinstance(value, float) and not repr(value)[-1].isdigit()
            return [f'float("{value}")' if is_odd else repr(value)]
        if isinstance(value, Dim):
            return [self.facts.size(value)]
        if isinstance(value, Tensor):
            return [Slot(self._dims(value), value.dtype, value.grad is True)]
        if isinstance(value, tuple):
            items = self._items(value)
            return _joined("(", items, ",)" if len(items) == 1 else ")")
        if isinstance(value, List):
            return _joined("[", self._items(value.unread_items), "]")
        if isinstance(value, Dict):
            return self._dict({k: v for k, v in value.entries.items() if k != OTHER_KEYWORDS})
        if isinstance(value, Choice):
            return self.of(value.options[-1])
        if isinstance(value, Instance) and value.made is not None:
            return self._made(value.made.alias or value.made)
        if isinstance(value, Partial):
            self.imports.add("functools")
            parts = (value.function, *value.arguments)
            return self._made(Made(External("functools.partial"), parts, value.keywords))
        if isinstance(value, Class | Function | External):
            return [self._name(value)]
        if isinstance(value, DType):
            return [f"torch.{min(value.names, key=lambda name: name != 'float32')}"]
        if isinstance(value, Device):
            return [Device]
        return self._unknown(value) if type(value) is Unknown else [HOLE]

    def _made(self, made: Made) -> Text:
        arguments = self._items(made.arguments)
        defaults = construction.defaults_of(self.run, made.callee)
        for name, value in made.keywords.items():
            if name != OTHER_KEYWORDS and (text := self._argument(value, defaults.get(name))):
                arguments.append([f"{name}=", *text])
        callee = self.of(made.callee)
        return callee if callee == [HOLE] else [*callee, *_joined("(", arguments, ")")]

    def _unknown(self, value: Unknown) -> Text:
        parts = {key: part for key, part in value.attributes.items() if key not in _OF_ARRAYS}
        truth = self.facts.known.get((value, bool))
        if value.is_called("device"):
            return [Device]
        if value.tensor_so_far is not None and (value.is_input or not value.has_size):
            return self.of(value.tensor_so_far)
        if (value, float) in self.facts.known:
            return [_USUAL_VALUES[float]]
        if value.has_size and not parts and value.type is not bool:
            return ["0"] if truth is False else self.of(value.as_size())
        if keys := {key.text: part for key, part in parts.items() if isinstance(key, Key)}:
            return self._dict(keys)
        if indices := [key for key in parts if isinstance(key, int)]:
            length = max(max(index + 1, -index) for index in indices)
            items = (parts.get(i, parts.get(i - length, value.part(i))) for i in range(length))
            return self.of(tuple(items))
        if ELEMENT in parts or "__iter__" in parts:
            return _joined("[", [[str(8 * (n + 1))] for n in range(LENGTH)], "]")
        if named := {key: part for key, part in parts.items() if _is_a_name(key)}:
            self.imports.add("types")
            return self._made(Made(External("types.SimpleNamespace"), (), named))  # type: ignore[arg-type]
        if truth is not None and value.type in (None, bool, Number):
            return [repr(truth)]
        return [_USUAL_VALUES.get(value.type, HOLE)]  # type: ignore[arg-type]

    def _dims(self, tensor: Tensor) -> Dims:
        """A run of unknown length has the axes that some path gave it, or else one at most."""
        shape = self.facts.shape(tensor.shape)
        dims = (
            part.known_axes
            or (Dim.of(2),) * (not part.is_mask and bool(part.name or not shape[2:]))
            if isinstance(part, Variadic)
            else (self.facts.size(part),)
            for part in shape
        )
        return tuple(size for part in dims for size in part)

    def _items(self, items: Value) -> list[Text]:
        texts = []
        for item in items if isinstance(items, tuple) else ():
            if isinstance(item, Repeat):
                count = self.facts.size(item.count).constant
                texts += self._items(item.items * (count or (0 if item.optional else 2)))
            else:
                texts.append(self.of(item))
        return texts

    def _dict(self, entries: Mapping[object, Value] | Mapping[str, Value]) -> Text:
        return _joined("{", [[f"{key!r}: ", *self.of(v)] for key, v in entries.items()], "}")

    def _name(self, value: Class | Function | External) -> str:
        """As the module knows it, or else by its full path."""
        if isinstance(value, External):
            path = value.path.removeprefix("builtins.")
        elif names.lookup(self.run, Scope(self.module), value.name) is value or _is_defined_in(
            value, self.module
        ):
            return value.name
        elif value.module.name.startswith("torch.nn.modules."):
            path = f"torch.nn.{value.name}"
        elif _is_defined_in(value, value.module) and not value.module.is_stub:
            path = f"{value.module.name}.{value.name}"
        else:
            return HOLE
        if "." in path and not path.startswith("torch."):
            self.imports.add(path.rpartition(".")[0])
        return path


_OF_ARRAYS = frozenset({"T", "__len__", "data", "device", "dtype", "is_cuda", "ndim"})


def _is_defined_in(value: Class | Function, module: Module) -> bool:
    return value.name in module.bindings.by_name and module.bindings.only(value.name) is value.node


def _is_a_name(key: object) -> bool:
    return isinstance(key, str) and key.isidentifier() and not keyword.iskeyword(key)


def _joined(start: str, texts: Iterable[Text], end: str) -> Text:
    pieces: Text = [piece for text in texts for piece in (", ", *text)]
    return [start, *pieces[1:], end]
