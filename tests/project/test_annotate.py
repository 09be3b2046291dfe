"""`gradtyped annotate`, without a run and with one."""

import ast
import os
import random
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest

HEAD = '''\
"""A café."""
from torch import nn


class Head(nn.Module):  # Kept.
    def __init__(self, d_model, classes):
        super().__init__()
        self.d_model = d_model
        self.out = nn.Linear(d_model, classes)

    def forward(self,   x):
        B, T, C = x.shape
        return self.out(x)
'''
ANNOTATED = HEAD.replace(
    "from torch import nn\n",
    "from typing import TYPE_CHECKING\n\nfrom torch import nn\n\nif TYPE_CHECKING:\n"
    "    from jaxtyping import Float\n    from torch import Tensor\n",
).replace(
    "self,   x):",
    """
        self, x: 'Float[Tensor, "B T {self.d_model}"]'
    ) -> 'Float[Tensor, "B T classes"]':""",
)


def annotated(folder, text, *command):
    folder.write({"net.py": text})
    status, output = folder.run("annotate", "--write", "net.py", *command)
    assert status == 0, output
    return Path("net.py").read_text("utf-8"), output


def recorded(folder, text, *options):
    return annotated(folder, text, *options, "--", sys.executable, "net.py")


def signatures(text):
    """Each on one line, with `Float"a b"` for `'Float[Tensor, "a b"]'`."""
    found = re.findall(r"def (\w+)(\(.*):\n", ast.unparse(ast.parse(text)))
    return {name: re.sub(r"\[[\w.]+, .(.*?).\]", r'"\1"', s).replace("'", "") for name, s in found}


@pytest.mark.parametrize("head", [HEAD, "\ufeff" + HEAD.partition("\n")[2].rstrip()])
def test_the_diff_applies_and_changes_no_file(folder, head):
    folder.write({"net.py": head})
    command = [sys.executable, "-m", "gradtyped", "annotate", "net.py"]
    diff = subprocess.run(command, capture_output=True, check=True).stdout
    assert Path("net.py").read_text("utf-8") == head
    Path("change.diff").write_bytes(diff)
    outside = os.environ | {"GIT_DIR": os.devnull}
    subprocess.run(["git", "apply", "change.diff"], env=outside, check=True)
    assert Path("net.py").read_text("utf-8") == annotated(folder, head)[0] != head


@pytest.mark.parametrize(
    ("encoding", "first", "ending"),
    [("utf-8", "", "\n"), ("utf-8-sig", "", "\r\n"), ("latin-1", "# coding: latin-1\n", "\n")],
)
def test_only_the_signature_and_the_imports_change(folder, encoding, first, ending):
    def saved(text):
        return (first + text).replace("\n", ending).encode(encoding)

    folder.write({"net.py": saved(HEAD)})
    for summary in "Annotated 1 function in 1 file\n", "Nothing to add in 1 source file\n":
        assert folder.run("annotate", "--write", "net.py") == (0, summary)
        assert Path("net.py").read_bytes() == saved(ANNOTATED)


def test_a_bare_tensor_is_refined_and_a_shape_is_kept(folder):
    text, _ = annotated(
        folder,
        "from jaxtyping import Float\nfrom torch import Tensor\n\n"
        "def swap(x: Tensor) -> Tensor:\n    h, w = x.shape\n    return x.permute(1, 0)\n\n"
        'def own(x: Float[Tensor, "a b"]) -> Float[Tensor, "..."]:\n    return x.T\n',
    )
    assert signatures(text) == {
        "swap": '(x: Shaped"h w") -> Shaped"w h"',
        "own": '(x: Float"a b") -> Float"..."',
    }
    assert text.startswith("from jaxtyping import Float, Shaped\n") and "'" not in text


@pytest.mark.parametrize("legacy", ["FloatTensor", "ByteTensor"])
def test_a_class_that_only_cpu_tensors_have_is_not_kept(folder, legacy):
    source = (
        f"import torch\ndef f(x: torch.{legacy}):\n    h, w = x.shape\n    return x.permute(1, 0)\n"
    )
    assert 'Shaped[Tensor, "h w"]' in annotated(folder, source)[0]


@pytest.mark.parametrize("option", ["", ", batch_first=True"])
def test_the_first_axis_is_no_batch_where_time_may_come_first(folder, option):
    source = (
        "from torch import nn\nclass Net(nn.Module):\n    def __init__(self):\n"
        f"        super().__init__()\n        self.rnn = nn.GRU(4, 8{option})\n"
        "    def forward(self, x):\n        _, _, _ = x.shape\n        return self.rnn(x)[0]\n"
    )
    assert ('"batch ' in annotated(folder, source)[0]) == bool(option)


@pytest.mark.parametrize(
    "use",
    [
        "torch.jit.script(net.Head(4, 2))",
        "def export(model): torch.jit.script(prepare(model))",
        "def export(model): torch.jit.script(torch.nn.Sequential(model))",
        "MODELS = {}\ndef build(): return MODELS['head']()\ntorch.jit.script(build())",
        "model = torch.nn.Sequential()\nmodel.append(net.Head(4, 2))\ntorch.jit.script(model)",
        "from torch.jit import script as compiled\nlist(map(compiled, models))",
        "torch.jit.script(torch.load('model.pt'))",
        "class Trainer:\n    def end(self): self.to_torchscript()",
        "from torch import fx\nfx.symbolic_trace(net.Head(4, 2))",
        "from beartype import beartype\nbeartype(net.Head)",
        "import typing\ntyping.get_type_hints(net.Head(4, 2).forward)",
        "import inspect\ndef f(g): inspect.signature(g).return_annotation\nf(net.Head.forward)",
        "import vendor\nvendor.serve(net.Head)",
        "from beartype.claw import beartype_package\nbeartype_package('net')",
    ],
)
def test_what_the_program_may_read_the_annotations_of_is_left_out(folder, use):
    folder.write({"use.py": f"import torch\nimport net\n{use}\n"})
    text, output = annotated(folder, HEAD)
    assert text == HEAD and re.search(r"left out Head.forward: .* line \d of use.py", output)


@pytest.mark.parametrize(
    ("change", "is_written"),
    [
        (("    def forward", "    @torch.no_grad()\n    def forward"), True),
        (("    def forward", "    @own\n    def forward"), True),
        (("    def forward", "    @vendor.typed\n    def forward"), False),
        (("    def forward", "    @gt.checked\n    def forward"), False),
        (("class Head", "@beartype\nclass Head"), False),
        (("(nn.Module)", "(gt.Model)"), False),
        (("(nn.Module)", "(torch.jit.ScriptModule)"), False),
        (("# Kept.", "\n    kinds = isinstance(0, torch.jit.ScriptModule)"), True),
        (("\nclass", "torch.jit.script(nn.Linear(2, 3))\nclass"), True),
        (("\nclass", "@torch.jit.script\ndef twice(x): return 2 * x\nclass"), True),
    ],
)
def test_decorators_and_base_classes_that_may_read_annotations(folder, change, is_written):
    start = "import torch, vendor, gradtyped as gt\nfrom beartype import beartype\n"
    text, output = annotated(folder, f"{start}def own(f): return f\n{HEAD.replace(*change)}")
    assert ("B T" in text, "left out Head.forward" in output) == (is_written, not is_written)


@pytest.mark.parametrize(
    "start",
    [
        "try:\n    import torch\nexcept ImportError:\n    torch = None\n",
        "#!/usr/bin/env python\n",
        "'Text.'; import os; x = (\n1)\n",
        "from __future__ import annotations\nfrom typing import (\n    Any,  # why\n)\n",
        "import typing\nif typing.TYPE_CHECKING:\n    import os\n",
        "from aliases import *\n",
    ],
)
def test_the_program_imports_and_rebinds_nothing_new(folder, start):
    folder.write({"aliases.py": "Tensor = Shaped = 1"})
    body = "def swap(x):\n    h, w = x.shape\n    return x.permute(1, 0)\n"
    text, _ = annotated(folder, start + body)
    assert '"h w"' in text and text.startswith("#!") == start.startswith("#!")
    imported = []
    builtins = {"__import__": lambda name, *_: imported.append(name) or typing}
    if "__future__" not in start and "*" not in start:
        exec(text, {"__builtins__": builtins})
        assert "jaxtyping" not in imported and imported.count("torch") == ("torch" in start)
    assert ("jaxtyping.Shaped[torch.Tensor" in text) == ("*" in start)


@pytest.mark.parametrize(("needs", "is_told"), [("torch", True), ("torch\njaxtyping", False)])
def test_a_project_without_jaxtyping_is_told(folder, needs, is_told):
    folder.write({"requirements.txt": needs})
    assert ("lacks jaxtyping" in annotated(folder, HEAD)[1]) == is_told


@pytest.mark.parametrize("result", ["torch.add(a, b)", "torch.squeeze(a)", "torch.where(b, a, 0)"])
def test_a_result_holds_where_an_axis_is_one(folder, result):
    source = f"import torch\ndef f(a, b):\n    n, m = a.shape\n    return {result}\n"
    assert signatures(annotated(folder, source)[0])["f"] == '(a: Shaped"n m", b)'


NAMED = '''\
from torch import nn

def documented(x):
    """Swaps.

    Args:
        x (Tensor, optional): of shape (frames, bands)
    """
    _, _ = x.shape
    return x.permute(1, 0)

def commented(x):
    _, _ = x.shape
    y = x.permute(1, 0)  # (a, b) -> [joints, steps]
    return y

def nameless(x, y):
    _, _ = x.shape
    return x.permute(1, 0)[1:]

class Swap(nn.Module):
    """Shape:
    - Input: :math:`(rows, bins)`
    """
    def forward(self, x):
        _, _ = x.shape
        return x.permute(1, 0)

class Down(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, stride=2, dilation=2)

    def forward(self, x):
        _, _, _, _ = x.shape
        return self.conv(x)

    def called(self, x):
        _, _, _ = x.shape
        return x.permute(2, 1, 0)

    def calling(self, x):
        bsz, rows, cols = x.size()
        return self.called(x).contiguous()
'''


def test_names_are_those_of_the_text_of_callers_and_the_usual_ones(folder):
    found = signatures(text := annotated(folder, NAMED)[0])
    assert '"bins rows"' in text
    assert found["documented"] == '(x: Shaped"frames bands") -> Shaped"bands frames"'
    assert found["commented"] == '(x: Shaped"steps joints") -> Shaped"joints steps"'
    assert found["nameless"] == "(x, y)"
    assert found["forward"].startswith('(self, x: Float"bsz 3 height width") -> Float"bsz 8 ')
    assert found["called"] == '(self, x: Shaped"bsz rows cols") -> Shaped"cols rows bsz"'


@pytest.mark.parametrize("start", ["", "from jaxtyping import Int\n"])
@pytest.mark.parametrize(("width", "quotes"), [(60, "double"), (79, "single"), (120, "double")])
def test_a_formatted_file_stays_formatted(folder, start, width, quotes):
    ruff = [sys.executable, "-m", pytest.importorskip("ruff").__name__, "format", "--no-cache"]
    draw, source = random.Random(width), f"{start}import torch\n"
    for n in range(40):
        x = draw.choice(["x", "x", "x: torch.Tensor"]) + draw.choice(
            ["", ",", ", k=lambda a, b: 1"]
        )
        a, b = "a" * draw.randrange(2, 14), "b" * draw.randrange(2, 14)
        comment, more = draw.choice(["", "  # why", "  # noqa"]), draw.choice(["", ", x", ", x, x"])
        source += (
            f"def f{n}({x}):{comment}\n    {a}, {b} = x.shape\n    return x.permute(1, 0){more}\n"
        )
    settings = f"line-length = {width}\nformat.quote-style = '{quotes}'"
    folder.write({"net.py": source, "ruff.toml": settings})
    subprocess.run([*ruff, "net.py"], check=True)
    text, output = annotated(folder, Path("net.py").read_text())
    assert subprocess.run([*ruff, "--diff", "net.py"]).returncode == 0
    assert max(len(line.partition("  #")[0]) for line in text.splitlines()) <= width
    assert "Annotated 40 functions" in output or width == 60


def test_nothing_is_written_that_the_checker_would_report(folder):
    folder.write(
        {"use.py": "import torch\nfrom net import Head\nHead(4, 2)(torch.ones(2, 3, 4))\n"}
    )
    annotated(folder, HEAD)
    assert folder.check(".") == []


def test_a_failed_write_leaves_the_file_whole(folder, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    folder.write({"net.py": HEAD})
    monkeypatch.setattr(os, "fsync", refuse)
    status, output = folder.run("annotate", "--write", "net.py")
    assert (status, "left as it is: No space left" in output) == (2, True)
    assert [path.name for path in Path().glob("*net.py*")] == ["net.py"]
    assert Path("net.py").read_text("utf-8") == HEAD


def test_without_a_command_nothing_runs(folder):
    annotated(folder, HEAD + "open('ran', 'w')\n")
    assert not Path("ran").exists()


RUN = """\
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

def project(x, weight):
    return x @ weight

def scale(x):
    return x * 2

def masked(x, mask=None):
    return x if mask is None else x.masked_fill(mask, 0)

class Pairs(Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return torch.zeros(3), torch.tensor(index)

def refused(x):
    raise ValueError

if __name__ == "__main__":
    project(torch.ones(32, 32), torch.ones(32, 32))
    scale(torch.ones(2)), scale(torch.ones(2, 3))
    masked(torch.ones(2, 3)), masked(torch.ones(2, 3), torch.ones(2, 3).bool())
    list(DataLoader(Pairs(), num_workers=1))
    np.save("table.npy", np.ones((5, 7), "float32"))
    table = np.load("table.npy")
    try:
        refused(torch.ones(2))
    except ValueError:
        pass
"""


def test_a_run_gives_ranks_and_dtypes_and_only_the_code_ties_axes(folder):
    text, _ = recorded(folder, RUN)
    assert signatures(text) == {
        "project": '(x: Float"rows inner", weight: Float"inner columns") -> Float"rows columns"',
        "scale": '(x: Float"*shape") -> Float"*shape"',
        "masked": '(x: Float"*shape", mask: Bool"*shape" | None=None) -> Float"*shape"',
        "__len__": "(self)",
        "__getitem__": '(self, index) -> tuple[Float"3", Int""]',
        "refused": "(x)",
    }
    assert 'table = np.load("table.npy")' in text
    assert folder.check(".") == []
    assert recorded(folder, text)[0] == text


def test_a_record_stands_for_a_run(folder):
    folder.write({"net.py": ENDS_BADLY})
    assert folder.run("record", "--", sys.executable, "net.py")[0] == 0
    assert signatures(annotated(folder, ENDS_BADLY)[0])["double"] == DOUBLE


ENDS_BADLY = """\
import time
import numpy as np

def double(x):
    return x * 2

double(np.ones(3))
"""
DOUBLE = '(x: Float64"*shape") -> Float64"*shape"'


@pytest.mark.parametrize(
    ("ending", "options", "told"),
    [
        ("raise SystemExit(3)", [], "failed with exit status 3"),
        ("import os; os.kill(os.getpid(), 9)", [], "was killed by signal 9"),
        ("time.sleep(600)", ["--stop-after", "4"], "was stopped after 4 s"),
    ],
)
def test_a_run_that_does_not_end_well_keeps_what_it_saw(folder, ending, options, told):
    text, output = recorded(folder, f"{ENDS_BADLY}{ending}\n", *options)
    assert f"The command {told}. Until then, recorded 1 function" in output
    assert signatures(text)["double"] == DOUBLE


def test_a_subprocess_is_recorded(folder):
    start = f"import subprocess; subprocess.run([{sys.executable!r}, 'net.py'])"
    text, _ = annotated(folder, ENDS_BADLY, "--", sys.executable, "-c", start)
    assert signatures(text)["double"] == DOUBLE


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--", "no-such-program"], "cannot run no-such-program"),
        (["--", sys.executable, "-c", "pass"], "nothing was recorded"),
        (["--stop-after", "1"], "needs a command"),
        (["--"], "name a command"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause(folder, arguments, cause):
    folder.write({"net.py": HEAD})
    status, output = folder.run("annotate", "--write", "net.py", *arguments)
    assert (status, cause in output) == (2, True)
    assert Path("net.py").read_text("utf-8") == HEAD
