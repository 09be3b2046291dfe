"""Memory and speed of specs, loading and forward passes: `python benchmarks/models.py`.

Each measurement has a process of its own, with one thread and checks on. Memory is the peak
resident size above that after the imports (Linux only). Times are CPU time, the best of
interleaved rounds.
"""

import gc
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

import gradtyped as gt
from gradtyped import Stack, Vector, initialize, load, nn


def megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) * 1024 / 1e6


def seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    result = action()
    elapsed = time.process_time() - start
    del result
    return elapsed


def best_of(rounds: int, *actions: Callable[[], object], collect: bool = False) -> list[float]:
    best = [float("inf")] * len(actions)
    for _ in range(rounds):
        for at, action in enumerate(actions):
            if collect:
                gc.collect()
            best[at] = min(best[at], seconds(action))
    return best


def large_spec() -> None:
    baseline, start, d = megabytes("VmRSS"), time.process_time(), 4096
    block = (
        gt.Residual(nn.RMSNorm(d), nn.SelfAttention(d, 32, bias=False, causal=True)),
        gt.Residual(nn.RMSNorm(d), nn.Linear(d, 4 * d), nn.GELU(), nn.Linear(4 * d, d)),
    )
    spec = Stack(nn.Embedding(32000, d), Vector(34, block), nn.Linear(d, 32000))
    count = sum(parameter.numel() for parameter in spec.parameters())
    print(
        f"spec of {count / 1e9:.2f} billion parameters: {megabytes('VmHWM') - baseline:.1f} MB, "
        f"{time.process_time() - start:.2f} s"
    )


def heavy(layers: Any) -> list[torch.nn.Module]:
    return [layers.Linear(2048, 2048) for _ in range(30)]


def loading(path: str, reader: str) -> None:
    baseline, start = megabytes("VmRSS"), time.process_time()
    model: torch.nn.Module
    if reader == "gt.load":
        model = load(Stack(*heavy(nn)), path)
    else:
        model = torch.nn.Sequential(*heavy(torch.nn))
        is_pickle = path.endswith(".pt")
        model.load_state_dict(torch.load(path) if is_pickle else safetensors.torch.load_file(path))
    model(torch.ones(2048))
    size = os.path.getsize(path) / 1e6
    print(
        f"{reader}, {size:.0f} MB {Path(path).suffix}: peak "
        f"{(megabytes('VmHWM') - baseline) / size:.2f} times the file, "
        f"{time.process_time() - start:.2f} s"
    )


def forward() -> None:
    def block(layers: Any, d: int) -> tuple[torch.nn.Module, ...]:
        return layers.LayerNorm(d), layers.Linear(d, 4 * d), layers.GELU(), layers.Linear(4 * d, d)

    def pairs(layers: Any, d: int) -> tuple[torch.nn.Module, ...]:
        return layers.Linear(d, d), layers.ReLU(), layers.Linear(d, d), layers.ReLU()

    for four, batch, d in [(pairs, 1, 8), (block, 1, 8), (block, 32, 256)]:
        ours = initialize(Stack(*(layer for _ in range(4) for layer in four(nn, d))), 0)
        theirs = torch.nn.Sequential(*(layer for _ in range(4) for layer in four(torch.nn, d)))
        # The same memory, since alignment alone moves a matrix product by a few percent.
        theirs.load_state_dict(ours.state_dict(), assign=True)
        calls = [partial(model, torch.randn(batch, d)) for model in (ours, theirs)]
        for gradients in (True, False):
            with torch.set_grad_enabled(gradients):
                first, second = best_of(2000 if d < 256 else 100, *calls)
            print(
                f"forward, 16 layers ({four.__name__}), batch {batch}, width {d}, {gradients=}: "
                f"{first / second:.2f} times torch.nn's {second * 1e6:.0f} us"
            )


def building() -> None:
    def compare(name: str, layers: Callable[[Any], list[torch.nn.Module]]) -> None:
        ours, theirs = best_of(
            7,
            lambda: initialize(Stack(*layers(nn)), 0),
            lambda: torch.nn.Sequential(*layers(torch.nn)),
            collect=True,
        )
        print(f"2,000 layers, {name}: {ours / theirs:.1f} times torch.nn's {theirs * 1e3:.0f} ms")

    compare("Linear(4, 4)", lambda source: [source.Linear(4, 4) for _ in range(2000)])
    compare(
        "each of another size",
        lambda source: [source.Linear(1 + at // 45, 1 + at % 45) for at in range(2000)],
    )


def transformer_layers(d: int) -> torch.nn.Module:
    return torch.nn.ModuleList(torch.nn.TransformerEncoderLayer(d, 4, 4 * d) for _ in range(12))


class PlainLayers(gt.Model):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.layers = transformer_layers(d)


def plain_layers() -> None:
    for d in (64, 256):
        ours, theirs = best_of(
            15,
            lambda d=d: initialize(PlainLayers(d), 0),
            partial(transformer_layers, d),
            collect=True,
        )
        print(
            f"12 plain transformer layers in a gt.Model, width {d}: "
            f"{ours / theirs:.1f} times torch.nn's {theirs * 1e3:.0f} ms"
        )


def files(folder: str, size: str) -> None:
    """Each call beside the plain one, which neither syncs nor is atomic."""
    count, d, rounds = {"small": (4, 32, 30), "large": (12, 2048, 3)}[size]
    model = initialize(Vector(count, nn.Linear(d, d)), 0)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(d)).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    # The order of the samples in an epoch.
    state = {"model": model, "optimizer": optimizer, "order": list(range(d * d // 8))}
    ours, theirs = f"{folder}/{size}", f"{folder}/{size}.plain"

    def plain_load() -> object:
        plain = torch.nn.Sequential(*(torch.nn.Linear(d, d) for _ in range(count)))
        return plain.load_state_dict(safetensors.torch.load_file(theirs))

    def plain_save_training() -> None:
        parts = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save(state | parts, theirs)

    def plain_restore() -> None:
        saved = torch.load(theirs)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])

    pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "save": (
            lambda: gt.save(model, ours),
            lambda: safetensors.torch.save_file(model.state_dict(), theirs),
        ),
        "load": (lambda: load(Vector(count, nn.Linear(d, d)), ours), plain_load),
        "save_training": (lambda: gt.save_training(state, f"{ours}-run"), plain_save_training),
        "restore_training": (lambda: gt.restore_training(state, f"{ours}-run"), plain_restore),
    }
    for name, pair in pairs.items():
        first, second = best_of(rounds, *pair)
        print(f"{name}, {size}: {first * 1e3:.1f} ms, {first / second:.2f} times the plain call")


def scaling(folder: str) -> None:
    def stages(n: int) -> dict[str, Callable[[], object]]:
        spec, path = Vector(n, nn.Linear(4, 4)), f"{folder}/{n}.safetensors"
        model = initialize(spec, 0)
        return {
            "build": lambda: Stack(*(nn.Linear(4, 4) for _ in range(n))),
            "copy": lambda: Vector(n, nn.Linear(4, 4)),
            "initialize": lambda: initialize(spec, 0),
            "forward": lambda: model(torch.ones(4)),
            "save": lambda: gt.save(model, path),
            "load": lambda: load(spec, path),
        }

    small, large = stages(1000), stages(10000)
    # The models kept for other stages are not this stage's garbage to scan.
    gc.freeze()
    totals = [0.0, 0.0]
    for name in small:
        times = best_of(3, small[name], large[name], collect=True)
        totals = [total + one for total, one in zip(totals, times, strict=True)]
        print(f"{name}, 10,000 layers: {times[1]:.2f} s, {times[1] / times[0]:.1f} times 1,000")
    print(f"all, 10,000 layers: {totals[1]:.2f} s, {totals[1] / totals[0]:.1f} times 1,000")


def main() -> None:
    def apart(*arguments: str) -> None:
        subprocess.run([sys.executable, __file__, *arguments], check=True)

    apart("large_spec")
    with tempfile.TemporaryDirectory() as folder:
        model = initialize(Stack(*heavy(nn)), 0)
        for path in (f"{folder}/model.safetensors", f"{folder}/model.pt"):
            gt.save(model, path)
            apart("loading", path, "gt.load")
            apart("loading", path, "load_state_dict")
        apart("files", folder, "small")
        apart("files", folder, "large")
        apart("scaling", folder)
    apart("building")
    apart("plain_layers")
    apart("forward")


if __name__ == "__main__":
    torch.set_num_threads(1)
    globals()[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else main()
