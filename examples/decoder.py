"""Train a small decoder of combinators to add, and let it write out the sums.

    python examples/decoder.py --compile

Stop it at any time and run it again: it goes on from its last save, in the middle of an epoch,
and ends with the weights of a run that was never stopped. It needs torchdata.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torchdata.stateful_dataloader import StatefulDataLoader  # type: ignore[import-untyped]

import gradtyped as gt
from gradtyped import Float, Int, nn

ALPHABET = "0123456789+="
# A line is "17+25=42".
QUESTION, ANSWER, HELD_OUT = 6, 2, 200

Decoder = Callable[..., Tensor]
Wrap = Callable[[Decoder], Decoder]


@dataclass(frozen=True)
class Config:
    epochs: int
    width: int = 64
    batch: int = 64
    rate: float = 3e-3
    save_every: int = 25


def block(width: int, feed_forward: torch.nn.Module) -> gt.Stack[Tensor]:
    attention = nn.SelfAttention(width, heads=4, kv_heads=2, causal=True, rotary=True)
    return gt.Stack(
        gt.Residual(nn.RMSNorm(width), attention),
        gt.Residual(nn.RMSNorm(width), feed_forward, nn.Dropout(0.05)),
    )


def describe(width: int) -> gt.Stack[Tensor]:
    experts = nn.MixtureOfExperts(width, nn.GatedMLP(width, width), experts=4, top_k=2)
    return gt.Stack(
        gt.Named("embed", nn.Embedding(len(ALPHABET), width)),
        gt.Named("dense", block(width, nn.GatedMLP(width, 2 * width))),
        gt.Named("sparse", block(width, experts)),
        gt.Named("norm", nn.RMSNorm(width)),
        gt.Named("head", nn.Linear(width, len(ALPHABET))),
    )


def shuffled_sums() -> Int[Tensor, "lines 8"]:
    lines = [f"{a:02}+{b:02}={a + b:02}" for a in range(50) for b in range(50)]
    tokens = torch.tensor([[ALPHABET.index(letter) for letter in line] for line in lines])
    return tokens[torch.randperm(len(lines), generator=torch.Generator().manual_seed(0))]


def loss_of(model: Decoder, lines: Int[Tensor, "batch 8"]) -> Float[Tensor, ""]:
    balance: list[Tensor] = []
    logits = model(lines[:, :-1], balance_losses=balance)[:, -ANSWER:]
    mistakes = functional.cross_entropy(logits.flatten(0, 1), lines[:, -ANSWER:].flatten())
    return mistakes + 0.01 * torch.stack(balance).sum()


def train(lines: Int[Tensor, "lines 8"], config: Config, folder: Path, wrap: Wrap) -> Decoder:
    torch.manual_seed(0)
    model = gt.initialize(describe(config.width), 0)
    loader = StatefulDataLoader(lines, config.batch, shuffle=True)
    optimizer = torch.optim.AdamW(model.parameters(), config.rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, config.epochs * len(loader))
    state: dict[str, Any] = {
        "config": config,
        "model": model,
        "optimizer": optimizer,
        "schedule": schedule,
        "loader": loader,
        "epoch": 0,
    }
    gt.restore_training(state, folder, missing_ok=True)
    if state["config"] != config:
        raise SystemExit(f"{folder} is from a run with {state['config']}: pass another --folder")

    run = wrap(model)
    while state["epoch"] < config.epochs:
        for batch in loader:
            torch.autograd.backward(loss_of(run, batch))
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            if schedule.last_epoch % config.save_every == 0:
                gt.save_training(state, folder)
        state["epoch"] += 1
    gt.save_training(state, folder)
    return wrap(model.eval())


@torch.no_grad()
def generate(
    model: Decoder, prompts: Int[Tensor, "batch length"], count: int
) -> Int[Tensor, "batch _"]:
    """The cache has the earlier tokens, so each call takes only the newest."""
    cache, texts = nn.Cache(), [prompts]
    for _ in range(count):
        texts.append(model(texts[-1], cache=cache)[:, -1:].argmax(-1))
    return torch.cat(texts, dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--folder", type=Path, default=Path("decoder-run"))
    parser.add_argument("--compile", action="store_true", help="with fullgraph=True")
    options = parser.parse_args()

    def wrap(model: Decoder) -> Decoder:
        return torch.compile(model, fullgraph=True) if options.compile else model

    lines = shuffled_sums()
    model = train(lines[HELD_OUT:], Config(options.epochs), options.folder, wrap)
    written = generate(model, lines[:HELD_OUT, :QUESTION], ANSWER)
    for line in written[:3].tolist():
        print("".join(ALPHABET[token] for token in line))
    right = (written == lines[:HELD_OUT]).all(1)
    print(f"held-out sums that are right: {right.float().mean().item():.1%}")


if __name__ == "__main__":
    main()
