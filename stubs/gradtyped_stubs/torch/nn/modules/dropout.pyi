import torch.nn.functional as F
from gradtyped_stubs import probability
from torch.nn import Module

class _DropoutNd(Module):
    def __init__(self, p=0.5, inplace=False):
        probability(p)
        self.p, self.inplace = p, inplace
    def forward(self, input):
        return F.dropout(input, self.p, self.training, self.inplace)

class Dropout(_DropoutNd): ...
class Dropout2d(_DropoutNd): ...
class Dropout3d(_DropoutNd): ...

class AlphaDropout(_DropoutNd):
    def forward(self, input):
        return F.alpha_dropout(input)

class FeatureAlphaDropout(AlphaDropout): ...

class Dropout1d(_DropoutNd):
    def forward(self, input):
        return F.dropout1d(input, self.p, self.training, self.inplace)
