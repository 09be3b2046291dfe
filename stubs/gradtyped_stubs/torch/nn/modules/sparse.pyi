import torch
import torch.nn.functional as F
from torch.nn import Module, Parameter

def _table(rows, width, given, device, dtype):
    if given is None:
        return torch.empty((rows, width), device=device, dtype=dtype)
    assert given.shape == (rows, width), f"expects a weight of shape {(rows, width)}, got {given}"
    return given

class Embedding(Module):
    def __init__(
        self,
        num_embeddings,
        embedding_dim,
        padding_idx=None,
        max_norm=None,
        norm_type=2.0,
        scale_grad_by_freq=False,
        sparse=False,
        _weight=None,
        _freeze=False,
        device=None,
        dtype=None,
    ):
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        table = _table(num_embeddings, embedding_dim, _weight, device, dtype)
        self.weight = Parameter(table, not _freeze)

    def forward(self, input):
        return F.embedding(input, self.weight)

    @classmethod
    def from_pretrained(cls, embeddings, freeze=True, *args, **kwargs):
        rows, width = embeddings.shape
        return cls(rows, width, _weight=embeddings, _freeze=freeze)

    def reset_parameters(self): ...
    _fill_padding_idx_with_zero = reset_parameters

class EmbeddingBag(Module):
    def __init__(
        self,
        num_embeddings,
        embedding_dim,
        max_norm=None,
        norm_type=2.0,
        scale_grad_by_freq=False,
        mode="mean",
        sparse=False,
        _weight=None,
        include_last_offset=False,
        padding_idx=None,
        device=None,
        dtype=None,
    ):
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.mode, self.include_last_offset = mode, include_last_offset
        self.weight = Parameter(_table(num_embeddings, embedding_dim, _weight, device, dtype))

    def forward(self, input, offsets=None, per_sample_weights=None):
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            per_sample_weights=per_sample_weights,
            include_last_offset=self.include_last_offset,
        )

    @classmethod
    def from_pretrained(
        cls,
        embeddings,
        freeze=True,
        max_norm=None,
        norm_type=2.0,
        scale_grad_by_freq=False,
        mode="mean",
        sparse=False,
        include_last_offset=False,
        padding_idx=None,
    ):
        rows, width = embeddings.shape
        bag = cls(
            rows, width, mode=mode, _weight=embeddings, include_last_offset=include_last_offset
        )
        bag.weight.requires_grad = not freeze
        return bag

    def reset_parameters(self): ...
    _fill_padding_idx_with_zero = reset_parameters
