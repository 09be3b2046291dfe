"""Abstract values as Python source, with what they leave open kept in place."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from keyword import iskeyword
from numbers import Number
from typing import Any, cast

from gradtyped.checker.interpreter import construction, hint_reader, names, symbolic
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Dims, plain
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import HOLE
from gradtyped.checker.uses.numbers import Solver
from gradtyped.checker.uses.texts import Fork, Keyword, Slot, Text, gaps, written
from gradtyped.checker.values import core
from gradtyped.checker.values.core import Choice, External, Keywords, Made, Unknown, Value
from gradtyped.checker.values.definitions import Class, Function, Partial, Scope
from gradtyped.checker.values.hints import ANY_HINT, ClassHint, Hint, SequenceHint, UnionHint
from gradtyped.checker.values.tensors import Device, DType, Tensor

MAX_DEPTH = 6
_USUAL_VALUES: dict[object, str] = {float: "0.1", bool: "False", Number: "1", int: "2"}
_LAYER = "torch.nn.Identity()"
_OF_ARRAYS = {"T", "__class__", "__len__", "data", "device", "dtype", "is_cuda", "ndim"}


class Writer:
    """It writes among the names of `module`, and tells `solver` the defaults of the open sizes."""

    def __init__(self, run: Run, module: Module, solver: Solver) -> None:
        self.run, self.module, self.solver, self.facts = run, module, solver, solver.facts
        self.imports, self.depth = set[str](), 0

    def call(self, function: Function, values: Keywords, skipped: int) -> tuple[Text, ...]:
        """The arguments, by position for as long as they are required."""
        texts: list[Text] = []
        is_positional, spec = True, function.node.args
        hints = hint_reader.of_function(self.run, function)
        for parameter in function.parameters[skipped:]:
            name, default = parameter.arg, function.default_nodes.get(parameter.arg)
            hint = hints.get(name, ANY_HINT)
            is_positional &= name in values and default is None
            if parameter is spec.vararg:
                texts += self._items(values[name]) if is_positional else ()
            elif parameter is spec.kwarg:
                texts += self._keywords(getattr(values.get(name), "entries", {}), None)
            elif is_positional and name in function.positional:
                texts.append(self.of(values[name], hint))
            elif name in values:
                texts.append(self._keyword(name, values[name], default, hint))
            elif function.defaults[name] is None and (hint is ANY_HINT or hint.has_tensor):
                optional = self.of(Unknown(), hint) if hint.has_tensor else self.of(Tensor())
                texts.append([Fork([], [f"{name}=", *optional])])
        return tuple(texts)

    def of(self, value: Value, hint: Hint = ANY_HINT) -> Text:
        """The hint tells what to write where the code has not."""
        while isinstance(value, core.NARROWABLE) and value in self.facts.known:
            value = self.facts.known[value]
        self.depth += 1
        text = self._text(value, hint) if self.depth <= MAX_DEPTH else None
        self.depth -= 1
        return text or [HOLE]

    def _hinted(self, hint: Hint) -> Text | None:
        if isinstance(hint, UnionHint):
            arms = [self.of(Unknown(), arm) for arm in hint.parts]
            given = [text for text in arms if written(text) not in (HOLE, "None")]
            return [Fork(*given)] if given else max(arms, key=written)
        if isinstance(hint, SequenceHint):
            return ["[", tuple(self.of(Unknown(), hint.parts[0]) for _ in range(2)), "]"]
        if isinstance(hint, ClassHint):
            return self._any(hint.cls)
        value = symbolic.Inventor(self.run, {}).invent(hint, None)
        return None if type(value) is Unknown and value.type is None else self.of(value)

    def _any(self, cls: Class) -> Text | None:
        """An object that the check has not seen built gets the arguments that are required."""
        if cls.enum is not None:
            return self._member(cls, next(iter(cls.bindings.by_name), ""))
        forward = construction.written_method(self.run, cls, "forward") if cls.is_module else None
        if cls.module.is_stub or (forward and forward.module.is_stub):
            return [_LAYER] if cls.is_module else None
        optional = construction.defaults_of(self.run, cls)
        required = (name for name in self._hints(cls) if name not in optional)
        return self._made(Made(cls, (), {name: Unknown() for name in required}))

    def _member(self, cls: Class, name: object) -> Text | None:
        return (owner := self._name(cls)) and [*owner, f".{name}"] if name else None

    def _hints(self, cls: Value) -> dict[str, Hint]:
        """For each parameter of a class."""
        if not isinstance(cls, Class):
            return {}
        if cls.is_named_tuple or construction.generated_init(cls.mro):
            fields = construction.fields_of(cls)
            return {name: hint_reader.of_attribute(self.run, cls, name) for name in fields}
        if (initializer := construction.written_method(self.run, cls, "__init__")) is None:
            return {}
        hints = hint_reader.of_function(self.run, initializer)
        spec = initializer.node.args
        return {a.arg: hints.get(a.arg, ANY_HINT) for a in (*spec.args[1:], *spec.kwonlyargs)}

    def _keywords(self, values: Keywords, callee: Value) -> tuple[Text, ...]:
        defaults, hints = construction.defaults_of(self.run, callee), self._hints(callee)
        return tuple(
            self._keyword(name, value, defaults.get(name), hints.get(name, ANY_HINT))
            for name, value in values.items()
            if name.isidentifier() and not iskeyword(name)
        )

    def _keyword(self, name: str, value: Value, default: ast.expr | None, hint: Hint) -> Text:
        """The default is tried first, unless the path has told the value from it."""
        usual, number = default and ast.unparse(default), getattr(default, "value", None)
        text = self.of(value, hint := hint if usual in (None, "None") else ANY_HINT)
        given: Text = [f"{name}=", *text]
        if default is None or text == [Device]:
            return given
        given = [] if written(text) in (HOLE, usual, f"torch.{usual}") else given
        if isinstance(default, ast.Tuple) and isinstance(value, Unknown) and value.is_input:
            return [Fork([], [f"{name}=(2, 3)"])]  # It is used as a tensor may be, but is none.
        size = text[0].symbol if isinstance(text[0], Dim) else None
        if size and type(number) is int and number > 0:
            self.solver.defaults[size] = number
            return [Keyword(name, cast(Dim, text[0]), number)]
        keys = (value, (value, bool), (value, None)) if isinstance(value, core.NARROWABLE) else ()
        is_told = not self.facts.known.keys().isdisjoint(keys)
        is_told |= any(gap.symbols & self.solver.needed for gap in gaps(text) if type(gap) is Dim)
        is_at_hand = self.run.given.is_scenario and type(value) is not Unknown
        if is_told or is_at_hand or isinstance(value, Tensor):
            return given
        others = ([f"{name}=", *other] for other in self._told_apart(value) if other != [usual])
        is_idle = isinstance(value, Unknown) and value.is_untouched and hint is ANY_HINT
        is_no_size = size and type(number) in (bool, str)  # Any setting has been taken for one.
        return [Fork([], *[given] * bool(given and not (is_idle or is_no_size)), *others)]

    def _told_apart(self, value: Value) -> list[Text]:
        asked = self.run.seen.asked.get(getattr(value, "name", None) or "", ())
        return [[repr(option)] for option in asked if type(option) in (bool, str)]

    def _text(self, value: Value, hint: Hint) -> Text | None:
        match value:
            case float() if not repr(value)[-1].isdigit():
                return [f'float("{value}")']
            case Dim():
                return [self.facts.size(value)]
            case Tensor():
                usual: tuple[str, ...] = "float32", "int64", "bool"
                dtypes = [name for name in usual if name in value.dtype] or [min(value.dtype)]
                return [Slot(self._dims(value), dtypes, value.grad is True)]
            case core.Record(cls=Class(is_named_tuple=True) as cls):
                return self._made(Made(cls, tuple(value), {}))
            case core.Record(cls=Class(enum=str()) as cls):
                return self._member(cls, value[0])
            case tuple():
                return ["(", items := self._items(value), ",)" if len(items) == 1 else ")"]
            case core.List():
                return ["[", self._items(value.unread_items), "]"]
            case core.Dict():
                return self._dict(value.entries)
            case Choice():
                return [Fork(*(self.of(one) for one in value.options[::-1] if one is not None))]
            case core.Instance(made=Made() as made):
                return self._made(made.alias or made)
            case core.Instance():
                return self._any(value.cls)
            case Partial():
                parts = value.function, *value.arguments
                return self._made(Made(External("functools.partial"), parts, value.keywords))
            case Class() | Function() | External():
                return self._name(value)
            case DType():
                return [f"torch.{min(value.names, key=lambda name: (name != 'float32', name))}"]
            case Device():
                return [Device]
            case Unknown() if type(value) is Unknown:
                return self._unknown(value, hint)
        return [repr(value)] if core.is_constant(value) else None

    def _made(self, made: Made) -> Text | None:
        callee = self.of(made.callee)
        arguments = self._items(made.arguments) + self._keywords(made.keywords, made.callee)
        return None if callee == [HOLE] else [*callee, "(", arguments, ")"]

    def _unknown(self, value: Unknown, hint: Hint) -> Text | None:
        """It is what it is declared to be, or else what the code has used it as."""
        parts = {key: part for key, part in value.attributes.items() if key not in _OF_ARRAYS}
        truth, any_tensor = self.facts.known.get((value, bool)), self.of(Tensor())
        if value.is_called("device"):
            return [Device]
        shape = self.facts.shape(tensor.shape) if (tensor := value.tensor_so_far) else ()
        is_open = not (value.type or plain(shape)) and (hint.has_tensor or not value.has_size)
        if is_open and truth is not False and (text := self._hinted(hint)):
            return text
        if "int" in parts:  # That holds the result of `int(value)`.
            return self.of(parts["int"])
        if value.is_a_layer is not None:
            return None if parts else [_LAYER if value.is_a_layer else _LAYER[:-2]]
        if value.tensor_so_far is not None and (value.is_input or not value.has_size):
            return self.of(value.tensor_so_far)
        if (value, float) in self.facts.known:
            return [_USUAL_VALUES[float]]
        if value.has_size and not parts and value.type is not bool:
            size: Text = ["0"] if truth is False else self.of(value.as_size())
            return [Fork(size, self.of(value.tensor_so_far))] if value.was_used_as_tensor else size
        if keys := {key.text: part for key, part in parts.items() if isinstance(key, core.Key)}:
            return self._dict(keys)
        if indices := [key for key in parts if isinstance(key, int)]:
            length = max(max(index + 1, -index) for index in indices)
            items = (parts.get(i, parts.get(i - length, value.part(i))) for i in range(length))
            whole = self.of(tuple(items))  # A layer takes a kernel's size as an int too.
            is_a_size = value.has_size and len(parts) == len(indices) and min(indices) == 0
            return [Fork(self.of(value.as_size()), whole)] if is_a_size else whole
        if core.ELEMENT in parts or "__iter__" in parts:
            lists: list[Text] = [["[8, 16, 24]"], ["[", (any_tensor, any_tensor), "]"]]
            return [Fork(*lists[:: -1 if value.is_input else 1])]
        if parts:
            return self._made(Made(External("types.SimpleNamespace"), (), parts))  # type: ignore[arg-type]
        if truth is not None and value.type in (None, bool, Number):
            return [repr(truth)]
        if value.type in _USUAL_VALUES:
            return [Fork([_USUAL_VALUES[value.type]], *self._told_apart(value))]
        guesses: list[Text] = [any_tensor, ["2"]] if value.is_input else [[HOLE], ["2"], any_tensor]
        return [Fork(*self._told_apart(value) or ([[HOLE]] if value.type else guesses))]

    def _dims(self, tensor: Tensor) -> Dims:
        """A run of unknown length has the axes that some path gave it, or else one at most."""
        shape, sizes = self.facts.shape(tensor.shape), list[Dim]()
        for part in shape:
            if isinstance(part, Dim):
                sizes.append(self.facts.size(part))
            elif part.known_axes or (not part.is_mask and (part.name or not shape[2:])):
                sizes += part.known_axes or [Dim.of(2)]
        return tuple(sizes)

    def _items(self, items: Value) -> tuple[Text, ...]:
        texts: list[Text] = []
        for item in items if isinstance(items, tuple) else ():
            if isinstance(item, core.Repeat):
                count = self.facts.size(item.count).constant
                texts += self._items(item.items * (count or (0 if item.optional else 2)))
            else:
                texts.append(self.of(item))
        return tuple(texts)

    def _dict(self, entries: Mapping[Any, Value]) -> Text:
        keys = (key for key in entries if key != core.OTHER_KEYWORDS)
        return ["{", tuple([f"{key!r}: ", *self.of(entries[key])] for key in keys), "}"]

    def _name(self, value: Class | Function | External) -> Text | None:
        """As the module knows it, or else by its full path."""
        if isinstance(value, External):
            path = value.path.removeprefix("builtins.")
        elif value is names.lookup(self.run, Scope(self.module), value.name):
            return [value.name]
        elif value.module.name.startswith("torch.nn.modules."):
            path = f"torch.nn.{value.name}"
        elif value.module.is_stub or value.node not in value.module.tree.body:
            return None
        else:
            path = f"{value.module.name}." * (value.module is not self.module) + value.name
        if "." in path and not path.startswith("torch."):
            self.imports.add(path.rpartition(".")[0])
        return [path]
