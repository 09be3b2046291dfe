"""The model that `editor.py` edits. It repeats these classes under new names up to 500 lines."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn


@dataclass
class Config:
    vocabulary: int
    width: int
    heads: int
    depth: int
    patch: int


class Attention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.heads
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.out = nn.Linear(config.width, config.width)

    def forward(self, x: Float[Tensor, "b t d"]) -> Float[Tensor, "b t d"]:
        b, t, d = x.shape
        q, k, v = self.qkv(x).chunk(3, dim=-1)
        q = q.view(b, t, self.heads, d // self.heads).transpose(1, 2)
        k = k.view(b, t, self.heads, d // self.heads).transpose(1, 2)
        v = v.view(b, t, self.heads, d // self.heads).transpose(1, 2)
        scores = q @ k.transpose(-2, -1) / math.sqrt(d // self.heads)
        future = torch.ones(t, t, dtype=torch.bool, device=x.device).triu(1)
        weights = scores.masked_fill(future, -math.inf).softmax(dim=-1)
        return self.out((weights @ v).transpose(1, 2).reshape(b, t, d))


class Gated(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.up = nn.Linear(config.width, 4 * config.width)
        self.gate = nn.Linear(config.width, 4 * config.width)
        self.down = nn.Linear(4 * config.width, config.width)

    def forward(self, x: Float[Tensor, "b t d"]) -> Float[Tensor, "b t d"]:
        hidden = self.up(x) * F.silu(self.gate(x))
        return self.down(hidden)


class Block(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.first = nn.LayerNorm(config.width)
        self.attention = Attention(config)
        self.second = nn.LayerNorm(config.width)
        self.gated = Gated(config)

    def forward(self, x: Float[Tensor, "b t d"]) -> Float[Tensor, "b t d"]:
        x = x + self.attention(self.first(x))
        return x + self.gated(self.second(x))


class Patches(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, config.width, config.patch, stride=config.patch)
        self.mix = nn.Conv2d(config.width, config.width, 3, padding=1)

    def forward(self, images: Float[Tensor, "b 3 h w"]) -> Float[Tensor, "b n d"]:
        features = F.gelu(self.stem(images))
        features = features + self.mix(features)
        return features.flatten(2).transpose(1, 2)


class Captioner(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.patches = Patches(config)
        self.embedding = nn.Embedding(config.vocabulary, config.width)
        self.blocks = nn.ModuleList([Block(config) for _ in range(config.depth)])
        self.norm = nn.LayerNorm(config.width)
        self.head = nn.Linear(config.width, config.vocabulary)

    def forward(
        self, images: Float[Tensor, "b 3 h w"], tokens: Int[Tensor, "b t"]
    ) -> Float[Tensor, "b t v"]:
        prefix = self.patches(images)
        x = torch.cat([prefix, self.embedding(tokens)], dim=1)
        for block in self.blocks:
            x = block(x)
        return self.head(self.norm(x[:, prefix.shape[1] :]))


def loss(
    model: Captioner, images: Float[Tensor, "b 3 h w"], tokens: Int[Tensor, "b t"]
) -> Float[Tensor, ""]:
    logits = model(images, tokens[:, :-1])
    return F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
