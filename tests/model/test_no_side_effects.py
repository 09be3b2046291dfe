"""Using gradtyped changes nothing for the rest of the program."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import gradtyped as gt
from tests.model.released.constructors import Built

PROGRAM = """
import gc, importlib, pkgutil, random, re, sys, types
import numpy as np, torch
import torch._dynamo, torch.distributed.checkpoint, torch.distributed.fsdp

def public(owner):
    return {name: one for name, one in vars(owner).items() if not name.startswith("_")}

# The first optimiser, and torch's own tracing, change torch.
torch.optim.SGD([torch.zeros(1)]).step()
is_public = re.compile("torch([.][a-z][a-z0-9_]*)*").fullmatch
modules = [one for name, one in sys.modules.items() if is_public(name)]
kinds = type, type(torch.Tensor)
classes = {one for module in modules for one in public(module).values() if type(one) in kinds}
attributes = [(owner, type(owner), public(owner)) for owner in (*modules, *classes)]
random.seed(1), np.random.seed(1), torch.manual_seed(1)

def state():
    streams = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2:]
    modes = torch._C._len_torch_dispatch_stack(), torch._C._len_torch_function_stack()
    flags = torch.get_default_dtype(), torch.is_grad_enabled(), gc.isenabled()
    return *streams, torch.get_rng_state().tolist(), sys.getprofile(), sys.gettrace(), modes, flags

before = state()

import gradtyped as gt
for name in gt.__all__:
    getattr(gt, name)
for package in "model", "nn", "sparse", "autograd", "pretrained":
    root = importlib.import_module(f"gradtyped.{package}")
    for found in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
        importlib.import_module(found.name)

class Net(gt.Model):
    def __init__(self, fail=False):
        super().__init__()
        assert sys.getprofile() is None
        self.plain, self.typed = torch.nn.Linear(4, 4), (gt.nn.Linear(4, 4), gt.nn.Dropout())
        self.noise = torch.nn.Buffer(torch.tensor(np.random.default_rng().random(4)).float())
        self.gain = gt.parameter(4, lambda _: torch.rand(4))
        assert not fail

    def forward(self, x: gt.Float[torch.Tensor, "b 4"]) -> gt.Float[torch.Tensor, "b 4"]:
        return self.typed(self.plain(x)) * self.gain + self.noise

try:
    Net(fail=True)
except AssertionError:
    pass
with gt.deferred():
    cell = torch.nn.Linear(4, 4)
spec, x, folder = gt.Stack(Net(), gt.Vector(2, cell)), torch.ones(2, 4), sys.argv[1]
model = gt.initialize(spec, 0)
optimizer = torch.optim.SGD(model.parameters())
gt.forward(model, x, generator=torch.Generator()).sum().backward()
optimizer.step()
gt.check(x, gt.Float[torch.Tensor, "b 4"])
gt.summary(spec, x)
gt.save(model, f"{folder}/model.safetensors")
gt.load(spec, f"{folder}/model.safetensors")
gt.save_training({"model": model, "optimizer": optimizer}, f"{folder}/run")
assert gt.restore_training({"model": model, "optimizer": optimizer}, f"{folder}/run")

assert not (changed := [at for at, one in enumerate(state()) if one != before[at]]), changed
for owner, kind, then in attributes:
    now = public(owner)
    assert type(owner) is kind, owner
    # torch counts its own hooks and cache hits in attributes of classes.
    counters = {name for name in then if isinstance(owner, type) and type(then[name]) is int}
    changed = [name for name in then.keys() - counters if now.get(name) is not then[name]]
    added = [name for name in now.keys() - then if not isinstance(now[name], types.ModuleType)]
    assert not changed + added, (owner, changed, added)
"""


def test_torch_the_profiler_and_the_random_streams_are_as_they_were(tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def draw_by_name(x=None):
    from torch.random import default_generator

    assert default_generator is torch.default_generator
    return torch.randn(2, generator=torch.random.default_generator)


@pytest.mark.parametrize(
    "run",
    [
        lambda f: gt.forward(gt.Function(f), torch.ones(2), generator=torch.Generator()),
        lambda f: gt.initialize(Built(lambda _: gt.parameter(2, f)), 0).part,
        lambda f: gt.initialize(Built(lambda _: torch.nn.Buffer(f(None))), 0).part,
    ],
)
def test_the_default_generator_is_a_generator_meanwhile_too(run):
    assert torch.equal(run(draw_by_name), run(draw_by_name))
    with ThreadPoolExecutor(1) as pool:
        assert run(lambda _: pool.submit(draw_by_name).result()).shape == (2,)
    assert vars(torch.random)["default_generator"] is torch.default_generator


def test_a_forward_that_ends_leaves_another_threads_stream_in_place():
    def keeps_its_state(x):
        thread = threading.Thread(target=quick)
        thread.start()
        thread.join()
        with torch.random.fork_rng():
            first = torch.rand(3)
        return torch.equal(first, torch.rand(3))

    def quick():
        gt.forward(torch.nn.Dropout(), torch.ones(2), generator=torch.Generator())

    assert gt.forward(gt.Function(keeps_its_state), torch.ones(1), generator=torch.Generator())
