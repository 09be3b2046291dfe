import pickle

import pytest
import torch
from torch import Tensor

import gradtyped as gt
from gradtyped import Float, nn


class Block(gt.Model):
    def __init__(self, d):
        super().__init__()
        self.norm = nn.LayerNorm(d)
        self.mlp = (nn.Linear(d, 4 * d), nn.GELU(), nn.Linear(4 * d, d))
        self.gain = gt.parameter((d,), init=gt.init.ones)

    def forward(self, x: Float[Tensor, "*batch d"]) -> Float[Tensor, "*batch d"]:
        return x + self.gain * self.mlp(self.norm(x))


class Twice(gt.Model):
    """A third party's combinator."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, **side):
        return gt.call(self.layer, gt.call(self.layer, x, **side), **side)


def shift():
    return gt.Function(lambda x, by=0: x + by)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (torch.ones(2, 5), r"at embed: input: dim 1 is 5"),
        (torch.ones(2, 4, dtype=torch.int64), r"at embed: input: the dtype is int64"),
        (torch.ones(2, 4, dtype=torch.float64), r"at embed: input: the dtype is torch.float64"),
    ],
)
def test_bad_input_is_refused_with_the_path(bad, message):
    model = gt.initialize((gt.Named("embed", nn.Linear(4, 8)), gt.Vector(2, Block(8))), 0)
    with pytest.raises(gt.TensorTypeError, match=message):
        model(bad)


def test_layers_that_do_not_fit_are_named():
    model = gt.initialize((nn.Linear(4, 8), gt.Named("blocks", gt.Vector(2, Block(6)))), 0)
    with pytest.raises(gt.TensorTypeError, match=r"at blocks\.0\.norm"):
        model(torch.ones(2, 4))


def test_empty_containers_are_the_identity():
    x = torch.ones(2)
    assert gt.Stack()(x) is x
    assert gt.Vector(0, nn.Linear(2, 2))(x) is x


def test_named_adds_a_level_outside_a_stack():
    spec = gt.Vector(2, gt.Named("a.b", nn.Linear(2, 2, bias=False)))
    assert list(gt.initialize(spec, 0).state_dict()) == ["0.a.b.weight", "1.a.b.weight"]


@pytest.mark.parametrize("name", ["type", "training", "forward", "a.to", "", "a..b", "_paths"])
def test_unusable_names_are_refused(name):
    with pytest.raises(gt.SpecError, match=r"reserved|empty"):
        gt.Stack(gt.Named(name, nn.ReLU()))


@pytest.mark.parametrize("names", [("a", "a"), ("a", "a.b"), ("a.b", "a"), ("2", "x")])
def test_one_key_for_two_models_is_refused(names):
    with pytest.raises(gt.SpecError, match=r"share the key '(a|2)'"):
        gt.Stack(*(gt.Named(name, nn.ReLU()) for name in names), nn.ReLU())


@pytest.mark.parametrize(
    ("part", "fix"),
    [(torch.relu, "gt.Function"), (nn.ReLU, r"ReLU\(...\)"), ([nn.ReLU()], "unpack")],
)
def test_a_part_that_is_no_model_gets_a_fix(part, fix):
    with pytest.raises(TypeError, match=fix):
        gt.Stack(part)


def test_a_list_of_models_is_not_dropped_in_silence():
    with pytest.raises(gt.SpecError, match=r"gt\.Vector"):
        Block(2).more = [nn.Linear(2, 2)]


def test_a_tuple_is_spread_only_for_a_layer_that_needs_it():
    fork = gt.Parallel(nn.Identity(), gt.Function(torch.neg))
    x = torch.tensor([1.0])
    assert gt.Stack(fork, gt.Stack(gt.Function(lambda a, b: a - b)))(x) == 2
    assert gt.Stack(fork, gt.Function(torch.cat))(x).tolist() == [1, -1]
    assert gt.Stack(fork, gt.Function(lambda pair, scale=3: pair[1] * scale))(x) == -3
    assert gt.Stack(fork, gt.Function(lambda pair, by: pair[0] + by))(x, by=4) == 5
    assert gt.Stack(gt.Function(lambda a, b=0: a + b))(x, x) == 2


def test_a_foreign_layer_may_return_a_tuple():
    with gt.deferred():
        spec = gt.Stack(torch.nn.LSTM(3, 5), gt.Function(lambda out, state: out), nn.Linear(5, 2))
    assert gt.initialize(spec, 0)(torch.ones(7, 3)).shape == (7, 2)


def test_side_inputs_reach_the_layers_that_name_them():
    model = gt.Stack(
        nn.ReLU(), gt.Vector(2, (shift(), nn.ReLU())), Twice(shift()), Twice(nn.ReLU())
    )
    assert model(torch.zeros(()), by=1) == 4
    assert model(torch.zeros(())) == 0


@pytest.mark.parametrize("combine", [gt.Stack, gt.Residual, gt.Parallel, lambda m: gt.Vector(2, m)])
def test_a_side_input_that_no_layer_names_is_an_error(combine):
    with pytest.raises(TypeError, match=r"side input 'bye'; its layers name: by"):
        combine(Twice(shift()))(torch.zeros(()), bye=1)


def test_vector_indexing():
    vector = gt.Vector(3, lambda i: nn.Linear(i + 1, i + 2))
    assert [layer.in_features for layer in vector] == [1, 2, 3]
    assert vector[-1] is vector[2] is vector[1:][1]
    vector[0] = nn.Linear(7, 2)
    assert gt.initialize(vector, 0)(torch.ones(7)).shape == (4,)
    with pytest.raises(IndexError):
        vector[3]


def test_a_slice_of_a_stack_keeps_its_keys(mlp):
    model = gt.initialize(mlp, 0)
    assert list(model[1:].state_dict()) == ["head.weight", "head.bias"]
    assert model[:-1](torch.ones(4)).shape == (8,)


def test_deep_nesting():
    spec = nn.Linear(2, 2)
    for _ in range(120):
        spec = gt.Stack(spec)
    assert gt.initialize(spec, 0)(torch.ones(2)).shape == (2,)


def test_a_model_with_parameters_needs_a_forward():
    class Misspelt(gt.Model):
        def __init__(self):
            super().__init__()
            self.gain = gt.parameter(2, gt.init.ones)

    with pytest.raises(NotImplementedError, match="needs a forward"):
        gt.initialize(Misspelt(), 0)(torch.ones(2))


def test_a_model_pickles():
    model, x = gt.initialize(gt.Vector(2, Block(4)), 0), torch.randn(4)
    assert torch.equal(pickle.loads(pickle.dumps(model))(x), model(x))
