import json
import shutil

import pytest
import torch

from gradtyped import pretrained
from gradtyped.pretrained.family import Decoder, EncoderDecoder

TEXT = {"vocab_size": 50, "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
GPT2 = {**TEXT, "n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 40}
BERT = {
    **TEXT,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 40,
}
T5 = {
    **TEXT,
    "d_model": 16,
    "d_kv": 6,
    "d_ff": 24,
    "num_layers": 2,
    "num_heads": 2,
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 10,
    "decoder_start_token_id": 1,
}
FLAN = {**T5, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
BART = {
    **TEXT,
    "d_model": 16,
    "max_position_embeddings": 40,
    **{"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 24},
    **{"decoder_layers": 2, "decoder_attention_heads": 4, "decoder_ffn_dim": 20},
}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 2], "num_labels": 5}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 50.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
TINY = {
    "gpt2": ("GPT2LMHeadModel", GPT2),
    "gpt2-base": ("GPT2Model", GPT2),
    "gpt2-untied": (
        "GPT2LMHeadModel",
        {**GPT2, "n_inner": 20, "activation_function": "relu", "tie_word_embeddings": False},
    ),
    "llama": ("LlamaForCausalLM", {**BERT, "num_key_value_heads": 2}),
    "llama3": (
        "LlamaForCausalLM",
        {**BERT, "head_dim": 8, "rope_parameters": LLAMA3, "tie_word_embeddings": True},
    ),
    "llama-linear": (
        "LlamaForCausalLM",
        {
            **BERT,
            "rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 100.0},
            **{"attention_bias": True, "mlp_bias": True},
        },
    ),
    "bert": ("BertForMaskedLM", BERT),
    "roberta": ("RobertaForMaskedLM", {**BERT, "hidden_act": "relu"}),
    "t5": ("T5ForConditionalGeneration", T5),
    "flan": ("T5ForConditionalGeneration", {**FLAN, "num_decoder_layers": 1}),
    "flan-own-head": ("T5ForConditionalGeneration", FLAN),
    "bart": ("BartForConditionalGeneration", {**BART, "scale_embedding": True}),
    "bart-base": ("BartModel", BART),
    "resnet": ("ResNetForImageClassification", RESNET),
    "resnet-early-stride": (
        "ResNetForImageClassification",
        {**RESNET, "downsample_in_bottleneck": True, "hidden_act": "gelu"},
    ),
    "resnet-basic": (
        "ResNetForImageClassification",
        {**RESNET, "layer_type": "basic", "downsample_in_first_stage": True, "hidden_act": "silu"},
    ),
}


class Peer:
    """transformers, as the judge."""

    def __init__(self):
        import transformers

        self.library = transformers

    def write(self, name, folder):
        """Every tensor is random, so that one under a wrong name changes the result."""
        architecture, options = TINY[name]
        cls = getattr(self.library, architecture)
        model = cls(cls.config_class(**options))
        if name == "flan-own-head":
            model.lm_head.weight = torch.nn.Parameter(model.shared.weight.clone())
        generator = torch.Generator().manual_seed(0)
        for key, tensor in model.state_dict().items():
            if tensor.ndim == 1 and key.endswith(("running_var", "weight")):
                tensor.uniform_(0.5, 1.5, generator=generator)
            elif tensor.is_floating_point():
                tensor.normal_(0, 0.15 if tensor.ndim == 4 else 0.4, generator=generator)
        model.save_pretrained(folder)

    def load(self, source, ours):
        kinds = {
            Decoder: "CausalLM",
            EncoderDecoder: "Seq2SeqLM",
            pretrained.Bert: "MaskedLM",
            pretrained.ResNet: "ImageClassification",
        }
        kind = next(kinds[cls] for cls in kinds if isinstance(ours, cls))
        auto = getattr(self.library, f"AutoModelFor{kind}")
        return auto.from_pretrained(source, dtype=torch.float32)

    @torch.no_grad()
    def assert_same_logits(self, ours, theirs, rows):
        for batch in (rows[:1], rows):
            tokens, real = pretrained.pad(batch, 1)
            mask = real if len(batch) > 1 else None
            if isinstance(ours, EncoderDecoder):
                target, target_real = pretrained.pad([row[:-1] for row in batch[::-1]], 1)
                target_mask = target_real if len(batch) > 1 else None
                found = ours(tokens, target, source_mask=mask, target_mask=target_mask)
                expected = theirs(tokens, mask, target, target_mask).logits
            else:
                found = ours(tokens, padding_mask=mask)
                expected = theirs(tokens, attention_mask=mask).logits
            torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)

    def assert_same_greedy_text(self, ours, theirs, rows, count):
        expected = []
        for row in rows:
            tokens = torch.tensor([row])
            text = theirs.generate(
                tokens,
                attention_mask=torch.ones_like(tokens),
                max_new_tokens=count,
                do_sample=False,
                num_beams=1,
            )
            expected.append(text[0, len(row) if isinstance(ours, Decoder) else 1 :].tolist())
        assert pretrained.generate(ours, rows, count) == expected
        assert pretrained.generate(ours, rows[:1], count) == expected[:1]


@pytest.fixture(scope="session")
def peer():
    return Peer()


@pytest.fixture(scope="session")
def tiny(peer, tmp_path_factory):
    """The folder of a tiny random checkpoint that transformers wrote."""
    root = tmp_path_factory.mktemp("tiny")

    def folder_of(name):
        if not (root / name).exists():
            peer.write(name, root / name)
        return root / name

    return folder_of


@pytest.fixture
def edited(tiny, tmp_path):
    """A copy of a tiny checkpoint, with options changed, or removed by `...`."""

    def edit(name, file="config.json", **changes):
        folder = shutil.copytree(tiny(name), tmp_path / name, dirs_exist_ok=True)
        options = json.loads((folder / file).read_text()) | changes
        kept = {key: value for key, value in options.items() if value is not ...}
        (folder / file).write_text(json.dumps(kept))
        return folder

    return edit
