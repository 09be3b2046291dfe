"""Neural radiance field: camera rays, positional encoding and volume rendering."""

from typing import TypeAlias

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

Rays: TypeAlias = Float[Tensor, "rays 3"]
PerSample: TypeAlias = Float[Tensor, "rays samples"]


def get_rays(
    H: int, W: int, focal: float, c2w: Float[Tensor, "3 4"]
) -> tuple[Float[Tensor, "{H} {W} 3"], Float[Tensor, "{H} {W} 3"]]:
    kwargs = {"dtype": c2w.dtype, "device": c2w.device}
    i, j = torch.meshgrid(torch.arange(W, **kwargs), torch.arange(H, **kwargs), indexing="xy")
    dirs = torch.stack([(i - W * 0.5) / focal, -(j - H * 0.5) / focal, -torch.ones_like(i)], -1)
    rays_d = torch.sum(dirs[..., None, :] * c2w[:3, :3], -1)
    rays_o = c2w[:3, -1].expand(rays_d.shape)
    return rays_o, rays_d


class Embedder:
    def __init__(self, num_freqs, input_dims=3):
        self.fns = [lambda x: x]
        self.out_dim = input_dims
        for k in range(num_freqs):
            for p_fn in (torch.sin, torch.cos):
                self.fns.append(lambda x, p_fn=p_fn, freq=2.0**k: p_fn(x * freq))
                self.out_dim += input_dims

    def __call__(self, inputs: Float[Tensor, "*bs 3"]) -> Float[Tensor, "*bs encoded"]:
        return torch.cat([fn(inputs) for fn in self.fns], -1)


class NeRF(nn.Module):
    def __init__(self, D=4, W=16, multires=3, multires_views=2, skips=(1,)):
        super().__init__()
        self.skips = skips
        self.embed_pts = Embedder(multires)
        self.embed_dirs = Embedder(multires_views)
        input_ch = self.embed_pts.out_dim
        self.pts_linears = nn.ModuleList(
            [nn.Linear(input_ch, W)]
            + [nn.Linear(W + input_ch if i in skips else W, W) for i in range(D - 1)]
        )
        self.alpha_linear = nn.Linear(W, 1)
        self.views_linear = nn.Linear(self.embed_dirs.out_dim + W, W // 2)
        self.rgb_linear = nn.Linear(W // 2, 3)

    def forward(
        self, pts: Float[Tensor, "*bs 3"], viewdirs: Float[Tensor, "*bs 3"]
    ) -> Float[Tensor, "*bs 4"]:
        h = input_pts = self.embed_pts(pts)
        for i, layer in enumerate(self.pts_linears):
            h = F.relu(layer(h))
            if i in self.skips:
                h = torch.cat([input_pts, h], -1)
        alpha = self.alpha_linear(h)
        h = F.relu(self.views_linear(torch.cat([h, self.embed_dirs(viewdirs)], -1)))
        return torch.cat([self.rgb_linear(h), alpha], -1)


def sample_depths(rays_o: Rays, near: float, far: float, n_samples: int) -> PerSample:
    t_vals = torch.linspace(0.0, 1.0, steps=n_samples, device=rays_o.device)
    z_vals = (near * (1.0 - t_vals) + far * t_vals).expand([rays_o.shape[0], n_samples])
    mids = 0.5 * (z_vals[..., 1:] + z_vals[..., :-1])
    upper = torch.cat([mids, z_vals[..., -1:]], -1)
    lower = torch.cat([z_vals[..., :1], mids], -1)
    return lower + (upper - lower) * torch.rand_like(z_vals)


def raw2outputs(
    raw: Float[Tensor, "rays samples 4"], z_vals: PerSample, rays_d: Rays
) -> tuple[Rays, Float[Tensor, "rays"], PerSample]:
    dists = F.pad(torch.diff(z_vals, dim=-1), (0, 1), value=1e10)
    dists = dists * torch.linalg.norm(rays_d[..., None, :], dim=-1)
    rgb = torch.sigmoid(raw[..., :3])
    alpha = 1.0 - torch.exp(-F.relu(raw[..., 3]) * dists)
    ones = torch.ones((alpha.shape[0], 1), device=alpha.device)
    weights = alpha * torch.cumprod(torch.cat([ones, 1.0 - alpha + 1e-10], -1), -1)[:, :-1]
    rgb_map = torch.sum(weights[..., None] * rgb, -2)
    depth_map = torch.sum(weights * z_vals, -1) / weights.sum(-1).clamp_min(1e-10)
    return rgb_map, depth_map, weights


def render_rays(model: NeRF, rays_o: Rays, rays_d: Rays, n_samples: int = 11) -> dict[str, Tensor]:
    z_vals = sample_depths(rays_o, 2.0, 6.0, n_samples)
    pts = rays_o[..., None, :] + rays_d[..., None, :] * z_vals[..., :, None]
    viewdirs = F.normalize(rays_d, dim=-1)[:, None].expand(pts.shape)
    rgb, depth, weights = raw2outputs(model(pts, viewdirs), z_vals, rays_d)
    return dict(rgb=rgb, depth=depth, acc=weights.sum(-1))  # noqa: C408


def main() -> None:
    device = torch.device("cpu")
    H, W = 5, 7
    model = NeRF().to(device)
    pose = torch.eye(4, device=device)
    target = torch.rand(H, W, 3, device=device)
    rays_o, rays_d = (r.reshape(-1, 3) for r in get_rays(H, W, 8.0, pose[:3, :4]))
    out = render_rays(model, rays_o, rays_d)
    image = (out["rgb"] + (1.0 - out["acc"][..., None])).reshape(H, W, 3)
    loss = torch.mean((image - target) ** 2)
    loss.backward()


if __name__ == "__main__":
    main()
