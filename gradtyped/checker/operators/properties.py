"""What a tensor, a device or a dtype tells about itself."""

from gradtyped.checker.judging import paths
from gradtyped.checker.operators.kernels import GREATEST
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import COMPLEX, promote_types
from gradtyped.checker.operators.registry import Operand, rule
from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import (
    Shape,
    Variadic,
    element_count,
    plain,
    split,
    unknown_dims,
)
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need
from gradtyped.checker.state.run import AVERAGED, Run
from gradtyped.checker.values.core import Choice, List, Record, Repeat, Unknown, Value
from gradtyped.checker.values.tensors import ACCELERATOR, Device, DType, Layout, Placement, Tensor
from gradtyped.types.dtypes import BOOL, FLOAT, INTEGER, DTypes


def _decided(outcome: bool | None) -> Value:
    return Unknown(type=bool) if outcome is None else outcome


def _within(names: DTypes, group: DTypes) -> Value:
    return _decided(True if names <= group else None if names & group else False)


def _device_type(device: Device) -> str | None:
    """Code that asks is meant for other devices too, so a default does not settle it."""
    return device.type if device.placement is Placement.FIXED else None


@rule("Tensor.@shape")
def shape(op: Op, self: Tensor) -> Shape:
    if (run := split(self.shape)[1]) is not None:
        run.has_an_axis = True
    return self.shape


@rule("Tensor.size")
def size(op: Op, self: Tensor, dim: int | None = None) -> Value:
    if dim is not None and not self.shape:
        op.fail(Code.SHAPE, "has no dim {} to use in {}", dim, self)
    return shape(op, self) if dim is None else op.axis(self, dim).size


@rule("Tensor.__len__")
def length(op: Op, self: Tensor) -> Value:
    return op.leading(self, 1)[0][0]


@rule("Tensor.@ndim", "Tensor.dim", "Tensor.ndimension")
def rank(op: Op, self: Tensor) -> Value:
    _, run, _ = split(self.shape)
    return len(self.shape) if run is None else run.length + len(plain(self.shape))


@rule("torch.numel", "Tensor.nelement")
def numel(op: Op, input: Tensor) -> Value:
    return element_count(input.shape)


@rule("Tensor.@dtype")
def dtype(op: Op, self: Tensor) -> Value:
    return DType(self.dtype)


@rule("Tensor.@device")
def device(op: Op, self: Tensor) -> Value:
    return self.device


@rule("Tensor.@layout")
def layout(op: Op, self: Tensor) -> Value:
    return Layout(self.layout)


@rule("Tensor.@requires_grad")
def requires_grad(op: Op, self: Tensor) -> Value:
    return _decided(None if op.run.gradients_may_leak else self.grad)


@rule("Tensor.@is_cuda")
def is_cuda(op: Op, self: Tensor) -> Value:
    known = _device_type(self.device)
    return _decided(None if known is None else known == "cuda")


@rule("Tensor.@is_sparse")
def is_sparse(op: Op, self: Tensor) -> Value:
    return _decided(None if self.layout is None else self.layout == "sparse_coo")


@rule("torch.is_floating_point")
def is_floating_point(op: Op, input: Tensor) -> Value:
    return _within(input.dtype, FLOAT)


@rule("torch.is_complex")
def is_complex(op: Op, input: Tensor) -> Value:
    return _within(input.dtype, COMPLEX)


@rule("dtype.@is_floating_point")
def is_floating_dtype(op: Op, self: DType) -> Value:
    return _within(self.names, FLOAT)


@rule("device.@type")
def device_type(op: Op, self: Device) -> Value:
    if self is ACCELERATOR:
        return Choice(("cuda", "mps", "xpu"))
    return _device_type(self) or Unknown(type=str)


@rule("torch.get_default_dtype")
def default_dtype(op: Op) -> Value:
    return DType(op.default_float)


@rule("Tensor.item")
def item(op: Op, self: Tensor) -> Value:
    for dim in plain(self.shape):
        if not op.facts.size(dim).is_known and (self.serial, AVERAGED) in op.facts.store:
            message = "needs exactly one element, got {}, which is averaged elsewhere"
            op.fail(Code.SHAPE, message, self, need=Need.FIT_OR_ONE)
        op.equal(dim, 1, "needs exactly one element, got {}", self)
    return _number(self.dtype, Dim.unknown(minimum=None))


def check_single(run: Run, value: Value) -> None:
    """Of what Python takes for a number or a truth value."""
    tensor = run.resolve(value)
    if isinstance(tensor, Tensor) and any(
        at_least(run.facts.size(size), 2) for size in plain(tensor.shape)
    ):
        message = "needs exactly one element, got {}: reduce it, as with .any() or .mean()"
        paths.fail(run, Code.SHAPE, message, tensor, need=Need.FIT_OR_ONE)


@rule("Tensor.tolist")
def tolist(op: Op, self: Tensor) -> Value:
    if self.rank == 0:
        return item(op, self)
    if not isinstance(length := self.shape[0], Dim):
        return Unknown()
    row = self.with_shape(self.shape[1:])
    element = tolist(op, row) if row.shape else _number(self.dtype, Dim.varying(minimum=None))
    if isinstance(element, List):
        element.store.is_shared = True
    return List(op.run.heap, (Repeat((element,), length),))


def _number(dtype: DTypes, integer: Value) -> Value:
    """An element as a Python number."""
    for group, kind in (FLOAT, float), (BOOL, bool), (COMPLEX, complex):
        if dtype <= group:
            return Unknown(type=kind)
    return integer if dtype <= INTEGER else Unknown()


@rule("Tensor.stride")
def stride(op: Op, self: Tensor, dim: Value = None) -> Value:
    if dim is None:
        return (Variadic(),) if self.rank is None else unknown_dims(self.rank)
    return Dim.unknown() if isinstance(dim, int | Dim) else Unknown()


@rule("Tensor.element_size", "Tensor.storage_offset", "Tensor.@nbytes", "Tensor.@itemsize")
def some_count(op: Op, self: Value) -> Value:
    return Dim.unknown()


@rule("torch.result_type")
def result_type(op: Op, tensor1: Operand, tensor2: Operand) -> Value:
    return DType(op.promote(tensor1, tensor2))


@rule("torch.promote_types")
def promoted(op: Op, type1: DTypes, type2: DTypes) -> Value:
    return DType(promote_types(type1, type2))


@rule("torch.finfo")
def float_limits(op: Op, type: Value = None) -> Value:
    names = ("eps", "max", "min", "tiny", "smallest_normal", "resolution")
    limits: dict[str, Value] = {name: Unknown(type=float) for name in names}
    if isinstance(type, DType) and len(type.names) == 1 and type.names <= GREATEST.keys():
        limits |= {"max": GREATEST[min(type.names)], "min": -GREATEST[min(type.names)]}
    return Record(limits)


@rule("torch.iinfo")
def int_limits(op: Op, type: Value) -> Value:
    return Record({name: Dim.unknown(minimum=None) for name in ("max", "min", "bits")})
