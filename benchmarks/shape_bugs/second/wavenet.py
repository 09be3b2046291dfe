"""WaveNet: gated dilated causal convolutions over mu-law audio, with a speaker embedding."""

import math

import torch
from jaxtyping import Float, Integer
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import weight_norm

Audio = Float[torch.Tensor, "batch time"]
Codes = Integer[torch.Tensor, "batch time"]
Hidden = Float[torch.Tensor, "batch channels time"]


def mu_law_encode(audio: Audio, levels: int) -> Codes:
    mu = levels - 1
    companded = torch.sign(audio) * torch.log1p(mu * audio.abs()) / math.log1p(mu)
    return ((companded + 1) / 2 * mu + 0.5).to(torch.int64)


def loudness(audio: Audio) -> Float[torch.Tensor, "batch"]:
    window = torch.hann_window(audio.size(-1), device=audio.device)
    peak = audio.abs().max(dim=-1)[0]
    return (audio * window).std(dim=-1) / peak


class CausalConv1d(nn.Conv1d):
    def __init__(self, in_channels, out_channels, kernel_size, dilation=1, **kwargs):
        super().__init__(in_channels, out_channels, kernel_size, dilation=dilation, **kwargs)
        self.left_padding = (self.kernel_size[0] - 1) * self.dilation[0]

    def forward(self, input):
        return super().forward(F.pad(input, (self.left_padding, 0)))


def Conv1d1x1(in_channels, out_channels, bias=True):
    return weight_norm(nn.Conv1d(in_channels, out_channels, kernel_size=1, bias=bias))


class ResidualLayer(nn.Module):
    def __init__(self, residual_channels, gate_channels, skip_channels, gin_channels, dilation):
        super().__init__()
        self.conv = CausalConv1d(residual_channels, gate_channels, 3, dilation=dilation)
        self.speaker = Conv1d1x1(gin_channels, gate_channels, bias=False)
        self.out = Conv1d1x1(gate_channels // 2, residual_channels)
        self.skip = Conv1d1x1(gate_channels // 2, skip_channels)

    def forward(
        self, x: Hidden, g: Float[torch.Tensor, "batch gin 1"]
    ) -> tuple[Hidden, Float[torch.Tensor, "batch skip time"]]:
        h = self.conv(x) + self.speaker(g)
        a, b = h.split(h.size(1) // 2, dim=1)
        h = torch.tanh(a) * torch.sigmoid(b)
        return (self.out(h) + x) * math.sqrt(0.5), self.skip(h)


class WaveNet(nn.Module):
    def __init__(self, hparams: dict):
        super().__init__()
        self.levels = hparams["levels"]
        residual, skip = hparams["residual_channels"], hparams["skip_channels"]
        gin = hparams.get("gin_channels", 6)
        self.first_conv = Conv1d1x1(self.levels, residual)
        self.embed_speakers = nn.Embedding(hparams["n_speakers"], gin)
        self.n_layers = hparams["layers"]
        for i in range(self.n_layers):
            layer = ResidualLayer(residual, hparams["gate_channels"], skip, gin, 2 ** (i % 3))
            self.add_module(f"layer_{i}", layer)
        self.last = nn.Sequential(nn.ReLU(), Conv1d1x1(skip, self.levels))

    def forward(
        self, codes: Codes, speaker: Integer[torch.Tensor, "batch"]
    ) -> Float[torch.Tensor, "batch levels time"]:
        x = self.first_conv(F.one_hot(codes, self.levels).float().transpose(1, 2))
        g = self.embed_speakers(speaker).unsqueeze(-1)
        skips = None
        for i in range(self.n_layers):
            x, h = getattr(self, f"layer_{i}")(x, g)
            skips = h if skips is None else skips + h
        return self.last(skips)


class Trainer:
    def __init__(self, model: WaveNet, lr: float = 1e-3):
        self.model = model
        self.optimizer = torch.optim.SGD(model.parameters(), lr=lr)
        self.criterion = nn.CrossEntropyLoss(reduction="none")

    def step(self, audio: Audio, speaker: Integer[torch.Tensor, "batch"]):
        codes = mu_law_encode(audio, self.model.levels)
        logits = self.model(codes, speaker)
        losses = self.criterion(logits[:, :, :-1], codes[:, 1:])
        loss = (losses.mean(1) * loudness(audio)).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()


def main() -> None:
    device = torch.device("cpu")
    hparams = {
        "levels": 16,
        "layers": 4,
        "residual_channels": 10,
        "gate_channels": 14,
        "skip_channels": 9,
        "n_speakers": 5,
    }
    trainer = Trainer(WaveNet(hparams).to(device))
    audio = torch.rand(3, 25, device=device) * 2 - 1
    trainer.step(audio, torch.tensor([0, 4, 1], device=device))


if __name__ == "__main__":
    main()
