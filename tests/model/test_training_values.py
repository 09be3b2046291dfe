"""Plain values in a training state: where they go, and what is refused."""

import argparse
import collections
import copy
import dataclasses
import enum
import types
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import gradtyped as gt


@pytest.fixture
def resume(tmp_path):
    def save_and_restore(saved, live, **options):
        gt.save_training(saved, tmp_path)
        gt.restore_training(live, tmp_path, **options)
        return live

    return save_and_restore


def network(width=3):
    layers = torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, width)
    if width == 3:
        layers[2].weight = layers[0].weight
    return torch.nn.Sequential(*layers)


def trained():
    model = network()
    optimizer = torch.optim.Adam(model.parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    model(torch.randn(4, 3)).square().sum().backward()
    optimizer.step()
    scheduler.step()
    return {"model": model, "optimizer": optimizer, "scheduler": scheduler}


@pytest.mark.parametrize("view", [gt.to_state_dict, lambda model: [dict(model.state_dict())]])
def test_a_state_dict_restores_the_model_that_it_came_from(view, resume):
    old, new = trained()["model"], network()
    resume({"run": {"weights": view(old)}}, {"run": {"weights": view(new)}})
    assert_close(new.state_dict(), old.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (network(5), r"model\.2\.weight has shape \(3, 3\) in the checkpoint"),
        (network().double(), "has dtype torch.float32"),
        (network()[:2], r"'model\.2\.weight' was there"),
        (network().append(torch.nn.PReLU()), r"'model\.3\.weight' was absent"),
    ],
)
def test_the_state_dict_of_another_model_is_refused(model, cause, resume):
    with pytest.raises(gt.CheckpointError, match=cause):
        resume({"model": network().state_dict()}, {"model": model.state_dict()})


@pytest.mark.parametrize("name", ["optimizer", "scheduler"])
def test_a_copied_state_dict_is_refused_and_its_owner_can_take_it(name, resume, tmp_path):
    old, new = trained(), trained()
    old["scheduler"].step()
    saved = {key: one.state_dict() for key, one in old.items()}
    with pytest.raises(gt.CheckpointError, match=rf"{name} is a copy .* without \.state_dict"):
        resume(saved, new | {name: new[name].state_dict()})
    gt.restore_training(new, tmp_path)
    assert_close(new["model"].state_dict(), saved["model"])
    assert_close(new["optimizer"].state_dict()["state"], saved["optimizer"]["state"])
    assert new["scheduler"].last_epoch == 2


def test_the_best_weights_do_not_overwrite_the_model(resume):
    old, best, new = network(), network().state_dict(), network()
    state = resume({"model": old, "best": best}, {"model": new, "best": new.state_dict()})
    assert_close((new.state_dict(), state["best"]), (old.state_dict(), best))
    before = copy.deepcopy(new.state_dict())
    with pytest.raises(gt.CheckpointError, match="one tensor now"):
        resume({"a": network().state_dict(), "b": best}, {key: new.state_dict() for key in "ab"})
    assert_close(new.state_dict(), before)


def test_weights_that_were_not_tied_do_not_go_into_one(resume):
    old = network()
    old[2].weight = torch.nn.Parameter(torch.ones(3, 3))
    with pytest.raises(gt.CheckpointError, match=r"2\.weight: tied to 0\.weight now"):
        resume({"model": old}, {"model": network()})


def test_nested_values_are_filled_in_place(resume):
    def statistics(n):
        return [n] * n, torch.full((2,), n), np.full(2, n), {n}, collections.deque([n])

    def nest(parts):
        return {"log": {"train": [parts[0], parts[1:]]}}

    resume(nest(statistics(3)), nest(mine := statistics(1)))
    assert repr(mine) == repr(statistics(3))


def test_one_placeholder_in_two_places_gets_two_values(resume):
    saved = {"log": {"a": [1], "b": [2]}, "ends": [torch.tensor(1.0), torch.tensor(2.0)]}
    live = {"log": dict.fromkeys("ab", []), "ends": [torch.zeros(())] * 2}  # noqa: RUF024
    assert resume(saved, live) == saved


def test_a_new_key_is_refused_or_kept_and_new_data_is_rolled_back(resume):
    saved, options = {"run": {"options": {"rate": 1}}}, {"rate": 2, "clip": 3}
    with pytest.raises(gt.CheckpointError, match=r"ignore=\['run\.options\.clip'\]"):
        resume(saved, {"run": {"options": options}})
    assert options == {"rate": 2, "clip": 3}
    resume(saved, {"run": {"options": options}}, ignore=["run.options.clip"])
    assert options == {"rate": 1, "clip": 3}
    assert resume({"losses": {1: 0.5}}, {"losses": {1: 0.5, 2: 0.4}}) == {"losses": {1: 0.5}}


def test_an_optimiser_keeps_a_new_setting(resume):
    new = trained()
    new["optimizer"].param_groups[0]["scale"] = 2
    assert resume(trained(), new)["optimizer"].param_groups[0]["scale"] == 2


def test_ignore_reaches_into_values(resume):
    def state(n):
        return {"args": argparse.Namespace(epochs=n, betas=(n, n), out={"path": n, "every": n})}

    found = resume(state(1), state(2), ignore=["args.epochs", "*.path", "args.betas.1"])["args"]
    assert vars(found) == {"epochs": 2, "betas": (1, 2), "out": {"path": 2, "every": 1}}


@pytest.mark.parametrize(
    ("pattern", "advice"),
    [
        ("schedular", "did you mean 'scheduler'"),
        ("args.epoch", r"did you mean 'args\.epochs'"),
        ("model.0", "'model' is restored whole"),
        ("xyz", "remove it"),
    ],
)
def test_a_pattern_that_does_nothing_is_refused(pattern, advice, resume):
    state = trained() | {"args": {"epochs": 2}}
    with pytest.raises(gt.CheckpointError, match=advice):
        resume(trained() | {"args": {"epochs": 1}}, state, ignore=[pattern])
    assert state["args"] == {"epochs": 2}


class Phase(enum.Enum):
    WARM = 1
    COOL = 2


class Score(NamedTuple):
    step: int
    loss: float = 0.0


@dataclasses.dataclass(frozen=True, slots=True)
class Shape:
    width: int
    activation: type = torch.nn.GELU


@dataclasses.dataclass
class Config:
    shape: Shape
    phase: Phase = Phase.WARM
    scores: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.inner = 4 * self.shape.width


def test_records_keep_their_classes(resume):
    def saved():
        return {
            "config": Config(Shape(8), Phase.COOL, [Score(1, 0.5), types.SimpleNamespace(a=1)]),
            "best": Score(3),
            "shape": Shape(2),
        }

    config, shape = Config(Shape(1)), Shape(2)
    scores = config.scores
    live = resume(saved(), {"config": config, "best": None, "shape": shape})
    assert live == saved() and type(live["best"]) is Score
    assert live["config"] is config and config.scores is scores and config.inner == 32
    assert live["shape"] is shape


def test_a_record_keeps_a_new_field(resume):
    old = dataclasses.make_dataclass("Options", ["rate"])
    new = dataclasses.make_dataclass("Options", ["rate", "clip"], frozen=True)
    assert resume({"options": old(1)}, {"options": new(2, 3)}) == {"options": new(1, 3)}
    for saved in (argparse.Namespace(rate=1), {"rate": 1}):
        resume({"args": saved}, {"args": (args := argparse.Namespace(rate=2, clip=3))})
        assert vars(args) == {"rate": 1, "clip": 3}
    with pytest.raises(gt.CheckpointError, match=r"options was a Options.*put an instance"):
        resume({"options": old(1)}, {"options": None})


def test_a_dataclass_may_hold_the_run(resume):
    run = dataclasses.make_dataclass("Run", ["model", "step"])
    old, new = run(network(), 5), run(network(), 0)
    resume({"run": old}, {"run": new})
    assert new.step == 5 and torch.equal(new.model[0].weight, old.model[0].weight)


def test_a_failure_takes_back_what_was_filled(resume):
    class Fussy:
        state_dict = dict

        def load_state_dict(self, state):
            raise KeyError

    def state(n):
        return {"a": Config(Shape(n), scores=[[n], torch.tensor(n)]), "b": n, "z": Fussy()}

    live = state(2)
    members = list(live["a"].scores)
    with pytest.raises(gt.CheckpointError, match="z refused"):
        resume(state(1), live)
    assert (live["a"], live["b"], members) == (state(2)["a"], 2, [[2], 2])
