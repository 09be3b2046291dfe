import json
import re
import shutil
import sys

import huggingface_hub
import pytest
import torch

import gradtyped as gt
from gradtyped import pretrained


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "layer_idx=true is not implemented"),
        ("gpt2", {"add_cross_attention": True}, "add_cross_attention=True is not implemented"),
        ("gpt2", {"activation_function": "mish"}, 'activation_function="mish" must be one of'),
        ("gpt2", {"quantization_config": {"bits": 4}}, "quantization_config="),
        ("gpt2", {"pruned_heads": {"0": [1]}}, "pruned_heads="),
        ("gpt2", {"n_head": ..., "n_heads": 2}, "did you mean n_head?"),
        ("gpt2", {"n_head": ...}, "n_head is missing"),
        ("gpt2", {"n_head": 3}, "n_embd=16 is not a multiple of n_head=3"),
        ("gpt2", {"n_embd": "16"}, 'n_embd="16" must be a whole number'),
        ("gpt2", {"n_layer": True}, "n_layer=true must be a whole number"),
        ("gpt2", {"n_layer": 10**9}, "from 1 to 1024"),
        ("gpt2", {"attn_pdrop": 10}, "attn_pdrop=10 must be a number from 0 to 1"),
        ("gpt2", {"layer_norm_epsilon": float("nan")}, "layer_norm_epsilon=NaN"),
        ("gpt2", {"tie_word_embeddings": "false"}, "must be true or false"),
        ("gpt2", {"model_type": "mamba"}, "model_type='mamba' is not known"),
        ("gpt2", {"model_type": ...}, "model_type is missing"),
        ("llama", {"rope_scaling": {"type": "yarn", "factor": 2}}, 'rope_type="yarn"'),
        ("llama", {"rope_parameters": {"rope_type": "linear"}}, "needs factor"),
        ("llama", {"sliding_window": 8}, "sliding_window=8 is not implemented"),
        ("llama", {"pad_token_id": 50}, "pad_token_id=50 is past"),
        ("bert", {"position_embedding_type": "relative_key"}, "position_embedding_type="),
        ("bert", {"is_decoder": True}, "is_decoder=True is not implemented"),
        ("bart", {"normalize_before": True}, "normalize_before=true is not implemented"),
        ("t5", {"dense_act_fn": "mish"}, 'dense_act_fn="mish"'),
        ("t5", {"relative_attention_max_distance": 4}, "relative_attention_max_distance"),
        ("resnet", {"depths": [1]}, "one item for each"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(name, changes, message, edited):
    with pytest.raises(pretrained.ConfigError, match=rf"config\.json: .*{re.escape(message)}"):
        pretrained.load(edited(name, **changes))


def test_an_unknown_option_can_be_skipped(edited):
    folder = edited("gpt2", trained_by="a script")
    assert pretrained.load(folder, ignore_options=["trained_by"]).config.n_layer == 2


def test_rules_for_generation_are_read_or_refused(edited):
    folder = edited("gpt2", "generation_config.json", suppress_tokens=[3])
    with pytest.raises(pretrained.ConfigError, match=r"generation_config\.json: suppress_tokens"):
        pretrained.load(folder)
    (edited("gpt2", no_repeat_ngram_size=3) / "generation_config.json").unlink()
    expected = pretrained.Decoding(eos_token_id=(2,), no_repeat_ngram_size=3)
    assert pretrained.load(folder).decoding == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_another_editor_reads_the_same(encoding, tiny, edited):
    path = edited("gpt2", n_embd=16.0) / "config.json"
    text = json.dumps(json.loads(path.read_text()), indent=2)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert pretrained.load(path.parent).config == pretrained.load(tiny("gpt2")).config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"n_head": 2,\n}', "not valid JSON.*line"),
        ("[]", "expected a JSON object"),
        ("[" * 100_000, "not valid JSON"),
        ('{"n_head": 2, "n_head": 4}', "n_head=2 and n_head=4 conflict"),
    ],
    ids=["comma", "list", "deep", "twice"],
)
def test_malformed_files_are_refused(text, message, tmp_path):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(pretrained.ConfigError, match=message):
        pretrained.load(tmp_path)


def test_sizes_that_differ_from_the_weights_are_refused(edited):
    with pytest.raises(gt.CheckpointError, match=r"unexpected: blocks\.1\."):
        pretrained.load(edited("gpt2", n_layer=1))


def test_the_family_can_be_required(tiny):
    assert type(pretrained.load(tiny("roberta"), pretrained.Bert)) is pretrained.Roberta
    with pytest.raises(pretrained.ConfigError, match="this is a GPT2, not a Llama"):
        pretrained.load(tiny("gpt2"), pretrained.Llama)


def test_a_name_is_fetched_options_first_and_from_one_commit(tiny, tmp_path, monkeypatch):
    snapshot, requests = tmp_path / "models--org--name" / "snapshots" / "abc123", []
    snapshot.mkdir(parents=True)

    def download(name, revision, allow_patterns):
        requests.append((name, revision, allow_patterns[0]))
        for pattern in allow_patterns:
            for file in tiny("gpt2").glob(pattern):
                shutil.copy(file, snapshot)
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    model, tokens = pretrained.load("org/name", revision="v1"), torch.tensor([[3, 4]])
    assert requests == [
        ("org/name", "v1", "config.json"),
        ("org/name", "abc123", "model.safetensors"),
    ]
    torch.testing.assert_close(model(tokens), pretrained.load(tiny("gpt2"))(tokens))


def test_paths_are_never_looked_up_on_the_hub(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    for path in (tmp_path / "absent", "./absent", "runs/2/final"):
        with pytest.raises(FileNotFoundError, match="there is no folder"):
            pretrained.load(path)
    with pytest.raises(NotADirectoryError, match="pass the folder"):
        pretrained.load(tiny("gpt2") / "config.json")
    with pytest.raises(ModuleNotFoundError, match=r"gradtyped\[pretrained\]"):
        pretrained.load("org/name")
