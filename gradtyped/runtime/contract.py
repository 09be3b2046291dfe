"""What a function's signature promises."""

import collections.abc as abc
import copy
import inspect
import re
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any, get_args, get_origin

from torch.compiler import is_dynamo_compiling

from gradtyped.runtime import callers, hints, own_dims, reader, strings, tensor_hints
from gradtyped.runtime.bindings import Bindings, Subject
from gradtyped.runtime.hints import ANYTHING, Hint
from gradtyped.runtime.matching import enforce, fits
from gradtyped.runtime.scope import Scope, is_postponed, signature_of
from gradtyped.runtime.tracing import never_compiled_alone
from gradtyped.types.errors import AnnotationError

RESULT = "the result"
_OPERATOR = re.compile(
    r"\.__([ri]?(add|sub|mul|matmul|truediv|floordiv|mod|divmod|pow|[lr]shift|and|x?or)"
    r"|eq|ne|[lg][te])__$"
)
# A batch, a sample that a loader has only converted, and a batch of batches.
_BATCH_DEPTHS = (1, 0, 2)
_STREAMS = (
    *(abc.Iterable, abc.Iterator, abc.Generator),
    *(abc.AsyncIterable, abc.AsyncIterator, abc.AsyncGenerator),
)


class Contract:
    """The hints of one function. Call `read` before any check."""

    def __init__(
        self, function: Callable[..., Any], record: type | None, *, tensors_only: bool
    ) -> None:
        """`record` is the dataclass or NamedTuple whose fields annotate this constructor."""
        self.tensors_only = tensors_only
        self.named_tuple = record if record and issubclass(record, tuple) else None
        written = inspect.unwrap(function)
        self.name: str = (
            f"{record.__name__}.{function.__name__}" if record else _short_name(function)
        )
        self.signature = signature_of(function)
        self.yields = _yields(function)
        self.annotations = {
            name: parameter.annotation
            for name, parameter in self.signature.parameters.items()
            if parameter.annotation is not Parameter.empty
        }
        # A decorator such as `contextmanager` changes what kind of thing a call returns.
        same_kind = _kind(written) == _kind(function)
        if self.signature.return_annotation is not Parameter.empty and same_kind:
            self.annotations["return"] = self.signature.return_annotation
        # A record's fields may hold strings too.
        self.postponed = any(
            is_postponed(each) or reader.mentions_record(each) for each in self.annotations.values()
        )
        # None once the annotations are read.
        self._scopes: dict[str, Scope] | None = (
            self._capture_scopes(written, record) if self.postponed else {}
        )
        self.parameters: dict[str, Hint] = {}
        self.result: Hint = ANYTHING
        self.yielded: Hint = ANYTHING
        # `{self.width}` in `__init__` has no value until the body has run.
        self.checks_late = False
        # What a batch of a NamedTuple's instances has in its fields, for each depth of stacking.
        self._batched: list[dict[str, Hint]] = []

    def _capture_scopes(self, written: Any, record: type | None) -> dict[str, Scope]:
        own = Scope(getattr(written, "__globals__", {}), getattr(written, "__qualname__", ""))
        own.local = {each.__name__: each for each in getattr(written, "__type_params__", ())}
        own.capture(self.annotations.values())
        scopes = dict.fromkeys(self.annotations, own)
        for name, (annotation, owner) in reader.field_annotations(record or object).items():
            scopes[name] = Scope.of_class(owner)
            scopes[name].capture([annotation])
        return scopes

    def may_state_tensor_types(self) -> bool:
        """Whether there may be anything to check. Strings get the benefit of the doubt."""
        if not self.postponed:
            self.read()
            every = (*self.parameters.values(), self.result, self.yielded)
            return any(map(hints.states_a_tensor_type, every))
        # Lightning reads hyperparameters from the frames of constructors, and stops at a wrapper.
        return not self.name.endswith("__init__") or any(map(self._states_now, self.annotations))

    def _states_now(self, name: str) -> bool:
        annotation, scope = self.annotations[name], copy.copy((self._scopes or {})[name])
        if strings.spells_a_tensor_type(annotation):
            return True
        scope.may_import = False
        annotation = strings.resolve_if_possible(annotation, scope, self.name)
        return reader.mentions_record(annotation) or self._read(annotation, name) is not ANYTHING

    def read(self) -> None:
        scopes, parameters = self._scopes, {}
        if scopes is None:
            return
        for name, annotation in self.annotations.items():
            place = f"{self.name}: {RESULT if name == 'return' else name}"
            if self.postponed:
                resolve = strings.resolve_if_possible if self.tensors_only else strings.resolve
                annotation = resolve(annotation, scopes[name], place)
            if name == "return":
                self._read_result(annotation, place)
            elif (hint := self._read_parameter(name, annotation, place)) is not ANYTHING:
                parameters[name] = hint
        tied = own_dims.written_in([*parameters.values(), self.result, self.yielded])
        self.parameters = parameters = {
            name: own_dims.marked(hint, tied) for name, hint in parameters.items()
        }
        self.result = own_dims.marked(self.result, tied)
        self.yielded = own_dims.marked(self.yielded, tied)
        self.checks_late = self.name.endswith("__init__") and any(
            "self" in hints.arguments_read(hint) for hint in parameters.values()
        )
        if self.named_tuple:
            self._batched = [
                {name: tensor_hints.batched(hint, depth) for name, hint in parameters.items()}
                for depth in _BATCH_DEPTHS
            ]
        self._scopes = None

    def _read_parameter(self, name: str, annotation: object, place: str) -> Hint:
        parameter, hint = self.signature.parameters[name], self._read(annotation, place)
        if _OPERATOR.search(self.name) and not hints.has_arrays(hint):
            # Python offers an operator any operand, and expects `NotImplemented` back.
            return ANYTHING
        if hint is not ANYTHING and parameter.kind is Parameter.VAR_POSITIONAL:
            return hints.Items(hint.text, tuple, hint)
        if hint is not ANYTHING and parameter.kind is Parameter.VAR_KEYWORD:
            return hints.Items(hint.text, dict, hint, key=ANYTHING)
        return reader.exempt_default(hint, parameter.default)

    def _read_result(self, annotation: object, place: str) -> None:
        if not self.yields:
            self.result = self._read(annotation, place)
            if _OPERATOR.search(self.name):
                self.result = reader.exempt_default(self.result, NotImplemented)
        elif get_origin(annotation) in _STREAMS:
            yielded, _, returned = (*get_args(annotation), Any, Any, Any)[:3]
            self.yielded, self.result = self._read(yielded, place), self._read(returned, place)

    def _read(self, annotation: object, place: str) -> Hint:
        hint = reader.read(annotation, place, tensors_only=self.tensors_only)
        for name in sorted(hints.arguments_read(hint) - self.signature.parameters.keys()):
            raise AnnotationError(
                f"{place}: {hint.text} reads {{{name}}}, which is not a parameter: "
                "braces name an argument, and a constant goes in with an f-string"
            )
        return hint

    @never_compiled_alone
    def check_arguments(self, arguments: Mapping[str, object]) -> list[Bindings]:
        __tracebackhide__ = True
        if self.named_tuple and self._is_a_batch(self.named_tuple, arguments):
            return [Bindings()]
        subjects = _subjects(self.parameters, arguments)
        return enforce(self.name, subjects, arguments, [Bindings()])

    def _is_a_batch(self, cls: type, arguments: Mapping[str, object]) -> bool:
        """`DataLoader`, and whatever then moves or pickles the batch, call the class to make it."""
        if not is_dynamo_compiling() and callers.names(cls):
            return False
        return any(fits(_subjects(fields, arguments), arguments) for fields in self._batched)

    @never_compiled_alone
    def check_result(
        self, result: object, arguments: Mapping[str, object], readings: list[Bindings]
    ) -> None:
        __tracebackhide__ = True
        enforce(self.name, [Subject(RESULT, self.result, result)], arguments, readings)

    @never_compiled_alone
    def check_yield(
        self, item: object, arguments: Mapping[str, object], readings: list[Bindings]
    ) -> None:
        __tracebackhide__ = True
        enforce(self.name, [Subject("a yielded value", self.yielded, item)], arguments, readings)


def _subjects(expected: dict[str, Hint], arguments: Mapping[str, object]) -> list[Subject]:
    return [Subject(name, hint, arguments[name]) for name, hint in expected.items()]


def _short_name(function: object) -> str:
    return str(getattr(function, "__qualname__", function)).rpartition("<locals>.")[2]


def _yields(function: object) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _kind(function: object) -> tuple[bool, bool]:
    return _yields(function), inspect.iscoroutinefunction(function)
