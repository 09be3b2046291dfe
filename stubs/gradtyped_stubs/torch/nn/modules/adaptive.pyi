from typing import NamedTuple

import torch.nn.functional as F
from gradtyped_stubs.nn import require_rank
from torch.nn import Linear, Module

class _ASMoutput(NamedTuple):
    output: object
    loss: object

class AdaptiveLogSoftmaxWithLoss(Module):
    def __init__(
        self,
        in_features,
        n_classes,
        cutoffs,
        div_value=4.0,
        head_bias=False,
        device=None,
        dtype=None,
    ):
        self.in_features, self.n_classes = in_features, n_classes
        self.cutoffs, self.div_value, self.head_bias = [*cutoffs, n_classes], div_value, head_bias
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(self.cutoffs) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)

    def forward(self, input_, target_):
        require_rank(input_, 1, 2)
        output = F.nll_loss(self.head(input_), target_, reduction="none")
        return _ASMoutput(output, output.mean())

    def log_prob(self, input):
        require_rank(input, 2)
        return self.head(input)[:, :1].expand(-1, self.n_classes)

    def predict(self, input):
        return self.log_prob(input).argmax(1)

    def reset_parameters(self): ...
