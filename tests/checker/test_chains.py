"""Random chains of operators, as source text, against real torch at two sets of sizes."""

import re
from pathlib import Path
from random import Random
from typing import NamedTuple

import pytest
import torch

from benchmarks.agreement.verdicts import NOT_ERRORS, Described, Verdict, compare_tensor
from gradtyped.checker.api import Checker
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.source.loader import search_path_finder

pytestmark = pytest.mark.filterwarnings("ignore")

CHAINS = 150
STEPS = 10
MAX_ELEMENTS = 100_000
SIZES = {"a": 7, "b": 11, "c": 13}, {"a": 24, "b": 18, "c": 20}
INPUTS = {
    "x": ("Float32", "a b c"),
    "y": ("Float64", "b c"),
    "w": ("Float32", "c a"),
    "ids": ("Int64", "a b"),
    "mask": ("Bool", "b c"),
}
# T is the latest tensor and U any tensor. D and E are dims of T, or just outside them.
TEMPLATES = """
T + U; T * U; T / U; T - U; T > U; T * 2; T + 0.5; -T; T.exp(); T.float(); T.long(); T.double()
T @ U; T @ T.mT; T.mT @ T; torch.maximum(T, U); torch.where(T > 0, T, U); T.masked_fill(U, 0)
(T > 0) & U; T.sum(D); T.sum((D, E), keepdim=True); T.mean(D, True); T.amax(D); T.max(D).values
T.float().argmin(D); T.any(D); T.softmax(D); T.cumsum(D); T.sort(D)[1]; T.float().topk(2, D)[0]
T.transpose(D, E); T.movedim(D, E); T.unsqueeze(D); T.unsqueeze(D).squeeze(D); T.flip(D); T.tril()
T.flatten(D); T.flatten(D, E); T.reshape(-1, T.size(D)); T.reshape(T.size(D), -1)
T[None].expand(3, *T.shape); T.expand_as(U); T.repeat(2, 1, 1); T.repeat_interleave(2, D)
torch.cat([T, U], D); torch.cat((T, T), D); torch.stack([T, U], D); torch.stack([T, T, T], D)
torch.vstack([T, U]); T.chunk(2, D)[0]; T.chunk(2, D)[-1]; T.unbind(D)[0]; T.select(D, 0)
T.split([1, T.size(D) - 1], D)[1]; T.tensor_split(3, D)[1]; T.narrow(D, 1, 2); T.unfold(D, 3, 2)
T[0]; T[1:]; T[:, :-1]; T[..., ::2]; T[..., 1::2]; T[:, None]; T[..., -1]; T[:, ids]; T[ids, :, 0]
T[[0, 0]]; T[..., ids, ids]; T.gather(D, torch.zeros_like(T, dtype=torch.long)); T.diagonal(0, D, E)
T.index_select(D, ids[0]); T.diff(dim=D); torch.arange(T.size(D)); T.new_ones(T.size(D), 2)
torch.zeros(T.shape[:-1]); torch.diag_embed(T)
"""
EXPRESSIONS = [text.strip() for text in TEMPLATES.replace("\n", ";").split(";") if text.strip()]


class Chain(NamedTuple):
    """Lines that work at both sets of sizes, their real results, and a line that works at none."""

    lines: list[str]
    results: list[list[Described]]
    mistake: str | None


def inputs(sizes):
    return {
        name: torch.zeros([sizes[d] for d in dims.split()], dtype=getattr(torch, dtype.lower()))
        for name, (dtype, dims) in INPUTS.items()
    }


def attempt(text, variables):
    try:
        return eval(text, {"torch": torch}, variables)
    except (RuntimeError, IndexError):
        return None


def make_chain(seed):
    random = Random(seed)
    worlds = [inputs(sizes) for sizes in SIZES]
    lines, results, mistake = [], [], None
    latest = random.choice(list(INPUTS))
    for _ in range(4 * STEPS):
        rank = worlds[0][latest].ndim
        dims = [*range(-rank, rank)] * 4 + [rank + 1, -rank - 2]
        words = {"T": latest, "U": random.choice(list(worlds[0]))}
        words |= {"D": random.choice(dims), "E": random.choice(dims)}
        text = re.sub(
            r"(?<![\w.])[TUDE]\b", lambda m, w=words: str(w[m[0]]), random.choice(EXPRESSIONS)
        )
        made = [attempt(text, world) for world in worlds]
        if all(tensor is None for tensor in made):
            mistake = text
        elif len(lines) < STEPS and all(map(is_ordinary, made)) and same_ones(*made):
            latest = f"v{len(lines)}"
            lines.append(f"{latest} = {text}")
            results.append([Described(tensor) for tensor in made])
            for world, tensor in zip(worlds, made, strict=True):
                world[latest] = tensor
    return Chain(lines, results, mistake)


def is_ordinary(tensor):
    return tensor is not None and 0 < tensor.numel() <= MAX_ELEMENTS and 0 < tensor.ndim < 6


def same_ones(first, second):
    """A size that is 1 by chance would broadcast at one set of sizes only."""
    return [size == 1 for size in first.shape] == [size == 1 for size in second.shape]


@pytest.fixture(scope="module")
def chains():
    return [make_chain(seed) for seed in range(CHAINS)]


@pytest.fixture(scope="module")
def check():
    checker = Checker(search_path_finder([], []))

    def run(lines, spell):
        """The errors, and the tensor that each line makes."""
        parameters = [f'{n}: {dtype}[Tensor, "{spell(d)}"]' for n, (dtype, d) in INPUTS.items()]
        header = "import torch\nfrom torch import Tensor\nfrom jaxtyping import *\n"
        shown = [f"{line}; reveal_type({line.partition(' ')[0]})" for line in lines]
        source = "\n    ".join([f"{header}def chain({', '.join(parameters)}):", *shown])
        module = checker.open("chain", Path("chain.py"), source)
        _, (_, outcome) = checker.outcomes(module)
        assert outcome.fault is None, source
        errors = [f for f in outcome.findings if f.code not in NOT_ERRORS and not f.is_about_moving]
        return [f.message for f in errors], list(outcome.revealed.values())

    return run


def symbolic(dims):
    return dims


def constant(dims):
    return " ".join(str(SIZES[0][dim]) for dim in dims.split())


def variadic(dims):
    return dims.replace("a b", "*batch")


def at_sizes(tensor, sizes):
    def value(symbol):
        return Dim.of(sizes[symbol.name]) if symbol.name in sizes else None

    return tensor.with_shape(
        tuple(d.substitute(value) if isinstance(d, Dim) else d for d in tensor.shape)
    )


@pytest.mark.parametrize(
    ("spell", "least_exact"), [(symbolic, 0.95), (constant, 1), (variadic, 0.4)]
)
def test_inferred_types_are_the_real_ones(chains, check, spell, least_exact):
    verdicts = []
    for chain in chains:
        errors, tensors = check(chain.lines, spell)
        assert not errors, "\n".join(chain.lines)
        for line, tensor, results in zip(chain.lines, tensors, chain.results, strict=True):
            for sizes, real in zip(
                SIZES[:1] if spell is constant else SIZES, results, strict=False
            ):
                verdicts.append(max(compare_tensor(at_sizes(tensor, sizes), real)))
                assert verdicts[-1] < Verdict.WRONG, "\n".join([*chain.lines, f"{line}: {tensor}"])
    assert verdicts.count(Verdict.EXACT) / len(verdicts) >= least_exact


# With symbols, a size that must equal a constant is a requirement and no error.
@pytest.mark.parametrize(("spell", "least_caught"), [(symbolic, 0.7), (constant, 1)])
def test_what_torch_refuses_is_reported(chains, check, spell, least_caught):
    missed, broken = [], [chain for chain in chains if chain.mistake]
    for chain in broken:
        lines = [*chain.lines, f"last = {chain.mistake}"]
        errors, _ = check(lines, spell)
        if not errors:
            missed.append("\n".join(lines))
    assert 1 - len(missed) / len(broken) >= least_caught, "\n\n".join(missed)
