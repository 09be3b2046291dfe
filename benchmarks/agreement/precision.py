"""torch's operator samples in half precision and under autocast.

Without a GPU, fake tensors go through CUDA's real autocast, and the samples' tables say which
kernels CUDA has.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_map_only

from benchmarks.agreement import op_db
from benchmarks.agreement.verdicts import Call, Judgement, judge, short_name
from gradtyped.checker.values.definitions import Autocast

LOWERED = {"cpu": torch.bfloat16, "cuda": torch.float16}
# Their fake kernels do not look at dtypes as the real ones do.
_MIXED_ONLY_WHEN_FAKE = frozenset(
    {"complex", "heaviside", "index_add", "index_copy", "index_reduce", "normal", "polar", "put"}
)


def autocast_judgements(entry: Any, device: str, most: int) -> Iterator[Judgement]:
    """Each call that works with all its floats single, all half, or only the first half."""
    mode = Autocast(device, frozenset({short_name(LOWERED[device])}))
    has_kernel = LOWERED[device] in entry.supported_dtypes(device)
    for sample in samples(entry, most):
        for halves in 0, 1, None:
            if halves == 1 and device == "cuda" and entry.name in _MIXED_ONLY_WHEN_FAKE:
                continue
            with _autocast(device):
                given = _converted(sample, device, LOWERED[device], halves)
                results = []
                for call, perform in op_db.forms(entry, given):
                    if device == "cuda" and call.path.endswith("_") and "__" not in call.path:
                        continue  # A fake tensor takes whatever is written to it.
                    try:
                        results.append((call._replace(autocast=mode), perform()))
                    except Exception:
                        continue
            for found in (judge(call, real) for call, real in results):
                if has_kernel or "no kernel" not in found.detail:
                    yield found


def half_calls(entry: Any, dtype: torch.dtype, most: int) -> Iterator[tuple[Call, bool]]:
    """Each call with its floats in this dtype on the CPU, and whether torch accepts it."""
    for sample in samples(entry, most):
        for call, perform in islice(op_db.forms(entry, _converted(sample, "cpu", dtype, None)), 1):
            try:
                result = perform()
            except Exception:
                yield call, False
            else:
                if not isinstance(result, torch.Tensor) or result.numel():
                    yield call, True


def samples(entry: Any, most: int) -> list[Any]:
    """Some in float32 that have elements, since an empty tensor may reach no kernel."""
    if torch.float32 not in entry.supported_dtypes("cpu"):
        return []
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        made = entry.sample_inputs_func(entry, "cpu", torch.float32, False)
        filled = (s for s in made if not isinstance(s.input, torch.Tensor) or s.input.numel() > 1)
        return list(islice(filled, most))


def _converted(sample: Any, device: str, dtype: torch.dtype, count: int | None) -> Any:
    """The sample on the device, with its first `count` floats, or all, in this dtype."""
    met = 0

    def convert(tensor: torch.Tensor) -> torch.Tensor:
        nonlocal met
        met += (is_float := tensor.dtype == torch.float32)
        chosen = dtype if is_float and (count is None or met <= count) else tensor.dtype
        if device == "cpu":
            return tensor.to(chosen, copy=True)
        return torch.empty(tensor.shape, dtype=chosen, device=device)

    first, rest, named = tree_map_only(
        torch.Tensor, convert, (sample.input, sample.args, sample.kwargs)
    )
    return type(sample)(first, args=rest, kwargs=named)


@contextmanager
def _autocast(device: str) -> Iterator[None]:
    if device == "cpu":
        with torch.autocast(device):
            yield
        return
    torch.set_autocast_enabled(device, True)
    try:
        with FakeTensorMode():
            yield
    finally:
        torch.set_autocast_enabled(device, False)
