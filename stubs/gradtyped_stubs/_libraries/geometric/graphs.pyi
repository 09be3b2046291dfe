"""A graph is a bag of tensors. A batch joins them along their nodes or their edges."""

import torch
from gradtyped_stubs import each_tensor, is_complete, part_of, surely
from gradtyped_stubs.images import known
from gradtyped_stubs.loaders import any_row, batch_sizes
from gradtyped_stubs.nn import some_size

class Data:
    def __init__(
        self, x=None, edge_index=None, edge_attr=None, y=None, pos=None, time=None, **others
    ):
        object.__setattr__(
            self,
            "_store",
            dict(x=x, edge_index=edge_index, edge_attr=edge_attr, y=y, pos=pos, **others),
        )

    def __getattr__(self, name):
        return self._store[name] if surely(name in self._store) else self._derived(name)

    def __setattr__(self, name, value):
        self._store[name] = value

    __getitem__ = __getattr__
    __setitem__ = __setattr__

    def _derived(self, name):
        x = self._store["x"]
        if surely(name in ("num_features", "num_node_features", "num_nodes") and x.dim() == 2):
            return x.size(0 if name == "num_nodes" else 1)
        return (
            part_of(self._store)
            if surely(name.endswith("_") or name in _EDITORS)
            else part_of(None)
        )

    def _changed(self, change):
        """It changes in place. Here the result is another, since a loader's batches are one."""
        result = Data(**each_tensor(self._store, change))
        self._store.update(each_tensor(self._store, lambda tensor: tensor.to(part_of(None))))
        return result

    def to(self, device, *arguments, **options):
        return self._changed(lambda tensor: tensor.to(part_of(None) if arguments else device))

    def cuda(self, device=None, *arguments, **options):
        return self.to(part_of(None) if arguments else "cuda")

    def cpu(self, *arguments):
        return self.to("cpu", *arguments)

    def clone(self, *arguments):
        return Data(**self._store)

_EDITORS = ("apply", "coalesce", "detach", "pop", "update")

def _joined(name, tensor, count, rows):
    if tensor is None:
        return None
    if not surely(
        isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided and tensor.dim() >= 0
    ):
        return part_of(None)
    if tensor.dim() == 0:
        return tensor.expand(count).contiguous()
    axis = -1 if "index" in name or name == "face" else 0
    size = tensor.size(axis)
    moved = tensor.movedim(axis, 0)
    total = (
        count * size
        if known(size) is not None
        else rows[1]
        if surely(size == rows[0])
        else some_size()
    )
    return moved[:1].expand(total, *moved.shape[1:]).movedim(0, axis).contiguous()

def _batch(graph, count):
    if not surely(type(graph) is Data and is_complete(graph._store)):
        return part_of(None)
    x = graph._store["x"]
    nodes = x.size(0) if surely(isinstance(x, torch.Tensor)) else some_size()
    rows = nodes, some_size() if known(nodes) is None else count * nodes
    store = {name: _joined(name, value, count, rows) for name, value in graph._store.items()}
    device = (
        graph.edge_index.device
        if surely(isinstance(graph.edge_index, torch.Tensor))
        else part_of(None)
    )
    return Data(
        **{**store, "batch": torch.randint(count, (rows[1],), device=device), "num_graphs": count}
    )

class Batch:
    @classmethod
    def from_data_list(cls, data_list, *arguments, **options):
        return _batch(any_row(data_list), len(data_list))

class DataLoader:
    def __init__(self, dataset, batch_size=1, *arguments, drop_last=False, **options):
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self._is_plain = not any(name in options for name in ("batch_sampler", "sampler"))

    def __iter__(self):
        if not surely(self._is_plain):
            return iter(part_of(None))
        sizes = batch_sizes(len(self.dataset), self.batch_size, self.drop_last)
        return [_batch(any_row(self.dataset), size) for size in sizes]

    def __len__(self): ...

class NormalizeFeatures:
    def __init__(self, *arguments, **options): ...
    def __call__(self, data):
        return data

class _Graphs:
    def __init__(self, root, name, *arguments, transform=None, pre_transform=None, **options):
        self.num_features, self.num_classes = self._SIZES.get(
            known(name), (some_size(), some_size())
        )
        self.name, self.num_node_features = name, self.num_features
        keeps = all(
            one is None or isinstance(one, NormalizeFeatures) for one in (transform, pre_transform)
        )
        self._is_known = surely(
            keeps and not arguments and not options and known(name) in self._SIZES
        )
        if not self._is_known:
            self.num_features = self.num_node_features = some_size()

    def __len__(self): ...
    def __setattr__(self, name, value):
        object.__setattr__(self, name, value)
        if name == "transform":
            self._is_known = False

    def __getitem__(self, index):
        if surely(isinstance(index, (slice, list))):
            return self
        if not surely(self._is_known and isinstance(index, int)):
            return part_of(None)
        nodes = self._nodes()
        edges = torch.empty(2, some_size(), dtype=torch.long)
        return Data(torch.empty(nodes, self.num_features), edges, **self._labels(nodes))

    def shuffle(self, return_perm=False):
        return part_of(None) if return_perm else self

class Planetoid(_Graphs):
    _SIZES = {"CiteSeer": (3703, 6), "Cora": (1433, 7), "PubMed": (500, 3)}

    def _nodes(self):
        return {"CiteSeer": 3327, "Cora": 2708, "PubMed": 19717}[self.name]

    def _labels(self, nodes):
        masks = {
            f"{split}_mask": torch.empty(nodes, dtype=torch.bool)
            for split in ("train", "val", "test")
        }
        return {"y": torch.randint(self.num_classes, (nodes,)), **masks}

class TUDataset(_Graphs):
    _SIZES = {"ENZYMES": (3, 6), "MUTAG": (7, 2), "PROTEINS": (3, 2)}

    def _nodes(self):
        return some_size()

    def _labels(self, nodes):
        return {"y": torch.empty(1, dtype=torch.long), "edge_attr": part_of(None)}
