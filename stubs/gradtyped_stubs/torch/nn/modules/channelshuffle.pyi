import torch.nn.functional as F
from torch.nn import Module

class ChannelShuffle(Module):
    def __init__(self, groups):
        self.groups = groups
    def forward(self, input):
        return F.channel_shuffle(input, self.groups)
