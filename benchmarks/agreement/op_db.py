"""The calls that torch's operator samples stand for, in every public spelling."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from random import Random
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.agreement.verdicts import Call, Judgement, Verdict, ask, described, judge

# Each dtype, and whether its samples require a gradient.
DTYPES = {
    torch.float32: True,
    torch.float64: False,
    torch.complex64: True,
    torch.int64: False,
    torch.bool: False,
}
# In conda-forge's 2.8 a sample of the first aborts the process. In 2.10 the second's need CUDA.
RUNS_FROM = {"mvlgamma": "2.10", "torch._scaled_mm_v2": "2.13"}
ABOUT_SHAPE_OR_DTYPE = re.compile(
    r"size|shape|\bdim|dimension|\d-?D\b|rank|broadcast|element|length|matri|square|type|scalar"
    r"|float|complex|integ|bool|not implemented for",
    re.IGNORECASE,
)


class Form(NamedTuple):
    call: Call
    perform: Callable[[], Any]


class Accepted(NamedTuple):
    call: Call
    perform: Callable[[], Any]
    real: Any

    def judged(self, blur: Random | None = None) -> Judgement:
        found = judge(self.call, self.real, blur)
        if found.verdict is not Verdict.DATA_DEPENDENT:
            return found
        with _DataWatch() as watch:
            self.perform()
        return found._replace(verdict=Verdict.EXACT if watch.saw else Verdict.INEXACT)


def entries() -> dict[str, list[Any]]:
    """The entries of `op_db` by operator name."""
    from torch.testing._internal.common_methods_invocations import op_db

    by_name: dict[str, list[Any]] = {}
    for entry in op_db:
        if torch.__version__ >= RUNS_FROM.get(entry.name, "0"):
            by_name.setdefault(entry.name, []).append(entry)
    return by_name


def accepted(entry: Any, *, most: int | None = None) -> Iterator[Accepted]:
    """Each distinct call that real torch accepts, from `most` samples of each dtype."""
    seen: set[str] = set()
    for sample in _samples(entry, most):
        for call, perform in forms(entry, sample):
            if (key := repr(call)) in seen:
                continue
            seen.add(key)
            try:
                real = perform()
            except Exception:
                continue
            yield Accepted(call, perform, real)


def judgements(entry: Any, blur: Random | None = None) -> Iterator[Judgement]:
    return (call.judged(blur) for call in accepted(entry))


def refusals(entry: Any) -> Iterator[tuple[str, bool]]:
    """Each of the `error_inputs` that is about a shape or a dtype, and whether it is caught."""
    if entry.error_inputs_func is None:
        return
    # The methods around these functions walk the whole stack, which takes minutes under pytest.
    torch.manual_seed(0)
    for bad in entry.error_inputs_func(entry, "cpu"):
        sample = bad.sample_input
        if "out" in sample.kwargs:
            continue
        for call, perform in islice(forms(entry, sample), 1):
            try:
                perform()
            except Exception as error:
                message = str(error).partition("\n")[0]
                if ABOUT_SHAPE_OR_DTYPE.search(message):
                    yield f"{call}: {message}", bool(ask(call)[1])


def _samples(entry: Any, most: int | None) -> Iterator[Any]:
    supported = entry.supported_dtypes("cpu")
    chosen = {dtype: grad for dtype, grad in DTYPES.items() if dtype in supported}
    for dtype, grad in (chosen or dict.fromkeys(supported, False)).items():
        torch.manual_seed(0)
        with warnings.catch_warnings(action="ignore"):
            samples = list(entry.sample_inputs_func(entry, "cpu", dtype, grad))
        if most is not None and len(samples) > most:
            samples = Random(f"{entry.full_name} {dtype}").sample(samples, most)
        yield from samples


def _path(name: str) -> str:
    return f"torch.{name.removeprefix('torch.')}"


def _public(name: str) -> Any:
    return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), torch)


def forms(entry: Any, sample: Any) -> Iterator[Form]:
    arguments, keywords = (sample.input, *sample.args), sample.kwargs

    def form(path: str, perform: Callable[..., Any]) -> Form:
        call = Call(path, described(arguments), described(keywords))
        return Form(call, partial(perform, *arguments, **keywords))

    if entry.op is _public(entry.name):
        yield form(_path(entry.name), entry.op)
    elif (made := _call_inside(entry, arguments, keywords)) is not None:
        yield Form(made, partial(entry.op, *arguments, **keywords))
    for alias in entry.aliases or ():
        yield form(_path(alias.name), alias.op)
    if not isinstance(sample.input, torch.Tensor):
        return
    for name in entry.name, *(alias.name for alias in entry.aliases or ()):
        if callable(method := getattr(torch.Tensor, name, None)) and not name.endswith("_"):
            yield form(f"Tensor.{name}", method)
        if callable(method := getattr(torch.Tensor, f"{name}_", None)):
            yield form(f"Tensor.{name}_", partial(_on_a_copy, method))


def _on_a_copy(
    method: Callable[..., Any], tensor: torch.Tensor, /, *rest: Any, **named: Any
) -> Any:
    return method(tensor.clone(), *rest, **named)


def _call_inside(entry: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Call | None:
    """Some entries wrap their operator, to seed it or to reorder its arguments."""
    with _Recorder(entry.name) as recorder:
        try:
            result = entry.op(*arguments, **keywords)
        except Exception:
            return recorder.failed
    return next((call for call, made in reversed(recorder.calls) if made is result), None)


class _Recorder(TorchFunctionMode):
    def __init__(self, name: str) -> None:
        self.name = name
        self.calls: list[tuple[Call, Any]] = []
        self.failed: Call | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        path = _path(self.name) if func is _public(self.name) else resolve_name(func) or "?.?"
        path = re.sub(r"^torch\.Tensor\.(\w+)\.__get__$", r"Tensor.@\1", path)
        call = Call(
            path.replace("torch.Tensor.", "Tensor."), described(args), described(kwargs or {})
        )
        try:
            self.calls.append((call, func(*args, **kwargs or {})))
        except Exception:
            self.failed = call
            raise
        return self.calls[-1][1]


class _DataWatch(TorchDispatchMode):
    """Sees whether a call runs an operator that torch marks as depending on the data."""

    saw = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tags = torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output
        self.saw |= any(tag in func.tags for tag in tags)
        return func(*args, **kwargs or {})
