"""What Lightning and Accelerate do alike: they move models and batches to a device of their own."""

from contextlib import nullcontext

import torch
from gradtyped_stubs import each_tensor, forget_placement, part_of, surely
from torch.nn import Module
from torch.utils.data import DataLoader

def best_device(may_be_a_gpu=True):
    return torch.accelerator.current_accelerator() if may_be_a_gpu else torch.device("cpu")

def is_full(precision):
    return precision is None or precision in (32, "32", "32-true", "no")

def in_precision(precision):
    """The modes of a step. A true precision also sets the default dtype."""
    if surely(precision in (64, "64", "64-true", "16-true", "bf16-true")):
        return part_of(None)
    if surely(precision in ("bf16", "bf16-mixed")):
        return torch.autocast(part_of(None), torch.bfloat16)
    return torch.autocast(part_of(None), part_of(None), enabled=not is_full(precision))

def placed_model(model, device, precision):
    if not is_full(precision):
        forget_placement(model)
    model.to(device)  # The model's own `to` may move more than its weights.
    return model

def placed_batch(batch, device, precision=None):
    def placed(tensor):
        if is_full(precision) or not tensor.is_floating_point():
            return tensor.to(device=device)
        return tensor.to(device=device, dtype=part_of(None))

    return each_tensor(batch, placed)

class PlacedLoader:
    def __init__(self, loader, device):
        self._loader, self._device = loader, device

    def __iter__(self):
        return [placed_batch(batch, self._device) for batch in self._loader]

    __iterator__ = DataLoader.__iterator__

    def __len__(self): ...
    def set_epoch(self, epoch): ...
    @property
    def dataset(self):
        return self._loader.dataset

class Launcher:
    def _prepared(self, value):
        if isinstance(value, Module):
            return placed_model(value, self.device, self._precision)
        return PlacedLoader(value, self.device) if isinstance(value, DataLoader) else value

    def _all_prepared(self, values):
        prepared = tuple(self._prepared(value) for value in values)
        return prepared[0] if len(prepared) == 1 else prepared

    def backward(self, loss, *arguments, model=None, **options):
        loss.backward(*arguments, **options)

    def autocast(self, autocast_handler=None):
        return in_precision(self._precision)

    def _no_effect(self, *arguments, **options):
        return nullcontext()

    def log(self, *arguments, **options): ...
    print = save = log
