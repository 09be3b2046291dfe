"""Train a small convolutional network on scikit-learn's digits.

    python examples/digits.py --optimizer adam

It saves after each epoch. Stop it at any time and run it again: it goes on from the checkpoint,
and ends with the weights of a run that was never stopped.
"""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from sklearn.datasets import load_digits  # type: ignore[import-untyped]
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm  # type: ignore[import-untyped]

import gradtyped as gt
from gradtyped import Float, Int, nn

Images = Float[Tensor, "n 1 8 8"]
Labels = Int[Tensor, "n"]

BATCH, HELD_OUT = 32, 360
OPTIMIZERS: dict[str, Callable[[Iterable[Tensor]], torch.optim.Optimizer]] = {
    "adam": lambda weights: torch.optim.Adam(weights, lr=5e-3),
    "rmsprop": lambda weights: torch.optim.RMSprop(weights, lr=1e-3),
    "sgd": lambda weights: torch.optim.SGD(weights, lr=0.05, momentum=0.9),
}


class Classifier(gt.Model):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = gt.Stack(
            nn.Conv2d(1, channels, 3, padding=1),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(0.2),
        )
        self.head = nn.Linear(2 * channels * 4 * 4, 10)

    def forward(self, images: Images) -> Float[Tensor, "n 10"]:
        return self.head(self.body(images))


@gt.checked
def shuffled_digits() -> tuple[Images, Labels]:
    pixels, labels = load_digits(return_X_y=True)
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    images = torch.tensor(pixels, dtype=torch.float32).view(-1, 1, 8, 8) / 16
    return images[order], torch.tensor(labels)[order]


def train_epoch(
    model: Classifier, optimizer: torch.optim.Optimizer, images: Images, labels: Labels, epoch: int
) -> float:
    # The order and the dropout follow from the epoch, so a checkpoint needs no random state.
    generator = torch.Generator().manual_seed(epoch)
    total = 0.0
    for batch in torch.split(torch.randperm(len(images), generator=generator), BATCH):
        logits = gt.forward(model, images[batch], generator=generator)
        loss = functional.cross_entropy(logits, labels[batch])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        total += loss.item() * len(batch)
    return total / len(images)


def train(images: Images, labels: Labels, name: str, epochs: int, path: Path) -> Classifier:
    spec, settings = Classifier(16), f"--optimizer {name} --epochs {epochs}"
    saved = torch.load(path) if path.exists() else None
    if saved and saved["settings"] != settings:
        raise SystemExit(
            f"{path} is from a run with {saved['settings']}: pass another --checkpoint"
        )
    model = gt.from_state_dict(spec, saved["model"]) if saved else gt.initialize(spec, 0)
    optimizer = OPTIMIZERS[name](model.parameters())
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    if saved:
        optimizer.load_state_dict(saved["optimizer"])
        schedule.load_state_dict(saved["schedule"])

    done = schedule.last_epoch
    progress = tqdm(range(done, epochs), initial=done, total=epochs, unit="epoch")
    for epoch in progress:
        progress.set_postfix(loss=train_epoch(model, optimizer, images, labels, epoch))
        schedule.step()
        state = {
            "settings": settings,
            "model": gt.to_state_dict(model),
            "optimizer": optimizer.state_dict(),
            "schedule": schedule.state_dict(),
        }
        # A stop during the write leaves the previous checkpoint whole.
        unfinished = path.with_name(f"{path.name}.partial")
        torch.save(state, unfinished)
        unfinished.replace(path)
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--optimizer", choices=OPTIMIZERS, default="adam")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--checkpoint", type=Path, help="the default is digits-OPTIMIZER.pt")
    options = parser.parse_args()
    path = options.checkpoint or Path(f"digits-{options.optimizer}.pt")
    path.parent.mkdir(parents=True, exist_ok=True)

    images, labels = shuffled_digits()
    model = train(images[HELD_OUT:], labels[HELD_OUT:], options.optimizer, options.epochs, path)
    with torch.no_grad():
        right = model(images[:HELD_OUT]).argmax(1) == labels[:HELD_OUT]
    print(f"accuracy on held-out digits: {right.float().mean().item():.1%}")


if __name__ == "__main__":
    main()
