"""What no checkpoint holds comes back as it was, or the load is refused."""

import random

import numpy as np
import pytest
import torch

import gradtyped as gt
from tests.model.released.constructors import Built, linear

X = torch.ones(4)


def projecting(keep):
    def build(self):
        keep(self, projection := torch.randn(4, 4))
        return gt.Function(lambda x: x @ projection)

    return build


@pytest.mark.parametrize(
    "keep",
    [
        lambda self, tensor: self.register_buffer("projection", tensor, persistent=False),
        lambda self, tensor: setattr(self, "projections", {"first": [tensor]}),
        lambda self, tensor: None,
    ],
)
def test_a_draw_of_torch_needs_the_seed(keep):
    model = gt.initialize(Built(projecting(keep)), 4)
    for options in {}, {"seed": 5}:
        with pytest.raises(gt.CheckpointError, match="pass the seed="):
            gt.from_state_dict(Built(projecting(keep)), model.state_dict(), **options)
    loaded = gt.from_state_dict(Built(projecting(keep)), model.state_dict(), seed=4)
    assert torch.equal(loaded(X), model(X))


def unsaved(tensor):
    return torch.nn.Buffer(tensor, persistent=False)


def from_numpy(seed):
    return unsaved(torch.tensor(np.random.default_rng(seed).random(3)).float())


def in_a_plain_layer(seed):
    layer = torch.nn.Identity()
    layer.table = from_numpy(seed)
    return layer


def holding(make, seed):
    def build(self):
        self.kept = make(seed)
        return linear()

    return gt.Stack(gt.Named("body", Built(build)))


@pytest.mark.parametrize("name", ["model.safetensors", "model.pt"])
@pytest.mark.parametrize(
    "make",
    [
        from_numpy,
        in_a_plain_layer,
        lambda seed: np.random.default_rng(seed).permutation(9),
        lambda seed: random.Random(seed).sample(range(9), 9),
        lambda seed: torch.tensor(random.Random(seed).sample(range(9), 9)) * 2,
        lambda seed: gt.buffer(
            3, lambda _: torch.tensor(np.random.default_rng(seed).random(3)), persistent=False
        ),
    ],
)
def test_any_other_draw_must_come_out_as_it_did(make, name, tmp_path):
    gt.save(gt.initialize(holding(make, 2**127), 0), tmp_path / name)
    gt.load(holding(make, 2**127), tmp_path / name, dtype=torch.bfloat16)
    with pytest.raises(gt.CheckpointError, match=r"body\.kept.* had other values"):
        gt.load(holding(make, None), tmp_path / name, seed=0)
    gt.load(holding(make, None), tmp_path / name, seed=0, ignore=["body.kept"])


def test_the_digest_is_found_under_another_key_and_in_a_training_state(tmp_path):
    model = gt.initialize(holding(from_numpy, 1), 0)
    gt.save_training({"model": model}, tmp_path)
    moved = gt.to_state_dict(model, prefix="ema")
    for load in (
        lambda spec: gt.load(spec, tmp_path),
        lambda spec: gt.from_state_dict(spec.body, moved, prefix="ema.body"),
        lambda spec: gt.from_state_dict(spec, moved, rename={"ema": ""}),
    ):
        load(holding(from_numpy, 1))
        with pytest.raises(gt.CheckpointError, match="kept is not saved"):
            load(holding(from_numpy, 2))


@pytest.mark.parametrize(
    "make",
    [
        lambda base: unsaved(base ** torch.arange(3.0)),
        lambda base: gt.buffer(3, lambda _: base ** torch.arange(3.0), persistent=False),
        lambda base: unsaved(torch.tensor(np.arange(base))),
    ],
)
def test_an_option_may_change_what_is_computed(make):
    state = gt.initialize(holding(make, 2), 0).state_dict()
    expected = gt.initialize(holding(make, 3), 0).body.kept
    assert torch.equal(gt.from_state_dict(holding(make, 3), state).body.kept, expected)


def test_a_cache_that_changed_since_the_model_was_built_is_no_difference():
    model = gt.initialize(holding(from_numpy, 1), 0)
    model.body.kept += 1
    loaded = gt.from_state_dict(holding(from_numpy, 1), model.state_dict())
    assert torch.equal(loaded.body.kept, from_numpy(1))


def test_a_resumed_model_is_saved_with_the_digests_of_the_run(tmp_path):
    spec = holding(lambda _: unsaved(torch.rand(3)), None)
    first, resumed = gt.initialize(spec, 1), gt.initialize(spec, 2)
    gt.save_training({"model": first}, tmp_path)
    gt.restore_training({"model": resumed}, tmp_path)
    loaded = gt.from_state_dict(spec, resumed.state_dict(), seed=1)
    assert torch.equal(loaded.body.kept, resumed.body.kept)
    with pytest.raises(gt.CheckpointError, match="had other values"):
        gt.from_state_dict(spec, resumed.state_dict(), seed=2)
