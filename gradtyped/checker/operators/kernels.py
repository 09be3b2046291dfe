"""What half precision lacks: some operators' kernels, and room for large constants."""

import math

from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import HALF
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Items, Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import FLOAT, DTypes


def _within(namespace: str, names: str) -> str:
    return " ".join(f"{namespace}.{name}" for name in names.split())


_LINALG = """
    cholesky cholesky_ex cond det eig eigh eigvals eigvalsh householder_product inv inv_ex
    ldl_factor ldl_factor_ex ldl_solve lstsq lu lu_factor lu_factor_ex matrix_rank pinv qr slogdet
    solve solve_ex solve_triangular svd svdvals tensorinv tensorsolve vander
"""
_NOWHERE = f"""
    cholesky_solve ctc_loss geqrf lu lu_solve nanquantile orgqr ormqr pca_lowrank pdist pinverse
    polar qr quantile slogdet stft svd svd_lowrank triangular_solve {_within("linalg", _LINALG)}
"""
_FOURIER = _within(
    "fft",
    " ".join(
        f"{i}{kind}fft{n}" for i in ("", "i") for kind in ("", "r", "h") for n in ("", 2, "n")
    ),
)
GREATEST = {"float16": 65504.0, "bfloat16": 3.3895313892515355e38, "float32": 3.4028234663852886e38}
# By device type and operator, the dtypes that it lacks.
LACKING: dict[str, dict[str, DTypes]] = {
    "cpu": dict.fromkeys(
        f"{_NOWHERE} {_FOURIER} avg_pool3d multi_margin_loss multilabel_margin_loss".split(), HALF
    ),
    "cuda": dict.fromkeys(f"{_NOWHERE} angle histc igamma igammac".split(), HALF)
    | dict.fromkeys(_FOURIER.split(), frozenset({"bfloat16"})),
}
LACKING_SOMEWHERE = frozenset().union(*LACKING.values())


def check_kernel(op: Op, name: str, given: Items) -> None:
    """On an unknown device, only what no device has is missing."""
    floats = [t for t in map(op.run.resolve, given) if isinstance(t, Tensor) and t.dtype & FLOAT]
    if floats:
        device = floats[0].device
        kind = "cuda" if device.is_gpu else device.type
        tables = [LACKING[kind]] if kind in LACKING else LACKING.values()
        require_kernel(op, floats, HALF.intersection(*(t.get(name, ()) for t in tables)))


def require_kernel(op: Op, floats: list[Tensor], lacking: DTypes = HALF) -> None:
    if op.run.mode.autocast is not True and all(tensor.dtype <= lacking for tensor in floats):
        message = "has no kernel for half precision, got {}: convert it with .float()"
        op.fail(Code.DTYPE, message, floats[0])


def check_constants(op: Op, tensor: Tensor, *constants: Value) -> None:
    """Of numbers that an operator converts to the dtype of this tensor."""
    limit = max(GREATEST.get(name, math.inf) for name in tensor.dtype)
    for constant in constants:
        if isinstance(constant, int | float) and limit < abs(constant) < math.inf:
            message = "cannot hold {} in {}: take the constant from torch.finfo(dtype)"
            op.fail(Code.DTYPE, message, f"{constant:g}", tensor)


def filled_with_constant(op: Op, tensor: Tensor, constant: Value) -> Tensor:
    """`fill_` and its kin, which do not check a single element."""
    if not all(size == 1 for size in tensor.shape):
        check_constants(op, tensor, constant)
    return tensor
