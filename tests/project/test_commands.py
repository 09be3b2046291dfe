"""What the command line says of what it did not check, and what it refuses."""

import io
import random
import sys
from pathlib import Path

import pytest

from gradtyped.checker.api import Project

WRONG = "import torch\ntorch.ones(2) + torch.ones(3)\n"
MODELS = """\
from jaxtyping import Float
from torch import Tensor, nn
from vendor import fused
class Known(nn.Module):
    def forward(self, x: Float[Tensor, "b 4"]):
        return x.sum(1)
class Lost(nn.Module):
    def forward(self, x: Float[Tensor, "b 4"]):
        return fused(x)
class Abstract(nn.Module):
    def forward(self, x):
        raise NotImplementedError
"""


def test_the_summary_says_how_much_was_known(folder):
    folder.write({"models.py": MODELS})
    assert folder.run("check") == (
        0,
        "Knew the shapes in 1 of 2 tensor statements (50%), and followed 1 of 2 forward methods\n"
        "Success: no issues found in 1 source file\n",
    )


def test_an_import_that_cannot_be_parsed_is_named_once(folder):
    folder.write({"a.py": "from b import f\nf()\n", "b.py": "from c import f\n", "c.py": "\nf f\n"})
    status, output = folder.run("check", "a.py")
    assert status == 0 and output.startswith("c.py:2: note: this is imported but cannot be read")
    assert output.endswith("Found 0 errors in 0 files (checked 1 source file, could not read 1)\n")
    status, output = folder.run("check")
    assert status == 2 and output.count("c.py") == 1


def test_a_source_behind_a_stub_is_named_and_can_be_asked_for(folder):
    folder.write({"a.py": WRONG, "a.pyi": "", "b.py": ""})
    assert folder.run("check")[1].startswith("a.py: note: not checked: as for mypy, a.pyi stands")
    assert "not checked" not in folder.run("check", ".", "a.py")[1]
    assert folder.run("check", "a.py")[0] == 1


def test_a_named_file_must_be_python(folder):
    folder.write({"config.yaml": "a: 1\n", "train": f"#!/usr/bin/env python3\n{WRONG}"})
    for command in "check", "explain", "coverage":
        assert folder.run(command, "config.yaml") == (
            2,
            "gradtyped: error: config.yaml is neither a Python file nor a notebook\n",
        )
    assert folder.run("check", "train")[0] == 1


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("pyproject.toml", "[tool.mypy.overrides]\nmodule='a'", "needs double brackets"),
        ("pyproject.toml", "[[tool.mypy.overrides]]\nignore_errors=true", "has no 'module'"),
        ("pyproject.toml", "[[tool.mypy.overrides]]\nmodule=3", "module must be a string"),
        ("pyproject.toml", "[[tool.mypy.overrides]]\nmodule='a*'", "'a*' is no module name"),
        ("pyproject.toml", "tool.mypy.overrides=[{module='a',x=1},{module='a',x=2}]", "differ in"),
        ("pyproject.toml", "tool.mypy=3", "[tool.mypy] must be a table"),
        ("pyproject.toml", "tool.mypy.exclude='*.py'", "regular expressions, and '*.py' is none"),
        ("pyproject.toml", "tool.mypy.files='src'", "'files' names src, which is not in"),
        ("pyproject.toml", "tool.mypy.disable_error_code=true", "must be a string or a list"),
        ("pyproject.toml", "tool.gradtyped.entries=[3]", "'entries' must be a list of MODULE:"),
        ("pyproject.toml", "tool.gradtyped.entries=['a.Net()']", "is not MODULE:EXPRESSION"),
        ("pyproject.toml", "tool.gradtyped.entries=['a:Net(']", "'(' was never closed"),
        ("pyproject.toml", "tool.gradtyped.entries=['b:Net()']", "b, which cannot be found"),
        ("mypy.ini", "[mypy]\nignore_errors = maybe", "must be true or false, not 'maybe'"),
        ("mypy.ini", "[mypy]\ndisable_error_code = tensor-shapes", "no error code 'tensor-shapes'"),
        ("mypy.ini", "[mypy]\npython_executable = no/python", "no/python does not exist"),
        ("mypy.ini", "files = src", "no section headers"),
    ],
)
def test_malformed_settings_are_refused_with_the_cause(folder, file, text, cause):
    folder.write({"a.py": WRONG, file: text})
    status, output = folder.run("check")
    assert status == 2 and output.startswith("gradtyped: error: ") and cause in output


def test_entries_come_from_the_settings_and_the_command_line(folder):
    settings = "[tool.gradtyped]\nentries = ['pkg.model: Net()(x[:2])']\n"
    folder.write({"pyproject.toml": settings, "src/pkg/model.py": "", "exp/net.py": "f = g = int"})
    assert Project(entries=["net:f()"]).entries == [
        (Path("src/pkg/model.py"), "pkg.model", "Net()(x[:2])"),
        (Path("exp/net.py"), "net", "f()"),
    ]
    for command in "check", "explain":
        assert folder.run(command, "exp/net.py", "--entry", "net:f()", "--entry", "net:g()")[0] == 0
        status, output = folder.run(command, "exp/net.py", "--entry", "nett:f()")
        assert status == 2 and "the module nett, which cannot be found" in output


def test_the_version_of_a_package_is_that_of_the_projects_environment(folder):
    site = "env/lib/python3.12/site-packages"
    names = "torch-2.8.0+cpu", "torchvision-0.23.0a0+abc", "Some_Name-1.0", "two-1.0", "two-2.0"
    folder.write({f"{site}/{name}.dist-info/METADATA": "" for name in names} | {"a.py": ""})
    loader = Project(python="env").open(Path("a.py")).checker.loader
    wanted = "torch", "torchvision", "some-name", "two", "numpy"
    assert list(map(loader.version_of, wanted)) == [(2, 8, 0), (0, 23, 0), (1, 0), None, None]
    status, output = folder.run("check", "--python", ".git")
    assert status == 2 and "found no site-packages for .git" in output


def test_a_message_that_the_output_cannot_encode_is_escaped(folder, monkeypatch):
    folder.write({"a.py": "import torch\né = torch.ones(2)\né + torch.ones(3)\n"})
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "ascii"))
        assert folder.run("check")[0] == 1
    assert rb"`\xe9 + torch.ones(3)`" in output.detach().getvalue()


def test_github_paths_start_at_the_repository(folder, monkeypatch):
    folder.write({"services/model/a.py": WRONG})
    monkeypatch.chdir("services")
    for path in "model", str(folder.root):
        output = folder.run("check", "--output=github", path)[1]
        assert output.startswith("::error file=services/model/a.py,line=2,")


def test_the_order_of_files_never_changes_the_output(folder):
    layer = (
        "from torch import nn\n"
        "class Net(nn.Module):\n"
        "    def __init__(self, d={0}):\n"
        "        super().__init__()\n"
        "        self.fc = nn.Linear(d, {1})\n"
        "    def forward(self, x):\n"
        "        return self.fc(x)\n"
    )
    user = "import torch\nfrom {0} import Net\nNet()(torch.ones(2, {1})) @ torch.ones({2})\n"
    draw, files = random.Random(0), {"broken.py": "f f\n"}
    for where in "", "exp1/":
        files[f"{where}model.py"] = layer.format(*draw.choices([4, 5], k=2))
        for name in "train", "test":
            module = draw.choice(["model", "model", "exp1.model"])
            files[f"{where}{name}.py"] = user.format(module, *draw.choices([4, 5], k=2))
    folder.write(files)
    paths = [*files, "exp1", "./exp1/../train.py"]
    outputs = {folder.run("check", *draw.sample(paths, len(paths))) for _ in range(3)}
    assert len(outputs) == 1 and outputs.pop()[1].count("[tensor-shape]") > 2

    # The command sorts its files. An editor and mypy take them in any order.
    def results():
        project, names = Project(), draw.sample([*files][1:], len(files) - 1)
        return {name: project.open(Path(name)).diagnostics() for name in names}

    assert results() == results()
