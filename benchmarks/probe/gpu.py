"""How far the simulated GPU agrees with what torch's source states of CUDA. It needs no GPU.

    python benchmarks/probe/gpu.py [--samples N] [OPERATOR ...]

The judges are OpInfo's samples, dtypes and error inputs for CUDA, and `FakeTensorMode` for the
devices of results, for mixed devices and for autocast. Each disagreement is listed.
"""

import argparse
import itertools
import logging
import warnings
from collections import Counter, defaultdict
from contextlib import contextmanager

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map_only

from gradtyped.probing.gpu.cuda import simulation
from gradtyped.probing.gpu.mode import SimulatedGpu
from gradtyped.probing.gpu.places import tensors_in

judged, differing = Counter(), defaultdict(dict)


def judge(question, op, wanted, found):
    judged[question] += 1
    if wanted != found:
        judged[question, "differ"] += 1
        differing[question].setdefault(op.full_name, f"{wanted} / {found}")


def simulated():
    return simulation(SimulatedGpu(), count=1)


@contextmanager
def autocast(is_on):
    torch.set_autocast_enabled("cuda", is_on)
    try:
        yield
    finally:
        torch.set_autocast_enabled("cuda", False)


def outcome(op, sample):
    """The device and the dtype of each result, or the exception."""
    first, args, kwargs = sample
    try:
        result = op(first, *args, **kwargs)
    except Exception as error:
        return error
    return [(tensor.device.type, tensor.dtype) for tensor in tensors_in(result)]


def both(op, sample, devices, *, mixed_precision=False):
    """Under `FakeTensorMode` and under the simulation, with the tensors on these devices."""

    def placed(make):
        each = iter(devices)
        return tree_map_only(torch.Tensor, lambda tensor: make(tensor, next(each)), sample)

    with FakeTensorMode(), autocast(mixed_precision):
        fake = outcome(op, placed(lambda t, d: torch.empty(t.shape, dtype=t.dtype, device=d)))
    with simulated(), autocast(mixed_precision):
        return fake, outcome(op, placed(lambda t, d: t.cpu().clone().to(d)))


def samples(op, device, dtype, count):
    for sample in itertools.islice(op.sample_inputs(device, dtype), count):
        yield sample.input, sample.args, sample.kwargs


def compare_dtypes(op, count):
    for dtype in torch.float32, torch.float16, torch.int64:
        is_stated = dtype in op.supported_dtypes("cuda")
        if is_stated or dtype in op.supported_dtypes("cpu"):
            with simulated():
                found = [outcome(op, each) for each in samples(op, "cuda", dtype, count)]
            error = next((each for each in found if isinstance(each, Exception)), None)
            if is_stated:
                judge("CUDA's samples run", op, None, error and f"{dtype}: {error!r:.90}")
            elif found:
                judge("dtypes that only the CPU takes are refused", op, True, bool(error))


def compare_errors(op):
    def unrefused(device):
        cases = ((case.sample_input, case.error_type) for case in op.error_inputs(device))
        found = ((outcome(op, (s.input, s.args, s.kwargs)), kind) for s, kind in cases)
        return [not isinstance(error, kind) for error, kind in found]

    with simulated():
        for passes in unrefused("cuda"):
            judge("CUDA's error inputs raise", op, False, passes)


def compare_with_fake(op, count):
    with simulated():
        drawn = list(samples(op, "cuda", torch.float32, count))
        homes = [[t.device.type for t in tensors_in(sample)] for sample in drawn]
    for sample, devices in zip(drawn, homes, strict=True):
        if any(t.layout != torch.strided for t in tensors_in(sample)):
            continue
        fake, found = both(op, sample, devices)
        if isinstance(fake, Exception) or isinstance(found, Exception):
            continue
        judge("results' devices", op, [d for d, _ in fake], [d for d, _ in found])
        for position in range(len(devices))[: 3 * (len(devices) > 1)]:
            fake, found = both(op, sample, [*devices[:position], "cpu", *devices[position + 1 :]])
            if not isinstance(fake, Exception):
                judge("mixed devices that pass", op, False, isinstance(found, Exception))
            elif "device" in str(fake).lower():
                judge("mixed devices that are refused", op, True, isinstance(found, Exception))
        half = tree_map_only(
            torch.Tensor, lambda t: t.half() if t.is_floating_point() else t, sample
        )
        for each in [sample, half][: 1 + (torch.float16 in op.supported_dtypes("cuda"))]:
            fake, found = both(op, each, devices, mixed_precision=True)
            if not isinstance(fake, Exception):
                dtypes = f"{found!r:.90}" if isinstance(found, Exception) else [t for _, t in found]
                judge("dtypes under autocast", op, [t for _, t in fake], dtypes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="OPERATOR")
    parser.add_argument("--samples", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    undrawn = []
    for op in op_db:
        if op.name.startswith(("jiterator", "torch.")) or op.name not in (
            options.names or [op.name]
        ):
            continue
        try:
            compare_dtypes(op, options.samples)
            if op.error_inputs_func:
                compare_errors(op)
            if torch.float32 in op.supported_dtypes("cuda"):
                compare_with_fake(op, options.samples)
        except Exception as error:
            undrawn.append(f"{op.full_name} ({error!r:.60})")
    for question in (key for key in judged.copy() if isinstance(key, str)):
        print(f"{question}: {judged[question] - judged[question, 'differ']} of {judged[question]}")
        for name, difference in differing[question].items():
            print(f"    {name}: {difference}")
    print("Their samples could not all be drawn:", *undrawn, sep="\n    ")


if __name__ == "__main__":
    main()
