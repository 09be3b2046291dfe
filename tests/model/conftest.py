import pytest
import torch

import gradtyped as gt
from gradtyped import nn


@pytest.fixture
def mlp():
    return gt.Stack(gt.Named("body", nn.Linear(4, 8)), nn.ReLU(), gt.Named("head", nn.Linear(8, 2)))


@pytest.fixture
def assert_same():
    def check(first, second):
        first, second = first.state_dict(), second.state_dict()
        assert list(first) == list(second)
        torch.testing.assert_close(first, second, rtol=0, atol=0)

    return check
