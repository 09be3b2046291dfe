"""The run of the training state beside this file, which commit 1e4a42f wrote by running it.

Users hold such folders, so it is never written again: add new ones under new names.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torchdata.stateful_dataloader import StatefulDataLoader

import gradtyped as gt
from gradtyped import nn

HERE = Path(__file__).parent


def describe():
    return gt.Stack(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1))


def new_run(seed):
    for seed_globally in (torch.manual_seed, np.random.seed, random.seed):
        seed_globally(seed)
    model = gt.initialize(describe(), seed)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    return {
        "model": model,
        "optimizer": optimizer,
        "scheduler": torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step),
        "loader": StatefulDataLoader(torch.arange(80.0).view(20, 4).sin(), 4, shuffle=True),
        "noise": np.random.default_rng(seed),
        "args": vars(argparse.Namespace(seed=seed, out=Path("run"))),
        "losses": [],
    }


def train(state, batches):
    """Its own generator draws the dropout, since resuming a loader moved the global one then."""
    model, optimizer = state["model"], state["optimizer"]
    for x in batches:
        x = x * state["noise"].random() + np.random.rand() * random.random()
        dropout = torch.Generator().manual_seed(len(state["losses"]))
        loss = (gt.forward(model, x, generator=dropout) - x[:, :1]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        state["scheduler"].step()
        state["losses"].append(loss.item())
    return {**model.state_dict(), "losses": torch.tensor(state["losses"])}


if __name__ == "__main__":
    state = new_run(7)
    batches = iter(state["loader"])
    train(state, [next(batches), next(batches)])
    gt.save_training(state, HERE / "run")
    stream = torch.rand(3)
    save_file(train(state, batches) | {"stream": stream}, HERE / "expected.safetensors")
    (HERE / "run" / ".lock").unlink()
