"""An error stands at the deepest line of the project that is at fault."""

import json

import pytest

MODEL = """\
import torch

def pooled(x, groups):
    flat = x.flatten(1)
    return flat @ torch.ones(groups * 6, 2)
"""
TRAIN = "import torch\nfrom lib.model import pooled\n\npooled(torch.ones(2, 3, 5), 3)\n"
FILES = {"lib/__init__.py": "", "lib/model.py": MODEL, "train.py": TRAIN}
DEEP, AT_THE_CALL = [("lib/model.py", 5)], [("train.py", 4)]


def places(folder, *arguments):
    return [(error["file"], error["line"]) for error in folder.check(*arguments)]


def test_one_error_at_the_line_however_many_files_reach_it(folder):
    folder.write(FILES | {"a_test.py": TRAIN})
    for _ in "cold", "cached":
        status, output = folder.run("check")
        assert status == 1
        assert (
            "lib/model.py:5: note: as reached from pooled(torch.ones(2, 3, 5), 3) at a_" in output
        )
        assert "Found 1 error in 1 file (checked 4 source files)" in output
    assert places(folder, "train.py") == DEEP
    (result,) = json.loads(folder.run("check", "--output=sarif")[1])["runs"][0]["results"]
    files = [*result["locations"], result["relatedLocations"][-1]]
    uris = [file["physicalLocation"]["artifactLocation"]["uri"] for file in files]
    assert uris == ["lib/model.py", "a_test.py"]
    folder.write({"lib/model.py": MODEL + "pooled(torch.ones(2, 2, 2), 1)\n"})
    assert places(folder) == DEEP


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({"lib/model.py": MODEL[:-1] + "  # type: ignore[tensor-shape]\n"}, []),
        ({"lib/model.py": MODEL[:-1] + "  # type: ignore[tensor-dtype]\n"}, DEEP),
        ({"train.py": TRAIN[:-1] + "  # type: ignore\n"}, []),
        ({"mypy.ini": "[mypy]\nexclude = lib/\n"}, AT_THE_CALL),
        ({"mypy.ini": "[mypy]\n[mypy-lib.*]\nignore_errors = True\n"}, AT_THE_CALL),
        ({"lib/model.py": MODEL.replace("x.flatten(1)", "x")}, AT_THE_CALL),
    ],
)
def test_comments_and_settings_and_a_caller_at_fault(folder, changed, expected):
    folder.write(FILES)
    assert places(folder) == DEEP
    folder.write(changed)
    assert places(folder) == expected


def test_a_model_that_fails_at_the_sizes_of_another_file(folder):
    model = (
        "from torch import nn\nclass Net(nn.Module):\n    def __init__(self, wide=8):\n"
        "        super().__init__()\n        self.a, self.b = nn.Linear(4, wide), nn.Linear(8, 2)\n"
        "    def forward(self, x):\n        return self.b(self.a(x))\n"
    )
    folder.write({"model.py": model, "train.py": "from model import Net\nnet = Net(16)\n"})
    assert places(folder) == [("model.py", 7)]
    folder.write({"train.py": "from model import Net\n"})
    assert places(folder, "--entry", "train:Net(16)(torch.ones(2, 4))") == [("model.py", 7)]


def test_the_baseline_keeps_what_only_an_unchecked_file_finds(folder):
    folder.write(FILES)
    folder.run("check", "--write-baseline", "old.jsonl")
    assert "no longer" not in folder.run("check", "--baseline", "old.jsonl", "lib")[1]
    folder.run("check", "--write-baseline", "old.jsonl", "lib")
    folder.write({"other.py": TRAIN})
    assert places(folder, "--baseline", "old.jsonl") == []
    assert places(folder, "--baseline", "old.jsonl", "other.py") == []
    folder.write({"lib/model.py": MODEL.replace("* 6", "* 5")})
    assert "1 old error no longer" in folder.run("check", "--baseline", "old.jsonl")[1]


def test_its_reproduction_makes_the_call(folder):
    folder.write(FILES)
    folder.run("check", "--reproduce", "regressions")
    (test,) = (folder.root / "regressions").iterdir()
    assert "test for lib/model.py:5," in test.read_text()
    assert "run_module('train'" in test.read_text()
