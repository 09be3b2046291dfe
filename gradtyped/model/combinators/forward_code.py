"""What the code of a layer's `forward` does with keywords."""

import dis
import inspect
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Any

from torch.nn import Module

from gradtyped.model.compiling import constant_result


@constant_result
def gives_keyword(cls: type[Module], name: str) -> bool:
    """Whether it makes a call with `name=` itself, and so has a value of its own for it."""
    return name in _keywords(cls.forward)


@constant_result
def drops_keywords(cls: type[Module]) -> bool:
    """Whether it takes `**kwargs`, and never looks at them."""
    return _drops_keywords(cls.forward)


@constant_result
def looks_up(cls: type[Module], name: str) -> bool:
    """Whether it takes this keyword out of its `**kwargs`, as in `kwargs.get("mask")`."""
    return name in _looked_up(cls.forward)


@lru_cache(maxsize=1024)
def _looked_up(forward: Callable[..., Any]) -> frozenset[str]:
    code = _code(forward)
    name = None if code is None else inspect.getargs(code).varkw
    if code is None or name is None:
        return frozenset()
    steps = [step for step in dis.get_instructions(code) if step.argval not in ("get", "pop")]
    return frozenset(
        key.argval
        for table, key in pairwise(steps)
        if _operands(table)[-1:] == (name,)
        and key.opname == "LOAD_CONST"
        and isinstance(key.argval, str)
    )


@lru_cache(maxsize=1024)
def _keywords(forward: Callable[..., Any]) -> frozenset[str]:
    code = _code(forward)
    return frozenset(() if code is None else _strings(code))


def _strings(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType | tuple):
        for inner in constant if isinstance(constant, tuple) else constant.co_consts:
            yield from _strings(inner)


@lru_cache(maxsize=1024)
def _drops_keywords(forward: Callable[..., Any]) -> bool:
    code = _code(forward)
    name = None if code is None else inspect.getargs(code).varkw
    if code is None or name is None:
        return False
    return not any(name in _operands(step) for step in dis.get_instructions(code))


def _operands(step: dis.Instruction) -> tuple[object, ...]:
    """Newer Pythons load two variables with one instruction."""
    return step.argval if type(step.argval) is tuple else (step.argval,)


def _code(forward: Callable[..., Any]) -> CodeType | None:
    return getattr(inspect.unwrap(forward), "__code__", None)
