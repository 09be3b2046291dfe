import torch
from gradtyped_stubs import part_of
from gradtyped_stubs.nn import pad_sequence, some_size, time_first, with_first_dim

class PackedSequence:
    """`_padded` is the batch with time first. It is unknown in a sequence made from its fields."""

    def __init__(self, *args, **kwargs):
        self._padded = part_of(None)

    @property
    def data(self):
        return with_first_dim(self._padded.flatten(0, 1), some_size())

    def to(self, *args, **kwargs):
        return _packed(self._padded.to(*args, **kwargs))

def _packed(padded):
    sequence = PackedSequence()
    sequence._padded = padded
    return sequence

def pack_padded_sequence(input, lengths, batch_first=False, enforce_sorted=True):
    return _packed(time_first(input.transpose(0, 1) if batch_first else input, lengths))

def pack_sequence(sequences, enforce_sorted=True):
    return _packed(pad_sequence(sequences))

def pad_packed_sequence(sequence, batch_first=False, padding_value=0.0, total_length=None):
    padded = sequence._padded
    if total_length is not None:
        padded = with_first_dim(padded, total_length)
    lengths = torch.empty((padded.shape[1],), dtype=torch.int64, device="cpu")
    return padded.transpose(0, 1) if batch_first else padded, lengths
