import dataclasses
import itertools

import pytest
import torch
from torch.testing import assert_close

import gradtyped as gt
from gradtyped import pretrained
from gradtyped.pretrained import Cache, Decoding, Sampling, generate

ROWS = [[0, 7, 9, 11, 30, 4, 8, 21, 22, 5], [0, 40, 3], [5]]


@pytest.fixture(scope="module")
def gpt2(tiny):
    return pretrained.load(tiny("gpt2"))


def seeded(seed, **options):
    return Sampling(torch.Generator().manual_seed(seed), **options)


def in_pieces(model, tokens, real, cache):
    pieces = []
    for start, end in itertools.pairwise([0, 3, 4, 5, 8, 9, 10]):
        mask = None if real[:, start:end].all() else real[:, start:end]
        pieces.append(model(tokens[:, start:end], padding_mask=mask, cache=cache))
    return torch.cat(pieces, dim=1)


@pytest.mark.parametrize("name", ["gpt2", "llama"])
@pytest.mark.parametrize(("count", "left"), [(1, False), (2, False), (2, True)])
def test_a_cache_gives_the_logits_and_gradients_of_one_call(name, count, left, tiny):
    model, (tokens, real) = pretrained.load(tiny(name)), pretrained.pad(ROWS[:count], left=left)
    whole, cache = model(tokens, padding_mask=real), Cache()
    with torch.no_grad():
        assert_close(in_pieces(model, tokens, real, cache), whole, rtol=1e-4, atol=1e-4)
    stored = cache[model.blocks[0].attention.layer]
    assert cache.length == 10 and stored.keys.shape[:3] == (count, 2, 10)
    found = gt.autograd.grad(in_pieces(model, tokens, real, Cache()).mean(), model)
    assert_close(found, gt.autograd.grad(whole.mean(), model))


def test_a_refused_call_leaves_the_cache_usable(gpt2, tiny):
    cache, tokens = Cache(), torch.tensor(ROWS[:1])
    gpt2(tokens[:, :4], cache=cache)
    with pytest.raises(gt.TensorTypeError, match="holds a batch of 1, not of 2"):
        gpt2(tokens.expand(2, -1), cache=cache)
    with pytest.raises(ValueError, match="filled by another model"):
        pretrained.load(tiny("gpt2"))(tokens, cache=cache)
    with pytest.raises(ValueError, match="positions for 40 tokens, and this takes 44"):
        gpt2(tokens.repeat(1, 4), cache=cache)
    assert_close(gpt2(tokens[:, 4:], cache=cache), gpt2(tokens)[:, 4:])


@pytest.mark.parametrize("name", ["llama", "bart"])
@pytest.mark.parametrize(
    "rules",
    [
        {"no_repeat_ngram_size": 1},
        {"no_repeat_ngram_size": 3, "forced_bos_token_id": 9, "forced_eos_token_id": 8},
        {"repetition_penalty": 1.7},
        {"eos_token_id": list(range(0, 50, 2))},
        {"eos_token_id": list(range(0, 50, 2)), "min_length": 7},
    ],
)
def test_a_checkpoints_rules_give_the_text_of_transformers(name, rules, edited, peer):
    folder = edited(name, "generation_config.json", **rules)
    ours = pretrained.load(folder)
    peer.assert_same_greedy_text(ours, peer.load(folder, ours), ROWS, 10)


def test_sampling_follows_from_its_generator_alone(gpt2):
    before, sampling = torch.get_rng_state(), seeded(1)
    first = generate(gpt2, ROWS, 8, sampling=sampling)
    assert generate(gpt2, ROWS, 8, sampling=seeded(1)) == first
    assert generate(gpt2, ROWS, 8, sampling=sampling) != first
    assert torch.equal(torch.get_rng_state(), before)
    for narrow in ({"top_k": 1}, {"top_p": 1e-9}, {"temperature": 1e-30}):
        assert generate(gpt2, ROWS, 8, sampling=seeded(1, **narrow)) == generate(gpt2, ROWS, 8)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 4, 2, 3]),
        ({"temperature": 0.5}, [1, 16, 4, 9]),
        ({"top_k": 3}, [0, 4, 2, 3]),
        ({"top_k": 99}, [1, 4, 2, 3]),
        ({"top_p": 0.6}, [0, 4, 0, 3]),
    ],
)
def test_tokens_are_drawn_in_the_right_proportions(options, expected):
    scores = torch.tensor([1.0, 4, 2, 3]).log().expand(20_000, 4)
    shares = seeded(0, **options).draw(scores).bincount(minlength=4) / 20_000
    assert_close(shares, torch.tensor(expected) / sum(expected), rtol=0.1, atol=0)


def test_generation_turns_dropout_off_and_restores_each_mode(tiny, gpt2):
    model = pretrained.load(tiny("gpt2")).train()
    model.norm.eval()
    assert generate(model, ROWS, 6) == generate(gpt2, ROWS, 6)
    assert model.dropout.training and not model.norm.training


def test_a_head_at_an_odd_address_is_moved_and_stays_tied_and_trainable(tiny, gpt2):
    model = pretrained.load(tiny("gpt2"))
    weight = model.head.weight
    shifted = bytearray(b" " + weight.detach().numpy().tobytes())
    weight.data = torch.frombuffer(shifted, dtype=weight.dtype, offset=1).view(weight.shape)
    with torch.inference_mode():
        assert generate(model, ROWS, 4) == generate(gpt2, ROWS, 4)
    assert model.embed.weight is weight and weight.data_ptr() % 4 == 0
    assert gt.autograd.grad(model(torch.tensor(ROWS[:1])).sum(), weight).any()


def test_each_row_stops_at_its_own_end_token(gpt2):
    endless = generate(gpt2, ROWS, 6, decoding=Decoding())
    end = endless[0][2]
    rules = dataclasses.replace(gpt2.decoding, eos_token_id=(end,))
    expected = [row[: row.index(end) + 1] if end in row else row for row in endless]
    assert generate(gpt2, ROWS, 6, decoding=rules) == expected


def test_edges_and_bad_arguments(gpt2, tiny):
    assert generate(gpt2, [], 3) == [] and generate(gpt2, ROWS, 0) == [[], [], []]
    assert generate(gpt2, torch.tensor(ROWS[:1]), 3) == generate(gpt2, ROWS[:1], 3)
    assert len(generate(gpt2, ROWS[:1], 31, decoding=Decoding())[0]) == 31
    for prompts, count, message in [
        (ROWS, 32, "positions for 40 tokens"),
        ([[1], []], 1, "prompt 1 is empty"),
        ([[50]], 1, "token id 50"),
        ([1, 2], 1, "list of lists"),
        (["text"], 1, "list of lists"),
        (ROWS, -1, "max_new_tokens"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            generate(gpt2, prompts, count)
    with pytest.raises(TypeError, match="Bert does not generate"):
        generate(pretrained.load(tiny("bert")), ROWS, 1)
    for options in ({"temperature": 0}, {"top_k": 0}, {"top_p": 1.5}):
        with pytest.raises(ValueError, match=next(iter(options))):
            seeded(0, **options)
