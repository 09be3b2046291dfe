"""Elementwise operations on several operands, and those on one that no signature can state."""

from gradtyped.checker.judging import coincidences, paths
from gradtyped.checker.operators.arguments import restricted
from gradtyped.checker.operators.broadcasting import broadcast
from gradtyped.checker.operators.gathering import coordinates, filled_with
from gradtyped.checker.operators.kernels import check_constants
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import (
    COMPLEX,
    EXACT,
    FLOAT64,
    INEXACT,
    INT32,
    REAL,
    UINT8,
    promote_types,
    to_complex,
    to_float,
    to_real,
)
from gradtyped.checker.operators.registry import Operand, rule
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Record, Unknown, Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import ANY, BOOL, FLOAT, INTEGER, DTypes

_BESSEL = (
    *(f"bessel_{kind}" for kind in ("j0", "j1", "y0", "y1")),
    *(f"modified_bessel_{kind}" for kind in ("i0", "i1", "k0", "k1")),
    "scaled_modified_bessel_k0",
    "scaled_modified_bessel_k1",
    "spherical_bessel_j0",
)
_POLYNOMIALS = (
    *(f"{kind}chebyshev_polynomial_{letter}" for kind in ("", "shifted_") for letter in "tuvw"),
    "hermite_polynomial_h",
    "hermite_polynomial_he",
    "laguerre_polynomial_l",
    "legendre_polynomial_p",
)


def _functions(names: str) -> list[str]:
    return [f"torch.{name}" for name in names.split()]


def _special_methods(names: str) -> list[str]:
    return [f"Tensor.__{side}{name}__" for name in names.split() for side in ("", "r")]


def elementwise(op: Op, dtype: DTypes) -> Tensor:
    """The result of an operation that broadcasts all its tensor inputs."""
    return op.result(broadcast(op, *op.inputs), dtype)


def _real(op: Op, *operands: Value) -> DTypes:
    return restricted(op, op.promote(*operands), REAL, "real values")


@rule(*_functions("add mul multiply"), *_special_methods("add mul"))
def promoting(op: Op, input: Operand, other: Operand, *, alpha: Value = 1) -> Tensor:
    return elementwise(op, op.promote(input, other))


@rule(*_functions("sub subtract rsub"), *_special_methods("sub"))
def subtract(op: Op, input: Operand, other: Operand, *, alpha: Value = 1) -> Tensor:
    for tensor in op.inputs:
        if tensor.dtype == BOOL:
            op.fail(Code.DTYPE, "cannot subtract with {}: use ~ or ^, or convert it", tensor)
    return elementwise(op, op.promote(input, other))


@rule("torch.neg", "torch.negative", "torch.positive")
def negate(op: Op, input: Tensor) -> Tensor:
    return elementwise(op, op.dtype_in(input, ANY - BOOL, "numbers (~ inverts a mask)"))


@rule("torch.true_divide", *_special_methods("truediv div"))
def true_divide(op: Op, input: Operand, other: Operand) -> Tensor:
    return elementwise(op, to_float(op.promote(input, other), op.default_float))


@rule("torch.div", "torch.divide")
def divide(op: Op, input: Operand, other: Operand, *, rounding_mode: Value = None) -> Tensor:
    promoted = op.promote(input, other)
    exact = to_float(promoted, op.default_float)
    if isinstance(rounding_mode, str):
        return real_promoting(op, input, other)
    return elementwise(op, exact if rounding_mode is None else exact | promoted)


@rule(
    *_functions("floor_divide remainder fmod maximum minimum fmax fmin nextafter hypot"),
    *_special_methods("floordiv mod"),
)
def real_promoting(op: Op, input: Operand, other: Operand) -> Tensor:
    return elementwise(op, _real(op, input, other))


@rule(
    *_functions("atan2 arctan2 copysign xlogy igamma igammac special.xlogy special.xlog1py"),
    *_functions("special.zeta special.gammainc special.gammaincc"),
    *(f"torch.special.{name}" for name in _POLYNOMIALS),
)
def real_function(op: Op, input: Operand, other: Operand) -> Tensor:
    result = elementwise(op, to_float(_real(op, input, other), op.default_float))
    # Several of these have no derivative, or one for a single operand.
    return result.with_grad(None if result.grad else result.grad)


@rule("torch.special.airy_ai", *(f"torch.special.{name}" for name in _BESSEL))
def without_derivative(op: Op, input: Tensor) -> Tensor:
    return elementwise(op, to_float(_real(op, input), op.default_float)).with_grad(False)


@rule("torch.logaddexp", "torch.logaddexp2")
def logaddexp(op: Op, input: Tensor, other: Tensor) -> Tensor:
    return elementwise(op, restricted(op, op.promote(input, other), INEXACT, "floats"))


@rule("torch.pow", *_special_methods("pow"))
def power(op: Op, input: Operand, exponent: Operand) -> Tensor:
    return elementwise(op, op.promote(input, exponent))


@rule("torch.square")
def square(op: Op, input: Tensor) -> Tensor:
    return power(op, input, 2)


@rule("torch.float_power")
def float_power(op: Op, input: Operand, exponent: Operand) -> Tensor:
    return elementwise(op, promote_types(op.promote(input, exponent), FLOAT64))


@rule("torch.ldexp")
def ldexp(op: Op, input: Tensor, other: Tensor) -> Tensor:
    return elementwise(op, to_float(op.promote(input, other), op.default_float))


@rule("torch.frexp")
def frexp(op: Op, input: Tensor) -> Value:
    mantissa = elementwise(op, op.dtype_in(input, FLOAT, "a float tensor"))
    return Record({"mantissa": mantissa, "exponent": elementwise(op, INT32)})


@rule("torch.heaviside")
def heaviside(op: Op, input: Tensor, values: Tensor) -> Tensor:
    return elementwise(op, restricted(op, op.same_dtype(input, values), REAL, "real values"))


@rule("torch.polygamma", "torch.special.polygamma")
def polygamma(op: Op, n: Value, input: Tensor) -> Tensor:
    return elementwise(op, to_float(_real(op, input), op.default_float))


@rule("Tensor.polygamma")
def polygamma_method(op: Op, self: Tensor, n: Value) -> Tensor:
    return polygamma(op, n, self)


@rule("torch.angle")
def angle(op: Op, input: Tensor) -> Tensor:
    return elementwise(op, to_real(to_float(input.dtype, op.default_float)))


@rule("torch.addcmul", "torch.addcdiv")
def add_combined(
    op: Op, input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Value = 1
) -> Tensor:
    return elementwise(op, op.promote(input, tensor1, tensor2))


@rule("torch.lerp")
def lerp(op: Op, input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    restricted(op, op.same_dtype(input, end), INEXACT, "floats")
    return elementwise(op, op.promote(input, end, weight))


@rule(
    *_functions("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"),
    *_special_methods("and or xor lshift rshift"),
)
def bitwise(op: Op, input: Operand, other: Operand) -> Tensor:
    return elementwise(op, restricted(op, op.promote(input, other), EXACT, "ints or bools"))


@rule("torch.bitwise_not")
def invert(op: Op, input: Tensor) -> Tensor:
    return elementwise(op, op.dtype_in(input, EXACT, "an int or bool tensor"))


@rule("torch.gcd", "torch.lcm")
def on_integers(op: Op, input: Tensor, other: Tensor) -> Tensor:
    return elementwise(op, restricted(op, op.promote(input, other), INTEGER, "ints"))


@rule(*_functions("eq ne not_equal logical_and logical_or logical_xor"))
def predicate(op: Op, input: Operand, other: Operand) -> Tensor:
    return elementwise(op, BOOL)


@rule(*_functions("lt le gt ge less less_equal greater greater_equal"))
def comparison(op: Op, input: Operand, other: Operand) -> Tensor:
    _real(op, input, other)
    return elementwise(op, BOOL)


@rule("torch.isclose")
def isclose(op: Op, input: Tensor, other: Tensor, *tolerances: Value, **options: Value) -> Tensor:
    op.same_dtype(input, other)
    return elementwise(op, BOOL)


@rule("torch.allclose")
def allclose(op: Op, input: Tensor, other: Tensor, *tolerances: Value, **options: Value) -> Value:
    isclose(op, input, other)
    return Unknown(type=bool)


@rule("torch.equal")
def equal(op: Op, input: Value, other: Value) -> Value:
    """Shapes that differ may be the question, unless they differ only in axes of size 1."""
    if isinstance(input, Tensor) and isinstance(other, Tensor):
        a, b = (op.facts.shape(tensor.shape) for tensor in (input, other))
        are_alike = [size for size in a if size != 1] == [size for size in b if size != 1]
        if are_alike and len(a) != len(b):
            message = "is always false, since it does not broadcast {} and {}"
            paths.remark(op.run, Code.BROADCAST, message, input, other)
    return Unknown(type=bool)


@rule("torch.is_same_size", "Tensor.is_set_to")
def compare(op: Op, input: Value, other: Value) -> Value:
    return Unknown(type=bool)


@rule("torch.clamp", "torch.clip", "torch.clamp_min", "torch.clamp_max")
def clamp(op: Op, input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    bounds = [bound for bound in (min, max) if bound is not None]
    if not all(isinstance(bound, Tensor) for bound in bounds):
        op.inputs = [input]  # Beside a number, a tensor of one element is read as a number.
        check_constants(op, input, *bounds)
    return elementwise(op, _real(op, input, *bounds))


@rule("torch.where")
def where(
    op: Op, condition: Tensor, input: Operand | None = None, other: Operand | None = None
) -> Value:
    if input is None and other is None:
        return coordinates(op, condition)
    op.dtype_in(condition, BOOL | UINT8, "a bool condition")
    return elementwise(op, op.promote(input, other))


@rule("Tensor.where")
def where_method(op: Op, self: Tensor, condition: Tensor, other: Operand) -> Value:
    return where(op, condition, self, other)


@rule("torch.masked_fill")
def masked_fill(op: Op, input: Tensor, mask: Tensor, value: Value) -> Tensor:
    op.dtype_in(mask, BOOL, "a bool mask")
    coincidences.give_a_batch(op.run, mask, input)
    result = elementwise(op, input.dtype)
    return filled_with(op, result, value)


@rule("torch.complex")
def complex_from_parts(op: Op, real: Tensor, imag: Tensor) -> Tensor:
    parts = restricted(op, op.same_dtype(real, imag), to_real(COMPLEX), "floats")
    return elementwise(op, to_complex(parts))


@rule("torch.polar")
def polar(op: Op, abs: Tensor, angle: Tensor) -> Tensor:
    return complex_from_parts(op, abs, angle)
