"""Loading and greedy generation, with checks on, against transformers. Downloads the checkpoints.

    python benchmarks/pretrained.py [NAME ...]

Times are CPU time on one thread, the best of interleaved rounds. Both sides map the file and read
it when first used, so a load includes one forward pass on one token.
"""

import gc
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers

from gradtyped import pretrained

CAUSAL, SEQ2SEQ = transformers.AutoModelForCausalLM, transformers.AutoModelForSeq2SeqLM
PEERS: dict[str, Any] = {
    "distilbert/distilgpt2": CAUSAL,
    "HuggingFaceTB/SmolLM2-135M-Instruct": CAUSAL,
    "google-t5/t5-small": SEQ2SEQ,
    "google/flan-t5-small": SEQ2SEQ,
    "google/flan-t5-base": SEQ2SEQ,
    "facebook/bart-base": SEQ2SEQ,
    "google-bert/bert-base-uncased": transformers.AutoModelForMaskedLM,
    "FacebookAI/roberta-base": transformers.AutoModelForMaskedLM,
    "microsoft/resnet-50": transformers.AutoModelForImageClassification,
}
PROMPT, NEW_TOKENS = list(range(100, 116)), 48


def race(label: str, ours: Callable[[], object], theirs: Callable[[], object], rounds: int) -> None:
    best = [float("inf")] * 2
    for _ in range(rounds):
        for side, run in enumerate((ours, theirs)):
            gc.collect()
            start = time.process_time()
            run()
            best[side] = min(best[side], time.process_time() - start)
    print(f"  {label:<22}{best[0]:6.3f} s, transformers {best[1]:6.3f} s: {best[1] / best[0]:.2f}x")


def load_and_touch(name: str, load: Callable[[], Any]) -> None:
    model, token = load(), torch.tensor([[100]])
    with torch.inference_mode():
        if "resnet" in name:
            model(torch.ones(1, 3, 32, 32))
        elif PEERS[name] is not SEQ2SEQ:
            model(token)
        elif isinstance(model, transformers.PreTrainedModel):
            model(token, decoder_input_ids=token)
        else:
            model(token, token)


def measure_loading(name: str) -> None:
    def compare(label: str, source: str, **options: Any) -> None:
        ours = partial(pretrained.load, source, **options)
        theirs = partial(PEERS[name].from_pretrained, source, dtype=torch.float32)
        race(label, partial(load_and_touch, name, ours), partial(load_and_touch, name, theirs), 7)

    compare("load by name", name)
    cached = Path(huggingface_hub.hf_hub_download(name, "config.json")).parent
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(cached, folder, dirs_exist_ok=True)
        compare("load a folder, mapped", folder, mmap=True)
        compare("load a folder, copied", folder)


def measure_generation(name: str) -> None:
    """No rules on either side, and no end token, so that both write the same number of tokens."""
    load_ours = partial(pretrained.load, name)
    load_theirs = partial(PEERS[name].from_pretrained, name, dtype=torch.float32)
    model, peer = load_ours(), load_theirs()
    start = model.decoding.decoder_start_token_id
    rules = pretrained.Decoding(decoder_start_token_id=start)

    def ours(model: Any, batch: int) -> object:
        return pretrained.generate(model, [PROMPT] * batch, NEW_TOKENS, decoding=rules)

    def theirs(peer: Any, batch: int) -> object:
        peer.generation_config = type(peer.generation_config)(decoder_start_token_id=start)
        text = peer.generate(torch.tensor([PROMPT] * batch), max_new_tokens=NEW_TOKENS)
        return text[:, -NEW_TOKENS:].tolist()

    assert ours(model, 1) == theirs(peer, 1)
    race("load, then generate", lambda: ours(load_ours(), 1), lambda: theirs(load_theirs(), 1), 3)
    for size in (1, 4):
        race(
            f"generate, batch of {size}", partial(ours, model, size), partial(theirs, peer, size), 4
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    logging: Any = transformers.logging
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    for name in sys.argv[1:] or PEERS:
        print(name)
        measure_loading(name)
        if PEERS[name] in (CAUSAL, SEQ2SEQ):
            measure_generation(name)
