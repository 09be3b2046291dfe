import pytest
import torch
from torch._dynamo.testing import CompileCounter

import gradtyped as gt
from gradtyped import nn

X, PADDING = torch.linspace(-1, 1, 80).view(2, 5, 8), torch.arange(10).view(2, 5) < 8


@pytest.fixture
def model():
    block = (
        gt.Residual(nn.LayerNorm(8), nn.SelfAttention(8, 2, kv_heads=1, causal=True)),
        gt.Parallel(nn.Linear(8, 8), (nn.Linear(8, 8), nn.SiLU())),
        gt.Function(lambda up, gate: up * gate),
    )
    return gt.initialize((gt.Vector(2, block), gt.Named("lm.head", nn.Linear(8, 3))), 0)


def assert_traceable(model):
    expected, counter = model(X, padding_mask=PADDING), CompileCounter()
    compiled = torch.compile(model, backend=counter, fullgraph=True)
    exported = torch.export.export(model, (X,), {"padding_mask": PADDING}).module()
    for run in (compiled, model, compiled, exported):
        torch.testing.assert_close(run(X, padding_mask=PADDING), expected)
    assert counter.frame_count == 1


def test_compile_and_export(model):
    assert_traceable(model)


def test_side_inputs_reach_a_compiled_layer(model):
    expected = model(X, padding_mask=PADDING)
    model[0][0] = torch.compile(model[0][0], backend="eager", fullgraph=True)
    torch.testing.assert_close(model(X, padding_mask=PADDING), expected)


def test_a_lora_adapter_trains_and_is_traceable(model):
    import peft

    torch.manual_seed(0)
    frozen = model.lm.head.weight.clone()
    config = peft.LoraConfig(r=2, target_modules=["query", "value", "head"])
    adapted = peft.get_peft_model(model, config)
    optimizer = torch.optim.Adam([p for p in adapted.parameters() if p.requires_grad], lr=0.02)
    losses = []
    for _ in range(30):
        optimizer.zero_grad()
        losses.append((adapted(X, padding_mask=PADDING) - 1).square().mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 4
    assert torch.equal(model.lm.head.weight, frozen)
    assert_traceable(adapted.eval())


def test_symbolic_trace():
    model = gt.initialize((nn.Linear(8, 8), gt.Residual(nn.ReLU(), nn.Linear(8, 8))), 0)
    traced = torch.fx.symbolic_trace(torch.nn.Sequential(model))
    assert torch.equal(traced(X), model(X))
