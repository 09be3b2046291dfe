"""Vector-quantised autoencoder with a moving-average codebook."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from dataclasses import dataclass

import torch as th
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn


@dataclass
class Quantized:
    latents: Float[Tensor, "b d h w"]
    codes: Int[Tensor, "b h w"]
    commitment: Float[Tensor, "b"]


class Quantizer(nn.Module, ABC):
    def __init__(self, num_codes: int, dim: int) -> None:
        super().__init__()
        self.num_codes = num_codes
        self.dim = dim

    @abstractmethod
    def lookup(self, flat: Float[Tensor, "n d"]) -> tuple[Float[Tensor, "n d"], Int[Tensor, "n"]]:
        raise NotImplementedError

    def forward(self, z: Float[Tensor, "b d h w"]) -> Quantized:
        z = z.movedim(1, -1).contiguous()
        vectors, codes = self.lookup(z.view(-1, self.dim))
        z_q = vectors.view_as(z)
        commitment = (z_q.detach() - z).pow(2).mean(dim=[1, 2, 3])
        z_q = z + (z_q - z).detach()
        return Quantized(z_q.permute(0, 3, 1, 2), codes.view(*z.shape[:-1]), commitment)


class EMAQuantizer(Quantizer):
    embed: Tensor
    cluster_size: Tensor
    embed_avg: Tensor

    def __init__(self, *args, decay: float = 0.99, **kwargs) -> None:
        super().__init__(*args, **kwargs)
        self.decay = decay
        embed = th.randn(self.dim, self.num_codes)
        self.register_buffer("embed", embed)
        self.register_buffer("cluster_size", th.ones(self.num_codes))
        self.register_buffer("embed_avg", embed.clone())

    def lookup(self, flat: Float[Tensor, "n d"]) -> tuple[Float[Tensor, "n d"], Int[Tensor, "n"]]:
        dist = (
            flat.pow(2).sum(1, keepdim=True)
            - 2 * flat @ self.embed
            + self.embed.pow(2).sum(0, keepdim=True)
        )
        codes = dist.argmin(1)
        if self.training:
            self._update(flat.detach(), codes)
        return F.embedding(codes, self.embed.t()), codes

    @th.no_grad()
    def _update(self, flat: Float[Tensor, "n d"], codes: Int[Tensor, "n"]) -> None:
        onehot = F.one_hot(codes, self.num_codes).type(flat.dtype)
        self.cluster_size.data.mul_(self.decay).add_(onehot.sum(0), alpha=1 - self.decay)
        self.embed_avg.data.lerp_(flat.T @ onehot, 1 - self.decay)
        self.embed = self.embed_avg / self.cluster_size.unsqueeze(0)


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def res_block(channels: int, hidden: int) -> nn.Module:
    return Residual(
        nn.ReLU(), nn.Conv2d(channels, hidden, 3, padding="same"), nn.Conv2d(hidden, channels, 1)
    )


class VQVAE(nn.Module):
    def __init__(self, channels: int = 3, width: int = 12, dim: int = 7, num_codes: int = 19):
        super().__init__()
        self.encoder = nn.Sequential(
            OrderedDict(
                [
                    ("down1", nn.Conv2d(channels, width // 2, 4, stride=2, padding=1)),
                    ("act", nn.ReLU()),
                    ("down2", nn.Conv2d(width // 2, width, 4, stride=2, padding=1)),
                    ("res", res_block(width, 5)),
                    ("to_latent", nn.Conv2d(width, dim, 1)),
                ]
            )
        )
        self.quantizer = EMAQuantizer(num_codes, dim=dim)
        self.decoder = nn.Sequential()
        self.decoder.append(nn.ConvTranspose2d(dim, width, 4, stride=2, padding=1))
        self.decoder.append(res_block(width, 5))
        self.decoder.extend([nn.Conv2d(width, channels * 4, 3, padding=1), nn.PixelShuffle(2)])

    def forward(
        self, x: Float[Tensor, "b c h w"]
    ) -> tuple[Float[Tensor, "b"], Int[Tensor, "b h//4 w//4"]]:
        out = self.quantizer(self.encoder(x))
        error = F.mse_loss(self.decoder(out.latents), x, reduction="none")
        return error.flatten(start_dim=1).mean(-1) + 0.25 * out.commitment, out.codes


def main() -> None:
    model = VQVAE()
    loader = th.utils.data.DataLoader(th.rand(4, 3, 16, 24), batch_size=2)
    for images in loader:
        model(images)[0].mean().backward()
    model.eval()
    with th.inference_mode():
        _, codes = model(th.rand(2, 3, 16, 24))
    print(codes.unique().numel())


if __name__ == "__main__":
    main()
