"""A function that a watched run saves with its code works in any later run."""

import subprocess
import sys

import pytest

from gradtyped.cli.main import main

SAVES = """\
import marshal, pathlib
import cloudpickle
import numpy as np

def share(x):
    total = x.sum(-1, keepdims=True)
    return x / total

def rows(x):
    yield from x

class Scale:
    def apply(self, x):
        return (lambda: 2 * x)()

share(np.ones((2, 3)))
saved = share, rows, Scale, marshal.dumps(share.__code__)
pathlib.Path("saved.pkl").write_bytes(cloudpickle.dumps(saved))
"""
LOADS = """\
import marshal, pathlib, pickle, types
import numpy as np

def own(x):
    return x

share, rows, Scale, code = pickle.loads(pathlib.Path("saved.pkl").read_bytes())
x = np.ones((1, 2))
print(share(x), *rows(x), Scale().apply(x), types.FunctionType(marshal.loads(code), {})(x))
own(np.ones(3))
"""


@pytest.fixture
def saved(tmp_path, monkeypatch):
    pytest.importorskip("cloudpickle")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "saves.py").write_text(SAVES)
    (tmp_path / "loads.py").write_text(LOADS)
    assert main(["annotate", "saves.py", "--", sys.executable, "saves.py"]) == 0


def test_it_works_in_a_plain_run_and_is_not_taken_for_another_in_a_watched_one(saved, capfd):
    later = subprocess.run([sys.executable, "loads.py"], capture_output=True, text=True)
    assert later.stdout == "[[0.5 0.5]] [1. 1.] [[2. 2.]] [[0.5 0.5]]\n", later.stderr
    capfd.readouterr()
    assert main(["annotate", "loads.py", "--", sys.executable, "loads.py"]) == 0
    assert "Recorded 1 function" in capfd.readouterr().err
