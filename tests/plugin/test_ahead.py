import time
from types import SimpleNamespace

import pytest
from gradtyped_mypy.ahead import MIN_FILES, Ahead
from mypy.options import Options

WRONG = "import torch, late\ntorch.ones(2) + torch.ones(3); late.f()\n"


@pytest.fixture
def modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The second process must not import the project's files in place of real modules.
    (tmp_path / "pickle.py").write_text("raise SystemExit(3)")
    found = {"builtins": SimpleNamespace(path="builtins.pyi", is_stub=True)}
    for number in range(MIN_FILES):
        (tmp_path / f"m{number}.py").write_text(WRONG)
        found[f"m{number}"] = SimpleNamespace(path=f"m{number}.py", is_stub=False)
    return found


def test_results_are_used_only_on_the_assumptions_that_they_were_made_on(modules):
    ahead = Ahead.start(modules, Options(), [])
    deadline = time.monotonic() + 60
    while (result := ahead.result("m7", False, modules)) is None and time.monotonic() < deadline:
        time.sleep(0.05)
    assert [(d.line, d.code) for d in result[0]] == [(2, "tensor-shape")]
    assert ahead.result("m7", True, modules) is None
    assert ahead.result("m7", False, {**modules, "late": None}) is None


@pytest.mark.parametrize("missing", ["builtins", "m0"])
def test_no_process_starts_for_a_warm_or_a_small_build(modules, missing):
    del modules[missing]
    assert Ahead.start(modules, Options(), []) is None
