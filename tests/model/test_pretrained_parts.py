"""A constructor may load another library's pretrained model."""

import importlib.util

import pytest
import safetensors.torch
import torch

import gradtyped as gt
from benchmarks import vision_models
from tests.model.released.constructors import Built

PICTURES = torch.linspace(0, 1, 3 * 64 * 64).view(1, 3, 64, 64)


def assert_loaded(load, new=()):
    """Everything is as the library loads it, but for the `new` keys, which follow the seed."""
    expected = load().eval()
    first, again, other = (gt.initialize(Built(lambda _: load()), n).part for n in (0, 0, 1))
    torch.testing.assert_close(first.state_dict(), again.state_dict(), rtol=0, atol=0)
    for reference in expected, other:
        theirs = reference.state_dict()
        changed = {key for key, one in first.state_dict().items() if not one.equal(theirs[key])}
        assert changed - {key.replace("weight", "bias") for key in new} == set(new)
    torch.testing.assert_close(dict(first.named_buffers()), dict(expected.named_buffers()))
    return first.eval(), expected


def test_transformers(tmp_path):
    import transformers

    # transformers imports it if it is installed, which takes some help beside a CPU torch.
    if importlib.util.find_spec("torchvision"):
        vision_models.import_libraries()
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=9, num_hidden_layers=1, tie_word_embeddings=True, **sizes
    )
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    ours, theirs = assert_loaded(lambda: transformers.LlamaForCausalLM.from_pretrained(tmp_path))
    tokens = torch.arange(5)[None]
    assert torch.equal(ours(tokens).logits, theirs(tokens).logits)
    classifier = transformers.LlamaForSequenceClassification
    assert_loaded(lambda: classifier.from_pretrained(tmp_path), ["score.weight"])

    def with_more_tokens():
        model = transformers.LlamaForCausalLM.from_pretrained(tmp_path)
        model.resize_token_embeddings(12, mean_resizing=False)
        return model

    grown, _ = assert_loaded(with_more_tokens, ["model.embed_tokens.weight", "lm_head.weight"])
    assert grown.lm_head.weight is grown.model.embed_tokens.weight
    assert torch.equal(grown.lm_head.weight[:9], theirs.lm_head.weight)


@pytest.fixture
def libraries():
    try:
        return vision_models.import_libraries()
    except ImportError:
        pytest.skip("needs timm and torchvision")


@pytest.mark.libraries
@pytest.mark.parametrize("save", [torch.save, safetensors.torch.save_file])
def test_timm(libraries, save, tmp_path):
    create = libraries["timm"].create_model
    path = tmp_path / ("vit.pth" if save is torch.save else "vit.safetensors")
    save(create("test_vit").state_dict(), path)
    options = {"pretrained": True, "pretrained_cfg_overlay": {"file": str(path)}, "img_size": 64}
    ours, theirs = assert_loaded(lambda: create("test_vit", **options))
    assert torch.equal(ours(PICTURES), theirs(PICTURES))
    assert_loaded(lambda: create("test_vit", num_classes=3, **options), ["head.weight"])


@pytest.mark.libraries
def test_torchvision(libraries, tmp_path, monkeypatch):
    models = libraries["torchvision"].models
    weights = models.ShuffleNet_V2_X0_5_Weights.DEFAULT
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (cache := tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    torch.save(models.shufflenet_v2_x0_5().state_dict(), cache / weights.url.rpartition("/")[2])
    ours, theirs = assert_loaded(lambda: models.shufflenet_v2_x0_5(weights=weights))
    assert torch.equal(ours(PICTURES), theirs(PICTURES))
