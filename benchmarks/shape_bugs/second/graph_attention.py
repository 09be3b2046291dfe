"""Graph attention network over an edge list, with scatter operations and pooling."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int64
from torch import Tensor
from torch.nn import Linear, Module, ModuleList, Parameter


class Graph(NamedTuple):
    x: Float[Tensor, "nodes features"]
    edge_index: Int64[Tensor, "2 edges"]
    batch: Int64[Tensor, "nodes"]
    num_graphs: int


def add_self_loops(
    edge_index: Int64[Tensor, "2 edges"], num_nodes: int
) -> Int64[Tensor, "2 edges+{num_nodes}"]:
    loops = torch.arange(num_nodes, device=edge_index.device)
    return torch.cat([edge_index, loops.unsqueeze(0).repeat(2, 1)], dim=1)


def segment_softmax(
    src: Float[Tensor, "edges heads"], index: Int64[Tensor, "edges"], num_nodes: int
) -> Float[Tensor, "edges heads"]:
    expanded = index.unsqueeze(-1).expand_as(src)
    peak = src.new_zeros(num_nodes, src.size(1)).scatter_reduce(0, expanded, src.detach(), "amax")
    out = (src - peak.index_select(0, index)).exp()
    total = torch.zeros_like(peak).scatter_add_(0, expanded, out)
    return out / (total[index] + 1e-16)


def degree_penalty(
    h: Float[Tensor, "nodes channels"], edge_index: Int64[Tensor, "2 edges"]
) -> Float[Tensor, "nodes"]:
    degree = h.new_zeros(len(h)).index_add_(0, edge_index[1], h.new_ones(edge_index.size(1)))
    return h.square().sum(-1) / degree.clamp_min(1)


def global_mean_pool(
    x: Float[Tensor, "nodes channels"], batch: Int64[Tensor, "nodes"], size: int
) -> Float[Tensor, "graphs channels"]:
    total = x.new_zeros((size, x.size(-1))).index_add(0, batch, x)
    count = x.new_zeros(size).index_add(0, batch, torch.ones_like(batch, dtype=x.dtype))
    return total / count.clamp(min=1).view(-1, 1)


class GATConv(Module):
    def __init__(self, in_channels: int, out_channels: int, heads: int = 1, concat: bool = True):
        super().__init__()
        self.heads, self.out_channels, self.concat = heads, out_channels, concat
        self.lin = Linear(in_channels, heads * out_channels, bias=False)
        self.att_src = Parameter(torch.empty(1, heads, out_channels))
        self.att_dst = Parameter(torch.empty(1, heads, out_channels))
        self.bias = Parameter(torch.empty(heads * out_channels if concat else out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weight in (self.lin.weight, self.att_src, self.att_dst):
            torch.nn.init.xavier_uniform_(weight)
        self.bias.data.fill_(0)

    def forward(
        self, x: Float[Tensor, "nodes f_in"], edge_index: Int64[Tensor, "2 edges"]
    ) -> Float[Tensor, "nodes f_out"]:
        N, H, C = x.size(0), self.heads, self.out_channels
        row, col = add_self_loops(edge_index, N)
        x = self.lin(x).view(-1, H, C)
        alpha = (x * self.att_src).sum(-1)[row] + (x * self.att_dst).sum(-1)[col]
        alpha = segment_softmax(F.leaky_relu(alpha, 0.2), col, N)
        messages = alpha.unsqueeze(-1) * x[row]
        out = torch.zeros(N, H, C, device=x.device).index_add_(0, col, messages)
        out = out.view(-1, H * C) if self.concat else out.mean(dim=1)
        return out + self.bias


class GAT(Module):
    def __init__(self, num_features: int, hidden: int, num_classes: int, heads: int = 4):
        super().__init__()
        self.convs = ModuleList()
        self.convs.append(GATConv(num_features, hidden, heads))
        self.convs.append(GATConv(hidden * heads, hidden, heads, concat=False))
        self.classifier = Linear(hidden, num_classes)

    def forward(self, data: Graph) -> tuple[Float[Tensor, "graphs classes"], Float[Tensor, ""]]:
        x = data.x
        for i, conv in enumerate(self.convs):
            x = conv(x, data.edge_index)
            if i < len(self.convs) - 1:
                x = F.dropout(F.elu(x), p=0.2, training=self.training)
        pooled = global_mean_pool(x, data.batch, data.num_graphs)
        return self.classifier(pooled).log_softmax(-1), degree_penalty(x, data.edge_index).mean()


def main() -> None:
    device = torch.device("cpu")
    data = Graph(
        x=torch.randn(13, 7, device=device),
        edge_index=torch.randint(13, (2, 29), device=device),
        batch=torch.randint(3, (13,), device=device),
        num_graphs=3,
    )
    model = GAT(7, 6, 5).to(device)
    log_probs, penalty = model(data)
    loss = F.nll_loss(log_probs, torch.tensor([0, 4, 2], device=device)) + 0.01 * penalty
    loss.backward()


if __name__ == "__main__":
    main()
