"""A dict of tensors whose first axes are its batch size, and which it keeps on its device."""

import torch

from gradtyped_stubs import forget, is_complete, known_entries, part_of, surely
from gradtyped_stubs.hub import is_dtype
from gradtyped_stubs.images import kind_of

class TensorDict:
    def __init__(
        self,
        source=None,
        batch_size=None,
        device=None,
        names=None,
        non_blocking=None,
        lock=False,
        **entries,
    ):
        sizes = () if batch_size is None else batch_size
        self._sizes = (sizes,) if kind_of(sizes) == "int" else tuple(sizes)
        self._device, self._entries = device, {}
        self.update({**({} if source is None else source), **entries})

    @property
    def batch_size(self):
        return self._sizes

    @batch_size.setter
    def batch_size(self, sizes):
        forget(self)

    shape = batch_size

    def __len__(self):
        return self._sizes[0]

    def _kept(self, value):
        if surely(isinstance(value, dict)):
            return TensorDict(value, self._sizes, self._device)
        if kind_of(value) != "tensor":
            return part_of(None)
        assert value.shape[: len(self._sizes)] == self._sizes, (
            f"cannot put {value} in a batch of {self._sizes}"
        )
        return value if self._device is None else value.to(self._device)

    def set(self, key, item, *arguments, **options):
        if surely(isinstance(key, str) and not arguments and not options):
            self._entries[key] = self._kept(item)
        else:
            forget(self._entries)
        return self

    __setitem__ = set

    def update(self, other, *arguments, **options):
        if not (surely(isinstance(other, dict)) and is_complete(other)):
            forget(self._entries)
        for key, value in known_entries(other).items():
            self.set(key, value, *arguments, **options)
        return self

    def get(self, key, *default):
        if surely(isinstance(key, tuple) and len(key) == 2 and isinstance(key[0], str)):
            return self[key[0]][key[1]]
        return self._entries[key] if surely(isinstance(key, str)) else part_of(self)

    def __getitem__(self, index):
        if surely(
            isinstance(index, str) or (isinstance(index, tuple) and isinstance(index[0], str))
        ):
            return self.get(index)
        if kind_of(index) not in ("int", "tensor") and not surely(isinstance(index, slice)):
            return part_of(self)
        sizes = torch.empty(self._sizes, device=part_of(None))[index].shape
        return self._each(
            lambda tensor: tensor[index].expand(*sizes, *tensor.shape[len(self._sizes) :]),
            sizes,
            self._device,
        )

    def _each(self, change, sizes, device):
        result = TensorDict(None, sizes, device)
        result._entries = {
            key: change(value) if kind_of(value) == "tensor" else part_of(value)
            for key, value in self._entries.items()
        }
        return result

    def to(self, device, **options):
        is_device = surely(not options) and not is_dtype(device)
        return self._each(
            lambda tensor: tensor.to(device, **options),
            self._sizes,
            device if is_device else part_of(None),
        )

    def clone(self, recurse=True):
        return self._each(torch.clone, self._sizes, self._device)
