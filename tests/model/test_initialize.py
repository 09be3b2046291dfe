import io
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import safetensors.torch
import torch
from torch.nn import init

import gradtyped as gt
from gradtyped import nn
from gradtyped.model.streams import seeds


def weight_after(write, shape=(6, 4)):
    layer = nn.Linear(shape[1], shape[0])
    with torch.no_grad():
        write(layer.weight)
    return gt.initialize(layer, 0).weight.detach()


def test_weights_follow_from_seed_and_key(mlp, assert_same):
    state = torch.get_rng_state()
    model = gt.initialize(mlp, 0)
    assert torch.equal(state, torch.get_rng_state())
    assert type(model.head.weight) is torch.nn.Parameter
    assert_same(model, gt.initialize(mlp, 0))
    assert not torch.equal(model.head.weight, gt.initialize(mlp, 1).head.weight)
    assert not torch.equal(model.head.weight, gt.initialize(mlp, 2**32).head.weight)
    longer = gt.initialize((nn.Linear(8, 8), gt.Named("head", nn.Linear(8, 2))), 0)
    assert_same(longer.head, model.head)


def test_a_generator_is_a_seed_and_advances(mlp, assert_same):
    generator = torch.Generator().manual_seed(1)
    first, second = gt.initialize(mlp, generator), gt.initialize(mlp, generator)
    assert_same(first, gt.initialize(mlp, torch.Generator().manual_seed(1)))
    assert not torch.equal(first.head.weight, second.head.weight)


def test_streams_are_distinct_and_uniform():
    firsts = torch.stack([torch.rand(3, generator=seeds.stream(str(n))) for n in range(3000)])
    assert len(firsts.unique(dim=0)) == 3000
    torch.testing.assert_close(firsts.mean(0), torch.full((3,), 0.5), atol=0.03, rtol=0)


def test_threads_do_not_disturb_each_other(assert_same):
    spec = nn.Linear(4, 4)
    spec.extra = gt.parameter((64, 64), gt.init.truncated_normal())
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(lambda _: gt.initialize(spec, 0), range(16)):
            assert_same(model, gt.initialize(spec, 0))


def test_a_model_cannot_take_another_seed(mlp):
    model = gt.initialize(mlp, 0)
    with pytest.raises(gt.SpecError, match="already initialised"):
        gt.initialize(model, 1)
    model.head = nn.Linear(8, 5)
    assert torch.equal(gt.initialize(model, 1).body.weight, model.body.weight)


def test_dtype_and_device(mlp):
    mlp.body.table = gt.buffer(3, gt.init.ones, dtype=torch.float32)
    mlp.body.count = gt.buffer((), gt.init.zeros, dtype=torch.int64)
    half = gt.initialize(mlp, 0, dtype=torch.bfloat16)
    assert torch.equal(half.head.weight, gt.initialize(mlp, 0).head.weight.bfloat16())
    assert (half.body.table.dtype, half.body.count.dtype) == (torch.float32, torch.int64)
    huge = gt.initialize(nn.Linear(10**6, 10**6), 0, device="meta")
    assert huge(torch.empty(3, 10**6, device="meta")).shape == (3, 10**6)


def test_changes_to_the_spec_carry_over():
    spec = gt.Stack(nn.Conv2d(2, 2, 3), nn.BatchNorm2d(2)).double().eval()
    spec[0].to(memory_format=torch.channels_last).requires_grad_(False)
    for model in (built := gt.initialize(spec, 0), gt.from_state_dict(spec, built.state_dict())):
        assert model[0].weight.dtype == model[1].running_var.dtype == torch.float64
        assert model[0].weight.is_contiguous(memory_format=torch.channels_last)
        assert (model.training, model[0].bias.requires_grad) == (False, False)


@pytest.mark.parametrize(
    "context", [torch.inference_mode, gt.deferred, lambda: torch.device("meta")]
)
def test_the_callers_mode_does_not_matter(context, assert_same):
    with context():
        model = gt.initialize(nn.Linear(2, 2), 0)
    assert_same(model, gt.initialize(nn.Linear(2, 2), 0))
    model(torch.ones(2)).sum().backward()


@pytest.mark.parametrize(
    "write",
    [
        init.zeros_,
        init.eye_,
        lambda w: w.data.fill_(2).mul_(3),
        lambda w: w.zero_()[1:3, ::2].fill_(1),
        lambda w: w.zero_().__setitem__(torch.tensor([0, 2]), 5),
        lambda w: w.copy_(torch.arange(4.0)),
        lambda w: w.fill_(1).t().chunk(2)[1].add_(w[:, 0] * 2),
        lambda w: setattr(w, "data", torch.full((6, 4), 7.0)),
        lambda w: setattr(w, "data", w.data.fill_(2).cumsum(0)),
        lambda w: torch.ones(6, 4, out=w.data),
        lambda w: w.fill_(1).view(-1).unsqueeze_(0)[:, 3].zero_(),
    ],
)
def test_writes_are_replayed_as_torch_does_them(write):
    expected = torch.nn.Linear(4, 6).weight
    with torch.no_grad():
        write(expected)
    assert torch.equal(weight_after(write), expected)


def test_random_writes_are_replayed():
    assert weight_after(lambda w: init.normal_(w, 5, 0.01)).sub(5).abs().max() < 0.1
    bounded = weight_after(lambda w: init.trunc_normal_(w, a=0.5, b=1.0))
    assert 0.5 <= bounded.min() < bounded.max() <= 1
    for shape in [(6, 4), (4, 6)]:
        singular = torch.linalg.svdvals(weight_after(init.orthogonal_, shape))
        torch.testing.assert_close(singular, torch.ones(4))
    assert torch.equal(weight_after(lambda w: w.mul_(2)), 2 * weight_after(lambda w: None))


def test_apply_in_a_constructor():
    class Net(gt.Model):
        def __init__(self):
            super().__init__()
            self.layers = gt.Vector(2, nn.Linear(50, 50))
            self.apply(lambda m: isinstance(m, torch.nn.Linear) and init.normal_(m.weight, std=3))

    first, second = (layer.weight for layer in gt.initialize(Net(), 0).layers)
    assert first.std().item() == pytest.approx(3, rel=0.1)
    assert not torch.equal(first, second)


@pytest.mark.parametrize(
    "write",
    [
        lambda w: w.detach().numpy().fill(0),
        lambda w: w.div_(w.std().item()),
        lambda w: w.copy_(torch.empty(6, 4, device="meta")),
        lambda w: w.data.resize_(3),
        lambda w: torch.zeros(6, 4).copy_(w),
    ],
)
def test_a_write_that_cannot_be_replayed_is_refused(write):
    with pytest.raises((gt.UninitializedError, gt.SpecError)):
        weight_after(write)


@pytest.mark.parametrize(
    "use",
    [
        lambda m: m(torch.ones(2, 4, 4)),
        lambda m: m[0].forward(torch.ones(2, 4, 4)),
        lambda m: m.load_state_dict({}, strict=False),
        lambda m: torch.save(m.state_dict(), io.BytesIO()),
        lambda m: torch.save(m, io.BytesIO()),
        lambda m: safetensors.torch.save(dict(m.named_parameters())),
        gt.to_state_dict,
    ],
)
@pytest.mark.filterwarnings("ignore:TypedStorage")
@pytest.mark.parametrize("layer", [nn.Linear(4, 4, bias=False), nn.Conv1d(4, 4, 1)])
def test_a_spec_refuses_to_act_as_a_model(use, layer):
    with pytest.raises(gt.UninitializedError, match="initialise it first"):
        use(torch.nn.Sequential(layer))


def test_a_refused_call_leaves_the_spec_as_it_was():
    spec = nn.BatchNorm1d(2)
    with pytest.raises(gt.UninitializedError):
        spec(torch.ones(3, 2))
    model = gt.initialize(spec, 0)
    assert model.num_batches_tracked == 0
    assert not model._forward_pre_hooks


def test_a_foreign_module_keeps_its_values_and_is_not_shared():
    backbone = torch.nn.Linear(4, 4)
    model = gt.initialize(torch.nn.Sequential(backbone, nn.Linear(4, 2)), 0)
    assert torch.equal(model[0].weight, backbone.weight)
    assert model[0].weight.data_ptr() != backbone.weight.data_ptr()


@pytest.mark.parametrize(
    "build",
    [
        lambda: torch.nn.TransformerEncoderLayer(4, 2, 8, dropout=0),
        lambda: torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(4, 4)),
        lambda: torch.nn.utils.parametrizations.spectral_norm(torch.nn.Linear(4, 4)),
    ],
)
def test_deferred_foreign_modules_follow_the_seed(build, assert_same):
    with gt.deferred():
        spec = gt.Vector(2, build())
    model = gt.initialize(spec, 0)
    assert_same(model, gt.initialize(spec, 0))
    first, second = (torch.nn.utils.parameters_to_vector(one.parameters()) for one in model)
    assert not torch.equal(first, second)
    assert model(torch.randn(3, 4)).isfinite().all()


def test_deferred_constructors_may_compute():
    with gt.deferred():
        module = torch.nn.Module()
        module.rates = [rate.item() for rate in torch.linspace(0, 1, 3)]
        module.scale = torch.nn.Parameter(torch.randn(9) * 0 + torch.tensor(2.0))
        module.table = torch.arange(3).flip(0)
    model = gt.initialize(module, 0)
    assert (model.rates, model.table.tolist()) == ([0, 0.5, 1], [2, 1, 0])
    assert model.scale.tolist() == [2] * 9


def test_no_tensor_is_left_unwritten():
    with gt.deferred():
        module = torch.nn.ParameterDict({"w": torch.empty(2, 3)})
    module["w"].data[0] = 1
    with pytest.raises(gt.SpecError, match=r"cannot initialise w: .* never written"):
        gt.initialize(module, 0)
    module["w"].data[1] = 2
    assert gt.initialize(module, 0)["w"].sum() == 9
    with pytest.raises(gt.SpecError, match=r"weight is a meta tensor.*gt\.deferred"):
        gt.initialize(torch.nn.Linear(2, 2, device="meta"), 0)
    with pytest.raises(gt.SpecError, match="lazy"):
        gt.initialize(torch.nn.LazyLinear(2), 0)


@pytest.mark.parametrize("fill", [lambda t: None, lambda t: t[0].zero_(), lambda t: torch.ones(3)])
def test_a_faulty_initialiser_is_refused(fill):
    with pytest.raises(gt.SpecError, match="cannot initialise w: its initialiser"):
        gt.initialize(torch.nn.ParameterDict({"w": gt.parameter((2, 3), fill)}), 0)


def test_tied_weights_stay_tied():
    pair = gt.Stack(nn.Embedding(5, 3), nn.Linear(3, 5, bias=False))
    pair[1].weight = pair[0].weight
    first, second = gt.initialize(gt.Vector(2, pair.half()), 0)
    assert first[0].weight is first[1].weight
    assert not torch.equal(first[0].weight, second[0].weight)


@pytest.mark.parametrize("linear", [nn.Linear, torch.nn.Linear])
def test_a_tie_through_memory_is_not_cut_in_silence(linear):
    spec = gt.Stack(linear(2, 3), linear(3, 2))
    spec[1].weight = torch.nn.Parameter(spec[0].weight.t())
    with pytest.raises(gt.SpecError, match=r"0\.weight shares memory with 1\.weight"):
        gt.initialize(spec, 0)


def test_notes_on_a_parameter_carry_over():
    layer = nn.Linear(2, 2)
    layer.bias.no_weight_decay = True
    assert vars(gt.initialize(gt.Vector(2, layer), 0)[1].bias) == {"no_weight_decay": True}


def test_a_tie_across_a_vector_needs_the_function_form():
    shared = nn.Linear(2, 2)
    with pytest.raises(gt.SpecError, match=r"0\.weight is also part of .* lambda i"):
        gt.initialize((shared, gt.Vector(2, (shared, nn.Linear(2, 2)))), 0)
    model = gt.initialize((shared, gt.Vector(2, lambda i: (shared, nn.Linear(2, 2)))), 0)
    assert model[0] is model[1][1][0]
    assert len(list(gt.initialize((shared, gt.Vector(2, shared)), 0).parameters())) == 6


@pytest.mark.parametrize(
    ("initializer", "mean", "std"),
    [
        (gt.init.constant(3), 3, 0),
        (gt.init.normal(1, 2), 1, 2),
        (gt.init.uniform(-1, 3), 1, 4 / math.sqrt(12)),
        (gt.init.truncated_normal(), 0, 0.8796),
        (gt.init.xavier_uniform(), 0, math.sqrt(2 / 500)),
        (gt.init.xavier_normal(2), 0, 2 * math.sqrt(2 / 500)),
        (gt.init.kaiming_uniform(), 0, math.sqrt(2 / 100)),
        (gt.init.kaiming_normal(mode="fan_out"), 0, math.sqrt(2 / 400)),
    ],
)
def test_initialisers(initializer, mean, std):
    declared = torch.nn.ParameterList([gt.parameter((400, 100), initializer)])
    for weight in (gt.initialize(declared, 0)[0], weight_after(initializer, (400, 100))):
        assert weight.mean().item() == pytest.approx(mean, abs=0.03 * std)
        assert weight.std().item() == pytest.approx(std, rel=0.02)


def test_an_initialiser_that_was_not_called_is_refused():
    with pytest.raises(TypeError, match="parentheses"):
        gt.parameter(2, gt.init.normal)
