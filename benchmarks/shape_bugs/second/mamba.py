"""A selective state-space language model with a sequential scan."""

import math
from dataclasses import dataclass

import torch
import torch.nn as nn
import torch.nn.functional as F
from einops import einsum, rearrange, repeat
from jaxtyping import Float, Int
from torch import Tensor


@dataclass
class ModelArgs:
    d_model: int
    n_layer: int
    vocab_size: int
    d_state: int = 5
    expand: int = 2
    dt_rank: int | str = "auto"
    d_conv: int = 4
    pad_vocab_size_multiple: int = 8

    def __post_init__(self):
        self.d_inner = int(self.expand * self.d_model)
        if self.dt_rank == "auto":
            self.dt_rank = math.ceil(self.d_model / 16)
        if self.vocab_size % self.pad_vocab_size_multiple != 0:
            remainder = self.vocab_size % self.pad_vocab_size_multiple
            self.vocab_size += self.pad_vocab_size_multiple - remainder


def selective_scan(
    u: Float[Tensor, "b l d_in"],
    delta: Float[Tensor, "b l d_in"],
    A: Float[Tensor, "d_in n"],
    B: Float[Tensor, "b l n"],
    C: Float[Tensor, "b l n"],
    D: Float[Tensor, "d_in"],
) -> Float[Tensor, "b l d_in"]:
    (b, length, d_in) = u.shape
    n = A.shape[1]
    deltaA = torch.exp(einsum(delta, A, "b l d_in, d_in n -> b l d_in n"))
    deltaB_u = einsum(delta, B, u, "b l d_in, b l n, b l d_in -> b l d_in n")
    x = torch.zeros((b, d_in, n), device=deltaA.device)
    ys = []
    for i in range(length):
        x = deltaA[:, i] * x + deltaB_u[:, i]
        ys.append((x @ C[:, i, :, None]).squeeze(-1))
    y = torch.stack(ys, dim=1)
    return y + u * D


class RMSNorm(nn.Module):
    def __init__(self, d_model: int, eps: float = 1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x: Float[Tensor, "... d"]) -> Float[Tensor, "... d"]:
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps) * self.weight


class MambaBlock(nn.Module):
    def __init__(self, args: ModelArgs):
        super().__init__()
        self.args = args
        self.in_proj = nn.Linear(args.d_model, args.d_inner * 2, bias=False)
        self.conv1d = nn.Conv1d(
            in_channels=args.d_inner,
            out_channels=args.d_inner,
            kernel_size=args.d_conv,
            groups=args.d_inner,
            padding=args.d_conv - 1,
        )
        self.x_proj = nn.Linear(args.d_inner, args.dt_rank + args.d_state * 2, bias=False)
        self.dt_proj = nn.Linear(args.dt_rank, args.d_inner, bias=True)
        A = repeat(torch.arange(1, args.d_state + 1), "n -> d n", d=args.d_inner)
        self.A_log = nn.Parameter(torch.log(A))
        self.D = nn.Parameter(torch.ones(args.d_inner))
        self.out_proj = nn.Linear(args.d_inner, args.d_model, bias=False)

    def forward(self, x: Float[Tensor, "b l d"]) -> Float[Tensor, "b l d"]:
        length = x.shape[1]
        x, res = self.in_proj(x).split(split_size=[self.args.d_inner] * 2, dim=-1)
        x = rearrange(x, "b l d_in -> b d_in l")
        x = self.conv1d(x)[:, :, :length]
        x = F.silu(rearrange(x, "b d_in l -> b l d_in"))
        return self.out_proj(self.ssm(x) * F.silu(res))

    def ssm(self, x: Float[Tensor, "b l d_in"]) -> Float[Tensor, "b l d_in"]:
        _, n = self.A_log.shape
        A = -torch.exp(self.A_log.float())
        delta, B, C = self.x_proj(x).split(split_size=[self.args.dt_rank, n, n], dim=-1)
        delta = F.softplus(self.dt_proj(delta))
        return selective_scan(x, delta, A, B, C, self.D.float())


class Mamba(nn.Module):
    def __init__(self, args: ModelArgs):
        super().__init__()
        self.embedding = nn.Embedding(args.vocab_size, args.d_model)
        self.layers = nn.ModuleList(
            nn.ModuleDict({"norm": RMSNorm(args.d_model), "mixer": MambaBlock(args)})
            for _ in range(args.n_layer)
        )
        self.norm_f = RMSNorm(args.d_model)
        self.lm_head = nn.Linear(args.d_model, args.vocab_size, bias=False)
        self.lm_head.weight = self.embedding.weight

    def forward(self, input_ids: Int[Tensor, "b l"]) -> Float[Tensor, "b l vocab"]:
        x = self.embedding(input_ids)
        for layer in self.layers:
            x = x + layer["mixer"](layer["norm"](x))
        return self.lm_head(self.norm_f(x))


def token_log_probs(
    logits: Float[Tensor, "b l vocab"], input_ids: Int[Tensor, "b l"]
) -> Float[Tensor, "b l-1"]:
    log_probs = logits[:, :-1].log_softmax(dim=-1)
    return log_probs.gather(dim=-1, index=input_ids[:, 1:, None])[..., 0]


def main() -> None:
    device = torch.device("cpu")
    model = Mamba(ModelArgs(d_model=18, n_layer=2, vocab_size=45)).to(device)
    input_ids = torch.randint(0, 45, (3, 7), device=device)
    loss = -token_log_probs(model(input_ids), input_ids).mean()
    loss.backward()


if __name__ == "__main__":
    main()
