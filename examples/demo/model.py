"""A small image classifier. `mistake.py` and `model.py` differ in one line."""

from torch import Tensor

import gradtyped as gt
from gradtyped import Float, nn


class Classifier(gt.Model):
    def __init__(self) -> None:
        super().__init__()
        self.features = gt.Stack(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2))
        self.head = nn.Linear(8 * 7 * 7, 4)

    def forward(self, images: Float[Tensor, "batch 1 16 16"]) -> Float[Tensor, "batch 4"]:
        return self.head(self.features(images).flatten(1))
