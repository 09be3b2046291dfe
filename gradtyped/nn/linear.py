"""Linear maps and embeddings."""

import torch
from torch import Tensor

from gradtyped.nn.layer import Layer
from gradtyped.runtime.annotations import Float, Inexact, Int


class Linear(Layer, torch.nn.Linear):
    def forward(
        self, input: Inexact[Tensor, "*batch {self.in_features}"]
    ) -> Inexact[Tensor, "*batch {self.out_features}"]:
        return super().forward(input)


class Embedding(Layer, torch.nn.Embedding):
    def forward(self, input: Int[Tensor, "*batch"]) -> Float[Tensor, "*batch {self.embedding_dim}"]:
        return super().forward(input)
