"""Tells `torch.compile` how to treat our own functions."""

from collections.abc import Callable
from typing import TypeVar

from torch._C._dynamo import eval_frame

F = TypeVar("F", bound=Callable[..., object])


def runs_while_tracing(function: F) -> F:
    """`torch.compiler.assume_constant_result`, without its import of the whole compiler."""
    function.__dict__["_dynamo_marked_constant"] = True
    return function


def never_compiled_alone(function: F) -> F:
    """A trace may pass through the function, but after a graph break it runs as plain Python.

    The public `torch.compiler.disable` would forbid the first, and imports the whole compiler.
    """
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function
