"""Message passing, which hands each method the arguments that its signature names."""

import inspect

import torch
from gradtyped_stubs import is_complete, overrides, part_of, surely
from gradtyped_stubs.loaders import count_indexed
from gradtyped_stubs.nn import some_size

_PLAIN = ("add", "max", "mean", "min", "mul", "sum")

def scatter(src, index, dim=0, dim_size=None, reduce="sum"):
    src = src.movedim(dim, 0)
    assert index.shape[0] == src.shape[0], f"has an index of {index} for {src.shape[0]} rows"
    rows = count_indexed(index) if dim_size is None else dim_size
    return (
        src.sum(0, True, dtype=src.dtype).expand(rows, *src.shape[1:]).movedim(0, dim).contiguous()
    )

class MessagePassing(torch.nn.Module):
    explain = False

    def __init__(self, aggr="sum", *, flow="source_to_target", node_dim=-2, **options):
        self.aggr, self.flow, self.node_dim = aggr, flow, node_dim
        self.aggr_module = None if surely(aggr in _PLAIN) else part_of(None)

    def reset_parameters(self): ...
    def _collected(self, method, edge_index, values):
        parameters = inspect.signature(method).parameters
        if not is_complete(parameters):
            return part_of(None)
        sides = {"_j": 0, "_i": 1} if self.flow == "source_to_target" else {"_j": 1, "_i": 0}
        given = {}
        for name in parameters:
            if name in values:
                given[name] = values[name]
            elif name[-2:] in sides and name[:-2] in values:
                given[name] = self._lifted(values[name[:-2]], edge_index, sides[name[-2:]])
            elif name in ("index", "edge_index_i", "edge_index_j"):
                given[name] = edge_index[1]
            elif name in _SPECIAL:
                given[name] = edge_index if name == "edge_index" else part_of(None)
        return given

    def _lifted(self, value, edge_index, side):
        value = value[side] if isinstance(value, (tuple, list)) else value
        return (
            value.index_select(self.node_dim, edge_index[side])
            if isinstance(value, torch.Tensor)
            else value
        )

    def _is_dense(self, edge_index):
        is_dense = surely(
            isinstance(edge_index, torch.Tensor) and edge_index.layout == torch.strided
        )
        if is_dense:
            assert not edge_index.is_floating_point(), (
                f"expects edges of integers, got {edge_index}"
            )
            assert edge_index.dim() == 2 and edge_index.size(0) == 2, (
                f"expects two rows of edges, got {edge_index}"
            )
        return is_dense

    def propagate(self, edge_index, size=None, **values):
        if not (self._is_dense(edge_index) and is_complete(values)):
            return part_of(None)
        if overrides(self, "message"):
            messages = self.message(**self._collected(self.message, edge_index, values))
        else:
            messages = self._lifted(values["x"], edge_index, 0)
        if overrides(self, "aggregate") or not surely(self.aggr in _PLAIN):
            return part_of(None)
        x = values.get("x")
        x = x[1] if surely(isinstance(x, (tuple, list)) and self.flow == "source_to_target") else x
        nodes = (
            x.size(self.node_dim)
            if surely(size is None and isinstance(x, torch.Tensor))
            else some_size()
        )
        result = scatter(messages, edge_index[1], self.node_dim, nodes)
        if not overrides(self, "update"):
            return result
        return self.update(result, **self._collected(self.update, edge_index, values))

    def edge_updater(self, edge_index, size=None, **values):
        if not (self._is_dense(edge_index) and is_complete(values)):
            return part_of(None)
        return self.edge_update(**self._collected(self.edge_update, edge_index, values))

_SPECIAL = ("adj_t", "dim_size", "edge_index", "ptr", "size", "size_i", "size_j")
