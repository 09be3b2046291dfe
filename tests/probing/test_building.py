import re
import sys

import pytest

MODELS = """\
import torch
from torch import nn

mixed = torch.autocast

class Net(nn.Module):
    def __init__(self, width=8, gated=False):
        super().__init__()
        self.gated, self.fc, self.out = gated, nn.Linear(width, 6), nn.Linear(6, 2)

    def forward(self, x):
        h = self.fc(x)
        h = h + torch.ones(6)  # E: device
        return self.out(nn.functional.glu(h) if self.gated else h)  # E: shape

class Fetches(nn.Module):
    def __init__(self):
        super().__init__()
        open("weights.bin", "wb").close()
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        return self.fc(x)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="variations need Linux")
def test_models_are_built_from_the_checkers_uses_and_write_nothing(probed):
    run = probed({"models.py": MODELS}, "--python", sys.executable, "--table", "models.py")
    assert run.found == run.expected, run.notes
    assert "skipped Fetches.forward: it would write a file" in run.notes
    row = next(line for line in run.notes.splitlines() if line.startswith("Net "))
    assert re.split("  +", row)[3:5] == ["not tried", "works"]  # The file names only autocast.
    assert sorted(path.name for path in run.folder.iterdir()) == [".git", "models.py"]
