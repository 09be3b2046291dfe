"""`make demo`: mypy finds a mistake, and then the corrected model is trained and used."""

import difflib
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from model import Classifier
from torch import Tensor
from torch.nn import functional

import gradtyped as gt
from gradtyped import Float, Int

CHECKOUT = Path(__file__).resolve().parents[2]
WRONG, RIGHT = "examples/demo/mistake.py", "examples/demo/model.py"


def run_mypy(file: str, expected_status: int) -> None:
    print(f"$ mypy {file}", flush=True)
    status = subprocess.run([sys.executable, "-m", "mypy", file], cwd=CHECKOUT).returncode
    if status != expected_status:
        sys.exit(f"mypy exited with {status}, not {expected_status}")


def show_fix() -> None:
    wrong, right = ((CHECKOUT / file).read_text().splitlines() for file in (WRONG, RIGHT))
    print(*difflib.unified_diff(wrong, right, WRONG, RIGHT, n=0, lineterm=""), sep="\n")


def noisy_lines(n: int) -> tuple[Float[Tensor, "{n} 1 16 16"], Int[Tensor, "{n}"]]:
    """Images of one line each, and its direction: down, across, or along either diagonal."""
    rows, columns = torch.meshgrid(torch.arange(16), torch.arange(16), indexing="ij")
    positions = torch.stack([columns, rows, rows - columns, rows + columns]) % 16
    directions = torch.randint(4, (n,))
    lines = positions[directions] == torch.randint(16, (n, 1, 1))
    return (lines + 0.4 * torch.randn(n, 16, 16)).unsqueeze(1), directions


def train() -> Classifier:
    torch.manual_seed(0)
    model = gt.initialize(Classifier(), 0)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for step in range(1, 301):
        images, directions = noisy_lines(64)
        loss = functional.cross_entropy(model(images), directions)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        if step == 1 or step % 100 == 0:
            print(f"step {step:3}: loss {loss.item():.3f}")
    images, directions = noisy_lines(1000)
    print(f"{(model(images).argmax(1) == directions).sum()} of 1000 new images right")
    return model


def refuse_bad_input(model: Classifier) -> None:
    # As if read from a file: mypy does not know this shape, so the runtime check has to.
    channels_last = gt.unchecked(torch.zeros(8, 16, 16, 1))
    try:
        model(channels_last)
    except gt.TensorTypeError as error:
        print(f"TensorTypeError: {error}")


def save_and_reload(model: Classifier) -> None:
    images, _ = noisy_lines(8)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "classifier.safetensors")
        gt.save(model, path)
        reloaded = gt.load(Classifier(), path)
    print("keys:", *gt.to_state_dict(reloaded))
    print("same logits:", torch.equal(reloaded(images), model(images)))


def main() -> None:
    print("1. mypy rejects a model with one mistake. (Its first run is slow: it reads torch.)")
    run_mypy(WRONG, expected_status=1)
    print("\n2. With that line corrected, it passes.")
    show_fix()
    run_mypy(RIGHT, expected_status=0)
    print("\n3. The model learns which way a line runs through a noisy image.")
    model = train()
    print("\n4. An input of the wrong shape is refused.")
    refuse_bad_input(model)
    print("\n5. It is saved, and loaded again.")
    save_and_reload(model)


if __name__ == "__main__":
    main()
