from gradtyped_stubs import part_of
from gradtyped_stubs.batching import batch_sizes, collated
from gradtyped_stubs.nn import some_size

class Dataset: ...
class IterableDataset(Dataset): ...

class TensorDataset(Dataset):
    def __init__(self, *tensors):
        self.tensors = tensors
        for tensor in tensors[1:]:
            assert tensor.size(0) == tensors[0].size(0), (
                f"expects equal first dims, got {tensors[0]} and {tensor}"
            )

    def __getitem__(self, index):
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self):
        return self.tensors[0].size(0)

class Subset(Dataset):
    def __init__(self, dataset, indices):
        self.dataset = dataset

    def __getitem__(self, idx):
        return self.dataset[some_size()] if isinstance(idx, int) else part_of(None)

    def __len__(self):
        return some_size()

def random_split(dataset, lengths, generator=None):
    return [Subset(dataset, None) for _ in lengths]

class DataLoader:
    def __init__(self, dataset, batch_size=1, shuffle=None, *args, **kwargs):
        self.dataset, self.batch_size = dataset, batch_size
        self.drop_last = kwargs.get("drop_last", False)
        # A sampler can give any kind of index.
        samplers = kwargs.get("sampler"), kwargs.get("batch_sampler")
        self._is_plain = not args and all(sampler is None for sampler in samplers)
        self.collate_fn = kwargs.get("collate_fn")

    def __iter__(self):
        is_indexed = not isinstance(self.dataset, IterableDataset)
        if self._is_plain and is_indexed and self.collate_fn is None and self.batch_size:
            sizes = batch_sizes(len(self.dataset), self.batch_size, self.drop_last)
            return [collated(self.dataset[some_size()], size) for size in sizes]
        return part_of(None)

    def __len__(self):
        return some_size()
