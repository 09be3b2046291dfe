"""The models of the files beside this one, which commit 1e4a42f wrote by running it.

Users hold such folders, so they are never written again: add new ones under new names.
"""

from pathlib import Path

import torch
from safetensors.torch import save_file

import gradtyped as gt
from gradtyped import pretrained

HERE = Path(__file__).parent
TOKENS = torch.tensor([[1, 1, 5, 9, 3], [4, 8, 7, 6, 3]])
REAL = TOKENS != 1
SAVED = ("gpt2", "llama")
_LAYERS = {
    "vocab_size": 12,
    "hidden_size": 8,
    "intermediate_size": 6,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def specs():
    gpt2 = pretrained.GPT2Config(
        vocab_size=12, n_positions=9, n_embd=8, n_inner=6, n_layer=1, n_head=2
    )
    llama = pretrained.LlamaConfig(
        **_LAYERS, num_key_value_heads=1, head_dim=4, rope_type="llama3", factor=8.0
    )
    t5 = pretrained.T5Config(
        **{"vocab_size": 12, "d_model": 8, "d_kv": 3, "d_ff": 6, "num_heads": 2},
        **{"num_layers": 1, "num_decoder_layers": 1, "is_gated_act": True},
    )
    bart = pretrained.BartConfig(
        **{"vocab_size": 12, "max_position_embeddings": 9, "d_model": 8},
        **{"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 6},
        **{"decoder_layers": 1, "decoder_attention_heads": 4, "decoder_ffn_dim": 6},
    )
    return {
        "gpt2": pretrained.GPT2(gpt2),
        "llama": pretrained.Llama(llama),
        "bert": pretrained.Bert(pretrained.BertConfig(**_LAYERS, max_position_embeddings=9)),
        "t5": pretrained.T5(t5),
        "bart": pretrained.Bart(bart),
    }


@torch.no_grad()
def logits(model):
    if isinstance(model, pretrained.T5 | pretrained.Bart):
        return model.eval()(TOKENS, TOKENS, source_mask=REAL, target_mask=REAL)
    return model.eval()(TOKENS, padding_mask=REAL)


def sums(model):
    """In the order of `parameters()`, which is how a saved torch optimiser knows them."""
    return torch.stack([weight.detach().sum() for weight in model.parameters()])


if __name__ == "__main__":
    expected = {}
    for name, spec in specs().items():
        model = gt.initialize(spec, 7)
        expected |= {f"{name}/logits": logits(model), f"{name}/sums": sums(model)}
        if name in SAVED:
            model.decoding = pretrained.Decoding(eos_token_id=(2,), repetition_penalty=1.5)
            pretrained.save(model, HERE / name)
    save_file(expected, HERE / "expected.safetensors")
