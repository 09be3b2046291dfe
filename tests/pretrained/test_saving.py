"""`pretrained.save`, read back by both libraries."""

import contextlib
import dataclasses
import itertools
import os

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

import gradtyped as gt
from gradtyped import nn, pretrained
from tests.pretrained.released import write as released

ROWS = [[0, 7, 9, 11, 30, 4, 8, 21, 2], [0, 40, 3]]


def tuned(model):
    generator = torch.Generator().manual_seed(1)
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn(weight.shape, generator=generator)
    return model


def assert_both_read(folder, model, peer):
    again, theirs = pretrained.load(folder), peer.load(folder, model)
    assert_close(again.state_dict(), model.state_dict(), rtol=0, atol=0)
    if isinstance(model, pretrained.ResNet):
        images = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
        assert_close(theirs(images).logits, model(images), rtol=1e-4, atol=1e-4)
        return
    peer.assert_same_logits(model, theirs, ROWS)
    peer.assert_same_logits(again, theirs, ROWS[:1])
    if not isinstance(model, pretrained.Bert):
        assert again.decoding == model.decoding
        peer.assert_same_greedy_text(model, theirs, ROWS[:1], 5)


@pytest.mark.parametrize(
    "name", ["gpt2-base", "llama3", "bert", "roberta", "t5", "flan-own-head", "bart", "resnet"]
)
def test_a_tuned_model_is_the_same_in_both_libraries(name, tiny, peer, tmp_path):
    model = tuned(pretrained.load(tiny(name)))
    pretrained.save(model, tmp_path / "tuned-0.1")
    assert_both_read(tmp_path / "tuned-0.1", model, peer)


@pytest.mark.parametrize("name", ["llama-linear", "roberta"])
def test_a_model_made_here_is_saved_in_shards(name, tiny, peer, tmp_path):
    loaded = pretrained.load(tiny(name))
    config = dataclasses.replace(loaded.config, tie_word_embeddings=False)
    model = tuned(gt.initialize(type(loaded)(config), 0))
    assert model.training
    pretrained.save(model, tmp_path, max_shard_size=8000)
    assert (tmp_path / "model.safetensors.index.json").is_file()
    assert_both_read(tmp_path, model.eval(), peer)


def test_saving_in_place_keeps_the_notes_and_replaces_the_rules(edited, peer):
    folder = edited("gpt2", trained_by="a script")
    (folder / "generation_config.json").write_text('{"num_beams": 3, "min_length": 9}')
    model = tuned(pretrained.load(folder, mmap=True))
    model.decoding = pretrained.Decoding(eos_token_id=(4, 5), repetition_penalty=1.5)
    pretrained.save(model, folder)
    assert_both_read(folder, model, peer)
    theirs = peer.load(folder, model)
    assert (theirs.config.trained_by, theirs.generation_config.num_beams) == ("a script", 3)


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_the_spec_of_a_loaded_config_keeps_the_end_token_and_the_mode(name, tiny, tmp_path):
    model = pretrained.load(tiny(name))
    gt.save(model, tmp_path)
    again = gt.load(type(model)(model.config), tmp_path)
    assert again.decoding == model.decoding != pretrained.Decoding()
    assert not any(module.training for module in again.modules())
    assert type(model.config)(**dataclasses.asdict(model.config)) == model.config


def test_what_a_config_cannot_describe_is_refused_and_nothing_is_written(tiny, tmp_path):
    model, folder = pretrained.load(tiny("bart")), tmp_path / "out"
    with pytest.raises(TypeError, match="not a Stack"):
        pretrained.save(gt.Stack(model), folder)
    with pytest.raises(gt.UninitializedError):
        pretrained.save(pretrained.Bart(model.config), folder)
    model.head.weight = torch.nn.Parameter(model.embed.weight.detach() + 1)
    with pytest.raises(gt.CheckpointError, match="must be tied"):
        pretrained.save(model, folder)
    model.head = gt.initialize(nn.Linear(16, 3), 0)
    with pytest.raises(gt.CheckpointError, match=r"head\.weight is \(3, 16\) in the model"):
        pretrained.save(model, folder)
    assert not folder.exists()


def test_a_folder_with_an_adapter_is_left_alone(tiny, tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(FileExistsError, match="holds an adapter"):
        pretrained.save(pretrained.load(tiny("gpt2")), tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["adapter_config.json"]


def configured(**changes):
    return lambda model: setattr(model, "config", dataclasses.replace(model.config, **changes))


def on(path, name, value):
    return lambda model: setattr(model.get_submodule(path), name, value)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (
            "llama",
            on("blocks.1.mlp.layer", "act", nn.GELU()),
            "is a GELU, and by its config a SiLU",
        ),
        ("llama", configured(rms_norm_eps=0.1), "eps=1e-06, and by its config 0.1"),
        ("llama3", configured(original_max_position_embeddings=33), "original_length=32"),
        ("gpt2", configured(n_head=4), "heads=2, and by its config 4"),
        ("gpt2", configured(activation_function="gelu"), "approximate='tanh'"),
        ("t5", configured(relative_attention_max_distance=11), "reach=10"),
        ("bart", configured(scale_embedding=False), "the model has scale=4"),
        ("roberta", lambda m: m.norm.register_forward_hook(lambda *io: -io[2]), "norm has a hook"),
        ("bert", on("dropout", "forward", torch.neg), "dropout has a method of its own"),
        ("resnet", on("body.stem.convolution", "stride", (1, 1)), r"stride=\(1, 1\)"),
    ],
)
def test_a_model_that_would_load_with_other_logits_is_refused(name, change, cause, tiny, tmp_path):
    change(model := pretrained.load(tiny(name)))
    with pytest.raises(gt.CheckpointError, match=cause):
        pretrained.save(model, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_changes_that_leave_the_logits_alone_are_saved(tiny, peer, tmp_path):
    model = pretrained.load(tiny("gpt2")).train()
    model.dropout.p = 0.5
    model.loss = torch.nn.CrossEntropyLoss()
    model.norm.register_forward_hook(lambda *_: None)
    model.embed, model.head = torch.nn.Embedding(52, 16), torch.nn.Linear(16, 52, bias=False)
    model.config = dataclasses.replace(model.config, vocab_size=52)
    before = torch.get_rng_state()
    pretrained.save(model, tmp_path)
    assert model.dropout.training and torch.equal(torch.get_rng_state(), before)
    assert_both_read(tmp_path, model.eval(), peer)


@pytest.mark.parametrize("name", ["llama", "bart"])
def test_a_model_of_a_changed_config_keeps_its_rules_and_notes(name, edited, peer, tmp_path):
    model = pretrained.load(edited(name, trained_by="a script"))
    model.decoding = dataclasses.replace(model.decoding, min_length=3)
    spec = type(model)(dataclasses.replace(model.config, vocab_size=53))
    pretrained.save(grown := gt.initialize(spec, 0).eval(), tmp_path / "grown")
    assert grown.decoding == model.decoding and grown.decoding.eos_token_id == (2,)
    assert_both_read(tmp_path / "grown", grown, peer)
    assert peer.load(tmp_path / "grown", grown).config.trained_by == "a script"


def test_a_new_classifier_leaves_the_old_labels_behind(tiny, peer, tmp_path):
    config = dataclasses.replace(pretrained.load(tiny("resnet")).config, num_labels=3)
    pretrained.save(model := gt.initialize(pretrained.ResNet(config), 0).eval(), tmp_path)
    assert_both_read(tmp_path, model, peer)


def test_a_stopped_save_never_leaves_new_weights_under_old_options(tmp_path, monkeypatch):
    def replace(*paths):
        if next(countdown) == 0:
            raise KeyboardInterrupt
        real_replace(*paths)

    spec, real_replace, outcomes = released.specs()["gpt2"], os.replace, []
    other = pretrained.GPT2(dataclasses.replace(spec.config, n_head=1))
    models = gt.initialize(spec, 0), gt.initialize(other, 1)
    monkeypatch.setattr(os, "replace", replace)
    for calls in range(5):
        countdown = itertools.repeat(1)
        pretrained.save(models[0], tmp_path)
        os.utime(tmp_path / "model.safetensors", (0, 0))
        countdown = itertools.count(calls, -1)
        with contextlib.suppress(KeyboardInterrupt):
            pretrained.save(models[1], tmp_path)
        if (tmp_path / "config.json.next").exists():
            with pytest.raises(gt.CheckpointError, match=r"rename config\.json\.next to"):
                pretrained.load(tmp_path)
            real_replace(tmp_path / "config.json.next", tmp_path / "config.json")
        found = released.logits(pretrained.load(tmp_path))
        outcomes.append([torch.allclose(found, released.logits(one)) for one in models].index(True))
    assert outcomes == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("name", released.specs())
def test_what_the_released_version_saved_and_drew(name):
    expected = load_file(released.HERE / "expected.safetensors")
    models = [gt.initialize(released.specs()[name], 7)]
    if name in released.SAVED:
        models.append(pretrained.load(released.HERE / name))
        assert models[1].decoding == pretrained.Decoding(eos_token_id=(2,), repetition_penalty=1.5)
    for model in models:
        assert_close(released.sums(model), expected[f"{name}/sums"])
        assert_close(released.logits(model), expected[f"{name}/logits"])
