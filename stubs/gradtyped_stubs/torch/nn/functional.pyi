import torch
import torch.nn.functional as F
from gradtyped_stubs import float_dtype, nn, part_of, same_dtype
from jaxtyping import Float, Inexact, Real, Shaped
from torch import Tensor

@same_dtype
def relu(input: Real[Tensor, "*s"], inplace=False) -> Shaped[Tensor, "*s"]: ...
@same_dtype
def hardtanh(input: Real[Tensor, "*s"], *args, inplace=False, **kwargs) -> Shaped[Tensor, "*s"]: ...
@same_dtype
def gelu(input: Float[Tensor, "*s"], *args, inplace=False, **kwargs) -> Shaped[Tensor, "*s"]: ...
@same_dtype
def dropout(
    input: Shaped[Tensor, "*s"], p=0.5, training=True, inplace=False
) -> Shaped[Tensor, "*s"]: ...
@same_dtype
def silu(input: Inexact[Tensor, "*s"], inplace=False) -> Shaped[Tensor, "*s"]: ...
@same_dtype
def rrelu(input: Float[Tensor, "*s"], *args, **kwargs) -> Shaped[Tensor, "*s"]: ...
@same_dtype
def alpha_dropout(input: Shaped[Tensor, "*s"], *args, **kwargs) -> Shaped[Tensor, "*s"]: ...
@same_dtype
def softplus(input: Float[Tensor, "*s"], *args, **kwargs) -> Shaped[Tensor, "*s"]: ...
@float_dtype
def tanh(input: Shaped[Tensor, "*s"]) -> Shaped[Tensor, "*s"]: ...
@float_dtype
def softsign(input: Shaped[Tensor, "*s"]) -> Shaped[Tensor, "*s"]: ...
def _in_place(activation):
    return lambda input, *args, **kwargs: activation(input, *args, inplace=True, **kwargs)

relu6 = threshold = hardtanh
elu = celu = selu = leaky_relu = mish = hardswish = hardsigmoid = hardshrink = softshrink = gelu
rrelu_ = logsigmoid = rrelu
dropout2d = dropout3d = dropout
feature_alpha_dropout = alpha_dropout
sigmoid = tanh
tanhshrink = softsign
relu_ = _in_place(relu)
hardtanh_ = threshold_ = _in_place(hardtanh)
elu_ = celu_ = selu_ = leaky_relu_ = _in_place(gelu)

def dropout1d(input, p=0.5, training=True, inplace=False):
    nn.require_rank(input, 2, 3)
    return dropout(input, p, training, inplace)

def softmax(input, dim=None, _stacklevel=3, dtype=None):
    return torch.softmax(input, part_of(None) if dim is None else dim, dtype=dtype)

log_softmax = softmin = softmax

def gumbel_softmax(logits, tau=1, hard=False, eps=1e-10, dim=-1):
    return torch.softmax(logits, dim).clone()  # With `hard`, the result is not saved.

def _with_indices(pool, position):
    def with_indices(*args, **kwargs):
        kwargs["return_indices"] = True
        return pool(*args[:position], **kwargs)

    return with_indices

max_pool1d_with_indices = _with_indices(F.max_pool1d, 6)
max_pool2d_with_indices = _with_indices(F.max_pool2d, 6)
max_pool3d_with_indices = _with_indices(F.max_pool3d, 6)
adaptive_max_pool1d_with_indices = _with_indices(F.adaptive_max_pool1d, 2)
adaptive_max_pool2d_with_indices = _with_indices(F.adaptive_max_pool2d, 2)
adaptive_max_pool3d_with_indices = _with_indices(F.adaptive_max_pool3d, 2)
fractional_max_pool2d_with_indices = _with_indices(F.fractional_max_pool2d, 4)
fractional_max_pool3d_with_indices = _with_indices(F.fractional_max_pool3d, 4)

def upsample_nearest(input, size=None, scale_factor=None):
    return F.interpolate(input, size, scale_factor)

def upsample_bilinear(input, size=None, scale_factor=None):
    return F.interpolate(input, size, scale_factor, "bilinear")

def multi_head_attention_forward(
    query,
    key,
    value,
    embed_dim_to_check,
    num_heads,
    in_proj_weight,
    in_proj_bias,
    bias_k,
    bias_v,
    add_zero_attn,
    dropout_p,
    out_proj_weight,
    out_proj_bias,
    training=True,
    key_padding_mask=None,
    need_weights=True,
    attn_mask=None,
    use_separate_proj_weight=False,
    q_proj_weight=None,
    k_proj_weight=None,
    v_proj_weight=None,
    static_k=None,
    static_v=None,
    average_attn_weights=True,
    is_causal=False,
):
    if static_k is not None or static_v is not None:
        return F.linear(query, out_proj_weight), part_of(None)
    widths = (embed_dim_to_check,) * 3
    if use_separate_proj_weight:
        widths = embed_dim_to_check, k_proj_weight.shape[1], v_proj_weight.shape[1]
    added = (0 if bias_k is None else 1) + (1 if add_zero_attn else 0)
    return nn.multi_head_attention(
        query,
        key,
        value,
        widths,
        num_heads,
        added,
        False,
        out_proj_weight,
        key_padding_mask,
        attn_mask,
        need_weights,
        average_attn_weights,
    )

# Losses. These bodies put the arguments in order for the rules that several losses share.

def mse_loss(input, target, size_average=None, reduce=None, reduction="mean", weight=None):
    return nn.regression_loss(
        input, target, nn.reduction_of(size_average, reduce, reduction), weight
    )

l1_loss = mse_loss

def smooth_l1_loss(input, target, size_average=None, reduce=None, reduction="mean", beta=1.0):
    return mse_loss(input, target, size_average, reduce, reduction)

def soft_margin_loss(input, target, size_average=None, reduce=None, reduction="mean"):
    return nn.sign_loss(input, target, nn.reduction_of(size_average, reduce, reduction))

def hinge_embedding_loss(
    input, target, margin=1.0, size_average=None, reduce=None, reduction="mean"
):
    return soft_margin_loss(input, target, size_average, reduce, reduction)

def kl_div(input, target, size_average=None, reduce=None, reduction="mean", log_target=False):
    return nn.divergence(input, target, nn.reduction_of(size_average, reduce, reduction))

def poisson_nll_loss(
    input,
    target,
    log_input=True,
    full=False,
    size_average=None,
    eps=1e-8,
    reduce=None,
    reduction="mean",
):
    return nn.likelihood_loss(input, target, nn.reduction_of(size_average, reduce, reduction))

def binary_cross_entropy(
    input, target, weight=None, size_average=None, reduce=None, reduction="mean"
):
    reduction = nn.reduction_of(size_average, reduce, reduction)
    return nn.binary_loss(input, target, reduction, False, weight)

def binary_cross_entropy_with_logits(
    input, target, weight=None, size_average=None, reduce=None, reduction="mean", pos_weight=None
):
    reduction = nn.reduction_of(size_average, reduce, reduction)
    return nn.binary_loss(input, target, reduction, True, weight, pos_weight)

def cross_entropy(
    input,
    target,
    weight=None,
    size_average=None,
    ignore_index=-100,
    reduce=None,
    reduction="mean",
    label_smoothing=0.0,
):
    return nn.cross_entropy(input, target, weight, nn.reduction_of(size_average, reduce, reduction))

def linear_cross_entropy(
    input,
    linear_weight,
    target,
    *,
    linear_bias=None,
    weight=None,
    reduction="mean",
    ignore_index=None,
    label_smoothing=0.0,
    options=None,
):
    nn.require_rank(input, 1, 2)
    if linear_weight.ndim > 2:
        nn.require_rank(input, 2)
    bias = None if linear_bias is None else linear_bias.flatten()
    # The copies keep the operands from counting as saved, which with `options` they are not.
    scores = F.linear(input.clone(), linear_weight.flatten(0, -2).clone(), bias)
    scores = scores.unflatten(-1, linear_weight.shape[:-1])
    loss = nn.cross_entropy(scores, target, weight, reduction)
    return loss if options is None else loss.to(input.dtype)

def nll_loss(
    input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, reduction="mean"
):
    return nn.nll_loss(input, target, weight, nn.reduction_of(size_average, reduce, reduction))

def multi_margin_loss(
    input, target, p=1, margin=1.0, weight=None, size_average=None, reduce=None, reduction="mean"
):
    reduction = nn.reduction_of(size_average, reduce, reduction)
    return nn.multi_margin_loss(input, target, weight, reduction)

def multilabel_margin_loss(input, target, size_average=None, reduce=None, reduction="mean"):
    reduction = nn.reduction_of(size_average, reduce, reduction)
    return nn.multilabel_margin_loss(input, target, reduction)

def multilabel_soft_margin_loss(
    input, target, weight=None, size_average=None, reduce=None, reduction="mean"
):
    reduction = nn.reduction_of(size_average, reduce, reduction)
    return nn.multilabel_soft_margin_loss(input, target, weight, reduction)

def cosine_embedding_loss(
    input1, input2, target, margin=0, size_average=None, reduce=None, reduction="mean"
):
    reduction = nn.reduction_of(size_average, reduce, reduction)
    return nn.cosine_embedding_loss(input1, input2, target, reduction)

def margin_ranking_loss(
    input1, input2, target, margin=0, size_average=None, reduce=None, reduction="mean"
):
    reduction = nn.reduction_of(size_average, reduce, reduction)
    return nn.margin_ranking_loss(input1, input2, target, reduction)

def triplet_margin_loss(
    anchor,
    positive,
    negative,
    margin=1.0,
    p=2,
    eps=1e-6,
    swap=False,
    size_average=None,
    reduce=None,
    reduction="mean",
):
    reduction = nn.reduction_of(size_average, reduce, reduction)
    return nn.triplet_loss(anchor, positive, negative, reduction)

def triplet_margin_with_distance_loss(
    anchor, positive, negative, *, distance_function=None, margin=1.0, swap=False, reduction="mean"
):
    if distance_function is None:
        return nn.triplet_loss(anchor, positive, negative, reduction)
    gap = distance_function(anchor, positive) - distance_function(anchor, negative)
    return nn.likelihood_loss(gap, gap, reduction)
