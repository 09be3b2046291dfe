import torch
import torch.nn.functional as F
from gradtyped_stubs.nn import as_sizes, multi_head_attention, require_rank, share
from torch.nn import Module, Parameter

from .linear import NonDynamicallyQuantizableLinear

class _Activation(Module):
    _apply_to = staticmethod(F.gelu)

    def __init__(self, *args, inplace=False, **kwargs):
        self.inplace = True if args and args[-1] is True else inplace
    def forward(self, input):
        return self._apply_to(input, inplace=self.inplace)

class _Plain(Module):
    def __init__(self, *args, **kwargs):
        pass
    def forward(self, input):
        return self._apply_to(input)

class ReLU(_Activation):
    _apply_to = staticmethod(F.relu)

class SiLU(_Activation):
    _apply_to = staticmethod(F.silu)

class Hardtanh(_Activation):
    _apply_to = staticmethod(F.hardtanh)

class Threshold(_Activation):
    _apply_to = staticmethod(F.threshold)

class Sigmoid(_Plain):
    _apply_to = staticmethod(F.sigmoid)

class Tanh(_Plain):
    _apply_to = staticmethod(F.tanh)

class Softsign(_Plain):
    _apply_to = staticmethod(F.softsign)

class Tanhshrink(_Plain):
    _apply_to = staticmethod(F.tanhshrink)

class Softplus(_Plain):
    _apply_to = staticmethod(F.softplus)

class LogSigmoid(_Plain):
    _apply_to = staticmethod(F.logsigmoid)

class RReLU(_Plain):
    _apply_to = staticmethod(F.rrelu)

class ReLU6(Hardtanh): ...
class CELU(_Activation): ...
class ELU(_Activation): ...
class GELU(_Activation): ...
class Hardshrink(_Activation): ...
class Hardsigmoid(_Activation): ...
class Hardswish(_Activation): ...
class LeakyReLU(_Activation): ...
class Mish(_Activation): ...
class SELU(_Activation): ...
class Softshrink(_Activation): ...

class GLU(Module):
    def __init__(self, dim=-1):
        self.dim = dim
    def forward(self, input):
        return F.glu(input, self.dim)

class PReLU(Module):
    def __init__(self, num_parameters=1, init=0.25, device=None, dtype=None):
        self.num_parameters, self.init = num_parameters, init
        self.weight = Parameter(torch.empty((num_parameters,), device=device, dtype=dtype))
    def forward(self, input):
        return F.prelu(input, self.weight)
    def reset_parameters(self): ...

class _AlongDim(Module):
    def __init__(self, dim=None):
        self.dim = dim
    def forward(self, input):
        return F.softmax(input, self.dim)

class Softmax(_AlongDim): ...
class Softmin(_AlongDim): ...
class LogSoftmax(_AlongDim): ...

class Softmax2d(Module):
    def forward(self, input):
        require_rank(input, 3, 4)
        return F.softmax(input, -3)

class MultiheadAttention(Module):
    def __init__(
        self,
        embed_dim,
        num_heads,
        dropout=0.0,
        bias=True,
        add_bias_kv=False,
        add_zero_attn=False,
        kdim=None,
        vdim=None,
        batch_first=False,
        device=None,
        dtype=None,
    ):
        def weight(*shape):
            return Parameter(torch.empty(shape, device=device, dtype=dtype))

        (embed_dim,) = as_sizes((embed_dim,))
        self.embed_dim, self.num_heads = embed_dim, num_heads
        self.head_dim = share(embed_dim, num_heads, "embed_dim", "num_heads")
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.batch_first, self.add_zero_attn = dropout, batch_first, add_zero_attn
        if kdim is None and vdim is None:
            self.in_proj_weight = weight(3 * embed_dim, embed_dim)
        self.in_proj_bias = weight(3 * embed_dim) if bias else None
        self.bias_k = self.bias_v = weight(1, 1, embed_dim) if add_bias_kv else None
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)

    def forward(
        self,
        query,
        key,
        value,
        key_padding_mask=None,
        need_weights=True,
        attn_mask=None,
        average_attn_weights=True,
        is_causal=False,
    ):
        widths = self.embed_dim, self.kdim, self.vdim
        added = (0 if self.bias_k is None else 1) + (1 if self.add_zero_attn else 0)
        return multi_head_attention(
            query,
            key,
            value,
            widths,
            self.num_heads,
            added,
            self.batch_first,
            self.out_proj.weight,
            key_padding_mask,
            attn_mask,
            need_weights,
            average_attn_weights,
        )

    def _reset_parameters(self): ...
    def merge_masks(self, attn_mask, key_padding_mask, query): ...
