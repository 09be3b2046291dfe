"""Autocast's dtypes and the kernels for half precision, against torch's operator samples."""

import pytest
import torch

from benchmarks.agreement import op_db, precision
from benchmarks.agreement.verdicts import Verdict, ask, short_name
from gradtyped.checker.operators.autocast import POLICIES
from gradtyped.checker.operators.kernels import LACKING

pytestmark = pytest.mark.filterwarnings("ignore")

HALVES = torch.float16, torch.bfloat16


@pytest.fixture(scope="module")
def entries():
    return {name.removeprefix("nn.functional."): found for name, found in op_db.entries().items()}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_autocast_gives_the_dtypes_that_torch_does(entries, device):
    """Of the operators that torch casts, and of those that the checker does."""
    registered = torch._C._dispatch_get_registrations_for_dispatch_key(f"Autocast{device.upper()}")
    cast = {name.removeprefix("aten::").partition(".")[0] for name in registered}
    found = [
        judgement
        for name, variants in entries.items()
        if name in POLICIES[device] or name.replace(".", "_") in cast
        for entry in variants
        for judgement in precision.autocast_judgements(entry, device, 1)
    ]
    assert not [detail for verdict, detail in found if verdict >= Verdict.WRONG]
    assert sum(verdict is Verdict.EXACT for verdict, _ in found) > 0.75 * len(found) > 150


@pytest.mark.parametrize("dtype", HALVES)
def test_half_precision_is_refused_where_the_cpu_has_no_kernel(entries, dtype):
    names = {*LACKING["cpu"], *LACKING["cuda"], "cdist", "matrix_exp"} & entries.keys()
    calls = [c for n in names for e in entries[n] for c in precision.half_calls(e, dtype, 2)]
    assert not [call for call, works in calls if works == bool(ask(call)[1])]
    assert len(calls) > 100


def test_no_kernel_that_cuda_has_is_said_to_be_missing(entries):
    for name in LACKING["cuda"].keys() & entries.keys():
        supported = {short_name(d) for e in entries[name] for d in e.supported_dtypes("cuda")}
        assert not supported & LACKING["cuda"][name], name
