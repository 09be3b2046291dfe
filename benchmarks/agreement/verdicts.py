"""Putting one real call to the checker, and judging what it says."""

import enum
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import torch

from gradtyped.checker import api
from gradtyped.checker.interpreter import operations
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, Variadic, plain, split, unknown_dims
from gradtyped.checker.source.loader import search_path_finder
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.run import PathEnded, Run
from gradtyped.checker.values import core as values
from gradtyped.checker.values import tensors
from gradtyped.checker.values.definitions import Autocast, Scope
from gradtyped.types.dtypes import ANY

# These describe code that runs.
NOT_ERRORS = {Code.BROADCAST, Code.RESHAPE, Code.PORTABLE}


class Verdict(enum.IntEnum):
    EXACT = 0
    DATA_DEPENDENT = 1  # Exact apart from one dim.
    INEXACT = 2
    WRONG = 3
    FALSE_ERROR = 4
    FAULT = 5


class Judgement(NamedTuple):
    verdict: Verdict
    detail: str = ""


class Described:
    """A real tensor's five parameters, as they were when a call began."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.shape = tuple(tensor.shape)
        self.dtype = short_name(tensor.dtype)
        self.device = tensor.device.type
        self.layout = short_name(tensor.layout)
        self.grad = tensor.requires_grad

    def __repr__(self) -> str:
        layout = "" if self.layout == "strided" else f" {self.layout}"
        return f"{self.dtype}{list(self.shape)}{layout}{' grad' * self.grad}"


class Call(NamedTuple):
    """`path` is a public dotted name. `Tensor.f` is a method and `Tensor.@f` an attribute."""

    path: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    autocast: Autocast | bool = False

    def __repr__(self) -> str:
        given = [*map(repr, self.arguments), *(f"{k}={v!r}" for k, v in self.keywords.items())]
        return f"{self.path}({', '.join(given)})"


def short_name(value: torch.dtype | torch.layout) -> str:
    return str(value).removeprefix("torch.")


def described(value: Any) -> Any:
    """The value with each tensor in it replaced by its description."""
    if isinstance(value, torch.Tensor):
        return Described(value)
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list):
        return [described(item) for item in value]
    return tuple(map(described, value)) if isinstance(value, tuple) else value


@cache
def _checker() -> tuple[api.Checker, Scope]:
    release = tuple(map(int, torch.__version__.split(".")[:2]))
    checker = api.Checker(search_path_finder([], []), versions={"torch": release}.get)
    return checker, Scope(checker.open("sample", Path("sample.py"), "import torch\n"))


def new_run() -> Run:
    checker, scope = _checker()
    return Run(checker.loader, scope)


def ask(call: Call, blur: Random | None = None) -> tuple[values.Value, list[str], Run]:
    """The checker's result and errors. With `blur`, parts of the arguments are hidden from it."""
    run = new_run()
    run.mode = run.mode._replace(autocast=call.autocast)
    arguments = tuple(as_value(run, item, blur) for item in call.arguments)
    keywords = {key: as_value(run, item, blur) for key, item in call.keywords.items()}
    try:
        if call.path.startswith("Tensor.@"):
            result = operations.attribute(run, "Tensor", arguments[0], call.path.partition("@")[2])
        else:
            result = operations.apply(run, call.path, arguments, keywords)
    except PathEnded:
        result = values.Unknown()
    errors = [f"{f.code}: {f.message}" for f in run.findings if f.code not in NOT_ERRORS]
    return result, errors, run


def judge(call: Call, real: Any, blur: Random | None = None) -> Judgement:
    """How the checker does on a call that real torch answered with `real`."""
    try:
        result, errors, run = ask(call, blur)
    except Exception as fault:
        return Judgement(Verdict.FAULT, f"{call}: {fault!r}")
    if errors:
        return Judgement(Verdict.FALSE_ERROR, f"{call}: {errors[0]}")
    real = described(real)
    verdict = max(compare(run, result, real), default=Verdict.EXACT)
    if verdict is Verdict.EXACT:
        return Judgement(verdict)
    return Judgement(verdict, f"{call} is {real}, not {in_words(run.settled(result))}")


def in_words(value: values.Value) -> str:
    if isinstance(value, tensors.Tensor):
        dtype = "|".join(sorted(value.dtype)) if len(value.dtype) < 4 else "?"
        return f"{dtype}{list(value.shape)} {value.layout} grad={value.grad}"
    items = values.as_items(value)
    return repr(value) if items is None else f"({', '.join(map(in_words, items))})"


def as_value(run: Run, value: Any, blur: Random | None) -> values.Value:
    if blur is not None and blur.random() < 0.15:
        return values.Unknown()
    if isinstance(value, Described):
        shape: Shape = tuple(map(Dim.of, value.shape))
        dtype = frozenset({value.dtype})
        traits = tensors.Traits(tensors.Device(value.device), value.layout, value.grad)
        if blur is not None:
            shape, dtype = _blurred(shape, blur), blur.choice([dtype, dtype, ANY])
        return tensors.Tensor(shape, dtype, traits) if value.dtype in ANY else tensors.Tensor(shape)
    if isinstance(value, tuple | list):
        items = tuple(as_value(run, item, blur) for item in value)
        return items if isinstance(value, tuple) else values.List(run.heap, items)
    if isinstance(value, slice):
        return slice(*(as_value(run, v, blur) for v in (value.start, value.stop, value.step)))
    if isinstance(value, torch.dtype):
        return tensors.DType(frozenset({short_name(value)}) & ANY or ANY)
    if isinstance(value, torch.layout):
        return tensors.Layout(short_name(value))
    if isinstance(value, torch.device):
        return tensors.Device(value.type, value.index)
    return value if values.is_constant(value) else values.Unknown()


def _blurred(shape: Shape, blur: Random) -> Shape:
    start, stop = sorted(blur.randint(0, len(shape)) for _ in range(2))
    hidden = blur.choice([shape[start:stop], unknown_dims(stop - start), (Variadic(),)])
    return (*shape[:start], *hidden, *shape[stop:])


def compare(run: Run, claimed: values.Value, real: Any) -> Iterator[Verdict]:
    claimed = run.settled(claimed)
    if isinstance(claimed, values.Choice):
        options = (max(compare(run, o, real), default=Verdict.EXACT) for o in claimed.options)
        yield max(min(options), Verdict.INEXACT)
    elif isinstance(claimed, values.Unknown):
        is_number = claimed.type is not None and isinstance(real, claimed.type)
        yield Verdict.INEXACT if claimed.type is None else _exact_if(is_number)
    elif isinstance(claimed, tensors.Tensor):
        yield from (
            compare_tensor(claimed, real) if isinstance(real, Described) else [Verdict.WRONG]
        )
    elif isinstance(claimed, Dim) and claimed.constant is None:
        yield Verdict.DATA_DEPENDENT if isinstance(real, int) else Verdict.WRONG
    elif (items := values.as_items(claimed)) is None:
        yield _exact_if(claimed == real)
    elif not isinstance(real, tuple | list):
        yield Verdict.WRONG
    else:
        yield from _compare_items(run, items, real)


def _compare_items(run: Run, items: values.Items, real: Any) -> Iterator[Verdict]:
    match items:
        case (values.Repeat(items=(item,), count=Dim(constant=int(count))),):
            items = (item,) * count
    if not values.is_exact(items):
        yield Verdict.INEXACT
    elif len(items) != len(real):
        yield Verdict.WRONG
    else:
        for item, part in zip(items, real, strict=True):
            yield from compare(run, item, part)


def compare_tensor(claimed: tensors.Tensor, real: Described) -> Iterator[Verdict]:
    before, variadic, after = split(claimed.shape)
    known = len(before) + len(after)
    yield _exact_if(known <= len(real.shape) if variadic else known == len(real.shape))
    front, back = (
        zip(before, real.shape, strict=False),
        zip(after[::-1], real.shape[::-1], strict=False),
    )
    yield _exact_if(all(dim.constant in (None, size) for dim, size in (*front, *back)))
    yield _exact_if(real.dtype in claimed.dtype or claimed.dtype == ANY)
    yield _exact_if(claimed.device.type in (None, real.device))
    yield _exact_if(claimed.layout in (None, real.layout) and claimed.grad in (None, real.grad))
    unknown = sum(dim.constant is None for dim in plain(claimed.shape))
    if variadic or unknown > 1 or len(claimed.dtype) > 1:
        yield Verdict.INEXACT
    elif unknown:
        yield Verdict.DATA_DEPENDENT


def _exact_if(holds: bool) -> Verdict:
    return Verdict.EXACT if holds else Verdict.WRONG
