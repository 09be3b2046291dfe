"""Random nestings, each beside the same model written by hand in torch.nn."""

import random
from collections import OrderedDict

import pytest
import safetensors.torch
import torch

import gradtyped as gt
from gradtyped import nn

WIDTH = 4


class Masked(torch.nn.Module):
    def forward(self, x, mask):
        return x * mask


class ByHand(torch.nn.Module):
    def __init__(self, kind, parts):
        super().__init__()
        self.kind = kind
        for name, part in parts:
            self.add_module(name, part)

    def forward(self, x, mask):
        def run(part, value):
            return part(value, mask) if isinstance(part, ByHand | Masked) else part(value)

        if self.kind in ("stack", "residual"):
            y = x
            for part in self.children():
                y = run(part, y)
            return x + y if self.kind == "residual" else y
        results = [run(part, x) for part in self.children()]
        if self.kind == "sum":
            return sum(results)
        return torch.cat(results, -1) if self.kind == "cat" else results[0] * results[1]


def draw(seed, depth):
    """A spec, and a function that builds its equivalent."""
    rng = random.Random(seed)
    if depth == 0 or rng.random() < 0.15:
        name, *args = rng.choice(
            [("Linear", WIDTH, WIDTH), ("LayerNorm", WIDTH), ("BatchNorm1d", WIDTH), ("Tanh",), [0]]
        )
        if not name:
            return Masked(), Masked
        return getattr(nn, name)(*args), lambda: getattr(torch.nn, name)(*args)

    def inner(count):
        return [draw(rng.random(), depth - 1) for _ in range(count)]

    kind = rng.choice(["stack", "tuple", "residual", "sum", "cat", "pair", "copies", "list", "own"])
    parts = inner(2 if kind == "pair" else rng.randint(kind not in ("stack", "tuple"), 3))
    names = [str(at) for at in range(len(parts))]
    specs = [spec for spec, _ in parts]

    def plain(kind, names=names, parts=parts):
        pairs = list(zip(names, parts, strict=True))
        return lambda: ByHand(kind, [(name, build()) for name, (_, build) in pairs])

    if kind == "copies":
        return gt.Vector(len(parts), specs[0]), plain("stack", parts=parts[:1] * len(parts))
    if kind == "list":
        return gt.Vector(specs), plain("stack")
    if kind == "own":
        model = type("Own", (gt.Model,), {})()
        for name, spec in zip(names, specs, strict=True):
            setattr(model, name, spec or gt.Stack())
        return model, plain("stack")
    for at in range(len(parts)):
        if rng.random() < 0.4:
            names[at] = f"part{at}"
            specs[at] = gt.Named(names[at], specs[at])
    if kind == "cat":
        width = WIDTH * len(parts)
        spec = gt.Stack(gt.Parallel(*specs, join="cat"), nn.Linear(width, WIDTH))
        return spec, lambda: ByHand(
            "stack", [("0", plain("cat")()), ("1", torch.nn.Linear(width, WIDTH))]
        )
    if kind == "pair":
        spec = gt.Stack(gt.Parallel(*specs), gt.Function(lambda a, b: a * b))
        return spec, lambda: ByHand("stack", [("0", plain("pair")())])
    if kind == "sum":
        return gt.Parallel(*specs, join="sum"), plain("sum")
    if kind == "residual":
        return gt.Residual(*specs), plain("residual")
    return (gt.Stack(*specs) if kind == "stack" else tuple(specs)), plain("stack")


@pytest.mark.parametrize("seed", range(60))
def test_random_nesting(seed, tmp_path, assert_same):
    body, build = draw(seed, depth=4)
    spec = gt.Stack(body, Masked())
    torch.manual_seed(seed)
    by_hand = ByHand("stack", [("0", build()), ("1", Masked())])
    x, mask = torch.randn(5, WIDTH), torch.rand(5, WIDTH)

    from_torch = gt.from_state_dict(spec, by_hand.state_dict())
    torch.testing.assert_close(from_torch(x, mask=mask), by_hand(x, mask))

    model = gt.initialize(spec, seed)
    model(x, mask=mask)
    assert list(gt.to_state_dict(model)) == list(by_hand.state_dict())
    for name, limit in [("one.safetensors", None), ("many.safetensors", 300), ("one.pt", None)]:
        gt.save(model, tmp_path / name, max_shard_size=limit)
        assert_same(gt.load(spec, tmp_path / name), model)

    by_hand.load_state_dict(safetensors.torch.load_file(tmp_path / "one.safetensors"))
    torch.testing.assert_close(model(x, mask=mask), by_hand(x, mask))


def test_dotted_names_match_nested_sequentials():
    spec = gt.Stack(
        gt.Named("a.x", nn.Linear(2, 3)),
        gt.Named("b", nn.Linear(3, 4)),
        gt.Named("a.y", nn.Linear(4, 5)),
    )
    x, b, y = torch.nn.Linear(2, 3), torch.nn.Linear(3, 4), torch.nn.Linear(4, 5)
    plain = torch.nn.Sequential(OrderedDict(a=torch.nn.ModuleDict({"x": x, "y": y}), b=b))
    model = gt.from_state_dict(spec, plain.state_dict())
    data = torch.randn(2)
    assert torch.equal(model(data), y(b(x(data))))
    assert torch.equal(model.a.y.weight, y.weight)
