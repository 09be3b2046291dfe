"""Denoising diffusion with a small U-Net, a time embedding and schedule buffers."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from einops import rearrange, reduce
from einops.layers.torch import Rearrange
from jaxtyping import Float, Int
from torch import Tensor, einsum, nn


def exists(x):
    return x is not None


def default(val, d):
    if exists(val):
        return val
    return d() if callable(d) else d


def extract(a, t, x_shape):
    b, *_ = t.shape
    out = a.gather(-1, t)
    return out.reshape(b, *((1,) * (len(x_shape) - 1)))


def Downsample(dim, dim_out=None):
    return nn.Sequential(
        Rearrange("b c (h p1) (w p2) -> b (c p1 p2) h w", p1=2, p2=2),
        nn.Conv2d(dim * 4, default(dim_out, dim), 1),
    )


def Upsample(dim, dim_out=None):
    return nn.Sequential(
        nn.Upsample(scale_factor=2, mode="nearest"),
        nn.Conv2d(dim, default(dim_out, dim), 3, padding=1),
    )


class SinusoidalPosEmb(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x: Int[Tensor, "b"]) -> Float[Tensor, "b d"]:
        half_dim = self.dim // 2
        emb = math.log(10000) / (half_dim - 1)
        emb = torch.exp(torch.arange(half_dim, device=x.device) * -emb)
        emb = x[:, None] * emb[None, :]
        return torch.cat((emb.sin(), emb.cos()), dim=-1)


class ResnetBlock(nn.Module):
    def __init__(self, dim, dim_out, *, time_emb_dim=None, groups=2):
        super().__init__()
        self.mlp = (
            nn.Sequential(nn.SiLU(), nn.Linear(time_emb_dim, dim_out * 2))
            if exists(time_emb_dim)
            else None
        )
        self.proj = nn.Conv2d(dim, dim_out, 3, padding=1)
        self.norm = nn.GroupNorm(groups, dim_out)
        self.res_conv = nn.Conv2d(dim, dim_out, 1) if dim != dim_out else nn.Identity()

    def forward(
        self, x: Float[Tensor, "b c h w"], time_emb: Float[Tensor, "b t"] | None = None
    ) -> Float[Tensor, "b c_out h w"]:
        h = self.norm(self.proj(x))
        if exists(self.mlp) and exists(time_emb):
            time_emb = rearrange(self.mlp(time_emb), "b c -> b c 1 1")
            scale, shift = time_emb.chunk(2, dim=1)
            h = h * (scale + 1) + shift
        return F.silu(h) + self.res_conv(x)


class Attention(nn.Module):
    def __init__(self, dim, heads=3, dim_head=5):
        super().__init__()
        self.scale = dim_head**-0.5
        self.heads = heads
        hidden_dim = dim_head * heads
        self.to_qkv = nn.Conv2d(dim, hidden_dim * 3, 1, bias=False)
        self.to_out = nn.Conv2d(hidden_dim, dim, 1)

    def forward(self, x: Float[Tensor, "b c h w"]) -> Float[Tensor, "b c h w"]:
        _, _, h, w = x.shape
        qkv = self.to_qkv(x).chunk(3, dim=1)
        q, k, v = map(lambda t: rearrange(t, "b (h c) x y -> b h c (x y)", h=self.heads), qkv)  # noqa: C417
        attn = einsum("b h d i, b h d j -> b h i j", q * self.scale, k).softmax(dim=-1)
        out = einsum("b h i j, b h d j -> b h i d", attn, v)
        return x + self.to_out(rearrange(out, "b h (x y) d -> b (h d) x y", x=h, y=w))


class Unet(nn.Module):
    def __init__(self, dim, dim_mults=(1, 2), channels=3):
        super().__init__()
        self.init_conv = nn.Conv2d(channels, dim, 7, padding=3)
        dims = [dim, *map(lambda m: dim * m, dim_mults)]  # noqa: C417
        in_out = list(zip(dims[:-1], dims[1:]))  # noqa: B905, RUF007
        time_dim = dim * 4
        self.time_mlp = nn.Sequential(SinusoidalPosEmb(dim), nn.Linear(dim, time_dim), nn.GELU())
        block = partial(ResnetBlock, time_emb_dim=time_dim)

        self.downs = nn.ModuleList([])
        self.ups = nn.ModuleList([])
        for dim_in, dim_out in in_out:
            self.downs.append(nn.ModuleList([block(dim_in, dim_in), Downsample(dim_in, dim_out)]))
        self.mid_attn = Attention(dims[-1])
        for dim_in, dim_out in reversed(in_out):
            self.ups.append(nn.ModuleList([Upsample(dim_out, dim_in), block(dim_in * 2, dim_in)]))
        self.final_conv = nn.Conv2d(dim, channels, 1)

    def forward(
        self, x: Float[Tensor, "b c h w"], time: Int[Tensor, "b"]
    ) -> Float[Tensor, "b c h w"]:
        x = self.init_conv(x)
        t = self.time_mlp(time)
        skips = []
        for block, downsample in self.downs:
            x = block(x, t)
            skips.append(x)
            x = downsample(x)
        x = self.mid_attn(x)
        for upsample, block in self.ups:
            x = torch.cat((upsample(x), skips.pop()), dim=1)
            x = block(x, t)
        return self.final_conv(x)


class GaussianDiffusion(nn.Module):
    def __init__(self, model: Unet, *, timesteps=50):
        super().__init__()
        self.model = model
        self.num_timesteps = timesteps
        betas = torch.linspace(1e-4, 0.02, timesteps, dtype=torch.float64)
        alphas_cumprod = torch.cumprod(1.0 - betas, dim=0)

        def register_buffer(name, val):
            self.register_buffer(name, val.to(torch.float32))

        register_buffer("sqrt_alphas_cumprod", alphas_cumprod.sqrt())
        register_buffer("sqrt_one_minus_alphas_cumprod", (1.0 - alphas_cumprod).sqrt())
        register_buffer("loss_weight", (alphas_cumprod / (1 - alphas_cumprod)).clamp(max=5))

    def q_sample(self, x_start, t, noise=None):
        noise = default(noise, lambda: torch.randn_like(x_start))
        return (
            extract(self.sqrt_alphas_cumprod, t, x_start.shape) * x_start
            + extract(self.sqrt_one_minus_alphas_cumprod, t, x_start.shape) * noise
        )

    def forward(self, img: Float[Tensor, "b c h w"]) -> Float[Tensor, "b"]:
        b, device = img.shape[0], img.device
        t = torch.randint(0, self.num_timesteps, (b,), device=device).long()
        noise = torch.randn_like(img)
        model_out = self.model(self.q_sample(img, t, noise=noise), t)
        loss = F.mse_loss(model_out, noise, reduction="none")
        loss = reduce(loss, "b ... -> b", "mean")
        return loss * extract(self.loss_weight, t, loss.shape)


def main() -> None:
    device = torch.device("cpu")
    diffusion = GaussianDiffusion(Unet(dim=8)).to(device)
    loss = diffusion(torch.rand(5, 3, 12, 20, device=device))
    loss.mean().backward()


if __name__ == "__main__":
    main()
