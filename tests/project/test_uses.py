"""Where a project's code is meant to run, and the tests that `--reproduce` writes."""

import json
import subprocess
import sys

import pytest

MODEL = """\
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, wide=False):
        super().__init__()
        self.first = nn.Linear(4, 16 if wide else 8)
        self.out = nn.Linear(8, 2)

    def forward(self, x):
        b, t, _ = x.shape
        x = self.first(x) + torch.ones(t, 1)
        return self.out(x)
"""
MOVED = MODEL.replace("ones(t, 1)", "ones(t, 1, device=x.device)")
SINGLE = MOVED.replace("16 if wide else 8", "8")
MENDED = SINGLE.replace("device=x.device", "device=x.device, dtype=x.dtype")
SIBLING = "import pack.sizes\n"
FACES = """\
import dataclasses, pathlib, torch
from jaxtyping import Float, Int

@dataclasses.dataclass
class Mesh:
    faces: Float[torch.Tensor, "n"]

def count() -> Float[torch.Tensor, "3"]:
    return torch.arange(3)

def mesh(log: pathlib.Path):
    log.touch()
    count()
    return Mesh(torch.arange(4))

class Shift(torch.nn.Module):
    def forward(self, x):
        return x.cuda() + x
"""


def errors(folder, model, settings=""):
    folder.write({"model.py": model, "pyproject.toml": f"[tool.gradtyped]\n{settings}\n"})
    return [(error["line"], error["code"]) for error in folder.check()]


def test_devices_and_options_are_tried_by_default(folder):
    assert errors(folder, MODEL) == [(12, "tensor-device"), (13, "tensor-shape")]


def test_a_project_for_the_cpu_alone(folder):
    assert errors(folder, MODEL, 'devices = ["cpu"]') == [(13, "tensor-shape")]


@pytest.mark.parametrize(
    ("precisions", "found"),
    [("", []), ('precisions = ["autocast"]', []), ('precisions = ["bfloat16"]', [13])],
)
def test_precisions_are_tried_where_they_are_asked_for(folder, precisions, found):
    assert errors(folder, SINGLE, precisions) == [(line, "tensor-dtype") for line in found]
    assert errors(folder, MENDED, precisions) == []


def test_a_setting_with_an_unknown_value_is_refused(folder):
    folder.write({"model.py": MODEL, "pyproject.toml": '[tool.gradtyped]\ndevices = ["gpu"]\n'})
    status, output = folder.run("check")
    assert status == 2
    assert all(word in output for word in ("devices", "cpu", "cuda"))


@pytest.mark.parametrize(
    ("model", "verdicts"),
    [
        (MODEL, "works fails fails works works fails"),
        (SINGLE, "works works fails works works none"),
        (MENDED, "works works works works works none"),
    ],
)
def test_the_table_of_models(folder, model, verdicts):
    folder.write({"model.py": model})
    (row,) = json.loads(folder.run("coverage", "--output=json")[1])["models"]
    columns = "defaults", "gpu", "bfloat16", "autocast", "batch of one", "options"
    assert [row[column]["verdict"] for column in columns] == verdicts.split()


def test_a_preset_is_checked_wherever_it_stands_in_its_file(folder):
    block = (
        "from torch import nn\nclass Net(nn.Module):\n"
        "    def __init__(self, a, b):\n        super().__init__()\n"
        "        self.first, self.out = nn.Linear(4, a), nn.Linear(b, 2)\n"
        "    def forward(self, x):\n        return self.out(self.first(x))\n"
    )
    presets = "".join(f"def net{n}():\n    return Net({n}, {n})\n" for n in range(8, 20))
    found = errors(folder, f"{block}{presets}def last():\n    return Net(32, 16)\n")
    assert found == [(7, "tensor-shape")]


def test_reproductions_fail_until_the_code_is_mended(folder):
    script = (
        "import argparse, torch\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--wide', action='store_true')\nargs = parser.parse_args()\n"
        "torch.nn.Linear(8, 2)(torch.zeros(16 if args.wide else 8))\n"
    )

    def outcome():
        command = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=no", "regressions"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.stdout.splitlines()[-1].partition(" in ")[0].removesuffix(", 1 warning")

    folder.write({"pack/sizes.py": "", "pack/model.py": SIBLING + MODEL, "train.py": script})
    folder.write({"pack/faces.py": FACES})
    assert folder.run("check", "--reproduce", "regressions")[0] == 1
    assert outcome() == "6 failed"
    folder.write(
        {"pack/faces.py": FACES.replace("faces: Float", "faces: Int").replace("x.cuda()", "x")}
    )
    folder.write({"pack/model.py": SIBLING + MENDED, "train.py": script.replace("16", "8")})
    assert outcome() == "1 failed, 5 passed"  # The result of `count` is still wrong.


def test_a_reproduction_that_was_edited_is_kept(folder):
    folder.write({"model.py": MOVED})
    folder.run("check", "--reproduce", "regressions", "model.py")
    (test,) = (folder.root / "regressions").iterdir()
    test.write_text("# mine\n")
    folder.run("check", "--reproduce", "regressions", "model.py")
    assert test.read_text() == "# mine\n"


PADDING = """\
import torch

def _tail(x):
    return torch.cat((x, torch.zeros(2, 3)))

def pad(x):
    return _tail(x)
"""
CALLER = "from torch import nn\nfrom pack.padding import pad\n\nclass Net(nn.Module):\n"
BY_MODULE = CALLER.replace("pack.padding import pad", "pack import padding")
BY_MODULE += "    def forward(self, x):\n        return padding.pad(x.relu())\n"


@pytest.mark.parametrize(
    ("others", "is_meant"),
    [
        ({}, False),
        ({"pack/__init__.py": "from pack.padding import pad\n"}, True),
        ({"test_pad.py": "from pack.padding import pad\n\ndef test_it(x):\n    pad(x)\n"}, True),
        ({"net.py": f"{CALLER}    def forward(self, x):\n        return pad(x.relu())\n"}, True),
        ({"net.py": BY_MODULE}, True),
        ({"net.py": f"{CALLER}    def forward(self, x):\n        return pad(x.cpu())\n"}, False),
        ({"net.py": f"{CALLER}    def __init__(self, x):\n        self.x = pad(x)\n"}, False),
    ],
)
def test_a_function_takes_its_devices_from_the_project(folder, others, is_meant):
    folder.write({"pack/__init__.py": "", "pack/padding.py": PADDING, **others})
    found = [(error["file"], error["line"], error["code"]) for error in folder.check()]
    assert found == [("pack/padding.py", 4, "tensor-device")] * is_meant


FIXTURES = """\
import pytest
from torch import nn

@pytest.fixture
def layer(width):
    yield nn.Linear(width, 2)
"""
ON_THE_CPU = """\
import torch

def test_it(x: torch.Tensor, {}):
    torch.ones(3, device=x.device) + torch.ones(3)
"""


@pytest.mark.parametrize(("other", "lines"), [("size", []), ("device", [4])])
def test_a_tests_fixtures_move_only_if_it_takes_a_device(folder, other, lines):
    folder.write({"test_it.py": ON_THE_CPU.format(other)})
    assert [error["line"] for error in folder.check()] == lines


PARAMETRIZED = """\
import pytest
import torch

@pytest.mark.parametrize("width", [4, pytest.param(5, marks=pytest.mark.xfail), 6, {last}])
def test_layer(layer, width):
    if width == 6:
        pytest.skip("too wide")
    layer(torch.ones(3, 4))
"""


@pytest.mark.parametrize(("last", "lines"), [(4, []), (7, [8])])
def test_a_test_is_given_its_parameters_and_fixtures(folder, last, lines):
    folder.write({"conftest.py": FIXTURES, "test_layer.py": PARAMETRIZED.format(last=last)})
    assert [error["line"] for error in folder.check()] == lines


HEADED = """\
from torch import nn

class Headed(nn.Module):
    def __init__(self, body, width):
        super().__init__()
        self.body, self.head = body, nn.Linear(width, 2)

    def forward(self, x):
        return self.head(self.body(x))
"""
BUILDING = "from torch import nn\nfrom net import Headed\n\nHeaded(nn.Linear(3, 5), 4)\n"


@pytest.mark.parametrize(("name", "lines"), [("build.py", [4]), ("test_build.py", [])])
def test_layers_that_a_test_hands_in_need_only_serve_its_calls(folder, name, lines):
    folder.write({"net.py": HEADED, name: BUILDING})
    assert [error["line"] for error in folder.check()] == lines


WRAPPER = """\
from torch import nn

class Wrapper(nn.Module):
    def __init__(self, measure):
        super().__init__()
        self.measure = measure

    def forward(self, x):
        distances = self.measure(x)
        assert distances.ndim == 2
        return distances.mean()
"""
REFUSED = """\
import pytest, torch
from net import Wrapper

def flat(x):
    return torch.randn(3)

def test_it():
    wrapper = Wrapper(flat)
    with pytest.raises(AssertionError):
        wrapper(torch.ones(3, 3))
"""


def test_a_function_that_a_test_hands_in_may_be_meant_to_fail(folder):
    folder.write({"net.py": WRAPPER, "test_net.py": REFUSED})
    assert folder.check() == []


OWN_COPY = """\
import torch
from torch_geometric.nn.conv.message_passing import MessagePassing

class Layer(MessagePassing):
    def forward(self, x, edges):
        return self.propagate(edges, x=x)

Layer()(torch.ones(4, 3), torch.tensor([[0, 1], [1, 2]])).permute(0, 1, 2)
"""


@pytest.mark.parametrize(("version", "lines"), [("1.3.0", []), ("2.8.0", [8])])
def test_an_own_copy_of_another_release_is_read_as_it_is(folder, version, lines):
    base = "import torch\n\nclass MessagePassing(torch.nn.Module): ...\n"
    files = {"__init__.py": f'__version__ = "{version}"\n', "nn/conv/message_passing.py": base}
    files |= {"nn/__init__.py": "", "nn/conv/__init__.py": ""}
    folder.write({"run.py": OWN_COPY} | {f"torch_geometric/{n}": t for n, t in files.items()})
    assert [error["line"] for error in folder.check()] == lines


def test_a_layer_is_tried_as_its_model_uses_it(folder):
    model = (
        "from torch import nn\n"
        "class Block(nn.Module):\n"
        "    def __init__(self, options):\n        super().__init__()\n"
        "        self.conv = nn.Conv1d(**options)\n"
        "    def forward(self, x):\n        return self.conv(x)\n"
        "class Net(nn.Module):\n"
        "    def __init__(self):\n        super().__init__()\n"
        "        self.block = Block(dict(in_channels=3, out_channels=4, kernel_size=1))\n"
        "    def forward(self, x):\n        return self.block(x)\n"
    )
    folder.write({"model.py": model})
    block, _ = json.loads(folder.run("coverage", "--output=json")[1])["models"]
    assert block["gpu"]["verdict"] == "works"
    assert block["gpu"]["uses"][0].startswith("Block({'in_channels': 3,")
