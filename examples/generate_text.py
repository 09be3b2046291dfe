"""Continue some texts, in one batch, with a pretrained model.

python examples/generate_text.py "The lighthouse keeper" "Once upon a time"
python examples/generate_text.py --model google/flan-t5-small "Translate to German: Hello"
"""

import argparse
from pathlib import Path

import torch
from tokenizers import Tokenizer

from gradtyped import pretrained


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="+")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=30)
    parser.add_argument("--seed", type=int, help="sample with this seed; the default is greedy")
    options = parser.parse_args()

    model = pretrained.load(options.model)
    if Path(options.model).is_dir():
        tokenizer = Tokenizer.from_file(f"{options.model}/tokenizer.json")
    else:
        tokenizer = Tokenizer.from_pretrained(options.model)
    sampling = None
    if options.seed is not None:
        generator = torch.Generator().manual_seed(options.seed)
        sampling = pretrained.Sampling(generator, temperature=0.8, top_p=0.95)

    prompts = [tokenizer.encode(prompt).ids for prompt in options.prompts]
    answers = pretrained.generate(model, prompts, options.tokens, sampling=sampling)
    for prompt, answer in zip(options.prompts, answers, strict=True):
        print(f"{prompt!r} -> {tokenizer.decode(answer)!r}")


if __name__ == "__main__":
    main()
