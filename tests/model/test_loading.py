import pytest
import torch
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

import gradtyped as gt
from gradtyped import nn


@pytest.fixture
def model(mlp):
    return gt.initialize(mlp, 7)


@pytest.fixture
def state(model):
    return gt.to_state_dict(model)


def under(prefix, state):
    return {prefix + key: value for key, value in state.items()}


def test_one_error_lists_everything(mlp, state):
    state["head.wieght"] = state.pop("head.weight")
    state["body.weight"] = state["body.weight"].t()
    state["body.bias"] = state["body.bias"].double()
    state["head.bias"] = state["head.bias"].to_sparse()
    with pytest.raises(gt.CheckpointError) as error:
        gt.from_state_dict(mlp, state)
    assert str(error.value).splitlines() == [
        "the checkpoint does not fit the spec",
        "  missing: head.weight",
        "  unexpected: head.wieght",
        "  mismatched: body.weight: shape (4, 8) in the checkpoint, (8, 4) in the spec "
        "(to transpose it, rename with gt.Convert(key, torch.t))",
        "  mismatched: body.bias: dtype torch.float64 in the checkpoint, torch.float32 in the spec "
        "(cast=True converts it)",
        "  mismatched: head.bias: layout torch.sparse_coo in the checkpoint, "
        "torch.strided in the spec",
        "hint: if head.wieght is head.weight, pass rename={'head.wieght': 'head.weight'}",
    ]


def test_the_prefix_hints_are_the_fix(mlp, model, state, assert_same):
    stored = gt.to_state_dict(model, prefix="net") | {"other.weight": torch.ones(1)}
    with pytest.raises(gt.CheckpointError, match=r"pass prefix='net\.'"):
        gt.from_state_dict(mlp, stored)
    assert_same(gt.from_state_dict(mlp, stored, prefix="net."), model)
    with pytest.raises(gt.CheckpointError, match=r"pass rename=\{'': 'net\.'\}"):
        gt.from_state_dict(gt.Named("net", mlp), state)
    assert_same(gt.from_state_dict(gt.Named("net", mlp), state, rename={"": "net."}).net, model)
    with pytest.raises(gt.CheckpointError, match=r"no key starts with the prefix 'nett\.'"):
        gt.from_state_dict(mlp, stored, prefix="nett")


@pytest.mark.parametrize(
    "wrap", ["module.", "_orig_mod.", "_orig_mod.module.", "module._orig_mod."]
)
@pytest.mark.parametrize("own", ["net", "module"])
def test_wrapper_prefixes_just_load(wrap, own, assert_same):
    for spec in (gt.Named(own, nn.Linear(2, 2)), nn.Linear(2, 2)):
        spec.add_module("also" if own == "module" and len(spec._modules) else own + "2", nn.PReLU())
        model = gt.initialize(spec, 1)
        assert_same(gt.from_state_dict(spec, under(wrap, model.state_dict())), model)


def test_a_model_with_its_own_module_level(assert_same):
    spec = nn.Linear(2, 2)
    spec.module = nn.Linear(2, 2)
    model = gt.initialize(spec, 1)
    for wrap in ("", "module."):
        assert_same(gt.from_state_dict(spec, under(wrap, model.state_dict())), model)


def test_wrappers_inside_the_model(mlp, model, state, assert_same):
    inner = {key.replace(".", ".module._orig_mod."): value for key, value in state.items()}
    assert_same(gt.from_state_dict(mlp, inner), model)
    mlp.body = checkpoint_wrapper(mlp.body)
    assert_same(gt.from_state_dict(mlp, state), model)
    assert_same(gt.initialize(mlp, 7), model)


def test_the_spec_sets_the_gradient_and_nothing_is_shared(mlp, state):
    mlp.body.requires_grad_(False)
    loaded = gt.from_state_dict(mlp, state)
    assert [p.requires_grad for p in loaded.parameters()] == [False, False, True, True]
    assert loaded.head.weight.data_ptr() != state["head.weight"].data_ptr()


@pytest.mark.parametrize(
    ("stored", "wanted", "loads"),
    [
        (torch.bfloat16, torch.float32, True),
        (torch.float32, torch.float64, True),
        (torch.int32, torch.int64, True),
        (torch.float32, torch.bfloat16, False),
        (torch.float16, torch.bfloat16, False),
        (torch.bfloat16, torch.float16, False),
        (torch.int8, torch.uint8, False),
        (torch.int8, torch.float32, False),
    ],
)
def test_a_lossy_cast_must_be_asked_for(stored, wanted, loads):
    spec = torch.nn.Module()
    spec.x = gt.buffer(2, gt.init.zeros, dtype=wanted)
    state = {"x": torch.ones(2, dtype=stored)}
    if not loads:
        with pytest.raises(gt.CheckpointError, match="cast=True"):
            gt.from_state_dict(spec, state)
    loaded = gt.from_state_dict(spec, state, cast=not loads).x
    assert (loaded.dtype, loaded.tolist()) == (wanted, [1, 1])


def test_dtype_asks_for_the_cast(mlp, state):
    assert gt.from_state_dict(mlp, state, dtype=torch.float16).head.bias.dtype == torch.float16


@pytest.mark.parametrize("partial", [True, ["head"], "head.*"])
def test_a_partial_load_initialises_the_rest_and_reports_it(mlp, state, partial, assert_same):
    mlp.head = nn.Linear(8, 5)
    del state["head.bias"]
    with pytest.warns(gt.PartialLoadWarning) as caught:
        loaded = gt.from_state_dict(mlp, state, partial=partial, seed=3)
    assert caught[0].filename == __file__
    assert set(caught[0].message.initialized) == {"head.weight", "head.bias"}
    assert caught[0].message.unused == ("head.weight",)
    assert torch.equal(loaded.body.weight, state["body.weight"])
    assert_same(loaded.head, gt.initialize(mlp, 3).head)


def test_a_partial_load_excuses_no_more_than_it_says(mlp, state):
    with pytest.raises(gt.CheckpointError, match="pass prefix"):
        gt.from_state_dict(mlp, under("net.", state), partial=True)
    with pytest.raises(gt.CheckpointError, match="cast=True"):
        gt.from_state_dict(mlp, state | {"head.bias": torch.ones(2).double()}, partial=True)
    del state["body.bias"]
    with pytest.raises(gt.CheckpointError, match=r"missing: body\.bias"):
        gt.from_state_dict(mlp, state, partial=["head"])


def test_renaming_transposing_splitting_and_joining():
    def block():
        sizes = {"q": 2, "k": 1, "up": 2, "gate": 2, "both": 4}
        return tuple(gt.Named(name, nn.Linear(3, n, bias=False)) for name, n in sizes.items())

    qk, mlp, a, b = torch.randn(3, 3), torch.randn(4, 3), torch.randn(1, 3), torch.randn(3, 3)
    layer = {"qk.weight": qk, "mlp.weight": mlp, "b.weight": b, "a.weight": a, "mask": a}
    table = {
        "h": "wrong",
        "h.*.qk": gt.Convert(("*.q", "*.k"), lambda w: w.t().split([2, 1])),
        "h.*.mlp": ("*.up", "*.gate"),
        ("h.*.a", "h.*.b"): "*.both",
    }
    spec, stored = gt.Vector(2, block()), under("h.0.", layer) | under("h.1.", layer)
    loaded = gt.from_state_dict(spec, stored, rename=table, ignore=["*.mask"])[1]
    expected = [qk.t()[:2], qk.t()[2:], mlp[:2], mlp[2:], torch.cat([a, b])]
    for found, wanted in zip(loaded.parameters(), expected, strict=True):
        assert torch.equal(found, wanted)
        assert found.is_contiguous()
        assert found.untyped_storage().nbytes() == found.nbytes
    del stored["h.1.b.weight"]
    with pytest.raises(gt.CheckpointError, match=r"1\.both\.weight also needs h\.1\.b\.weight"):
        gt.from_state_dict(spec, stored, rename=table, ignore=["*.mask"])


@pytest.mark.parametrize(
    ("key", "rename"), [("old.bias", {"old": "head"}), ("module.head.bias", None)]
)
def test_two_tensors_under_one_key(mlp, state, key, rename):
    with pytest.raises(gt.CheckpointError, match=r"two tensors have the key head\.bias"):
        gt.from_state_dict(mlp, state | {key: torch.ones(2)}, rename=rename)


def test_a_tied_weight_needs_one_key_and_one_value():
    spec = gt.Stack(nn.Embedding(5, 3), nn.Linear(3, 5, bias=False))
    spec[1].weight = spec[0].weight
    w = torch.randn(5, 3)
    for state in ({"0.weight": w}, {"1.weight": w}, {"0.weight": w, "1.weight": w.clone()}):
        loaded = gt.from_state_dict(spec, state)
        assert loaded[0].weight is loaded[1].weight
        assert torch.equal(loaded[0].weight, w)
    with pytest.raises(gt.CheckpointError, match="tied in the spec but differ"):
        gt.from_state_dict(spec, {"0.weight": w, "1.weight": -w})


def test_a_training_checkpoint(mlp, model, state, assert_same):
    optimizer = torch.optim.Adam(gt.initialize(mlp, 0).parameters())
    rest = {"epoch": 3, "optimizer": optimizer.state_dict(), "rng": torch.get_rng_state()}
    for stored, prefix in [
        ({"model": under("module.", state), **rest}, ""),
        ({"run": {"state_dict": under("net.", state)}, **rest}, "net"),
        ({"epoch": 3, **state}, ""),
        ({"body": model.body.state_dict(), "head": model.head.state_dict()}, ""),
        ({"body": model.body.state_dict(), "head": model.head.state_dict(), "epoch": 3}, ""),
        ({"model": gt.initialize(mlp, 1).state_dict(), "ema": state}, "ema"),
    ]:
        assert_same(gt.from_state_dict(mlp, stored, prefix=prefix), model)
    with pytest.raises(gt.CheckpointError, match="under 'model', 'ema': choose with prefix="):
        gt.from_state_dict(mlp, {"model": state, "ema": state})


def test_foreign_and_meta_modules_load():
    trained = torch.nn.Sequential(torch.nn.GRU(2, 3))
    for device in ("cpu", "meta"):
        spec = torch.nn.Sequential(torch.nn.GRU(2, 3, device=device))
        loaded, x = gt.from_state_dict(spec, trained.state_dict()), torch.randn(4, 2)
        assert torch.equal(loaded(x)[0], trained(x)[0])


class WithClosure(gt.Model):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(2, 2)
        self.run = gt.Function(lambda x: self.linear(x))

    def forward(self, x):
        return self.run(x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "build",
    [
        WithClosure,
        lambda: torch.jit.script(torch.nn.Linear(2, 2)),
        lambda: torch.nn.utils.weight_norm(torch.nn.Linear(2, 2)),
        lambda: torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(torch.nn.Linear(2, 2))),
    ],
)
def test_modules_that_are_hard_to_copy_use_the_loaded_weights(build):
    trained, x = gt.initialize(gt.Stack(build()), 1), torch.ones(1, 2)
    assert torch.equal(gt.from_state_dict(gt.Stack(build()), trained.state_dict())(x), trained(x))


GLOBAL_LAYER = torch.nn.Linear(2, 2)


def test_a_function_cannot_reach_the_spec_through_a_global():
    with pytest.raises(gt.SpecError, match="reads the global 'GLOBAL_LAYER'"):
        gt.initialize((GLOBAL_LAYER, gt.Function(lambda x: x @ GLOBAL_LAYER.weight)), 0)


def test_extra_state(tmp_path):
    class Counting(gt.Model):
        count = 0

        def get_extra_state(self):
            return {"count": self.count}

        def set_extra_state(self, state):
            self.count = state["count"]

    spec = gt.Stack(Counting(), nn.Linear(1, 1))
    model = gt.initialize(spec, 0)
    model[0].count = 5
    gt.save(model, tmp_path / "m.pt")
    assert gt.load(spec, tmp_path / "m.pt")[0].count == 5
    with pytest.raises(gt.CheckpointError, match=r"0\._extra_state is not a tensor"):
        gt.save(model, tmp_path / "m.safetensors")


def test_an_unknown_option_is_refused(mlp, state):
    with pytest.raises(TypeError, match="no option 'strict'"):
        gt.from_state_dict(mlp, state, strict=False)


class Anchored(gt.Model):
    def __init__(self, init):
        super().__init__()
        self.weight = gt.parameter(3, init)
        self.register_buffer("anchor", 2 * self.weight.detach(), persistent=False)


def test_a_buffer_that_depends_on_the_seed_needs_it(tmp_path):
    spec = gt.Vector(2, Anchored(gt.init.normal()))
    saved = gt.initialize(spec, 7)
    saved[1].weight.data.add_(1)
    gt.save(saved, tmp_path)
    with pytest.raises(gt.CheckpointError, match=r"0\.anchor is not saved .* pass the seed="):
        gt.load(spec, tmp_path)
    assert torch.equal(gt.load(spec, tmp_path, seed=7)[1].anchor, saved[1].anchor)


def test_a_buffer_from_a_constant_initial_value_needs_no_seed():
    loaded = gt.from_state_dict(Anchored(gt.init.ones), {"weight": torch.zeros(3)})
    assert loaded.anchor.tolist() == [2, 2, 2]
