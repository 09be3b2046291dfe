"""A model of your own inside a stack: describe it, initialise it, run it, save it and load it."""

import torch
from torch import Tensor

import gradtyped as gt
from gradtyped import Float, nn


class Block(gt.Model):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(d)
        self.mlp = gt.Stack(nn.Linear(d, 4 * d), nn.GELU(), nn.Dropout(0.1), nn.Linear(4 * d, d))
        self.gain = gt.parameter((d,), init=gt.init.ones)

    def forward(self, x: Float[Tensor, "*batch d"]) -> Float[Tensor, "*batch d"]:
        return x + self.gain * self.mlp(self.norm(x))


spec = gt.Stack(  # a description: no tensor has storage yet
    gt.Named("embed", nn.Linear(784, 64)),
    gt.Named("blocks", gt.Vector(4, Block(64))),
    gt.Named("head", nn.Linear(64, 10)),  # write 32 here, and mypy says so
)
model = gt.initialize(spec, 0)  # a seed or a torch.Generator; a torch.nn.Module
logits = model(torch.randn(8, 784))  # checked at run time
logits = gt.forward(model, torch.randn(8, 784), generator=torch.Generator().manual_seed(1))
gt.save(model, "mlp.safetensors")  # keys: embed.weight, blocks.0.gain, ...
model = gt.load(spec, "mlp.safetensors")  # in memory: gt.to_state_dict, gt.from_state_dict
