import torch
from gradtyped_stubs import first_of, part_of, surely
from gradtyped_stubs.loaders import (
    anew,
    batch_count,
    batch_sizes,
    collated,
    copies,
    is_any_position,
    is_given,
    loaded,
    sample_of,
    some_rows,
    split_sizes,
)
from gradtyped_stubs.nn import some_size

class Dataset:
    def __add__(self, other):
        return ConcatDataset([self, other])

class IterableDataset(Dataset):
    __is_stream__ = True

    def __add__(self, other):
        return ChainDataset([self, other])

class TensorDataset(Dataset):
    def __init__(self, *tensors):
        self.tensors = tensors
        for tensor in tensors[1:]:
            assert tensor.size(0) == tensors[0].size(0), (
                f"expects equal first dims, got {tensors[0]} and {tensor}"
            )

    def __getitem__(self, index):
        return tuple(torch.as_tensor(tensor)[index] for tensor in self.tensors)

    def __len__(self):
        return self.tensors[0].size(0)

class StackDataset(Dataset):
    def __init__(self, *args, **kwargs):
        self.datasets = args or kwargs

    def __getitem__(self, index):
        if isinstance(self.datasets, dict):
            return {name: dataset[index] for name, dataset in self.datasets.items()}
        return tuple(dataset[index] for dataset in self.datasets)

class ConcatDataset(Dataset):
    def __init__(self, datasets):
        self.datasets = list(datasets)

    def __getitem__(self, idx):
        return self.datasets[some_size()][some_size()]

    def __len__(self):
        return sum(len(dataset) for dataset in self.datasets)

class ChainDataset(IterableDataset):
    def __init__(self, datasets):
        self.datasets = list(datasets)

    def __iter__(self):
        return iter(self.datasets[some_size()])

class Subset(Dataset):
    def __init__(self, dataset, indices):
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx):
        return self.dataset[some_size()] if isinstance(idx, int) else part_of(None)

    def __len__(self):
        return len(self.indices)

class _RandomSubset(Subset):
    def __getitem__(self, idx):
        return self.dataset[idx] if is_any_position(idx) else super().__getitem__(idx)

def random_split(dataset, lengths, generator=None):
    sizes = split_sizes(len(dataset), lengths)
    return [_RandomSubset(dataset, copies(some_size(), size)) for size in sizes]

class Sampler:
    def __init__(self, data_source=None):
        pass

class _Positions(Sampler):
    def __iter__(self):
        return copies(some_size(), len(self))

    def __len__(self):
        return self.num_samples

class SequentialSampler(_Positions):
    def __init__(self, data_source):
        self.data_source = data_source

    def __len__(self):
        return len(self.data_source)

class RandomSampler(_Positions):
    def __init__(self, data_source, replacement=False, num_samples=None, generator=None):
        self.data_source, self._num_samples = data_source, num_samples

    @property
    def num_samples(self):
        return self._num_samples if is_given(self._num_samples) else len(self.data_source)

class SubsetRandomSampler(_Positions):
    def __init__(self, indices, generator=None):
        self.indices = indices

    def __len__(self):
        return len(self.indices)

class WeightedRandomSampler(_Positions):
    def __init__(self, weights, num_samples, replacement=True, generator=None):
        self.num_samples = num_samples

class DistributedSampler(_Positions):
    def __init__(self, dataset, *args, **kwargs):
        self.num_samples = some_size()

    def set_epoch(self, epoch):
        pass

class BatchSampler(Sampler):
    def __init__(self, sampler, batch_size, drop_last):
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self):
        sizes = batch_sizes(len(self.sampler), self.batch_size, self.drop_last)
        return [copies(next(iter(self.sampler)), size) for size in sizes]

    def __len__(self):
        return batch_count(len(self.sampler), self.batch_size, self.drop_last)

def default_collate(batch):
    return collated(batch[some_size()], len(batch))

class _Batches:
    """What `iter` gives. Only its first batch is sure to be a full one."""

    def __init__(self, batches):
        self._batches, self._is_new = batches, True

    def __next__(self):
        is_new, self._is_new = self._is_new, False
        return first_of(self._batches) if surely(is_new) else self._batches[some_size()]

    def __iter__(self):
        self._is_new = False
        return iter(self._batches)

class DataLoader:
    def __init__(
        self,
        dataset,
        batch_size=1,
        shuffle=None,
        sampler=None,
        batch_sampler=None,
        num_workers=0,
        collate_fn=None,
        pin_memory=False,
        drop_last=False,
        *args,
        **kwargs,
    ):
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.collate_fn = collate_fn
        self._hands_over = surely(pin_memory is True or num_workers > 0)
        # Where none is given, torch puts samplers of its own under the public names.
        self._sampler, self._batch_sampler = sampler, batch_sampler
        self.sampler, self.batch_sampler = part_of(None), part_of(None)

    def __iter__(self):
        if is_given(self._batch_sampler):
            return [self._batch(len(batch), batch) for batch in self._batch_sampler]
        if not is_given(self.batch_size):
            return [self._single() for _ in copies(None, self._samples())]
        sizes = batch_sizes(self._samples(), self.batch_size, self.drop_last)
        return [self._batch(size, self._sampler) for size in sizes]

    def __iterator__(self):
        return _Batches(self.__iter__())

    def _batch(self, size, indices):
        if not is_given(self.collate_fn):
            return anew(collated(self._sample(indices), size))
        return anew(self.collate_fn([self._sample(indices) for _ in copies(None, size)]))

    def _sample(self, indices):
        sample = loaded(sample_of(self.dataset, indices), self.dataset, self._hands_over)
        takes_all = indices is None or type(indices) in (DistributedSampler, RandomSampler)
        return sample if surely(takes_all) else some_rows(sample)

    def _single(self):
        sample = self._sample(self._sampler)
        return anew(self.collate_fn(sample) if is_given(self.collate_fn) else collated(sample))

    def _samples(self):
        if is_given(self._sampler):
            return len(self._sampler)
        # A stream's length is an estimate, and each worker ends with a short batch.
        return some_size() if isinstance(self.dataset, IterableDataset) else len(self.dataset)

    def __len__(self):
        if is_given(self._batch_sampler):
            return len(self._batch_sampler)
        if not is_given(self.batch_size):
            return self._samples()
        return batch_count(self._samples(), self.batch_size, self.drop_last)
