"""The five parameters, the dim language, and what a refusal says."""

from dataclasses import dataclass
from typing import Annotated, Any, get_args

import jaxtyping
import numpy as np
import pytest
import torch
from beartype import beartype
from torch import Tensor, ones

import gradtyped as gt
from gradtyped import Float, Int, Shaped, TensorTypeError, checked


def accepts(*pairs):
    """Whether a checked function takes these (annotation, value) pairs, in either order."""
    verdicts = set()
    for ordered in (pairs, pairs[::-1]):

        def function(a=None, b=None, c=None): ...

        function.__annotations__ = {n: pair[0] for n, pair in zip("abc", ordered, strict=False)}
        try:
            checked(function)(*(value for _, value in ordered))
            verdicts.add(True)
        except TensorTypeError:
            verdicts.add(False)
    (verdict,) = verdicts
    return verdict


VIOLATIONS = {
    "shape": (Shaped[Tensor, "2 3"], ones(2, 3), ones(2, 4), "dim 1 is 4, not 3"),
    "dtype": (Float[Tensor, "..."], ones(2), ones(2).long(), "dtype is int64, not Float"),
    "device": (
        Shaped[Tensor, "...", gt.Device("cpu")],
        *(ones(2), ones(2, device="meta"), "device is meta, not cpu"),
    ),
    "layout": (
        Shaped[Tensor, "...", gt.Layout(torch.strided)],
        *(ones(2), ones(2).to_sparse(), "layout is sparse_coo, not strided"),
    ),
    "gradient": (
        Shaped[Tensor, "...", gt.RequiresGrad],
        *(ones(2, requires_grad=True), ones(2), "requires_grad is False, not True"),
    ),
    "no gradient": (
        Annotated[Tensor, gt.NoGrad],
        *(ones(2), ones(2, requires_grad=True), "requires_grad is True, not False"),
    ),
}


@pytest.mark.parametrize("parameter", VIOLATIONS)
def test_a_parameter_is_checked_only_where_it_is_stated(parameter):
    annotation, good, bad, problem = VIOLATIONS[parameter]

    @checked
    def takes(x: annotation): ...

    @checked
    def returns(x: Tensor) -> annotation:
        return x

    for attempt in (takes, returns, lambda x: gt.check(x, annotation)):
        attempt(good)
        with pytest.raises(TensorTypeError, match=problem):
            attempt(bad)
    assert accepts((Shaped[Tensor, "..."], bad), (Tensor, bad))


def test_same_device_and_device_index():
    shared = Float[Tensor, "_", gt.SameDevice]
    assert accepts((shared, ones(2)), (shared, ones(3)), (Tensor, ones(1, device="meta")))
    assert not accepts((shared, ones(2)), (shared, ones(2, device="meta")))
    on_second = Grid((2,), device=torch.device("cuda:1"))
    assert accepts((Float[Grid, "2", gt.Device("cuda")], on_second))
    assert accepts((Float[Grid, "2", gt.Device("cuda:1")], on_second))
    assert not accepts((Float[Grid, "2", gt.Device("cuda:0")], on_second))


@pytest.mark.parametrize(
    ("verdict", "shapes"),
    [
        (True, {"2*d": (6,), "d": (3,)}),
        (False, {"2*d": (6,), "d": (4,)}),
        (True, {"h*w": (6,), "h w": (2, 3)}),
        (False, {"h*w": (6,), "h*w 1": (7, 1)}),
        (True, {"t+1": (4,), "t+2": (5,)}),
        (False, {"t+1": (4,), "t+2": (6,)}),
        (False, {"2*d": (5,)}),
        (False, {"t+1": (0,)}),
        (True, {"d//2 min(d,2) d/5": (2, 2, 1), "d": (5,)}),
        (True, {"d//h": (7,), "d h": (4, 0)}),
        (True, {"#b": (1,), "b": (4,)}),
        (False, {"#b": (3,), "b": (4,)}),
        (True, {"*#b": (3, 1), "*#b 2": (4, 2), "*b": (5, 3, 4)}),
        (False, {"*#b": (3, 1), "*#b 2": (4, 2), "*b": (3, 1)}),
        (True, {"*b 2": (2,), "*b": ()}),
        (True, {"*n": (2, 3), "n": (4,)}),
        (True, {"rows=3 _ ... in": (3, 9, 2), "in": (2,)}),
        (False, {"a ... b": (3,)}),
        (False, {"": (1,)}),
    ],
)
def test_dims_agree_whatever_the_order(verdict, shapes):
    assert (
        accepts(*((Float[Tensor, dims], ones(shape)) for dims, shape in shapes.items())) == verdict
    )


def test_the_result_is_held_to_a_solved_name():
    @checked
    def halve(x: Float[Tensor, "2*d"], keep: int) -> Float[Tensor, "d"]:
        return x[:keep]

    assert halve(ones(6), 3).shape == (3,)
    with pytest.raises(TensorTypeError, match="the result: dim 0 is 2, but d is 3 from x"):
        halve(ones(6), 2)


def test_dims_are_those_before_the_call():
    @checked
    def transpose(x: Float[Tensor, "a b"]) -> Float[Tensor, "a b"]:
        return x.t_()

    with pytest.raises(TensorTypeError, match="dim 0 is 3, but a is 2"):
        transpose(ones(2, 3))


class Layer:
    def __init__(self, size):
        self.size = size

    @checked
    def last(self, x: Float[Tensor, "*b {self.size}"]) -> Float[Tensor, "*b"]:
        return ones(x.shape[: x.dim() - np.size(self.size)])

    @checked
    def around(self, x: Float[Tensor, "{self.size} 9 {n}+1"], n: int): ...


@pytest.mark.parametrize("size", [3, np.int64(3), (3,), (2, 3), [2, 3], torch.Size([2, 3]), ()])
def test_braces_read_ints_and_splice_tuples(size):
    layer, sizes = Layer(size), tuple(map(int, np.ravel(size)))
    assert layer.last(ones(5, *sizes)).shape == (5,)
    layer.around(ones(*sizes, 9, 5), n=4)
    for bad in (ones(*sizes, 9, 4), ones(7, *sizes, 9, 5), ones(9)):
        with pytest.raises(TensorTypeError):
            layer.around(bad, n=4)
    if sizes:
        with pytest.raises(TensorTypeError, match=r"dim \d is 4, but {self.size}"):
            layer.last(ones(*sizes[:-1], 4))


def test_braces_that_hold_no_size():
    Layer(None).around(ones(7, 9, 2), 1)
    with pytest.raises(gt.AnnotationError, match=r"Layer.last: x: the dim {self.size} is a str"):
        Layer("3").last(ones(3))
    with pytest.raises(gt.AnnotationError, match=r"cannot read the dim {self.size}"):
        Layer.last(object(), ones(3))
    with pytest.raises(gt.AnnotationError, match=r"reads {width}, which is not a parameter"):
        accepts((Float[Tensor, "{width}"], ones(3)))


@pytest.mark.parametrize(
    ("parts", "hint"),
    [
        ((Tensor, "a, b"), "separate dims with spaces"),
        ((Tensor, "*a ... b"), "only one such part"),
        ((Tensor, "a", "b"), "all dims go in one string"),
        ((Tensor, "a + 1"), "without spaces"),
        ((Tensor, "a", gt.NoGrad, gt.RequiresGrad), "stated twice"),
        (Tensor, "an array class and a dim string"),
        ((Int[Tensor, "a"], "b"), "no overlapping dtypes"),
    ],
)
def test_a_malformed_annotation_is_refused_with_a_hint(parts, hint):
    with pytest.raises(gt.AnnotationError, match=hint):
        Float[parts]


def test_a_dim_string_is_never_run(capsys):
    with pytest.raises(gt.AnnotationError, match="is not a dim"):
        accepts((jaxtyping.Float[Tensor, "print(1)"], ones(1)))
    assert not capsys.readouterr().out


@pytest.mark.parametrize("bare", [Float, jaxtyping.Float])
def test_a_dtype_without_dims_is_refused(bare):
    with pytest.raises(gt.AnnotationError, match=r'write Float\[Tensor, "..."\]'):
        accepts((bare, ones(1)))


def test_nesting_lifts_markers_and_narrows_the_dtype():
    nested = Shaped[gt.Float32[Tensor, "c", gt.NoGrad], "b", gt.Device("cpu")]
    plain, *markers = get_args(nested)
    assert (plain.dim_str, markers) == ("b c", [gt.NoGrad, gt.Device("cpu")])
    assert accepts((nested, ones(2, 3)))
    with pytest.raises(TensorTypeError, match="float64, not Float32"):
        gt.check(ones(2, 3).double(), nested)


def test_jaxtyping_takes_our_annotations_and_we_take_its():
    @jaxtyping.jaxtyped(typechecker=beartype)
    def theirs(x: Float[Tensor, "n", gt.NoGrad], y: Float[Tensor, "n"]): ...

    theirs(ones(2), ones(2))
    with pytest.raises(jaxtyping.TypeCheckError):
        theirs(ones(2), ones(3))
    assert not accepts((jaxtyping.Float[Tensor, "n"], ones(2)), (Float[Tensor, "n"], ones(3)))


@dataclass
class Grid:
    shape: tuple
    dtype: Any = torch.float32
    device: Any = torch.device("cpu")  # noqa: RUF009
    layout: Any = torch.sparse_coo
    requires_grad: bool = False


def test_arrays_of_other_classes():
    array = np.ones((2, 3), np.float32)
    assert accepts((Float[np.ndarray, "a b", gt.Device("cpu")], array), (Float[Any, "b"], ones(3)))
    assert accepts((Float[np.ndarray | Tensor, "2 3", gt.NoGrad], array))
    assert not accepts((Float[np.ndarray, "a a"], array))
    assert not accepts((Int[np.ndarray, "a b"], array))
    assert not accepts((Float[Tensor, "a b"], array))
    assert accepts((gt.Bool[np.ndarray, "a b"], array > 0))
    assert accepts((Float[Grid, "n 3", gt.Device("cpu")], Grid((2, 3))), (Float[Any, "n"], ones(2)))
    with pytest.raises(TensorTypeError, match=r"(?s)layout is sparse_coo.*Grid of shape \(2,\)"):
        gt.check(Grid((2,)), Float[Grid, "n", gt.Layout(torch.strided)])


def test_a_custom_jaxtyping_dtype():
    class Small(jaxtyping.AbstractDtype):
        dtypes = ("uint8", "int16")

    assert accepts((Small[Tensor, "n"], ones(2).short()))
    assert not accepts((Small[Tensor, "n"], ones(2).int()))


def test_the_message():
    @checked
    def project(x: Float[Tensor, "*batch d"], weight: Float[Tensor, "d e"]): ...

    with pytest.raises(TypeError) as refusal:
        project(ones(8, 4), ones(5, 2, requires_grad=True))
    assert str(refusal.value).splitlines() == [
        "project: weight: dim 0 is 5, but d is 4 from x",
        '  expected: Float[Tensor, "d e"]',
        "  got:      Tensor of shape (5, 2), float32, cpu, requires grad",
        "  bound:    *batch=(8,) from x, d=4 from x",
    ]


def test_the_message_gives_the_path_in_a_model():
    class Leaf(torch.nn.Module):
        @checked
        def forward(self, x: Float[Tensor, "3"]):
            return x[1:]

    class Block(torch.nn.Module):
        def __init__(self, leaf):
            super().__init__()
            self.mlp = torch.nn.Sequential(leaf)

        def forward(self, x):
            return self.mlp(x)

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            shared = Leaf()
            self.blocks = torch.nn.ModuleList(map(Block, [torch.nn.Identity(), shared, shared]))

        def forward(self, x):
            for block in self.blocks:
                x = block(x)

    with pytest.raises(TensorTypeError, match=r"^Leaf.forward at blocks.2.mlp.0: x: dim 0 is 2"):
        Model()(ones(3))


def test_check_returns_its_value_and_ties_names():
    x, width = ones(2, 3), 3
    assert gt.check(x, Float[Tensor, "b {width}"], b=2) is x is gt.unchecked(x)
    assert gt.check(x, Float[Tensor, "*b {n}"], b=(2,), n=width) is x
    with pytest.raises(TensorTypeError, match="dim 0 is 2, but b is 5 from the keyword"):
        gt.check(x, Float[Tensor, "b 3"], b=5)
    with pytest.raises(gt.AnnotationError, match="no dim named batch"):
        gt.check(x, Float[Tensor, "b 3"], batch=2)
    with pytest.raises(gt.AnnotationError, match="check takes a type"):
        gt.check(x, "b 3")
