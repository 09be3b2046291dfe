"""`gt.save_training` and `gt.restore_training`, in one process."""

import collections
import errno
import itertools
import json
import os
import random
import signal
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.optim import lr_scheduler, swa_utils

import gradtyped as gt
from gradtyped import nn
from gradtyped.model.checkpoint import writing
from gradtyped.model.checkpoint.training import folder
from tests.model.released_training import write as released

STEPS = 7


def describe():
    return gt.Stack(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))


def new_run(seed=0):
    for seed_globally in (torch.manual_seed, np.random.seed, random.seed):
        seed_globally(seed)
    model = gt.initialize(describe(), seed)
    temperature = torch.nn.Parameter(torch.ones(()))
    optimizer = torch.optim.AdamW([*model.parameters(), temperature], lr=0.05)
    return {
        "model": model,
        "temperature": temperature,
        "optimizer": optimizer,
        "scheduler": lr_scheduler.MultiStepLR(optimizer, [1, 2], gamma=0.5),
        "scaler": torch.amp.GradScaler("cpu", growth_interval=2),
        "ema": swa_utils.AveragedModel(model, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.9)),
        "generators": [torch.Generator().manual_seed(seed), np.random.default_rng(seed)],
        "losses": [],
        "step": 0,
    }


def train(state, until, path=None):
    """Every source of randomness, and a save after each half of a step."""
    model, optimizer, scaler = state["model"], state["optimizer"], state["scaler"]
    ours, numpys = state["generators"]
    while state["step"] < until:
        x = torch.randn(6, 4, generator=ours) * numpys.random() + np.random.rand() * random.random()
        loss = (model(x) * state["temperature"] - x[:, :2]).square().mean()
        scaler.scale(loss).backward()
        state["losses"].append(loss.item())
        if state["step"] % 2 == 0:
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            state["scheduler"].step()
            state["ema"].update_parameters(model)
        state["step"] += 1
        if path is not None:
            gt.save_training(state, path)
    return outcome(state)


def outcome(state):
    models = (state[name].state_dict().values() for name in ("model", "ema"))
    weights = [one.tolist() for one in (*itertools.chain(*models), state["temperature"])]
    return [weights, list(state["losses"]), state["scaler"].get_scale(), state["step"]]


def killed_after(calls, work):
    """Whether a child process that does the work was killed, at that call or return in it."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return code != 0
    try:
        torch.set_num_threads(1)  # The parent's pool of threads does not survive a fork.
        countdown = itertools.count(calls, -1)
        sys.setprofile(lambda *_: next(countdown) or os.kill(os.getpid(), signal.SIGKILL))
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


@pytest.mark.skipif(sys.platform != "linux" or torch.accelerator.is_available(), reason="forks")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_run_that_is_killed_at_random_points_ends_the_same(tmp_path):
    def resume(path, until=STEPS):
        is_first = not (path / "gradtyped-training.json").exists()
        state = new_run(0 if is_first else 9)
        assert gt.restore_training(state, path, missing_ok=True) != is_first
        return train(state, until, path)

    expected, calls = train(new_run(), STEPS), itertools.count()
    resume(tmp_path / "measured", 1)
    sys.setprofile(lambda *_: next(calls))
    resume(tmp_path / "measured", 2)
    sys.setprofile(None)
    one_step, chance, kills = next(calls), random.Random(0), 0
    run = tmp_path / "run"
    while killed_after(int(chance.uniform(0.5, 1.3) * one_step), lambda: resume(run)):
        kills += 1
    assert kills >= 5
    assert resume(run) == expected
    assert len(list(run.glob("state-*"))) <= 2


def test_a_failure_at_any_point_of_a_save_leaves_a_whole_state(tmp_path, monkeypatch):
    def failing(operation):
        def run(*args):
            if next(countdown) == 0:
                raise KeyboardInterrupt
            return operation(*args)

        return run

    for name in ("replace", "fsync"):
        monkeypatch.setattr(os, name, failing(getattr(os, name)))
    seen = []
    for calls in range(13):
        countdown = itertools.repeat(1)
        gt.save_training({"weight": torch.zeros(1), "step": 0}, tmp_path)
        countdown = itertools.count(calls, -1)
        try:
            gt.save_training({"weight": torch.ones(1), "step": 1}, tmp_path)
        except KeyboardInterrupt:
            assert len(list(tmp_path.glob("state-*"))) == 1
        gt.restore_training(state := {"weight": None, "step": None}, tmp_path)
        assert state["weight"] == state["step"]
        seen.append(state["step"])
    assert (seen, seen[0], seen[-1]) == (sorted(seen), 0, 1)


def test_a_restore_during_a_save_gets_the_new_state(tmp_path, monkeypatch):
    gt.save_training({"step": 0}, tmp_path)
    read = folder.read_safetensors

    def saving_first(*args, **options):
        monkeypatch.setattr(folder, "read_safetensors", read)
        gt.save_training({"step": 1}, tmp_path)
        return read(*args, **options)

    monkeypatch.setattr(folder, "read_safetensors", saving_first)
    gt.restore_training(state := {"step": None}, tmp_path)
    assert state == {"step": 1}


def test_a_live_run_goes_back(tmp_path):
    train(state := new_run(), 2, tmp_path)
    losses, expected = state["losses"], train(state, STEPS)
    gt.restore_training(state, tmp_path)
    assert (state["step"], len(losses)) == (2, 2)
    assert train(state, STEPS) == expected


def chained(optimizer):
    parts = [lr_scheduler.LinearLR(optimizer), lr_scheduler.CosineAnnealingLR(optimizer, 9)]
    return lr_scheduler.SequentialLR(optimizer, parts, [3])


class Warmup(lr_scheduler.LRScheduler):
    def __init__(self, optimizer):
        self.curve = lambda step: np.float32(step + 1) / 10
        super().__init__(optimizer)

    def get_lr(self):
        return [rate * self.curve(self.last_epoch) for rate in self.base_lrs]


@pytest.mark.parametrize(
    ("kind", "schedule", "dtype"),
    [
        (torch.optim.NAdam, chained, torch.bfloat16),
        (torch.optim.ASGD, lambda o: lr_scheduler.LambdaLR(o, lambda n: 0.9**n), torch.float64),
        (torch.optim.SGD, lambda o: lr_scheduler.OneCycleLR(o, 0.1, 9), torch.float32),
        (torch.optim.RMSprop, lambda o: lr_scheduler.CyclicLR(o, 0.01, 0.1, 2), torch.float32),
        (torch.optim.Adafactor, Warmup, torch.float32),
        (torch.optim.LBFGS, lambda o: swa_utils.SWALR(o, 0.01), torch.float32),
    ],
)
def test_other_optimisers_and_schedules(kind, schedule, dtype, tmp_path):
    def new(seed):
        model = gt.initialize((nn.Linear(2, 3), nn.Linear(3, 1)), seed, dtype=dtype)
        options = {"max_iter": 2} if kind is torch.optim.LBFGS else {}
        optimizer = kind(model.parameters(), lr=0.1, **options)
        return {"model": model, "optimizer": optimizer, "scheduler": schedule(optimizer)}

    def two_steps(state):
        def closure():
            state["optimizer"].zero_grad()
            loss = state["model"](torch.randn(5, 2, dtype=dtype)).square().mean()
            loss.backward()
            return loss

        for _ in range(2):
            state["optimizer"].step(closure)
            state["scheduler"].step()
        return state["model"].state_dict(), state["optimizer"].state_dict()["state"]

    two_steps(state := new(0))
    gt.save_training(state, tmp_path)
    expected = two_steps(state)
    gt.restore_training(state := new(1), tmp_path)
    torch.testing.assert_close(two_steps(state), expected, rtol=0, atol=0)


def test_a_fused_optimiser_finds_its_moments_in_the_weights_memory_format(tmp_path):
    def new():
        model = gt.initialize(nn.Conv2d(3, 3, 2), 0).to(memory_format=torch.channels_last)
        return {"model": model, "optimizer": torch.optim.Adam(model.parameters(), fused=True)}

    def step(state):
        state["model"](torch.randn(1, 3, 4, 4)).square().sum().backward()
        state["optimizer"].step()
        return state["model"].weight

    step(state := new())
    gt.save_training(state, tmp_path)
    expected = step(state)
    gt.restore_training(state := new(), tmp_path)
    assert torch.equal(step(state), expected)


def test_plain_values_keep_their_types(tmp_path):
    values = {
        "numbers": (None, True, 2**70, float("inf"), 1j, np.float32(0.1), np.int8(3)),
        "texts": ["é\ud800", b"\xff", Path("a/b"), torch.half, torch.device("cpu")],
        "keys": {1: {2}, (3, 4): frozenset([5]), "size": torch.Size([6])},
        "recent": collections.deque([1], maxlen=3),
        "history": collections.defaultdict(list, loss=[1.0]),
        "counts": collections.OrderedDict(b=collections.Counter("aab"), a=0),
        "array": np.arange(6).reshape(2, 3).T,
        "tensors": {"a.b": torch.ones(1), "a": {"b": torch.zeros(1, dtype=torch.complex128)}},
    }
    gt.save_training(values, tmp_path)
    gt.restore_training(restored := dict.fromkeys(values), tmp_path)
    assert repr(restored) == repr(values)
    assert {file.suffix for file in tmp_path.rglob("*")} == {"", ".json", ".safetensors"}


def test_moments_follow_their_parameters_by_name(tmp_path):
    def new(order):
        model = gt.initialize((nn.Linear(2, 2), nn.Linear(2, 2)), 0)
        return {
            "model": model,
            "optimizer": torch.optim.Adam(order(list(model.named_parameters()))),
        }

    saved, restored = new(list), new(reversed)
    saved["model"](torch.ones(2)).sum().backward()
    saved["optimizer"].step()
    gt.save_training(saved, tmp_path)
    gt.restore_training(restored, tmp_path)
    moments = [
        [s["optimizer"].state[p] for p in s["model"].parameters()] for s in (saved, restored)
    ]
    torch.testing.assert_close(*moments, rtol=0, atol=0)
    with pytest.raises(
        gt.CheckpointError, match=r"had model\.0\.weight in group 0, and has it in no"
    ):
        gt.restore_training(new(lambda named: named[1:]), tmp_path)


def test_frozen_weights_unsaved_buffers_and_wrappers(tmp_path):
    spec = nn.Linear(2, 2)
    spec.noise = gt.buffer(2, gt.init.normal(), persistent=False)
    saved, restored = gt.initialize(spec, 0), gt.initialize(spec, 1).requires_grad_(False)
    saved.bias.requires_grad_(False)
    gt.save_training({"model": torch.nn.DataParallel(saved)}, tmp_path)
    gt.restore_training({"model": torch.compile(restored, backend="eager")}, tmp_path)
    assert [one.requires_grad for one in restored.parameters()] == [True, False]
    assert torch.equal(restored.noise, saved.noise)


class Projected(gt.Model):
    def __init__(self):
        super().__init__()
        self.directions = torch.randn(3)
        self.noise = gt.buffer(3, gt.init.normal(), persistent=False)


def test_a_drawn_attribute_must_be_the_one_that_was_saved(tmp_path):
    gt.save_training({"model": (saved := gt.initialize(Projected(), 0))}, tmp_path)
    gt.restore_training({"model": gt.initialize(Projected(), 0)}, tmp_path)
    state = {"model": gt.initialize(Projected(), 1)}
    with pytest.raises(gt.CheckpointError, match="directions is not saved"):
        gt.restore_training(state, tmp_path)
    gt.restore_training(state, tmp_path, ignore=["model.directions"])
    gt.save(state["model"], tmp_path / "again.pt")
    again = gt.load(Projected(), tmp_path / "again.pt", seed=0, ignore=["directions"])
    assert torch.equal(again.noise, saved.noise)


class Fussy:
    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        raise KeyError("count")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: s.pop("scheduler"), "'scheduler' was an object .* is absent now"),
        (lambda s: s.update(best=0.0), r"'best' was absent .* ignore=\['best'\]"),
        (
            lambda s: s["ema"].module[0].double(),
            r"(?s)ema is not the model.*module\.0\.bias: dtype",
        ),
        (lambda s: s.update(optimizer=torch.optim.SGD(s["model"].parameters())), "was AdamW"),
        (lambda s: s.update(scheduler=Fussy()), "scheduler refused its saved state"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(change, cause, tmp_path):
    train(new_run(), 1, tmp_path)
    train(state := new_run(5), 2)
    change(state)

    def everything():
        moments = [one["exp_avg"].tolist() for one in state["optimizer"].state.values()]
        gradient = state["model"][0].weight.grad.tolist()
        return outcome(state), moments, gradient, torch.get_rng_state().tolist()

    before = everything()
    with pytest.raises(gt.CheckpointError, match=cause):
        gt.restore_training(state, tmp_path)
    assert everything() == before


def test_parts_can_be_ignored(tmp_path):
    gt.save_training({"step": 3, "old": 1, "rate": 0.1}, tmp_path)
    state = {"step": 0, "new": 2, "rate": 0.5}
    gt.restore_training(state, tmp_path, ignore=["old", "new", "rate"])
    assert state == {"step": 3, "new": 2, "rate": 0.5}


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"run": {"log": object()}}, r"run\.log is of type object.*vars"),
        ({"rates": {torch.ones(1): 0.1}}, "rates has a key of type Tensor"),
        (
            {"optimizer": torch.optim.SGD(torch.nn.PReLU().parameters())},
            "not in the training state",
        ),
        ({"data": torch.utils.data.DataLoader([1])}, "cannot tell its place"),
        ({"model": nn.Linear(1, 1)}, "initialise it first"),
    ],
)
def test_what_cannot_be_saved_is_refused_before_training_starts(state, cause, tmp_path):
    errors = (gt.CheckpointError, gt.UninitializedError)
    with pytest.raises(errors, match=cause):
        gt.restore_training(state, tmp_path, missing_ok=True)
    with pytest.raises(errors, match=cause):
        gt.save_training(state, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_only_a_first_run_may_find_nothing(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing_ok=True"):
        gt.restore_training({}, tmp_path / "run")
    torch.save({}, tmp_path / "run.pt")
    with pytest.raises(gt.CheckpointError, match=r"not a folder that gt\.save_training wrote"):
        gt.restore_training({}, tmp_path / "run.pt", missing_ok=True)
    gt.save_training({"weight": torch.ones(1)}, tmp_path)
    os.truncate(next(tmp_path.glob("*/*.safetensors")), 9)
    with pytest.raises(gt.CheckpointError, match="missing or truncated"):
        gt.restore_training({"weight": None}, tmp_path, missing_ok=True)
    manifest = tmp_path / "gradtyped-training.json"
    for text in ("{", json.dumps(json.loads(manifest.read_text()) | {"folder": ".."})):
        manifest.write_text(text)
        with pytest.raises(gt.CheckpointError, match="is damaged"):
            gt.restore_training({"weight": None}, tmp_path, missing_ok=True)


@pytest.mark.parametrize("manifest", [None, "{"])
def test_data_that_has_lost_its_manifest_is_never_passed_over_or_deleted(manifest, tmp_path):
    gt.save_training({"step": 9000}, tmp_path)
    path = tmp_path / "gradtyped-training.json"
    lost = path.read_text()
    path.unlink() if manifest is None else path.write_text(manifest)
    with pytest.raises(gt.CheckpointError, match="is damaged" if manifest else "incomplete copy"):
        gt.restore_training({"step": 0}, tmp_path, missing_ok=True)
    for step in range(3):
        gt.save_training({"step": step}, tmp_path)
    assert len(list(tmp_path.glob("*state-*"))) == 2
    path.write_text(lost)
    gt.restore_training(state := {"step": 0}, tmp_path)
    assert state == {"step": 9000}


@pytest.mark.filterwarnings("ignore:'set_vital' is deprecated")
def test_a_released_state_goes_on_as_it_did():
    state = released.new_run(1)
    gt.restore_training(state, released.HERE / "run")
    stream = torch.rand(3)
    found = released.train(state, state["loader"]) | {"stream": stream}
    torch.testing.assert_close(found, load_file(released.HERE / "expected.safetensors"))
    assert state["args"] == {"seed": 7, "out": Path("run")}
    assert gt.load(released.describe(), released.HERE / "run")[1].num_batches_tracked == 2


def test_a_full_disk_leaves_the_old_state_and_other_files(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "full")

    (tmp_path / "state-notes").mkdir()
    gt.save_training({"step": 1}, tmp_path)
    files = set(tmp_path.rglob("*"))
    monkeypatch.setattr(writing, "write_safetensors", full)
    with pytest.raises(OSError, match="full"):
        gt.save_training({"step": 2}, tmp_path)
    assert set(tmp_path.rglob("*")) == files >= {tmp_path / "state-notes"}


def test_load_takes_a_model_from_a_training_state(tmp_path, assert_same):
    gt.save((state := new_run())["model"], tmp_path)
    os.utime(tmp_path / "model.safetensors", (0, 0))
    train(state, 3, tmp_path)
    with pytest.raises(gt.CheckpointError, match=r"gradtyped-training\.json is newer"):
        gt.load(describe(), tmp_path)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(gt.CheckpointError, match="under 'ema', 'model': choose with prefix="):
        gt.load(describe(), tmp_path)
    assert_same(gt.load(describe(), tmp_path, prefix="model"), state["model"])
    assert_same(gt.load(describe(), tmp_path, prefix="ema.module"), state["ema"].module)
