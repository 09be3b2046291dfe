"""A resumed run sees the batches, and makes the draws, of one that never stopped."""

import random

import numpy as np
import pytest
import torch
from torch.utils import data
from torchdata.stateful_dataloader import StatefulDataLoader

import gradtyped as gt

pytestmark = pytest.mark.filterwarnings(
    "ignore:'set_vital' is deprecated", "ignore:.*use of fork", "ignore:This DataLoader will create"
)


class Augmented(data.Dataset):
    def __len__(self):
        return 7

    def __getitem__(self, at):
        return torch.tensor([at, torch.rand(()), random.random(), np.random.rand()])


class Counting(data.IterableDataset):
    at = 0

    def __iter__(self):
        while self.at < 8:
            self.at += 1
            yield Augmented()[self.at]
        self.at = 0

    def state_dict(self):
        return {"at": self.at}

    def load_state_dict(self, state):
        (self.at,) = state.values()


def seed_all(seed):
    for one in (torch.manual_seed, np.random.seed, random.seed):
        one(seed)


def run(make, folder, seed, stop=None):
    """Three epochs of four batches, with a chance to stop after each batch and each epoch."""
    seed_all(seed)
    state = {"loader": (loader := make()), "epoch": 0, "seen": []}
    gt.restore_training(state, folder, missing_ok=True)
    while state["epoch"] < 3:
        if isinstance(loader.sampler, data.DistributedSampler):
            loader.sampler.set_epoch(state["epoch"])
        for batch in loader:
            state["seen"].append([batch.tolist(), torch.rand(()).item()])
            if stop == len(state["seen"]):
                return gt.save_training(state, folder)
        state["epoch"] += 1
        if stop == f"epoch {state['epoch']}":
            return gt.save_training(state, folder)
    return state["seen"]


def shuffled(**options):
    return StatefulDataLoader(Augmented(), 2, shuffle=True, **options)


LOADERS = {
    "shuffled": shuffled,
    "generator": lambda: shuffled(generator=torch.Generator().manual_seed(torch.initial_seed())),
    "set_epoch": lambda: StatefulDataLoader(
        Augmented(), 2, sampler=data.DistributedSampler(Augmented(), 1, 0)
    ),
    "workers": lambda: shuffled(num_workers=2),
    "persistent": lambda: shuffled(num_workers=2, persistent_workers=True),
    "iterable": lambda: StatefulDataLoader(Counting(), 2, num_workers=1),
}


@pytest.mark.parametrize("name", LOADERS)
def test_a_stateful_loader_goes_on_wherever_it_stopped(name, tmp_path):
    expected = run(LOADERS[name], tmp_path, 0)
    for seed, stop in enumerate([1, "epoch 1", 7, 8]):
        run(LOADERS[name], tmp_path, seed, stop)
    assert run(LOADERS[name], tmp_path, 9) == expected


def weighted():
    return StatefulDataLoader(Augmented(), 2, sampler=data.WeightedRandomSampler([1] * 7, 7))


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        (weighted, weighted, "WeightedRandomSampler cannot repeat"),
        (shuffled, lambda: shuffled(num_workers=1), "had 0 workers, and has 1 now"),
        (shuffled, lambda: StatefulDataLoader(range(9), 2), "had 7 samples in an epoch"),
    ],
)
def test_what_cannot_go_on_within_an_epoch_can_between_two(before, after, cause, tmp_path):
    run(before, tmp_path / "within", 0, 1)
    with pytest.raises(gt.CheckpointError, match=cause):
        run(after, tmp_path / "within", 1)
    run(before, tmp_path, 0, "epoch 2")
    found = run(after, tmp_path, 1)
    assert len(found) == 8 + len(after())
    assert before is not after or found == run(before, tmp_path / "whole", 0)


def test_a_first_run_draws_as_it_would_without_a_state(tmp_path):
    loader, before = shuffled(), torch.get_rng_state()
    gt.restore_training({"loader": loader}, tmp_path, missing_ok=True)
    gt.save_training({"loader": loader}, tmp_path)
    assert torch.equal(torch.get_rng_state(), before)


def test_persistent_workers_of_a_plain_loader(tmp_path):
    def epochs(folder, count):
        seed_all(0)
        state = {"order": torch.Generator().manual_seed(count // 3), "seen": []}
        gt.restore_training(state, folder, missing_ok=True)
        loader = data.DataLoader(
            Augmented(), 4, True, num_workers=1, persistent_workers=True, generator=state["order"]
        )
        while len(state["seen"]) < count:
            state["seen"].append([batch.tolist() for batch in loader])
            gt.save_training(state, folder)
        return state["seen"]

    epochs(tmp_path / "resumed", 1)
    assert epochs(tmp_path / "resumed", 3)[:2] == epochs(tmp_path / "whole", 2)
