"""A tensor that has a type and a history, but no values."""

import sys
import weakref
from collections.abc import Callable
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any, NoReturn, cast

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from gradtyped.model.errors import SpecError, UninitializedError
from gradtyped.model.spec import constructors, steps
from gradtyped.model.spec.steps import Memory, Output, Step
from gradtyped.model.spec.walk import ATOMS
from gradtyped.model.streams import own_seed

# Keys in the memo of `copy.deepcopy` that change what the copy of a `SpecTensor` is.
REDRAW = "gradtyped: steps copied so far"
BUILD = "gradtyped: the function that gives a tensor its values"
_NO_OPTIONS: Any = ({}, {"generator": None})
_NEW_PARAMETER = torch.nn.Parameter.__new__.__code__
TRUNCATED_NORMAL = torch.nn.init._no_grad_trunc_normal_.__code__


def _quick(write: Callable[..., Tensor], *, draws: bool) -> Any:
    """The method of a common write, which as a rule can skip the slow dispatcher."""

    def method(self: "SpecTensor", *numbers: Any, **options: Any) -> Tensor:
        with torch._C.DisableTorchFunction():
            is_simple = options in _NO_OPTIONS and ATOMS.issuperset(map(type, numbers))
            is_fixed = draws and own_seed.is_fixed(None, self.memory.plain)
            if is_fixed or not is_simple or (self.requires_grad and torch.is_grad_enabled()):
                return write(self, *numbers, **options)
            self.overwrite_with(write, *numbers, random=draws, takes_generator=draws)
        return self

    return method


class SpecTensor(Tensor):
    """Records what is written to it, and can be read only where the seed has no say.

    It reports the device it is meant for, not `meta`, on which `torch.nn.init` skips its work.
    """

    # A meta tensor of the same size and strides, on which result types are worked out.
    twin: Tensor
    source: Output
    memory: Memory

    @staticmethod
    def __new__(cls: Any, data: Tensor, requires_grad: bool = True, **_: object) -> Any:
        # Loaders make a parameter's replacement with `type(parameter)(data, **vars(parameter))`.
        return torch.nn.Parameter(data, requires_grad)

    def __init__(self, *_: object, **__: object) -> None: ...

    uniform_, normal_ = _quick(Tensor.uniform_, draws=True), _quick(Tensor.normal_, draws=True)
    fill_, zero_ = _quick(Tensor.fill_, draws=False), _quick(Tensor.zero_, draws=False)
    __torch_function__ = cast(Any, torch._C._disabled_torch_function_impl)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        from gradtyped.model.spec.recording import record

        return record(operator, args, kwargs or {}) if types == (cls,) else NotImplemented

    def history(self) -> list[Step]:
        return steps.history(self.source.step, self.memory.last_write)

    def draws(self) -> list[Step]:
        return steps.draws_in_order(self.source.step, self.memory)

    def open_run(self) -> constructors.Run | None:
        """The constructor that made it, if that is still running, perhaps in another thread."""
        runs = self.source.step.run.and_outer() if self.source.step.run else ()
        return next((run for run in runs if run.is_open), None)

    def trial_value(self) -> Tensor:
        """What it holds for some seed."""
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            return steps.replay(self.history(), self.source, {}, blank=0).to(self.device)

    def constant_value(self, reader: str) -> Tensor:
        if self.draws():
            self.refuse_read(reader)
        return self.trial_value()

    def refuse_read(self, reader: str) -> NoReturn:
        run = self.open_run()
        if run is None:
            raise UninitializedError(
                f"{reader} needs the values of a spec's tensor, which has none"
            )
        error = SpecError(
            f"{reader} needs the values of a tensor that has none until gt.initialize draws them. "
            "Compute and write with torch's operations alone, or move that code into "
            "gt.parameter(shape, init=...), or build that part outside and pass it in"
        )
        if constructors.current() is None:
            run.failure = error
        raise error

    def covers_memory(self) -> bool:
        twin = self.twin
        is_dense = twin.is_contiguous() or (
            self.memory.plain and torch.ops.aten.is_non_overlapping_and_dense(twin)
        )
        return is_dense and twin.nbytes == twin.untyped_storage().nbytes()

    def note_write(self, step: Step) -> None:
        if self.memory.lent is not None and self.memory.lent() is not None:
            raise SpecError("the NumPy array of this tensor would miss the write: take a .copy()")
        self.memory.last_write = step

    def overwrite_with(
        self, fill: Callable[..., object], *rest: object, random: bool = True, takes_generator: bool
    ) -> None:
        """Record a call that writes every element, without tracing into it."""
        source, plain = (self.source.step,), self.memory.plain
        read = () if self.covers_memory() else (self.memory.last_write,)
        after, needs = (read, source) if plain else (source + read, ())
        args, blank = (self.source, *rest), any(step.blank for step in read)
        self.note_write(Step(fill, args, {}, after, needs, random, takes_generator, blank, plain))

    def stop_being_plain(self) -> None:
        """From here on its draws are numbered as those of `gt.parameter` are."""
        if self.memory.plain and self.draws():
            after, needs = (self.memory.last_write,), (self.source.step,)
            self.source = Output(Step(Tensor.detach, (self.source,), {}, after, needs))
            self.memory.plain = False

    def detach(self) -> Tensor:
        # Each parameter is made with this, and the way through the dispatcher is long.
        if not self.memory.plain:
            return super().detach()
        caller = sys._getframe(1)
        if caller.f_code is _NEW_PARAMETER and caller.f_locals["cls"] is not torch.nn.Parameter:
            self.refuse_read("a subclass of Parameter")
        with torch._C.DisableTorchFunction():
            return spec_tensor(self.twin, self.device, self.source, self.memory)

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        from gradtyped.model.spec.recording import constant

        new = value if isinstance(value, SpecTensor) else constant(value, self.memory.plain)
        if new is not value and (run := self.open_run()):
            [*run.and_outer()][-1].assigned.append((value, new.source.step.args[0]))
        if new.memory.plain and not self.memory.plain:
            new = cast(SpecTensor, new.detach().clone())
            new.stop_being_plain()
            new.memory.plain = False
        cast(Any, Tensor.data).__set__(self, new)
        self.twin, self.source, self.memory = new.twin, new.source, new.memory

    @property
    def is_meta(self) -> bool:  # type: ignore[override]
        caller = sys._getframe(1)
        return caller.f_code is TRUNCATED_NORMAL and self.draw_truncated(caller)

    def draw_truncated(self, caller: FrameType) -> bool:
        """Do the work of `trunc_normal_`, which loops until its samples fit and cannot be traced.

        Beforehand it asks only whether its tensor is meta, and on a yes it returns.
        """
        settings = {name: caller.f_locals[name] for name in ("mean", "std", "a", "b")}
        generator = caller.f_locals["generator"]
        if not own_seed.is_fixed(generator, self.memory.plain):
            fill = partial(torch.nn.init.trunc_normal_, **settings)
            self.overwrite_with(fill, takes_generator=True)
            return True
        values = self.trial_value()
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            torch.nn.init.trunc_normal_(values, **settings, generator=generator)
        if run := self.open_run():
            run.note_draw()
        self.detach().copy_(values)
        return True

    def __deepcopy__(self, memo: dict[Any, Any]) -> Tensor:
        if BUILD in memo:
            return cast(Tensor, memo[BUILD](self))
        copy = self._redrawn(memo) if REDRAW in memo else self.detach().clone()
        vars(copy).update(attributes(self))
        return copy.requires_grad_(self.requires_grad)

    def _redrawn(self, memo: dict[Any, Any]) -> "SpecTensor":
        copies, memory = memo[REDRAW], self.memory
        steps.copy_steps(self.history(), copies)
        fresh = Memory(copies[memory.last_write], memory.plain, memory.pinned_dtype)
        source = Output(copies[self.source.step], self.source.position)
        copy = spec_tensor(self.twin, self.device, source, memo.setdefault(id(memory), fresh))
        copy.stop_being_plain()
        return copy

    def tolist(self) -> Any:
        return self.constant_value(".tolist()").tolist()

    # `torch.tensor([a, b])` calls these, and hides its operators from a subclass.
    def __float__(self) -> float:
        return float(self.constant_value("float()"))

    def __index__(self) -> int:
        return self.constant_value("an index").__index__()

    def __format__(self, form: str) -> str:
        return format(self.constant_value("format()"), form) if form else repr(self)

    def numpy(self, *, force: bool = False) -> Any:
        values, last = self.constant_value(".numpy()"), self.memory.last_write
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            array = values.numpy(force=force)
        check = partial(_refuse_change, values.cpu().numpy(), array.tobytes())
        self.memory.last_write = Step(check, after=(last,), blank=last.blank)
        self.memory.lent = weakref.ref(array)
        return array

    def data_ptr(self) -> NoReturn:
        self.refuse_read(".data_ptr()")

    def _typed_storage(self) -> NoReturn:
        self.refuse_read("its storage")

    def __dlpack__(self, *args: Any, **kwargs: Any) -> NoReturn:
        self.refuse_read("DLPack")

    def untyped_storage(self) -> Any:
        if self.open_run() is None:
            self.refuse_read(".untyped_storage()")
        # Loaders ask this to find tied weights, and leave out a tensor that has no address.
        return SimpleNamespace(data_ptr=lambda: 0, nbytes=self.twin.untyped_storage().nbytes)

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise UninitializedError("a spec has no values to save")

    def __repr__(self, *, tensor_contents: object = None) -> str:  # type: ignore[override]
        return f"SpecTensor(shape={tuple(self.shape)}, dtype={self.dtype}, device='{self.device}')"


def spec_tensor(twin: Tensor, device: torch.device, source: Output, memory: Memory) -> SpecTensor:
    tensor: SpecTensor = Tensor._make_wrapper_subclass(
        SpecTensor,
        twin.shape,
        strides=twin.stride(),
        storage_offset=twin.storage_offset(),
        dtype=twin.dtype,
        device=device,
    )
    if twin.is_conj() or twin.is_neg():
        torch._C._set_conj(tensor, twin.is_conj())
        torch._C._set_neg(tensor, twin.is_neg())
    tensor.twin, tensor.source, tensor.memory = twin, source, memory
    return tensor


def _refuse_change(array: Any, before: bytes) -> None:
    if array.tobytes() != before:
        raise SpecError(
            "it was written through .numpy(), which a spec cannot record: write to the tensor "
            "itself, or fill an array first and then call torch.from_numpy"
        )


def attributes(tensor: Tensor) -> dict[str, Any]:
    """What torch or the user has noted on a tensor, such as `_no_weight_decay`."""
    notes = vars(tensor).copy()
    if isinstance(tensor, SpecTensor):
        del notes["twin"], notes["source"], notes["memory"]
    return notes


def share_memory(first: Tensor, second: Tensor) -> bool:
    return first.untyped_storage() is second.untyped_storage()


def local_part(tensor: Tensor) -> Tensor:
    """This rank's share of a `DTensor`, or the tensor itself."""
    local: Tensor = getattr(tensor, "_local_tensor", tensor)
    return local


def is_spec(tensor: Tensor | None) -> bool:
    return isinstance(tensor, SpecTensor) or (
        tensor is not None and isinstance(local_part(tensor), SpecTensor)
    )
