"""What is still known of a result when an operator's rule cannot tell its shape."""

from collections.abc import Callable

from gradtyped.checker.operators.op import Op
from gradtyped.checker.sizes.shapes import Variadic, may_be_a_scalar
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Items, Value
from gradtyped.checker.values.tensors import ARGUMENT_DEVICE, REDUCED_DEVICE, Tensor, Traits
from gradtyped.types.dtypes import ANY


def _families(names: str) -> frozenset[str]:
    return frozenset(f"{__package__}.{name}" for name in names.split())


# By the module that holds a rule. Each of these gives a tensor on the device of its first operand.
_KEEP_THE_DTYPE = _families(
    "axes reshape splitting nn.convolution nn.linear nn.pooling nn.resampling"
)
_KEEP_THE_DEVICE = _KEEP_THE_DTYPE | _families(
    """
    contractions diagonals einops.transforms einsum fourier gathering linalg.decompositions
    linalg.measures linalg.solvers nn.attention nn.classification nn.distances nn.embedding
    nn.losses nn.normalization ordering products reductions scans statistics stretching
    """
)
# And these take all their operands on one device.
_ON_ONE_DEVICE = _families(
    "contractions einsum fourier linalg.solvers nn.convolution nn.linear nn.normalization products"
)


_REDUCE = _families("nn.classification nn.losses reductions")


def note_reduction(rule: Callable[..., Value], result: Value) -> Value:
    if type(result) is Tensor and result.device is ARGUMENT_DEVICE and rule.__module__ in _REDUCE:
        result.device = REDUCED_DEVICE
    return result


def remains(run: Run, rule: Callable[..., Value], arguments: Items) -> Tensor | None:
    """Of a rule that gives one tensor."""
    first = next((t for t in map(run.resolve, arguments[:2]) if isinstance(t, Tensor)), None)
    if first is None or rule.__module__ not in _KEEP_THE_DEVICE:
        return None
    is_alone = sum(isinstance(run.resolve(value), Tensor) for value in arguments) == 1
    if rule.__module__ in _ON_ONE_DEVICE:
        Op(run).device([t for t in map(run.resolve, arguments) if isinstance(t, Tensor)])
    if may_be_a_scalar(first.shape) and not is_alone:
        return None  # A scalar on the CPU may meet a tensor elsewhere.
    if rule.__module__ not in _KEEP_THE_DTYPE or first is not run.resolve(arguments[0]):
        return Tensor(None, ANY, Traits(first.device))
    op = Op(run)
    grad = op.grad([first], first.dtype) or None
    shape = (Variadic(has_an_axis=not may_be_a_scalar(first.shape)),)
    return Tensor(shape, op.under_autocast(first.dtype), Traits(first.device, None, grad))
