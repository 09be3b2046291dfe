"""Solve the heat equation with a physics-informed network, and plot the solution.

    python examples/heat_equation.py --out heat.png

The network learns u(x, t) on the unit square from u_t = DIFFUSIVITY * u_xx, the temperature at
t = 0, and ends that are held at 0. The exact solution serves only to measure the error.
"""

import argparse
import math
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor

import gradtyped as gt
from gradtyped import Float, nn
from gradtyped.autograd import derivative, independent

Points = Float[Tensor, "n"]
Picture = Float[Tensor, "positions times"]

DIFFUSIVITY = 0.05


def initial(x: Points) -> Points:
    return torch.sin(math.pi * x) + 0.5 * torch.sin(2 * math.pi * x)


def exact(x: Points, t: Points) -> Points:
    decay = torch.exp(-DIFFUSIVITY * math.pi**2 * t)
    return decay * torch.sin(math.pi * x) + 0.5 * decay**4 * torch.sin(2 * math.pi * x)


class Temperature(gt.Model):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = gt.Stack(
            nn.Linear(2, width),
            nn.Tanh(),
            gt.Vector(2, (nn.Linear(width, width), nn.Tanh())),
            nn.Linear(width, 1),
        )

    def forward(self, x: Points, t: Points) -> Points:
        centred = 4 * torch.stack([x, t], dim=1) - 2
        return self.layers(centred).squeeze(1)


def violation(model: Temperature, x: Points, t: Points) -> Float[Tensor, ""]:
    """How far the model is from the equation and from its conditions, at these points."""
    x, t = independent(x), independent(t)
    u = model(x, t)
    residual = derivative(u, t) - DIFFUSIVITY * derivative(u, x, order=2)
    at_start = model(x, torch.zeros_like(t)) - initial(x)
    at_nearer_end = model(x.round(), t)
    return residual.square().mean() + at_start.square().mean() + at_nearer_end.square().mean()


def solve(steps: int) -> Temperature:
    model = gt.initialize(Temperature(20), 0)
    x, t = torch.rand(2, 400, generator=torch.Generator().manual_seed(0)).unbind(0)
    optimizer: torch.optim.Optimizer = torch.optim.LBFGS(
        model.parameters(), max_iter=steps, history_size=30, line_search_fn="strong_wolfe"
    )

    def evaluate() -> float:
        optimizer.zero_grad()
        loss = violation(model, x, t)
        torch.autograd.backward(loss)
        return loss.item()

    optimizer.step(evaluate)
    return model


def plot(found: Picture, error: Picture, path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    for column, (title, values) in enumerate([("u(x, t)", found), ("absolute error", error)]):
        axes = figure.add_subplot(1, 2, column + 1, title=title, xlabel="t", ylabel="x")
        figure.colorbar(axes.imshow(values.numpy(), origin="lower", extent=(0, 1, 0, 1)))
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("heat.png"))
    options = parser.parse_args()

    model = solve(options.steps)
    x, t = torch.cartesian_prod(torch.linspace(0, 1, 101), torch.linspace(0, 1, 101)).unbind(1)
    found, wanted = model(x, t).detach(), exact(x, t)
    error = torch.linalg.vector_norm(found - wanted) / torch.linalg.vector_norm(wanted)
    print(f"relative L2 error: {error.item():.2%}")
    plot(found.view(101, 101), (found - wanted).abs().view(101, 101), options.out)
    print(f"wrote {options.out}")


if __name__ == "__main__":
    main()
