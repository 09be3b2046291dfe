"""Fourier neural operator for a two-dimensional flow problem."""

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from jaxtyping import Complex, Float
from torch import Tensor


def compl_mul2d(
    a: Complex[Tensor, "batch c_in x y"], b: Complex[Tensor, "c_in c_out x y"]
) -> Complex[Tensor, "batch c_out x y"]:
    return torch.einsum("bixy,ioxy->boxy", a, b)


class SpectralConv2d(nn.Module):
    def __init__(self, in_channels, out_channels, modes1, modes2):
        super().__init__()
        self.out_channels = out_channels
        self.modes1 = modes1
        self.modes2 = modes2
        scale = 1 / (in_channels * out_channels)
        size = (in_channels, out_channels, modes1, modes2)
        self.weights1 = nn.Parameter(scale * torch.rand(*size, dtype=torch.cfloat))
        self.weights2 = nn.Parameter(scale * torch.rand(*size, dtype=torch.cfloat))

    def forward(self, x: Float[Tensor, "batch c_in nx ny"]) -> Float[Tensor, "batch c_out nx ny"]:
        m1, m2 = self.modes1, self.modes2
        x_ft = torch.fft.rfft2(x)
        out_ft = x_ft.new_zeros(x.shape[0], self.out_channels, x.size(-2), x.size(-1) // 2 + 1)
        out_ft[:, :, :m1, :m2] = compl_mul2d(x_ft[:, :, :m1, :m2], self.weights1)
        out_ft[:, :, -m1:, :m2] = compl_mul2d(x_ft[:, :, -m1:, :m2], self.weights2)
        return torch.fft.irfft2(out_ft, s=(x.size(-2), x.size(-1)))


class FNO2d(nn.Module):
    def __init__(self, modes1, modes2, width, t_in=4, padding=2):
        super().__init__()
        self.padding = padding
        self.fc0 = nn.Linear(t_in + 2, width)  # the last frames and the two coordinates
        self.convs = nn.ModuleList([SpectralConv2d(width, width, modes1, modes2) for _ in range(3)])
        self.ws = nn.ModuleList([nn.Conv2d(width, width, 1) for _ in range(3)])
        self.fc1 = nn.Linear(width, 20)
        self.fc2 = nn.Linear(20, 1)

    def forward(self, x: Float[Tensor, "batch nx ny t"]) -> Float[Tensor, "batch nx ny 1"]:
        x = torch.cat((x, self.get_grid(x.shape, x.device)), dim=-1)
        x = self.fc0(x).permute(0, 3, 1, 2)
        x = F.pad(x, [0, self.padding, 0, self.padding])
        for conv, w in zip(self.convs, self.ws, strict=True):
            x = F.gelu(conv(x) + w(x))
        x = x[..., : -self.padding, : -self.padding]
        return self.fc2(F.gelu(self.fc1(x.permute(0, 2, 3, 1))))

    def get_grid(self, shape, device):
        batchsize, size_x, size_y = shape[0], shape[1], shape[2]
        gridx = torch.tensor(np.linspace(0, 1, size_x), dtype=torch.float)
        gridx = gridx.reshape(1, size_x, 1, 1).repeat([batchsize, 1, size_y, 1])
        gridy = torch.tensor(np.linspace(0, 1, size_y), dtype=torch.float)
        gridy = gridy.reshape(1, 1, size_y, 1).repeat([batchsize, size_x, 1, 1])
        return torch.cat((gridx, gridy), dim=-1).to(device)


class LpLoss:
    def __init__(self, p=2):
        self.p = p

    def rel(
        self, x: Float[Tensor, "batch *grid"], y: Float[Tensor, "batch *grid"]
    ) -> Float[Tensor, "batch"]:
        n = x.size()[0]
        diff_norms = torch.norm(x.reshape(n, -1) - y.reshape(n, -1), self.p, 1)
        y_norms = torch.norm(y.reshape(n, -1), self.p, 1)
        return diff_norms / y_norms

    def __call__(self, x, y):
        return torch.mean(self.rel(x, y))


def rollout(
    model: FNO2d, xx: Float[Tensor, "batch nx ny t"], steps: int
) -> Float[Tensor, "batch nx ny {steps}"]:
    for t in range(steps):
        im = model(xx)
        pred = im if t == 0 else torch.cat((pred, im), -1)
        xx = torch.cat((xx[..., 1:], im), dim=-1)
    return pred


def main() -> None:
    device = torch.device("cpu")
    model = FNO2d(modes1=4, modes2=3, width=8).to(device)
    frames = torch.randn(2, 10, 13, 7, device=device)
    xx, yy = frames[..., :4], frames[..., 4:]
    LpLoss()(rollout(model, xx, 3), yy).backward()


if __name__ == "__main__":
    main()
