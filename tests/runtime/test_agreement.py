"""Seeded property tests: the same verdict as other judges."""

import random
from collections import Counter

import jaxtyping
import torch
from beartype import beartype
from torch import Tensor

import gradtyped as gt

DTYPES = {
    "Float": [torch.float32, torch.bfloat16],
    "Int": [torch.int64, torch.int8],
    "Bool": [torch.bool],
    "Float64": [torch.float64],
    "Integer": [torch.uint8, torch.int32],
    "Inexact": [torch.complex64, torch.float16],
    "Shaped": [torch.bool, torch.float32],
}
EVERY_DTYPE = [dtype for dtypes in DTYPES.values() for dtype in dtypes]
SIZES = {"a": 2, "b": 3, "2": 2, "rows=3": 3, "#a": 2, "#b": 3, "#3": 3, "_": 4, "{n}": 2}
EXPRESSIONS = {"a+1": 3, "2*a": 4, "a//2": 1, "#a*a": 4, "{n}+a": 4, "min(a,1)": 1}
RUNS = ["...", "*v", "*#v", "*w"]


class Subclass(Tensor):
    """Takes the full check, where a plain tensor takes the fast path."""


def draw_annotations(rng):
    """The dtype class and dims of two arguments and a result."""
    drawn, words = [], list(SIZES)
    for _ in range(3):
        dims = rng.choices(words, k=rng.randrange(4))
        # jaxtyping cannot evaluate an expression before its names are bound.
        if "a" in dims:
            words = [*SIZES, *EXPRESSIONS]
        if rng.random() < 0.5:
            dims.insert(rng.randint(0, len(dims)), rng.choice(RUNS))
        drawn.append((rng.choice(list(DTYPES)), dims))
    return drawn


def draw_tensor(rng, name, dims):
    """A tensor that fits, but for an occasional slip."""
    shape = []
    for word in dims:
        for size in [2, 3] if word in RUNS else [(SIZES | EXPRESSIONS)[word]]:
            shape.append(1 if "#" in word and rng.random() < 0.4 else size)
    slip = rng.random()
    if slip < 0.2 and shape:
        shape[rng.randrange(len(shape))] = rng.randrange(5)
    elif slip < 0.28:
        shape = rng.choice([shape[1:], [*shape, 1]])
    return torch.zeros(shape, dtype=rng.choice(EVERY_DTYPE if slip > 0.93 else DTYPES[name]))


def verdict(function, tensors, refusal):
    try:
        function(*tensors, 2)
    except refusal:
        return False
    return True


def test_the_same_verdict_as_jaxtyping():
    rng, seen = random.Random(0), Counter()
    for _ in range(250):
        drawn = draw_annotations(rng)
        first, second, result = (getattr(jaxtyping, n)[Tensor, " ".join(d)] for n, d in drawn)

        def function(x: first, y: second, z, n: int) -> result:
            return z

        ours, theirs = gt.checked(function), jaxtyping.jaxtyped(typechecker=beartype)(function)
        for _ in range(8):
            tensors = [draw_tensor(rng, *annotation) for annotation in drawn]
            expected = verdict(theirs, tensors, jaxtyping.TypeCheckError)
            for kind in (Tensor, Subclass):
                given = [tensor.as_subclass(kind) for tensor in tensors]
                found = verdict(ours, given, gt.TensorTypeError)
                assert found == expected, (drawn, [(t.shape, t.dtype) for t in tensors], kind)
            seen[expected] += 1
    assert min(seen[True], seen[False]) > 600
