"""Checking values against hints, and refining them by what the hints add."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from gradtyped.checker.interpreter import iteration, symbolic
from gradtyped.checker.interpreter.shape_matching import Claim, ShapeMatcher
from gradtyped.checker.operators.broadcasting import withdraw_suspicion
from gradtyped.checker.operators.op import Failed
from gradtyped.checker.operators.promotion import castable
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import rank_of
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Doubt
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    DENSE,
    Choice,
    Dict,
    Instance,
    Record,
    Repeat,
    Unknown,
    Value,
    as_items,
    is_constant,
    is_exact,
)
from gradtyped.checker.values.definitions import Class, Function
from gradtyped.checker.values.hints import (
    ANY_HINT,
    BuiltinHint,
    Hint,
    MappingHint,
    NumpyHint,
    SequenceHint,
    TensorHint,
    TupleHint,
    UnionHint,
)
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import Device, Tensor, Traits
from gradtyped.types.tensor_type import TensorType


class Matcher(ShapeMatcher):
    def __init__(self, run: Run, values: Mapping[str, Value]) -> None:
        super().__init__(run, values)
        self.on_same_device: list[Tensor] = []
        self.tensors: list[tuple[TensorType, Tensor]] = []

    def extended(self) -> Matcher:
        """A matcher with the same bindings, whose new ones stay its own."""
        copy = Matcher(self.run, self.values)
        copy.sizes, copy.runs = dict(self.sizes), dict(self.runs)
        copy.stretchable, copy.on_same_device = set(self.stretchable), list(self.on_same_device)
        return copy

    def conform_arguments(self, function: Function, hints: Mapping[str, Hint]) -> bool:
        """Check a call, and refine each argument by its hint. Returns whether all of them fit."""
        assert isinstance(self.values, dict)
        spec, start = function.node.args, (len(self.run.findings), self.run.heap.mark())
        try:
            for name, value in list(self.values.items()):
                hint = hints.get(name, ANY_HINT)
                if spec.vararg and name == spec.vararg.arg:
                    hint = SequenceHint(hint)
                elif spec.kwarg and name == spec.kwarg.arg:
                    hint = MappingHint(hint)
                self.values[name] = self._match(hint, value, f"expects {name}:")
            self.finish()
        except Failed:
            return self._is_let_off(function, *start)
        return True

    def conform(
        self,
        hint: Hint,
        value: Value,
        verb: str,
        owner: Class | Function | None = None,
        *,
        raises: bool = False,
    ) -> Value:
        """The value refined by the hint, or unknown if it does not fit.

        `owner` has the annotation, if a runtime check can enforce it. One that `raises` needs none.
        """
        start, mark = len(self.run.findings), self.run.heap.mark()
        with suppress(Failed):
            refined = self._match(hint, value, verb)
            self.finish()
            return refined
        return value if not raises and self._is_let_off(owner, start, mark) else Unknown()

    def _is_let_off(self, owner: Class | Function | None, start: int, mark: int) -> bool:
        """A real run goes on past an annotation that nothing enforces. A stub's is torch's own."""
        run, is_real = self.run, owner is not None and owner.module.is_stub
        if not is_real and run.frames[1:] and run.given.enforced_at not in (None, run.site.node):
            del run.findings[start:]
            run.heap.undo(mark)
            return True
        for finding in () if is_real else run.findings[start:]:
            finding.is_testable = owner is not None
            finding.breaks = f"{owner.module.name}:{owner.name}" if owner else ""
        return False

    def _match(self, hint: Hint, value: Value, verb: str) -> Value:
        given, value = value, self.run.resolve(value)
        if isinstance(hint, BuiltinHint) and type(value) is Unknown and value.type is None:
            return value.as_size() if hint.type is int else value
        if not hint.has_tensor:
            return given
        if isinstance(value, Choice):
            # What may be None cannot bind a name for the calls in which it is.
            self.postponed.append(lambda: self._match_options(hint, value, verb))
            return given
        if isinstance(hint, UnionHint):
            return self._match_union(hint, value, verb)
        if isinstance(hint, TensorHint):
            return self._match_array(hint, value, verb)
        if isinstance(hint, NumpyHint) and isinstance(value, Array):
            given = value.tensor.with_shape(value.shape)
            matched = self._match_tensor(hint.type, given, verb, "ndarray")
            return value if matched is given else Array(matched.shape, matched.dtype)
        if isinstance(value, Unknown):
            return symbolic.Inventor.sharing(self).invent(hint, None)
        if isinstance(hint, MappingHint) and isinstance(value, Dict):
            for entry in value.entries.values():
                self._match(hint.parts[0], entry, verb)
        items = as_items(value)
        if isinstance(hint, SequenceHint) and items is not None:
            self._match_each(hint.parts[0], items, verb)
        if (
            isinstance(hint, TupleHint)
            and isinstance(value, tuple)
            and is_exact(value)
            and len(value) == len(hint.parts)
        ):
            refined = [self._match(h, v, verb) for h, v in zip(hint.parts, value, strict=True)]
            return value if isinstance(value, Record) else tuple(refined)
        return value

    def _match_each(self, hint: Hint, items: tuple[Value, ...], verb: str) -> None:
        for item in items:
            if isinstance(item, Repeat):
                self._match_each(hint, tuple(map(iteration.one_of_many, item.items)), verb)
            else:
                self._match(hint, item, verb)

    def _match_options(self, hint: Hint, choice: Choice, verb: str) -> None:
        options = [o for o in choice.options if o is not None and o is not MISSING]
        if len(options) == 1:
            mark, trial = self.run.heap.mark(), self.extended()
            start = len(self.run.findings)
            try:
                trial._match(hint, options[0], verb)
                trial.finish()
            finally:
                for finding in self.run.findings[start:]:  # It may be None in the call at hand.
                    finding.whole_doubt = max(finding.whole_doubt, Doubt.SOME_CALLS)
            self.run.heap.undo(mark)

    def _match_union(self, hint: UnionHint, value: Value, verb: str) -> Value:
        arms = [arm for arm in hint.parts if _may_describe(arm, value)]
        if isinstance(value, Unknown) or not arms:
            return value
        if len(arms) == 1:
            return self._match(arms[0], value, verb)
        fitting = [arm for arm in arms if self._fits(arm, value)]
        if fitting or not all(isinstance(arm, TensorHint) for arm in arms):
            return self._match(fitting[0], value, verb) if len(fitting) == 1 else value
        texts = " | ".join(str(arm.type) for arm in arms if isinstance(arm, TensorHint))
        dtypes = [arm.type.dtypes for arm in arms if isinstance(arm, TensorHint)]
        wrong_dtype = isinstance(value, Tensor) and not any(value.dtype & d for d in dtypes)
        self.op.fail(
            Code.DTYPE if wrong_dtype else Code.SHAPE, f"{verb} {{}}, got {{}}", texts, value
        )

    def _fits(self, hint: Hint, value: Value) -> bool:
        mark, trial = self.run.heap.mark(), self.extended()
        try:
            with self.run.capturing():
                trial._match(hint, value, "")
                trial.finish()
        except Failed:
            return False
        finally:
            self.run.heap.undo(mark)
        return True

    def _match_array(self, hint: TensorHint, value: Value, verb: str) -> Value:
        run = self.run
        if hint.array is None:
            tensor = (
                value.as_tensor() if isinstance(value, Unknown) and value.type is None else value
            )
            return (
                self._match_tensor(hint.type, tensor, verb) if isinstance(tensor, Tensor) else value
            )
        if isinstance(value, Unknown):
            value = symbolic.array_instance(run, hint.array, Tensor())
        dense = value.attributes.get(DENSE) if isinstance(value, Instance) else None
        if isinstance(value, Instance) and isinstance(dense, Tensor):
            self.run.heap.write(
                value.attributes, DENSE, self._match_tensor(hint.type, dense, verb, hint.array.name)
            )
        return value

    def _match_tensor(
        self, stated: TensorType, given: Tensor, verb: str, array: str = "Tensor"
    ) -> Tensor:
        op, tensor = self.op, self.run.sharpened(given)
        message = f"{verb} {{}}, got {{}}"
        self.match_shape(Claim(verb, stated, tensor, array))
        withdraw_suspicion(tensor.shape if rank_of(tensor.shape) and len(stated.axes) > 1 else ())
        if not (castable(tensor.dtype) if self.run.mode.autocast else tensor.dtype) & stated.dtypes:
            op.fail(Code.DTYPE, message, stated, tensor)
        if stated.device is not None and tensor.device.differs_from(stated.device):
            op.fail(Code.DEVICE, f"{message} on {{}}", stated, tensor, tensor.device)
        if stated.layout is not None and tensor.layout not in (None, stated.layout.name):
            op.fail(Code.LAYOUT, f"{message} with layout {{}}", stated, tensor, tensor.layout)
        if _contradicts_gradient(self.run, stated, tensor):
            op.fail(Code.GRAD, message, stated, tensor)
        if stated.same_device:
            for other in self.on_same_device:
                if tensor.device.differs_from(other.device):
                    where = f"{message} on {{}} after another on {{}}"
                    op.fail(Code.DEVICE, where, stated, tensor, tensor.device, other.device)
            self.on_same_device.append(tensor)
        refined = _refined(stated, given)
        self.tensors.append((stated, self.run.sharpened(refined)))
        return refined


def _may_describe(hint: Hint, value: Value) -> bool:
    if isinstance(hint, TensorHint):
        return isinstance(value, Instance if hint.array else Tensor)
    if isinstance(hint, BuiltinHint):
        return is_constant(value) or isinstance(value, Dim)
    if isinstance(hint, TupleHint) and isinstance(value, tuple):
        return not is_exact(value) or len(value) == len(hint.parts)
    return not (hint.parts and isinstance(value, Tensor | None))


def _contradicts_gradient(run: Run, stated: TensorType, tensor: Tensor) -> bool:
    if not run.mode.grad:
        return False  # With gradients switched off the markers say nothing, as at run time.
    if stated.requires_grad:
        return tensor.grad is False and not run.gradients_may_leak
    return stated.requires_grad is False and tensor.grad is True


def _refined(stated: TensorType, tensor: Tensor) -> Tensor:
    device = tensor.device
    if stated.device is not None and device.index is None:
        device = Device(stated.device.type, stated.device.index)
    traits = Traits(
        device,
        stated.layout.name if stated.layout else tensor.layout,
        stated.requires_grad if tensor.grad is None else tensor.grad,
        tensor.history,
    )
    if tensor.dtype <= stated.dtypes and traits == tensor.traits:
        return tensor
    return Tensor(
        tensor.shape, tensor.dtype & stated.dtypes or tensor.dtype, traits, tensor.registered
    )
