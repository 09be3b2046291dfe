"""Seeded property tests: the same verdict as other judges."""

import random
from collections import Counter

import jaxtyping
import torch
from beartype import beartype
from torch import Tensor

import gradtyped as gt
from gradtyped.checker.api import check_source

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


MARKERS = [
    *('gt.Device("cpu")', 'gt.Device("meta")', "gt.SameDevice"),
    *("gt.Layout(torch.strided)", "gt.Layout(torch.sparse_coo)"),
    *("gt.RequiresGrad", "gt.NoGrad"),
]


def draw_call(rng, index):
    """The source of a checked function, and of another that calls it on fully known tensors."""
    parameters, arguments = [], []
    for letter, (name, dims) in zip("xy", draw_annotations(rng), strict=False):
        marker = rng.choice(MARKERS) if rng.random() < 0.4 else ""
        parameters.append(f'{letter}: gt.{name}[Tensor, "{" ".join(dims)}", {marker}]')
        tensor = draw_tensor(rng, name, dims)
        device = "meta" if rng.random() < (0.5 if "Device" in marker else 0.1) else "cpu"
        gradient = tensor.is_floating_point() and rng.random() < 0.5
        sparse = "Layout" in marker and device == "cpu" and not gradient and rng.random() < 0.5
        options = f'dtype={tensor.dtype}, device="{device}", requires_grad={gradient}'
        options += ", layout=torch.sparse_coo" * sparse
        arguments.append(f"torch.zeros({tuple(tensor.shape)}, {options})")
    return [
        "@gt.checked",
        f"def takes{index}({', '.join(parameters)}, n: int) -> None: pass",
        f"def call{index}() -> None: takes{index}({', '.join(arguments)}, 2)",
    ]


def test_the_same_verdict_as_the_static_checker():
    rng, count = random.Random(1), 400
    lines = ["import torch, gradtyped as gt; from torch import Tensor"]
    lines += [line for index in range(count) for line in draw_call(rng, index)]
    source, program = "\n".join(lines), {}
    exec(source, program)
    errors = {each.line: each.message for each in check_source(source) if each.severity == "error"}

    disagreements, refused = [], 0
    for index in range(count):
        line, refusal = 3 * index + 4, None
        try:
            program[f"call{index}"]()
        except gt.TensorTypeError as error:
            refusal, refused = str(error), refused + 1
        static = errors.pop(line, None)
        if (static is None) != (refusal is None):
            disagreements.append("\n".join([*lines[line - 2 : line], static or refusal]))
    assert not disagreements, "\n\n".join(disagreements)
    assert not errors
    assert count / 4 < refused < count * 3 / 4
