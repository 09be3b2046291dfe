import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import gradtyped as gt
from gradtyped import nn
from gradtyped.model.streams import default_generator

X = torch.linspace(-1, 1, 80).view(2, 5, 8)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


@pytest.fixture
def model():
    return gt.initialize((nn.SelfAttention(8, 2, dropout=0.5), torch.nn.Dropout(), nn.Dropout()), 0)


def test_random_layers_follow_the_generator_and_advance_it(model):
    state, generator = torch.get_rng_state(), seeded()
    first, second = (gt.forward(model, X, generator=generator) for _ in range(2))
    assert torch.equal(state, torch.get_rng_state())
    assert not torch.equal(first, second)
    with ThreadPoolExecutor(4) as pool:
        for again in pool.map(lambda _: gt.forward(model, X, generator=seeded()), range(12)):
            assert torch.equal(first, again)


def test_the_global_state_is_restored_after_an_error(model):
    state = torch.get_rng_state()
    with pytest.raises(gt.TensorTypeError):
        gt.forward(model, X[..., :3], generator=seeded())
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("reentrant", [False, True])
def test_gradients_under_activation_checkpointing(model, reentrant):
    def gradient(module):
        x = X.clone().requires_grad_()
        gt.forward(module, x, generator=seeded()).square().sum().backward()
        return x.grad

    saving = gt.Function(lambda x: checkpoint(model, x, use_reentrant=reentrant))
    assert torch.equal(gradient(saving), gradient(model))


def test_it_wraps_a_compiled_model(model):
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    expected = gt.forward(model, X, generator=seeded())
    for _ in range(2):
        assert torch.equal(gt.forward(compiled, X, generator=seeded()), expected)


def test_a_generator_on_another_device_is_refused():
    model = gt.initialize(nn.Linear(8, 8), 0, device="meta")
    with pytest.raises(ValueError, match="generator is on cpu, but the model runs on meta"):
        gt.forward(model, X.to("meta"), generator=seeded())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_on_cuda():
    spec = gt.Stack(nn.Linear(8, 8), nn.Dropout())
    model = gt.initialize(spec, 0, device="cuda")
    assert torch.equal(model[0].weight.cpu(), gt.initialize(spec, 0)[0].weight)
    first, second = (
        gt.forward(model, X.cuda(), generator=torch.Generator("cuda").manual_seed(1)) for _ in "ab"
    )
    assert torch.equal(first, second)


def beside_a_thread(draws):
    def draw_meanwhile(x):
        thread = threading.Thread(target=lambda: draws.append(torch.rand(3)))
        thread.start()
        thread.join()
        return x

    return draw_meanwhile


def test_another_thread_neither_disturbs_nor_is_disturbed(model):
    draws, expected = [], gt.forward(model, X, generator=seeded())
    disturbed = gt.Stack(gt.Function(beside_a_thread(draws)), model)
    reference = torch.Generator().set_state(torch.get_rng_state())
    for _ in range(2):
        assert torch.equal(gt.forward(disturbed, X, generator=seeded()), expected)
        assert torch.equal(draws[-1], torch.rand(3, generator=reference))


def test_another_thread_does_not_disturb_an_initialiser():
    def weight(before):
        spec = torch.nn.ParameterList([gt.parameter(3, lambda t: before(t).normal_())])
        return gt.initialize(spec, 0)[0]

    assert torch.equal(weight(beside_a_thread([])), weight(lambda t: t))


def test_draws_follow_the_generator_under_a_dispatch_mode():
    layer = gt.Function(lambda x: torch.native_dropout(x + torch.randn(8), 0.5, True)[0])
    expected = gt.forward(layer, X, generator=seeded())
    with Passing():
        assert torch.equal(gt.forward(layer, X, generator=seeded()), expected)


class Passing(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return operator(*args, **kwargs or {})


def test_every_operator_that_takes_a_generator_is_listed():
    names = {
        schema.name.removeprefix("aten::")
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith("aten::") and any(a.name == "generator" for a in schema.arguments)
    }
    # These call a listed operator, or run on accelerators alone.
    others = {"rrelu", "rrelu_", "_no_grad_uniform_", "_no_grad_normal_", "_fused_dropout"}
    assert names - set(default_generator._DRAWS) == others
