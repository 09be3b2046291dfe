"""Train one spec on several processes, under DDP or FSDP2, and resume from a checkpoint.

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/distributed.py fsdp

With `--checkpoint FOLDER`, a later run goes on from there, on any number of processes.
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import Tensor
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn import Module
from torch.nn.parallel import DistributedDataParallel

import gradtyped as gt
from gradtyped import Float, nn

BATCH = 48


def describe() -> gt.Stack[Tensor]:
    block = gt.Residual(nn.LayerNorm(32), nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))
    return gt.Stack(
        gt.Named("embed", nn.Linear(8, 32)),
        gt.Named("blocks", gt.Vector(3, block)),
        gt.Named("head", nn.Linear(32, 1)),
    )


def build(engine: str, device: torch.device) -> Module:
    spec = describe()
    if engine == "ddp":
        return DistributedDataParallel(gt.initialize(spec, 0, device=device))
    # Sharding comes first, so that each rank builds only its own part of the weights.
    mesh = init_device_mesh(device.type, (dist.get_world_size(),))
    for block in spec.get_submodule("blocks").children():
        fully_shard(block, mesh=mesh)
    fully_shard(spec, mesh=mesh)
    return gt.initialize(spec, 0)


def batch(step: int) -> tuple[Float[Tensor, "batch 8"], Float[Tensor, "batch 1"]]:
    """This rank's share of a batch that does not depend on the number of ranks."""
    whole = torch.randn(BATCH, 8, generator=torch.Generator().manual_seed(step))
    x = whole.chunk(dist.get_world_size())[dist.get_rank()]
    return x, x.sin().sum(dim=1, keepdim=True)


def train(engine: str, steps: int, checkpoint: Path | None, device: torch.device) -> list[float]:
    model = build(engine, device)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    losses = []
    # Each save has a folder of its own, and is whole once its metadata is there.
    saves = checkpoint.glob("*/.metadata") if checkpoint is not None else ()
    start = max((int(save.parent.name) for save in saves), default=0)
    if checkpoint is not None and start > 0:
        weights, moments = get_state_dict(model, optimizer)
        state = {"model": weights, "optimizer": moments}
        dcp.state_dict_loader.load(state, checkpoint_id=checkpoint / str(start))
        set_state_dict(model, optimizer, model_state_dict=weights, optim_state_dict=moments)

    for step in range(start, start + steps):
        x, y = batch(step)
        loss = torch.nn.functional.mse_loss(model(x.to(device)), y.to(device))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        total = loss.detach().clone()
        dist.all_reduce(total)
        losses.append(total.item() / dist.get_world_size())
        if dist.get_rank() == 0:
            print(f"step {step}: loss {losses[-1]:.4f}")

    if checkpoint is not None:
        weights, moments = get_state_dict(model, optimizer)
        state = {"model": weights, "optimizer": moments}
        dcp.state_dict_saver.save(state, checkpoint_id=checkpoint / str(start + steps))
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["ddp", "fsdp"])
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--checkpoint", type=Path)
    arguments = parser.parse_args()

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(arguments.engine, arguments.steps, arguments.checkpoint, device)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
