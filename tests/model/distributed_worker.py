"""Run by test_distributed.py as `distributed_worker.py FOLDER RANK WORLD_SIZE`."""

import runpy
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import gradtyped as gt
from gradtyped import nn

example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "distributed.py"))
CPU = torch.device("cpu")


def sharded(spec):
    return fully_shard(spec, mesh=init_device_mesh("cpu", (world,)))


def awkward():
    """Uneven shards, a tie, a buffer, a custom initialiser and a module that has values."""
    spec = gt.Stack(nn.Embedding(5, 3), nn.BatchNorm1d(3), torch.nn.PReLU(), nn.Linear(3, 5))
    spec[3].weight = spec[0].weight
    torch.nn.init.trunc_normal_(spec[3].bias)
    return spec


def check_part_of(model, whole):
    for parameter, expected in zip(model.parameters(), whole.parameters(), strict=True):
        assert torch.equal(parameter.full_tensor(), expected)
        rows = -(-len(expected) // world)
        assert parameter.to_local().untyped_storage().nbytes() <= rows * expected[0].nbytes
    tokens = torch.arange(4)
    torch.testing.assert_close(model(tokens), whole(tokens))


def check_sharded_specs():
    check_part_of(gt.initialize(sharded(awkward()), 3), gt.initialize(awkward(), 3))
    for name, limit in [("one.pt", None), ("many.safetensors", 40)]:
        gt.save(gt.initialize(sharded(awkward()), 4), folder / name, max_shard_size=limit)
        check_part_of(gt.load(sharded(awkward()), folder / name), gt.initialize(awkward(), 4))
    with pytest.raises(OSError, match=r"one\.pt"):
        gt.save(gt.initialize(sharded(awkward()), 4), folder / "one.pt" / "m.safetensors")

    half = gt.initialize(sharded(nn.Linear(3, 5)), 0, dtype=torch.bfloat16)
    assert half(torch.ones(3, dtype=torch.bfloat16)).dtype == torch.bfloat16
    late = sharded(nn.Linear(4, 4))
    torch.nn.init.normal_(late.weight)
    with pytest.raises(gt.SpecError, match="before fully_shard"):
        gt.initialize(late, 0)
    with pytest.raises(gt.UninitializedError):
        sharded(nn.Linear(4, 4))(torch.ones(4))
    with pytest.raises(gt.UninitializedError):
        torch.nn.parallel.DistributedDataParallel(nn.Linear(4, 4))


if __name__ == "__main__":
    folder, rank, world = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    dist.init_process_group(
        "gloo", (folder / f"store{world}").as_uri(), rank=rank, world_size=world
    )
    losses = {}
    for engine in ("ddp", "fsdp"):
        if world == 2:
            model = example["build"](engine, CPU)
            if engine == "fsdp" or rank == 1:
                gt.save(model, folder / f"{engine}.safetensors")
        losses[engine] = example["train"](engine, 4, folder / engine, CPU)
    if world == 2:
        check_sharded_specs()
    if rank == 0:
        torch.save(losses, folder / f"losses{world}.pt")
    dist.barrier()
    dist.destroy_process_group()
