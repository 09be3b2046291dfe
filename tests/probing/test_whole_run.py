import sys

import pytest

from gradtyped.cli.main import main

TESTS = """\
import unittest
import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"

def fetched(x):
    try:
        return x.numpy()
    except TypeError:
        return x.cpu().numpy()

class Tests(unittest.TestCase):
    def test_the_batch_stays_behind(self):
        x = torch.ones(2, 2)
        x.to(device)
        nn.Linear(2, 2).to(device)(x)  # E: device

    def test_half_precision(self):
        x = torch.ones(2, 2, device=device)
        with torch.autocast(device):
            x[x > 0] = (x @ x).flatten()  # E: dtype

    def test_what_is_caught(self):
        x = torch.ones(2, device=device)
        fetched(x)
        with self.assertRaises(RuntimeError):
            x + torch.ones(2)
        self.assertRaises(TypeError, x.numpy)

    def test_what_is_not_simulated(self):
        torch.cuda.CUDAGraph()

unittest.main(exit=False)
try:
    torch.ones(2, device=device).numpy()  # E: device
except TypeError as error:
    raise ValueError("no plot") from error
"""


def test_failures_that_end_a_test_or_the_program_are_reported(probed):
    run = probed({"main.py": TESTS}, "--gpu", "--", sys.executable, "main.py")
    assert run.found == run.expected, run.notes
    assert run.status == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--"], "name a command"),
        (["--gpu"], "name a command"),
        (["--gpu", "--", "no-such-program"], "cannot run no-such-program"),
        (["--gpu", "--", sys.executable, "-c", "pass"], "had not imported torch"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause(tmp_path, monkeypatch, capfd, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").touch()
    assert main(["probe", *arguments]) == 2
    assert cause in capfd.readouterr().err
