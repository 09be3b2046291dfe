"""`generate`: greedy or sampled text, from a decoder or an encoder-decoder."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.types import Device

from gradtyped import Bool, Float, Int
from gradtyped.nn.cache import Cache
from gradtyped.pretrained.blocks.positions import require_room
from gradtyped.pretrained.decoding import Decoding
from gradtyped.pretrained.family import Decoder, EncoderDecoder, evaluating

# From new tokens and their padding mask to their features.
Step = Callable[[Tensor, Tensor | None], Tensor]


@dataclass(frozen=True)
class Sampling:
    """Draw each token with `generator`, which advances, after these changes in this order."""

    generator: torch.Generator
    temperature: float = 1.0
    # Keep the k likeliest tokens.
    top_k: int | None = None
    # Keep the fewest likeliest tokens whose probabilities add up to p.
    top_p: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.generator, torch.Generator):
            raise TypeError("Sampling takes a generator, such as torch.Generator().manual_seed(0)")
        if not 0 < self.temperature < math.inf:
            raise ValueError(
                f"temperature={self.temperature} must be above 0: for greedy text, pass no sampling"
            )
        if self.top_k is not None and self.top_k < 1:
            raise ValueError(f"top_k={self.top_k} must be at least 1, or None")
        if not 0 < self.top_p <= 1:
            raise ValueError(f"top_p={self.top_p} must be above 0 and at most 1")

    def draw(self, scores: Float[Tensor, "batch vocabulary"]) -> Int[Tensor, "batch"]:
        if self.top_k is None and self.top_p == 1:
            return self._draw_column(scores).squeeze(1)
        best, tokens = scores.topk(min(self.top_k or scores.shape[1], scores.shape[1]))
        return tokens.gather(1, self._draw_column(best)).squeeze(1)

    def _draw_column(self, scores: Float[Tensor, "batch choices"]) -> Int[Tensor, "batch 1"]:
        """With `top_p`, the scores must be in descending order."""
        chances = ((scores - scores.amax(1, keepdim=True)) / self.temperature).softmax(1)
        if self.top_p < 1:
            chances = chances.masked_fill(chances.cumsum(1) - chances >= self.top_p, 0)
        drawn = torch.multinomial(chances.to(self.generator.device), 1, generator=self.generator)
        return drawn.to(scores.device)


def pad(
    rows: Sequence[Sequence[int]], value: int = 0, *, left: bool = False, device: Device = None
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    """Rows of token ids as one tensor, and its padding mask, in which True marks a real token.

    >>> pad([[5, 6], [7]])[1].tolist()
    [[True, True], [True, False]]
    """
    length = max(map(len, rows), default=0)
    tokens = torch.full((len(rows), length), value)
    real = torch.zeros(len(rows), length, dtype=torch.bool)
    for at, row in enumerate(rows):
        columns = slice(length - len(row), length) if left else slice(len(row))
        tokens[at, columns] = torch.tensor([operator.index(token) for token in row])
        real[at, columns] = True
    return tokens.to(device), real.to(device)


def generate(
    model: Decoder | EncoderDecoder,
    prompts: Sequence[Sequence[int]],
    max_new_tokens: int,
    *,
    sampling: Sampling | None = None,
    decoding: Decoding | None = None,
) -> list[list[int]]:
    """The new tokens for each prompt, up to and including an end token. The default is greedy.

    The prompts may differ in length; for an encoder-decoder they are the sources. `decoding`
    replaces the checkpoint's own rules, `model.decoding`. Dropout is off during the call.
    """
    if not isinstance(model, Decoder | EncoderDecoder):
        raise TypeError(f"{type(model).__name__} does not generate text")
    if max_new_tokens < 0:
        raise ValueError(f"max_new_tokens={max_new_tokens} must not be negative")
    rules = decoding or model.decoding
    rows = _token_lists(prompts, model.head.out_features)
    if not rows:
        return []
    _align(model.head.weight)
    with evaluating(model), torch.inference_mode():
        step, texts = _start(model, rows, rules)
        return _continue(model, step, texts, max_new_tokens, sampling, rules)


def _align(weight: Float[Tensor, "vocabulary width"]) -> None:
    """Older files put weights at odd addresses, where the head's product is much slower."""
    if weight.is_cpu and weight.data_ptr() % weight.element_size():
        with torch.inference_mode(False):
            weight.data = weight.data.clone()


def _token_lists(prompts: Sequence[Sequence[int]], vocabulary: int) -> list[list[int]]:
    try:
        rows = [[operator.index(token) for token in prompt] for prompt in prompts]
    except TypeError:
        raise TypeError(
            "prompts must be a list of lists of token ids, such as [tokenizer.encode(text).ids]"
        ) from None
    for at, row in enumerate(rows):
        if not row:
            raise ValueError(f"prompt {at} is empty: give it at least a start token")
        if wrong := [token for token in row if not 0 <= token < vocabulary]:
            raise ValueError(
                f"prompt {at} has the token id {wrong[0]}, and the model has {vocabulary} tokens"
            )
    return rows


def _start(
    model: Decoder | EncoderDecoder, rows: list[list[int]], rules: Decoding
) -> tuple[Step, list[list[int]]]:
    """The decoder with a new cache, and the texts that it continues."""
    cache = Cache()
    if isinstance(model, Decoder):
        return lambda tokens, real: model.features(tokens, real, cache), rows
    if rules.decoder_start_token_id is None:
        raise ValueError("there is no decoder_start_token_id: pass it in decoding=Decoding(...)")
    source, real = pad(rows, device=model.head.weight.device)
    source_mask = None if real.all() else real
    context = model.encode(source, source_mask)
    starts = [[rules.decoder_start_token_id] for _ in rows]
    return lambda tokens, real: model.decode(tokens, context, source_mask, real, cache), starts


def _continue(
    model: Decoder | EncoderDecoder,
    step: Step,
    texts: list[list[int]],
    count: int,
    sampling: Sampling | None,
    rules: Decoding,
) -> list[list[int]]:
    lengths = [len(text) for text in texts]
    # The last token is never read, so it needs no position.
    require_room(max(lengths) + count - 1, model.max_length)
    tokens, real = pad(texts, left=True, device=model.head.weight.device)
    padding_mask = None if real.all() else real
    unfinished = list(range(len(texts)))
    for turn in range(1, count + 1):
        scores = model.head(step(tokens, padding_mask)[:, -1]).float()
        _require_finite(scores, unfinished, model.head.weight.dtype)
        for row in unfinished:
            rules.restrict(scores[row], texts[row], last=turn == count)
        chosen = scores.argmax(1) if sampling is None else sampling.draw(scores)
        new = chosen.tolist()
        for row in unfinished:
            texts[row].append(new[row])
        unfinished = [row for row in unfinished if new[row] not in rules.eos_token_id]
        if not unfinished:
            break
        tokens, padding_mask = chosen[:, None], None
    return [text[length:] for text, length in zip(texts, lengths, strict=True)]


def _require_finite(
    scores: Float[Tensor, "batch vocabulary"], rows: list[int], dtype: torch.dtype
) -> None:
    """The best of scores that are not numbers would be token 0, again and again."""
    highest = scores.amax(1).tolist()
    for row in rows:
        if not math.isfinite(highest[row]):
            raise FloatingPointError(
                f"the logits for prompt {row} are {highest[row]}, with weights of {dtype}: either "
                "float16 overflows, so use bfloat16 or float32, or training has diverged"
            )
