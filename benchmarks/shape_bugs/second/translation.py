"""Translation with nn.Transformer, a low-rank adapter on its output, and beam search."""

import math
from types import SimpleNamespace

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

PAD, BOS, EOS = 0, 1, 2


class PositionalEncoding(nn.Module):
    def __init__(self, d_model: int, dropout: float = 0.1, max_len: int = 50):
        super().__init__()
        self.dropout = nn.Dropout(p=dropout)
        position = torch.arange(max_len).unsqueeze(1)
        div_term = torch.exp(torch.arange(0, d_model, 2) * (-math.log(10000.0) / d_model))
        pe = torch.zeros(max_len, d_model)
        pe[:, 0::2] = torch.sin(position * div_term)
        pe[:, 1::2] = torch.cos(position * div_term)
        self.register_buffer("pe", pe.unsqueeze(0))

    def forward(self, x: Float[Tensor, "batch seq d"]) -> Float[Tensor, "batch seq d"]:
        return self.dropout(x + self.pe[:, : x.size(1)])


class LoRALinear(nn.Module):
    def __init__(self, base: nn.Linear, r: int, alpha: float = 1.0):
        super().__init__()
        self.base = base.requires_grad_(False)
        self.lora_A = nn.Parameter(base.weight.new_zeros((r, base.in_features)))
        self.lora_B = nn.Parameter(base.weight.new_zeros((base.out_features, r)))
        self.scaling = alpha / r
        nn.init.kaiming_uniform_(self.lora_A, a=math.sqrt(5))

    def forward(self, x: Float[Tensor, "*batch d_in"]) -> Float[Tensor, "*batch d_out"]:
        return self.base(x) + (x @ self.lora_A.T @ self.lora_B.T) * self.scaling


def causal_mask(size: int, device: torch.device) -> Bool[Tensor, "size size"]:
    return torch.ones(size, size, device=device).triu(diagonal=1).bool()


class Translator(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.src_embed = nn.Embedding(config.src_vocab, config.d_model)
        self.tgt_embed = nn.Embedding(config.tgt_vocab, config.d_model)
        self.positions = PositionalEncoding(config.d_model)
        self.transformer = nn.Transformer(
            d_model=config.d_model,
            nhead=config.nhead,
            num_encoder_layers=1,
            num_decoder_layers=1,
            dim_feedforward=20,
            batch_first=True,
        )
        self.generator = LoRALinear(nn.Linear(config.d_model, config.tgt_vocab), r=2)

    def encode(self, src: Int[Tensor, "batch src"]) -> Float[Tensor, "batch src d"]:
        x = self.positions(self.src_embed(src))
        return self.transformer.encoder(x, src_key_padding_mask=src == PAD)

    def decode(
        self, tgt: Int[Tensor, "batch tgt"], memory: Float[Tensor, "batch src d"]
    ) -> Float[Tensor, "batch tgt vocab"]:
        y = self.positions(self.tgt_embed(tgt))
        y = self.transformer.decoder(y, memory, tgt_mask=causal_mask(tgt.size(1), tgt.device))
        return self.generator(y)

    def forward(
        self, src: Int[Tensor, "batch src"], tgt: Int[Tensor, "batch tgt"]
    ) -> Float[Tensor, ""]:
        logits = self.decode(tgt[:, :-1], self.encode(src))
        return nn.functional.cross_entropy(
            logits.flatten(0, 1), tgt[:, 1:].flatten(), ignore_index=PAD, label_smoothing=0.1
        )


@torch.no_grad()
def beam_search(
    model: Translator, src: Int[Tensor, "1 src"], beam_size: int, max_len: int
) -> tuple[Int[Tensor, "beams length"], Float[Tensor, "beams"]]:
    memory = model.encode(src).expand(beam_size, -1, -1)
    beams = torch.full((beam_size, 1), BOS, dtype=torch.long, device=src.device)
    scores = torch.full((beam_size,), -math.inf, device=src.device)
    scores[0] = 0.0
    while beams.size(1) < max_len:
        log_probs = model.decode(beams, memory)[:, -1].log_softmax(-1)
        vocab = log_probs.size(-1)
        scores, flat = (scores.unsqueeze(1) + log_probs).view(-1).topk(beam_size)
        parents = torch.div(flat, vocab, rounding_mode="floor")
        beams = torch.cat([beams[parents], (flat % vocab).unsqueeze(1)], dim=1)
        if (beams[:, -1] == EOS).all():
            break
    lengths = (beams != PAD).sum(dim=1)
    return beams, scores / lengths**0.7


def main() -> None:
    config = SimpleNamespace(src_vocab=29, tgt_vocab=31, d_model=12, nhead=2)
    model = Translator(config)
    src = torch.randint(3, config.src_vocab, (5, 9))
    tgt = torch.randint(3, config.tgt_vocab, (5, 7))
    model(src, tgt).backward()
    beams, scores = beam_search(model, src[:1], beam_size=4, max_len=6)
    print(beams[scores.argmax()].tolist())


if __name__ == "__main__":
    main()
