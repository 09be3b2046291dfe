"""Fine-tune BERT or RoBERTa with a new head, to tell praise from complaints.

    python examples/finetune.py --model google-bert/bert-base-uncased

The sentences come from templates. Those held out are about other things, in other words.
"""

import argparse
import itertools
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

import gradtyped as gt
from gradtyped import Bool, Float, Int, nn, pretrained

# Things, and the verdicts of each class.
TRAINING = (
    ["the film", "our meal", "this hotel room"],
    [["awful", "boring", "a waste of money"], ["wonderful", "great", "a real joy"]],
)
HELD_OUT = (
    ["the concert", "my new phone"],
    [["terrible", "a total disaster"], ["excellent", "a pure delight"]],
)


class Classifier(gt.Model):
    def __init__(self, encoder: pretrained.Bert, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.encoder = encoder
        self.head = nn.Linear(encoder.width, classes)

    def forward(
        self, tokens: Int[Tensor, "batch length"], *, padding_mask: Bool[Tensor, "batch length"]
    ) -> Float[Tensor, "batch {self.classes}"]:
        features = self.encoder.features(tokens, padding_mask)
        real = padding_mask[:, :, None]
        return self.head((features * real).sum(1) / real.sum(1))


@gt.checked
def sentences(
    tokenizer: Tokenizer, things: list[str], verdicts: list[list[str]], padding: int
) -> tuple[Int[Tensor, "n length"], Bool[Tensor, "n length"], Int[Tensor, "n"]]:
    rows, labels = [], []
    for label, words in enumerate(verdicts):
        for thing, verdict in itertools.product(things, words):
            rows.append(tokenizer.encode(f"{thing} was {verdict}").ids)
            labels.append(label)
    tokens, real = pretrained.pad(rows, padding)
    return tokens, real, torch.tensor(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google-bert/bert-base-uncased", help="or a folder")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--out", type=Path, default=Path("classifier.safetensors"))
    options = parser.parse_args()

    encoder = pretrained.load(options.model, pretrained.Bert)
    if Path(options.model).is_dir():
        tokenizer = Tokenizer.from_file(f"{options.model}/tokenizer.json")
    else:
        tokenizer = Tokenizer.from_pretrained(options.model)
    padding = encoder.config.pad_token_id

    # Only the last block learns, beside the head. The encoder keeps its weights, and the seed
    # draws the head's.
    encoder.requires_grad_(False)
    encoder.blocks[-1].requires_grad_(True)
    model = gt.initialize(Classifier(encoder, 2), 0).train()
    optimizer = torch.optim.AdamW(
        [
            {"params": model.encoder.blocks[-1].parameters(), "lr": 5e-5},
            {"params": model.head.parameters(), "lr": 5e-3},
        ]
    )
    tokens, real, labels = sentences(tokenizer, *TRAINING, padding)
    generator = torch.Generator().manual_seed(0)
    for step in range(options.steps):
        logits = gt.forward(model, tokens, padding_mask=real, generator=generator)
        loss = functional.cross_entropy(logits, labels)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        print(f"step {step + 1}: loss {loss.item():.3f}")
    gt.save(model, options.out)

    tuned = gt.load(Classifier(type(encoder)(encoder.config), 2), options.out).eval()
    tokens, real, labels = sentences(tokenizer, *HELD_OUT, padding)
    right = tuned(tokens, padding_mask=real).argmax(1) == labels
    print(f"accuracy on held-out sentences: {right.float().mean().item():.0%}")


if __name__ == "__main__":
    main()
