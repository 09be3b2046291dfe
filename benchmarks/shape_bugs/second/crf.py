"""Linear-chain conditional random field: forward algorithm and Viterbi decoding."""

import torch
import torch.nn as nn
from jaxtyping import Bool, Float, Int


class CRF(nn.Module):
    def __init__(self, num_tags: int, batch_first: bool = False) -> None:
        if num_tags <= 0:
            raise ValueError(f"invalid number of tags: {num_tags}")
        super().__init__()
        self.num_tags = num_tags
        self.batch_first = batch_first
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        for p in self.parameters():
            nn.init.uniform_(p, -0.1, 0.1)

    def forward(
        self,
        emissions: Float[torch.Tensor, "d0 d1 tags"],
        tags: Int[torch.Tensor, "d0 d1"],
        mask: Bool[torch.Tensor, "d0 d1"] | None = None,
        reduction: str = "sum",
    ) -> torch.Tensor:
        if emissions.size(2) != self.num_tags:
            raise ValueError(f"expected {self.num_tags} tags, got {emissions.size(2)}")
        if mask is None:
            mask = torch.ones_like(tags, dtype=torch.bool)
        if self.batch_first:
            emissions = emissions.transpose(0, 1)
            tags = tags.transpose(0, 1)
            mask = mask.transpose(0, 1)
        llh = self._score(emissions, tags, mask) - self._normalizer(emissions, mask)
        if reduction == "none":
            return llh
        if reduction == "sum":
            return llh.sum()
        assert reduction == "mean"
        return llh.mean()

    def _score(
        self,
        emissions: Float[torch.Tensor, "seq batch tags"],
        tags: Int[torch.Tensor, "seq batch"],
        mask: Bool[torch.Tensor, "seq batch"],
    ) -> Float[torch.Tensor, "batch"]:
        seq_length, batch_size = tags.shape
        rows = torch.arange(batch_size)
        weights = mask.type_as(emissions)
        score = self.start_transitions[tags[0]]
        score += emissions[0, rows, tags[0]]
        for i in range(1, seq_length):
            score += self.transitions[tags[i - 1], tags[i]] * weights[i]
            score += emissions[i, rows, tags[i]] * weights[i]
        seq_ends = mask.long().sum(dim=0) - 1
        last_tags = tags.gather(0, seq_ends.unsqueeze(0)).squeeze(0)
        return score + self.end_transitions[last_tags]

    def _normalizer(
        self,
        emissions: Float[torch.Tensor, "seq batch tags"],
        mask: Bool[torch.Tensor, "seq batch"],
    ) -> Float[torch.Tensor, "batch"]:
        score = self.start_transitions + emissions[0]
        for i in range(1, emissions.size(0)):
            next_score = score.unsqueeze(2) + self.transitions + emissions[i].unsqueeze(1)
            next_score = torch.logsumexp(next_score, dim=1)
            score = torch.where(mask[i].unsqueeze(1), next_score, score)
        return torch.logsumexp(score + self.end_transitions, dim=1)

    @torch.no_grad()
    def viterbi(
        self, emissions: Float[torch.Tensor, "seq batch tags"]
    ) -> tuple[Int[torch.Tensor, "batch seq"], Float[torch.Tensor, "batch"]]:
        score = self.start_transitions + emissions[0]
        history = []
        for emission in emissions[1:]:
            score, indices = (score[:, :, None] + self.transitions).max(dim=1)
            score = score + emission
            history.append(indices)
        best_score, best_tag = (score + self.end_transitions).max(dim=1)
        path = [best_tag]
        for hist in reversed(history):
            best_tag = hist.gather(1, best_tag[:, None])[:, 0]
            path.insert(0, best_tag)
        return torch.stack(path, dim=1), best_score - score.logsumexp(1)


class Tagger(nn.Module):
    def __init__(self, vocab_size: int, tag_to_ix: dict[str, int], hidden_dim: int) -> None:
        super().__init__()
        self.word_embeds = nn.Embedding(vocab_size, hidden_dim)
        self.cell = nn.GRUCell(hidden_dim, hidden_dim // 2)
        self.hidden2tag = nn.Linear(hidden_dim // 2, len(tag_to_ix))
        self.crf = CRF(len(tag_to_ix), batch_first=True)

    def emissions(
        self, words: Int[torch.Tensor, "batch seq"]
    ) -> Float[torch.Tensor, "batch seq tags"]:
        state, states = None, []
        for x in self.word_embeds(words).unbind(1):
            state = self.cell(x, state)
            states.append(state)
        return self.hidden2tag(torch.stack(states, 1))

    def forward(
        self, words: Int[torch.Tensor, "batch seq"], tags: Int[torch.Tensor, "batch seq"]
    ) -> Float[torch.Tensor, ""]:
        return -self.crf(self.emissions(words), tags, words.ne(0), reduction="mean")


def main() -> None:
    tag_to_ix = {tag: i for i, tag in enumerate(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])}
    model = Tagger(23, tag_to_ix, 12)
    words = torch.randint(1, 23, (3, 8))
    model(words, torch.randint(0, 5, (3, 8))).backward()
    path, confidence = model.crf.viterbi(model.emissions(words).transpose(0, 1))
    print(path.tolist(), confidence.exp())


if __name__ == "__main__":
    main()
