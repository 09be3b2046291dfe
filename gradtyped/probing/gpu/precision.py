"""CUDA's autocast, and the half-precision kernels that only CUDA has.

torch's own autocast passes over tensors that are really on the CPU, so its casts are made here. The
lists are those of `ATen/autocast_mode.h`, with the operators that are composed of the listed ones.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .places import is_cpu, place_of
from .refusals import HALVES, names, refusal

LOWERED = names(
    """_convolution addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc
    conv_transpose1d conv_transpose2d conv_transpose3d convolution einsum gru_cell linalg_multi_dot
    linalg_vecdot linear lstm_cell matmul mm mv prelu rnn_relu_cell rnn_tanh_cell
    scaled_dot_product_attention _scaled_dot_product_flash_attention _thnn_fused_gru_cell
    _thnn_fused_lstm_cell
    __matmul__ linalg_matmul linalg_matrix_power matrix_power gru lstm rnn_relu rnn_tanh"""
)
IN_FLOAT32 = names(
    """_upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d acos asin binary_cross_entropy_with_logits
    cdist cosh cosine_embedding_loss cosine_similarity cumprod cumsum dist erfinv exp expm1
    frobenius_norm group_norm hinge_embedding_loss huber_loss kl_div l1_loss layer_norm
    linalg_matrix_norm linalg_vector_norm log log10 log1p log2 log_softmax logsumexp
    margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss native_layer_norm nll_loss
    nll_loss2d norm nuclear_norm pdist poisson_nll_loss pow prod reciprocal renorm rms_norm rsqrt
    sinh smooth_l1_loss soft_margin_loss softmax softplus sum tan triplet_margin_loss
    upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d
    upsample_nearest3d upsample_trilinear3d
    arccos arcsin cross_entropy_loss linalg_norm nll_loss_nd pairwise_distance special_erfinv
    special_expm1 special_log1p special_log_softmax special_logsumexp special_softmax square
    cumulative_trapezoid trapezoid trapz"""
)
WIDENED = names(
    """addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot
    arctan2"""
)
_HALF_ON_CUDA_ONLY = names(
    """_upsample_bicubic2d_aa _upsample_bilinear2d_aa avg_pool3d interpolate local_response_norm
    multi_margin_loss multilabel_margin_loss polygamma round rrelu"""
)


def autocast(name: str, arguments: Any, tensors: list[Tensor]) -> Any:
    """The arguments as CUDA's autocast would hand them to the operator."""
    if name == "binary_cross_entropy":
        raise refusal(
            "tensor-dtype",
            "torch.nn.functional.binary_cross_entropy and torch.nn.BCELoss are unsafe to autocast",
        )
    lower = torch.get_autocast_dtype("cuda")
    if name in WIDENED:
        is_wide = any(_is_eligible(tensor) and tensor.dtype != lower for tensor in tensors)
        dtype = torch.float32 if is_wide else lower
    elif name in LOWERED or name in IN_FLOAT32:
        dtype = lower if name in LOWERED else torch.float32
    else:
        return arguments
    return tree_map_only(Tensor, lambda t: t.to(dtype) if _is_eligible(t) else t, arguments)


def _is_eligible(tensor: Tensor) -> bool:
    is_narrow = tensor.is_floating_point() and tensor.dtype is not torch.float64
    return is_narrow and not is_cpu(place_of(tensor))


def with_cuda_kernels(name: str, func: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Where the CPU lacks a kernel that CUDA has, float32 stands in."""
    if name in _HALF_ON_CUDA_ONLY or name.startswith("fft_"):
        half = getattr(args[0], "dtype", None) if args else None
        if half in HALVES and not (name.startswith("fft_") and half is torch.bfloat16):
            wide = tree_map_only(Tensor, lambda t: t.float() if t.dtype is half else t, args)
            result = func(*wide, **kwargs)
            return result.to(half) if result.is_floating_point() else result
    return func(*args, **kwargs)
