import itertools
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers

import gradtyped as gt
from gradtyped.checker.api import check_source

ROOT = Path(__file__).parents[2]
WORDS = """? the film our meal this hotel room was awful boring a waste of money wonderful great
real joy"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run an example in an empty folder, and return what it prints."""
    monkeypatch.chdir(tmp_path)

    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def percent(output):
    return float(re.search(r"([\d.]+)%", output)[1])


def write_checkpoint(folder, architecture, **options):
    import transformers

    cls = getattr(transformers, architecture)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        cls(cls.config_class(vocab_size=len(WORDS.split()), **options)).save_pretrained(folder)
    ids = {word: at for at, word in enumerate(WORDS.split())}
    tokenizer = Tokenizer(models.WordLevel(ids, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.mark.parametrize(
    "name", ["digits", "heat_equation", "generate_text", "finetune", "decoder"]
)
def test_the_checker_accepts_it_with_nothing_switched_off(name):
    text = (ROOT / "examples" / f"{name}.py").read_text()
    assert not re.search(r"type: *ignore(?!\[import-untyped\])|unchecked", text)
    assert check_source(text, folders=[ROOT]) == []


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop", "sgd"])
def test_digits_are_learnt_and_a_stopped_run_ends_the_same(optimizer, run, monkeypatch):
    arguments = ("digits", "--optimizer", optimizer, "--epochs", 4, "--checkpoint")
    assert percent(run(*arguments, "whole.pt")) >= 95

    save, saved = torch.save, []

    def stop_while_saving_the_third_epoch(state, path):
        saved.append(path)
        if len(saved) == 3:
            path.write_bytes(b"half a file")
            raise KeyboardInterrupt
        save(state, path)

    monkeypatch.setattr(torch, "save", stop_while_saving_the_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        run(*arguments, "resumed.pt")
    run(*arguments, "resumed.pt")
    assert len(saved) == 5
    whole, resumed = (torch.load(f"{name}.pt")["model"] for name in ("whole", "resumed"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    with pytest.raises(SystemExit, match="is from a run with"):
        run(*arguments, "whole.pt", "--epochs", 9)


@pytest.fixture(scope="module")
def decoder():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "decoder.py")))


@pytest.mark.filterwarnings("ignore:'set_vital' is deprecated")
def test_the_decoder_learns_and_resumes_in_the_middle_of_an_epoch(decoder, tmp_path):
    config = decoder.Config(epochs=3, width=16, batch=8, rate=0.02, save_every=3)
    lines, calls = decoder.shuffled_sums()[:40], itertools.count(1)

    def stopping(model):
        def call(*inputs, **side):
            if next(calls) in (5, 10):
                raise KeyboardInterrupt
            return model(*inputs, **side)

        return call

    def train(name, wrap=lambda model: model, config=config):
        return decoder.train(lines, config, tmp_path / name, wrap)

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train("resumed", stopping)
    whole, resumed = train("whole"), train("resumed")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    untrained = gt.initialize(decoder.describe(16), 0)
    assert decoder.loss_of(whole, lines) < 0.8 * decoder.loss_of(untrained, lines)
    with pytest.raises(SystemExit, match="is from a run with"):
        train("whole", config=decoder.Config(epochs=4, width=16))


def test_the_decoder_compiles_whole_and_its_cache_gives_the_same_text(decoder):
    model, lines = gt.initialize(decoder.describe(16), 0).eval(), decoder.shuffled_sums()[:3]
    text = decoder.generate(model, lines, 5)
    assert torch.equal(model(text)[:, 7:-1].argmax(-1), text[:, 8:])
    model(text[:, :8], cache=(cache := gt.nn.Cache()))
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    logits = compiled(text[:, 8:10], cache=cache, balance_losses=(balance := []))
    torch.testing.assert_close(logits, model(text)[:, 8:10])
    assert (cache.length, len(balance)) == (10, 1)


def test_the_heat_equation_is_solved_and_plotted(run):
    assert percent(run("heat_equation", "--steps", 120)) < 2
    assert Path("heat.png").read_bytes().startswith(b"\x89PNG")


def test_text_is_generated(run, tmp_path):
    ends = {"bos_token_id": None, "eos_token_id": None}
    folder = write_checkpoint(tmp_path, "GPT2LMHeadModel", n_embd=8, n_layer=1, n_head=1, **ends)
    arguments = ("generate_text", "the film was", "a", "--model", folder, "--tokens", 5)
    greedy, sampled = run(*arguments), run(*arguments, "--seed", 1)
    assert re.fullmatch(r"'the film was' -> '\S+( \S+){4}'\n'a' -> '.+'\n", greedy)
    assert greedy != sampled == run(*arguments, "--seed", 1)


def test_fine_tuning_lowers_the_loss(run, tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    folder = write_checkpoint(tmp_path, "BertForMaskedLM", num_hidden_layers=2, **sizes)
    output = run("finetune", "--model", folder, "--steps", 60)
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", output)]
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.pretrained
def test_real_models_write_and_classify(run):
    translated = run(
        "generate_text", "translate English to German: Thank you.", "--model", "google-t5/t5-small"
    )
    assert "Dank" in translated
    assert percent(run("finetune")) > 85
