"""The use that an error names fails at that line in real torch, and runs once it is mended."""

import traceback

import pytest

from gradtyped.checker.api import check_source

HEAD = """\
import enum
import types
from typing import Literal, NamedTuple

import torch
from torch import nn

class Pair(NamedTuple):
    rows: torch.Tensor
    gain: float

class Mode(enum.Enum):
    FAST = 1
    SLOW = 2

class Step:
    def __init__(self, pair: Pair):
        self.pair = pair

class Job:
    def __init__(self, step: Step):
        self.step = step

class LongJob(Job): ...

class Net(nn.Module):
"""
# Each has one mistake: `self.out` takes `2 * WIDTH` features, where it gets `WIDTH`.
MODELS = {
    "tensors that must agree with the first": """
    def __init__(self):
        super().__init__()
        self.mix, self.out = nn.Conv2d(7, 4, 1), nn.Linear(2 * 4, 2)

    def forward(self, x, extra, mask):
        b, c, h, w = x.shape
        if c < 3:
            x = x.repeat(1, 3, 1, 1)
        x = self.mix(torch.cat([x[:, :3], extra], 1))
        x = x.masked_fill(mask.view(b, 1, h, w), 0)
        return self.out(x.mean((2, 3)))
    """,
    "a kernel's size that the code divides": """
    def __init__(self, kernel):
        super().__init__()
        self.mix, self.out = nn.Conv1d(3, 4, kernel, padding=kernel // 2), nn.Linear(2 * 4, 2)

    def forward(self, x):
        b, c, t = x.shape
        return self.out(self.mix(x).mean(2))
    """,
    "an optional input that is needed": """
    def __init__(self):
        super().__init__()
        self.first, self.time, self.out = nn.Linear(3, 4), nn.Linear(6, 4), nn.Linear(2 * 4, 2)

    def forward(self, x, mask=None, steps=None):
        shift = self.time(steps.float())
        return self.out(self.first(x)), shift
    """,
    "layers that are passed in": """
    def __init__(self, body, norm):
        super().__init__()
        self.body, self.norm = body, norm(3)
        self.first, self.out = nn.Linear(3, 4), nn.Linear(2 * 4, 2)

    def forward(self, x):
        return self.out(self.first(self.norm(self.body(x))))
    """,
    "a dict and a config": """
    def __init__(self, config):
        super().__init__()
        self.words, self.out = nn.Embedding(config.words, 4), nn.Linear(2 * 4, 2)

    def forward(self, batch):
        return self.out(self.words(batch["tokens"]))
    """,
    "a named tuple, in a method that a flag guards": """
    def __init__(self, scores=False):
        super().__init__()
        self.first, self.out, self.scores = nn.Linear(3, 4), nn.Linear(2 * 4, 2), scores

    def score(self, pair: Pair):
        if self.scores:
            return self.out(self.first(pair.rows * pair.gain))
        return pair.rows
    """,
    "tensors that only fit together, behind a check of their rank": """
    def __init__(self):
        super().__init__()
        self.mix, self.out = nn.Conv2d(6, 4, 9), nn.Linear(2 * 4, 2)

    def score(self, a, b, c):
        if len(a.shape) not in (4, 5):
            raise TypeError("not an image")
        return self.out(self.mix(torch.cat([a, b, c], 1)).mean((2, 3)))
    """,
    "objects inside objects, and a member of an enum": """
    def __init__(self):
        super().__init__()
        self.first, self.out = nn.Linear(3, 4), nn.Linear(2 * 4, 2)

    def score(self, x, job: Job, mode: Literal[Mode.FAST, Mode.SLOW]):
        assert job.step.pair.gain and mode.name
        return self.out(self.first(x))
    """,
    "defaults that the constructor fails with": """
    def __init__(self, width=4):
        super().__init__()
        self.out = nn.Conv1d(width, 8, 1, groups=2 * 4)

    def forward(self, x):
        return self.out(x)
    """,
    "an option that the constructor fails with": """
    def __init__(self, grouped=False):
        super().__init__()
        self.out = nn.Conv1d(4, 4, 1, groups=2 * 4 if grouped else 1)

    def forward(self, x):
        return self.out(x)
    """,
}


@pytest.mark.parametrize("model", MODELS)
def test_the_use_fails_until_the_code_is_mended(model):
    text = HEAD + MODELS[model].rstrip()
    (error,) = check_source(text)

    def run(source):
        exec(compile(source, "program.py", "exec"), names := {"__name__": __name__})
        eval(str(error.use), names)

    with pytest.raises((RuntimeError, ValueError)) as failure:
        run(text)
    steps = traceback.extract_tb(failure.tb)
    assert [step.lineno for step in steps if step.filename == "program.py"][-1] == error.line
    run(text.replace("2 * 4", "4"))


ANNOTATED = """\
import torch
from jaxtyping import Float

def mean(x: Float[torch.Tensor, "n"]):
    return x.mean()

def count():
    {}
"""


def test_a_callee_s_annotation_is_enforced_for_its_caller():
    (error,) = check_source(ANNOTATED.format("return mean(torch.arange(3))"))
    assert (str(error.use), error.use.breaks) == ("count()", "program:mean")


def test_no_test_is_offered_for_an_annotation_that_nothing_enforces():
    (error,) = check_source(ANNOTATED.format('x: Float[torch.Tensor, "4"] = torch.zeros(3)'))
    assert error.use is None
