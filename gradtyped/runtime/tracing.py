"""Lets set-up work happen in the middle of a `torch.compile` trace."""

from collections.abc import Callable
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., object])


def runs_while_tracing(function: F) -> F:
    """`torch.compiler.assume_constant_result`, without its import of the whole compiler."""
    function.__dict__["_dynamo_marked_constant"] = True
    return function
