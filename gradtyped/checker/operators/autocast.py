"""What autocast does to an operator's arguments before the operator sees them."""

import enum

from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import FLOAT32, HALF
from gradtyped.checker.operators.registry import present
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Items, Keywords, List, Repeat, Unknown, Value
from gradtyped.checker.values.definitions import Autocast
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import DTypes

_CASTABLE = HALF | FLOAT32


class Policy(enum.Enum):
    KEEP = enum.auto()
    LOWER = enum.auto()
    FLOAT32 = enum.auto()
    WIDEST = enum.auto()
    EITHER = enum.auto()  # It is made of other operators, and which depends on its arguments.
    REFUSE = enum.auto()


def _table(**names: str) -> dict[str, Policy]:
    return {name: Policy[key] for key, listed in names.items() for name in listed.split()}


_LOWER = """
    __matmul__ __rmatmul__ addbmm addmm baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc
    conv_transpose1d conv_transpose2d conv_transpose3d linalg.matmul linalg.multi_dot linalg.vecdot
    linear matmul mm multi_head_attention prelu scaled_dot_product_attention
"""
_FLOAT32 = """
    binary_cross_entropy_with_logits cdist cosine_embedding_loss cross_entropy hinge_embedding_loss
    huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss
    nll_loss poisson_nll_loss prod smooth_l1_loss soft_margin_loss triplet_margin_loss
"""
_EITHER = """
    corrcoef cov einops.einsum einops.reduce inner linalg.matrix_power linalg.pinv
    masked.prod matrix_power nn.attention.flex_attention.flex_attention recurrent
"""
# By device type, and by the names that `operator_name` gives.
POLICIES = {
    "cuda": _table(
        LOWER=f"{_LOWER} addmv addr einsum mv recurrent_cell",
        FLOAT32=f"""{_FLOAT32}
            __pow__ __rpow__ __rtruediv__ cosine_similarity cumprod cumsum dist exp group_norm
            interpolate layer_norm linalg.matrix_norm linalg.norm linalg.vector_norm log
            local_response_norm log_softmax logsumexp norm normalize pairwise_distance pdist pow
            renorm rms_norm softmax softplus special.log_softmax special.logsumexp special.softmax
            square sum upsample
        """,
        WIDEST="""
            addcdiv addcmul arctan2 atan2 bilinear cross dot grid_sample index_put scatter_add
            tensordot vdot
        """,
        EITHER=f"""{_EITHER}
            cumulative_trapezoid gaussian_nll_loss linalg.cross multilabel_soft_margin_loss
            sum_to_size trapezoid trapz
        """,
        REFUSE="binary_cross_entropy",
    ),
    "cpu": _table(
        LOWER=_LOWER,
        FLOAT32=f"""{_FLOAT32}
            adaptive_avg_pool3d avg_pool3d binary_cross_entropy cholesky_solve ctc_loss fft.fft
            fft.fft2 fft.fftn fft.hfft fft.ifft fft.ifft2 fft.ifftn fft.ihfft fft.irfft fft.irfft2
            fft.irfftn fft.rfft fft.rfft2 fft.rfftn geqrf grid_sample linalg.cholesky
            linalg.cholesky_ex linalg.cond linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh
            linalg.householder_product linalg.inv linalg.inv_ex linalg.lstsq linalg.matrix_rank
            linalg.qr linalg.solve linalg.svd linalg.svdvals linalg.tensorinv linalg.tensorsolve lu
            lu_solve max_unpool1d max_unpool2d max_unpool3d nanquantile orgqr ormqr pinverse polar
            qr quantile stft svd trace triangular_solve view_as_complex adaptive_max_pool3d
            fractional_max_pool2d fractional_max_pool3d
        """,
        WIDEST="index_copy",
        EITHER=f"{_EITHER} einsum max_pool3d pad_by_copying recurrent_cell tensordot",
    ),
}


def cast_arguments(
    op: Op, autocast: Autocast, name: str | None, arguments: Items, keywords: Keywords
) -> tuple[Items, Keywords]:
    """Without a `name`, the operator is another library's, and may cast in any way."""
    given = *arguments, *keywords.values()
    name = name and _variant(name, given)
    if name is not None and not any(name in table for table in POLICIES.values()):
        return arguments, keywords
    cast = _Cast(op, autocast, name, given)
    return tuple(map(cast.of, arguments)), {key: cast.of(v) for key, v in keywords.items()}


def _variant(name: str, given: Items) -> str:
    """Some functions choose an operator by their arguments."""
    words = {value for value in given if isinstance(value, str)}
    if name == "true_divide" and given and isinstance(given[0], int | float | Dim):
        return "__rtruediv__"
    if name == "pad" and words & {"reflect", "replicate"}:
        return "pad_by_copying"
    return "pool" if name in ("interpolate", "upsample") and "area" in words else name


class _Cast:
    def __init__(self, op: Op, autocast: Autocast, name: str | None, given: Items) -> None:
        self.op = op
        self.autocast = autocast
        self.name = name
        self.dtypes = [t.dtype for value in given if isinstance(t := self._tensor(value), Tensor)]

    def of(self, value: Value) -> Value:
        tensor = self._tensor(value)
        if isinstance(tensor, tuple | List):
            items = tensor if isinstance(tensor, tuple) else tensor.items
            cast = tuple(map(self.of, items))
            return value if all(a is b for a, b in zip(cast, items, strict=True)) else cast
        if isinstance(tensor, Repeat):
            return tensor.of(tuple(map(self.of, tensor.items)), tensor.count)
        if not isinstance(tensor, Tensor):
            return value
        policies = self._policies(tensor)
        if policies == {Policy.REFUSE}:
            message = "is refused under autocast on a GPU: use the loss that takes logits"
            self.op.fail(Code.DTYPE, message)
        if not (castable := tensor.dtype & _CASTABLE):
            return value
        dtype = (tensor.dtype - castable).union(*(self._dtype(p, castable) for p in policies))
        return value if dtype == tensor.dtype else tensor.with_dtype(dtype)

    def _tensor(self, value: Value) -> Value:
        value = present(self.op.run, value)
        return self.op.run.resolve(value.tensor_so_far) if type(value) is Unknown else value

    def _policies(self, tensor: Tensor) -> set[Policy]:
        """Autocast casts the tensors of one device type. One that may be there is taken to be."""
        wanted = self.autocast.device
        found = "cuda" if tensor.device.is_gpu else tensor.device.type
        if self.name is None:
            return {Policy.EITHER}
        policies = {
            table.get(self.name, Policy.KEEP)
            for device, table in POLICIES.items()
            if wanted in (device, None) and found in (device, None)
        }
        may_be_passed_over = not policies or (wanted is None and found == "cpu")
        return policies | {Policy.KEEP} if may_be_passed_over else policies

    def _dtype(self, policy: Policy, dtype: DTypes) -> DTypes:
        match policy:
            case Policy.LOWER:
                return self.autocast.dtype
            case Policy.FLOAT32:
                return FLOAT32
            case Policy.WIDEST if FLOAT32 in self.dtypes:
                return FLOAT32
            case Policy.WIDEST if any(other & FLOAT32 for other in self.dtypes):
                return dtype | FLOAT32
            case Policy.EITHER:
                return dtype | self.autocast.dtype | FLOAT32
        return dtype
