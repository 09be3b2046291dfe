"""The rules against a seeded part of torch's operator samples. `benchmarks.operators` runs all."""

from random import Random

import pytest

from benchmarks.agreement import memory, op_db
from benchmarks.agreement.verdicts import Verdict

pytestmark = pytest.mark.filterwarnings("ignore")

SAMPLES_PER_DTYPE = 2
LEAST_EXACT_NAMES = 550
LEAST_SHARE_REFUSED = 0.7


@pytest.fixture(scope="module")
def entries():
    return op_db.entries()


def details(found, least):
    return "\n".join(detail for verdict, detail in found if verdict >= least)


def test_results_agree_with_torch(entries):
    found, hidden, exact = [], [], 0
    for name, variants in entries.items():
        calls = [c for entry in variants for c in op_db.accepted(entry, most=SAMPLES_PER_DTYPE)]
        own = [call.judged() for call in calls]
        exact += {verdict for verdict, _ in own} == {Verdict.EXACT}
        found += own
        blur = Random(name)
        hidden += [call.judged(blur) for call in calls[::2]]
    assert not details(found, Verdict.WRONG)
    # The gradual guarantee: knowing less about the arguments adds no error.
    assert not details(hidden, Verdict.FALSE_ERROR)
    assert exact >= LEAST_EXACT_NAMES


def test_what_is_said_of_memory_is_so(entries):
    """That a result is contiguous or a view, and that a tensor is saved for the backward pass."""
    claims = [c for variants in entries.values() for e in variants for c in memory.claims(e, 1)]
    assert not [claim for claim, holds in claims if not holds]
    assert len(claims) > 300


def test_most_error_inputs_are_refused(entries):
    caught = [c for variants in entries.values() for e in variants for _, c in op_db.refusals(e)]
    assert sum(caught) / len(caught) >= LEAST_SHARE_REFUSED
