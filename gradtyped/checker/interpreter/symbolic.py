"""The most general value that a hint allows, for checking code for all sizes at once."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from numbers import Number
from typing import cast

from gradtyped.checker.interpreter import construction, hint_reader, lifetimes
from gradtyped.checker.interpreter.dim_names import DimNames
from gradtyped.checker.sizes.dims import Dim, Kind
from gradtyped.checker.sizes.shapes import Shape, Variadic, plain, with_one_run
from gradtyped.checker.sizes.verdicts import names_a_batch
from gradtyped.checker.state.findings import Site
from gradtyped.checker.state.joins import either
from gradtyped.checker.state.recordings import Recording
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.widening import Summary
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    DENSE,
    ELEMENT,
    OTHER_KEYWORDS,
    Choice,
    Dict,
    Instance,
    Items,
    Keywords,
    List,
    Made,
    Repeat,
    Unknown,
    Value,
    as_items,
)
from gradtyped.checker.values.definitions import Class, Constructor, Function
from gradtyped.checker.values.hints import (
    ANY_HINT,
    BuiltinHint,
    ClassHint,
    Hint,
    LiteralHint,
    NumpyHint,
    SequenceHint,
    TensorHint,
    TupleHint,
    UnionHint,
)
from gradtyped.checker.values.tensors import (
    ARGUMENT_DEVICE,
    UNKNOWN_DEVICE,
    Device,
    Tensor,
    Traits,
)
from gradtyped.types.expressions import Argument, Name
from gradtyped.types.shapes import Axis
from gradtyped.types.tensor_type import TensorType

# Objects inside objects, past which an argument's class is not built.
MAX_DEPTH = 2
# The steps that building an argument may take.
SAMPLE_BUDGET = 1000


class Inventor(DimNames):
    """With `kind` UNKNOWN, no new size is one that an error can be about."""

    def __init__(
        self,
        run: Run,
        values: Mapping[str, Value],
        kind: Kind = Kind.UNKNOWN,
        prefix: str = "",
        depth: int = 0,
        *,
        uses_defaults: bool = False,
    ) -> None:
        super().__init__(run, values)
        self.kind = kind
        self.prefix = prefix
        self.depth = depth
        self.uses_defaults = uses_defaults
        # Whether a default of 0, -1 or (), or None for an object, counts as no default.
        self.frees_placeholders = self.took_a_placeholder = False
        # The class of an unannotated `config`.
        self.settings_class: Class | None = None
        self.site = run.site
        self.owner: object = object()
        # Ints that a dim string reads, as in `"{rows} {columns}"`, are dims of the signature.
        self.spliced_names: set[str] = set()

    @classmethod
    def sharing(cls, names: DimNames) -> Inventor:
        inventor = cls(names.run, names.values)
        inventor.sizes, inventor.runs = names.sizes, names.runs
        return inventor

    @property
    def _place(self) -> Device | None:
        """What an object is built from, as a dataset is, need not be with its caller's tensors."""
        return ARGUMENT_DEVICE if self.kind is Kind.ARGUMENT and not self.depth else None

    def build(self, cls: Class) -> None:
        """The sizes to come are arguments to this class."""
        if self.owner is not None and not isinstance(self.owner, Constructor):
            self.owner = Constructor(cls.node, cls.module)

    def new_size(self, name: str) -> Dim:
        if self.kind is Kind.UNKNOWN:
            return Dim.unknown()
        return Dim.named(name, self.kind, self.owner or object()).made_at(self.site)

    def arguments(self, function: Function) -> Keywords:
        """A value for each parameter that has none yet."""
        assert isinstance(self.values, dict)
        hints, spec = hint_reader.of_function(self.run, function), function.node.args
        self.spliced_names = {name for hint in hints.values() for name in hint.spliced_names}
        # Tensors come last, since their dim strings can read the other arguments.
        for parameter in sorted(
            function.parameters, key=lambda p: hints.get(p.arg, ANY_HINT).has_tensor
        ):
            name, hint = parameter.arg, hints.get(parameter.arg, ANY_HINT)
            self.site = Site(function.module, parameter, function)
            if name in self.values:
                continue
            if parameter is spec.vararg:
                self.values[name] = () if self.uses_defaults else self._elements(hint)
            elif parameter is spec.kwarg:
                others = {} if self.uses_defaults else {OTHER_KEYWORDS: Unknown(place=self._place)}
                self.values[name] = Dict(self.run.heap, others)
            elif name in function.defaults and self.takes(function.defaults[name], hint):
                self.values[name] = function.defaults[name]
            elif hint is ANY_HINT and self.settings_class and name in ("config", "cfg"):
                self.values[name] = self._object(self.settings_class, name)
            elif hint is ANY_HINT:
                is_number = type(function.defaults.get(name)) in (int, float)
                unknown = self.values[name] = Unknown(
                    self.prefix + name, type=Number if is_number else None
                )
                unknown.is_setting, unknown.owner = self.kind is Kind.CONSTRUCTOR, self.owner
                unknown.place = self._place
                if isinstance(function.default_nodes.get(name), ast.Tuple | ast.List):
                    unknown.part("__len__")
            else:
                self.values[name] = self.invent(hint, self.prefix + name)
        return self.values

    def takes(self, default: Value, hint: Hint) -> bool:
        is_empty = (type(default) is int and default in (0, -1)) or as_items(default) == ()
        if not self.uses_defaults:
            return False
        if is_empty or (default is None and isinstance(hint, ClassHint)):
            self.took_a_placeholder |= not self.frees_placeholders
            return not self.frees_placeholders
        return True

    def invent(self, hint: Hint, name: str | None) -> Value:
        if isinstance(hint, TensorHint):
            tensor = self._tensor(hint.type)
            return tensor if hint.array is None else array_instance(self.run, hint.array, tensor)
        if isinstance(hint, NumpyHint):
            return Array(self._tensor(hint.type).shape, hint.type.dtypes)
        if isinstance(hint, BuiltinHint):
            return self._builtin(hint.type, name)
        if isinstance(hint, LiteralHint):
            return Choice(tuple(hint.values), name=name) if hint.values[1:] else hint.values[0]
        # `tuple[int]` is nearly always a slip for `tuple[int, ...]`.
        if isinstance(hint, TupleHint) and (len(hint.parts) > 1 or hint.has_tensor):
            return tuple(
                self.invent(part, name and f"{name}[{i}]") for i, part in enumerate(hint.parts)
            )
        if isinstance(hint, SequenceHint) and hint.has_tensor:
            return List(self.run.heap, self._elements(hint.parts[0]))
        if isinstance(hint, SequenceHint) and isinstance(hint.parts[0], BuiltinHint):
            sequence = Unknown(name)
            sequence.is_setting, sequence.owner = self.kind is Kind.CONSTRUCTOR, self.owner
            sequence.part(ELEMENT).type = hint.parts[0].type
            return sequence
        if isinstance(hint, ClassHint):
            return self._object(hint.cls, name)
        if isinstance(hint, UnionHint):
            arms = [
                arm
                for arm in hint.parts
                if not (isinstance(arm, BuiltinHint) and arm.type is type(None))
            ]
            value = either(self.run, [self.invent(arm, name) for arm in arms])
            if isinstance(value, Unknown | Choice):
                return Unknown(name)
            return value if len(arms) == len(hint.parts) else Choice((None, value), True, name)
        return Unknown(name)

    def _builtin(self, kind: type, name: str | None) -> Value:
        if kind is not int:
            return None if kind is type(None) else Unknown(name, type=kind)
        if self.kind is Kind.CONSTRUCTOR and name is not None:
            return Dim.named(name, self.kind, self.owner or object(), minimum=0)
        if self.kind is Kind.ARGUMENT and name in self.spliced_names:
            return Dim.named(name, self.kind, self.owner, minimum=0)
        return Dim.unknown(name, minimum=None)

    def _elements(self, hint: Hint) -> tuple[Value, ...]:
        if not hint.has_tensor:
            return (Repeat((Unknown(place=self._place),), optional=True),)
        # A name has one size in all the elements, so the first draft only binds the names.
        self.invent(hint, None)
        summary = Summary()
        element = self.invent(hint, None)
        summary.mark_varying((element,))
        return (Repeat((element,)),)

    def _object(self, cls: Class, name: str | None) -> Value:
        here = self.run.frames[0].module
        is_extended = cls.module.subclasses(cls.name) or here.subclasses(cls.name)
        if self.uses_defaults and not (
            cls.is_module or cls.module.is_stub or self.depth > MAX_DEPTH
        ):
            inner = Inventor(
                self.run, {}, self.kind, f"{name}.", self.depth + 1, uses_defaults=True
            )
            inner.frees_placeholders = self.frees_placeholders
            try:
                return construction.from_any_arguments(self.run, cls, inner)
            finally:
                self.took_a_placeholder |= inner.took_a_placeholder
        is_plain = not (cls.module.is_stub or is_extended or self.depth >= MAX_DEPTH)
        if self.kind is Kind.UNKNOWN or not is_plain:
            return (
                Instance(self.run.heap, cls, exact=False)
                if not cls.is_named_tuple
                else Unknown(name)
            )
        prefix = f"{name}." if name else ""
        if (prefix, self.depth) not in cls.samples:
            # Many functions take a `config: Config`, so it is built once, in a run of its own.
            own = Run(self.run.loader, cls.scope, is_lasting=False)
            own.budget, recording = SAMPLE_BUDGET, Recording(own)
            inventor = Inventor(own, {}, Kind.CONSTRUCTOR, prefix, self.depth + 1)
            # Whoever takes a module may need its sizes to agree, unlike its own constructor.
            inventor.owner = None if cls.is_module else inventor.owner
            built = construction.any_instance(own, cls, inventor)
            made = built.made if isinstance(built, Instance) else None
            recording.finish(own, (built, made and made.keywords))
            own.heap.undo(0)
            cls.samples[prefix, self.depth] = recording
        sample, keywords = cast(Items, cls.samples[prefix, self.depth].replay(self.run))
        if isinstance(sample, Instance) and isinstance(keywords, dict):
            sample.made = Made(cls, (), keywords)
        self.run.frames[0].module.uses.add(cls.module)
        lifetimes.forget_patches(self.run, sample, here)
        return sample

    def _tensor(self, stated: TensorType) -> Tensor:
        shape = tuple(item for axis in stated.axes for item in self._axes(axis))
        shape = tuple(
            d.made_at(self.site) if isinstance(d, Dim) and not d.origin else d for d in shape
        )
        if self.kind is not Kind.UNKNOWN:
            self.run.facts.set_apart(plain(shape))
        first = shape[0].symbol if len(shape) > 1 and isinstance(shape[0], Dim) else None
        if first is not None and first.kind is Kind.ARGUMENT:
            first.is_batch |= names_a_batch(first.name)
        device = self._place or UNKNOWN_DEVICE
        traits = Traits(
            Device(stated.device.type, stated.device.index) if stated.device else device,
            stated.layout.name if stated.layout else None,
            stated.requires_grad,
        )
        return Tensor(with_one_run(shape), stated.dtypes, traits)

    def _axes(self, axis: Axis) -> Shape:
        if axis.size is None or axis.broadcast:
            return (Variadic() if axis.variadic else Dim.unknown(),)
        if axis.variadic and isinstance(axis.size, Name):
            name = None if self.kind is Kind.UNKNOWN else axis.size.name
            return self.runs.setdefault(axis.size.name, (Variadic(name),))
        return (
            self.spliced(axis.size) if isinstance(axis.size, Argument) else (self.size(axis.size),)
        )


def array_instance(run: Run, cls: Class, dense: Tensor) -> Instance:
    instance = Instance(run.heap, cls)
    run.heap.write(instance.attributes, DENSE, dense)
    return instance
