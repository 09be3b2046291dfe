"""Shifted-window transformer stage with a relative position bias and patch merging."""

from collections.abc import Callable
from typing import Optional

import torch
import torch.nn as nn
from jaxtyping import Float
from torch import Tensor


def to_2tuple(x):
    return tuple(x) if isinstance(x, (tuple, list)) else (x, x)


def drop_path(x, drop_prob: float = 0.0, training: bool = False):
    if drop_prob == 0.0 or not training:
        return x
    shape = (x.shape[0],) + (1,) * (x.ndim - 1)
    return x * x.new_empty(shape).bernoulli_(1 - drop_prob).div_(1 - drop_prob)


def window_partition(
    x: Float[Tensor, "B H W C"], window_size: int
) -> Float[Tensor, "windows ws ws C"]:
    B, H, W, C = x.shape
    x = x.view(B, H // window_size, window_size, W // window_size, window_size, C)
    return x.permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, window_size, window_size, C)


def window_reverse(
    windows: Float[Tensor, "windows ws ws C"], window_size: int, H: int, W: int
) -> Float[Tensor, "B {H} {W} C"]:
    B = int(windows.shape[0] / (H * W / window_size / window_size))
    x = windows.view(B, H // window_size, W // window_size, window_size, window_size, -1)
    return x.permute(0, 1, 3, 2, 4, 5).contiguous().view(B, H, W, -1)


class WindowAttention(nn.Module):
    def __init__(self, dim: int, window_size: int, num_heads: int):
        super().__init__()
        self.num_heads = num_heads
        self.scale = (dim // num_heads) ** -0.5
        win_h, win_w = to_2tuple(window_size)
        self.window_area = win_h * win_w
        self.bias_table = nn.Parameter(torch.zeros((2 * win_h - 1) * (2 * win_w - 1), num_heads))
        grid = torch.meshgrid([torch.arange(win_h), torch.arange(win_w)], indexing="ij")
        coords = torch.flatten(torch.stack(grid), 1)
        relative = (coords[:, :, None] - coords[:, None, :]).permute(1, 2, 0).contiguous()
        relative[:, :, 0] += win_h - 1
        relative[:, :, 1] += win_w - 1
        relative[:, :, 0] *= 2 * win_w - 1
        self.register_buffer("relative_position_index", relative.sum(-1), persistent=False)
        self.qkv = nn.Linear(dim, dim * 3)
        self.proj = nn.Linear(dim, dim)
        nn.init.trunc_normal_(self.bias_table, std=0.02)

    def _get_rel_pos_bias(self) -> Float[Tensor, "1 heads N N"]:
        bias = self.bias_table[self.relative_position_index.view(-1)]
        bias = bias.view(self.window_area, self.window_area, -1)
        return bias.permute(2, 0, 1).contiguous().unsqueeze(0)

    def forward(
        self, x: Float[Tensor, "B_ N C"], mask: Optional[Float[Tensor, "nW N N"]] = None
    ) -> Float[Tensor, "B_ N C"]:
        B_, N, C = x.shape
        qkv = self.qkv(x).reshape(B_, N, 3, self.num_heads, -1).permute(2, 0, 3, 1, 4)
        q, k, v = qkv.unbind(0)
        attn = (q * self.scale) @ k.transpose(-2, -1) + self._get_rel_pos_bias()
        if mask is not None:
            nW = mask.shape[0]
            attn = attn.view(-1, nW, self.num_heads, N, N) + mask.unsqueeze(1).unsqueeze(0)
            attn = attn.view(-1, self.num_heads, N, N)
        x = (attn.softmax(dim=-1) @ v).transpose(1, 2).reshape(B_, N, C)
        return self.proj(x)


class SwinBlock(nn.Module):
    def __init__(
        self,
        dim: int,
        input_resolution: tuple[int, int],
        num_heads: int,
        window_size: int = 4,
        shift_size: int = 0,
        mlp_ratio: float = 4.0,
        norm_layer: Callable = nn.LayerNorm,
    ):
        super().__init__()
        self.window_size = window_size
        self.shift_size = shift_size
        self.norm1 = norm_layer(dim)
        self.attn = WindowAttention(dim, window_size, num_heads)
        self.norm2 = norm_layer(dim)
        hidden = int(dim * mlp_ratio)
        self.mlp = nn.Sequential(nn.Linear(dim, hidden), nn.GELU(), nn.Linear(hidden, dim))

        attn_mask = None
        if shift_size > 0:
            img_mask = torch.zeros((1, *input_resolution, 1))
            bands = (
                slice(0, -window_size),
                slice(-window_size, -shift_size),
                slice(-shift_size, None),
            )
            cnt = 0
            for h in bands:
                for w in bands:
                    img_mask[:, h, w, :] = cnt
                    cnt += 1
            regions = window_partition(img_mask, window_size).view(-1, window_size**2)
            attn_mask = regions.unsqueeze(1) - regions.unsqueeze(2)
            attn_mask = attn_mask.masked_fill(attn_mask != 0, -100.0)
        self.register_buffer("attn_mask", attn_mask)

    def forward(self, x: Float[Tensor, "B H W C"]) -> Float[Tensor, "B H W C"]:
        _, H, W, C = x.shape
        ws, shift = self.window_size, self.shift_size
        y = self.norm1(x)
        if shift:
            y = torch.roll(y, shifts=(-shift, -shift), dims=(1, 2))
        windows = self.attn(window_partition(y, ws).view(-1, ws * ws, C), mask=self.attn_mask)
        y = window_reverse(windows.view(-1, ws, ws, C), ws, H, W)
        if shift:
            y = torch.roll(y, shifts=(shift, shift), dims=(1, 2))
        x = x + drop_path(y, 0.1, self.training)
        return x + self.mlp(self.norm2(x))


class PatchMerging(nn.Module):
    def __init__(self, dim: int):
        super().__init__()
        self.norm = nn.LayerNorm(4 * dim)
        self.reduction = nn.Linear(4 * dim, 2 * dim, bias=False)

    def forward(self, x: Float[Tensor, "B H W C"]) -> Float[Tensor, "B H//2 W//2 2*C"]:
        corners = [x[:, i::2, j::2, :] for j in (0, 1) for i in (0, 1)]
        return self.reduction(self.norm(torch.cat(corners, -1)))


class Swin(nn.Module):
    def __init__(self, img_size=(16, 24), patch_size=2, embed_dim=15, depth=2, num_classes=7):
        super().__init__()
        grid_size = tuple(s // patch_size for s in to_2tuple(img_size))
        self.patch_embed = nn.Conv2d(3, embed_dim, kernel_size=patch_size, stride=patch_size)
        self.blocks = nn.Sequential(
            *[
                SwinBlock(embed_dim, grid_size, num_heads=3, shift_size=0 if i % 2 == 0 else 2)
                for i in range(depth)
            ]
        )
        self.downsample = PatchMerging(embed_dim)
        self.head = nn.Linear(2 * embed_dim, num_classes) if num_classes > 0 else nn.Identity()

    def forward(self, x: Float[Tensor, "B 3 H W"]) -> Float[Tensor, "B classes"]:
        x = self.patch_embed(x).permute(0, 2, 3, 1)
        x = self.downsample(self.blocks(x))
        return self.head(x.mean(dim=(1, 2)))


def main() -> None:
    device = torch.device("cpu")
    model = Swin().to(device)
    model(torch.randn(2, 3, 16, 24, device=device)).sum().backward()


if __name__ == "__main__":
    main()
