"""Random programs of views, writes in place and a backward pass, against real torch."""

import re
from random import Random

import pytest

from gradtyped.checker.api import check_source

pytestmark = pytest.mark.filterwarnings("ignore")

PROGRAMS = 150
HEADER = "import torch, torch.nn.functional as F\nfrom torch import nn\n"
# T is the latest tensor and U any tensor. D and E are dims of T.
VIEWS = """
T.transpose(D, E); T.mT; T.movedim(D, E); T.permute(2, 0, 1); T.unsqueeze(D); T.squeeze(D); T[0]
T[1:]; T[:, :-1]; T[..., ::2]; T[:, ::2]; T[:, None]; T[..., 0]; T[:, 1]; T[:, :1]; T[..., 1:]
T[None].expand(2, *T.shape); T[:, :1].expand_as(T); T.chunk(2, D)[0]; T.unbind(D)[0]; T.select(D, 0)
T.narrow(D, 0, 2); T.contiguous(); T.reshape(T.size(0), -1); T.flatten(D); T.clone(); T.double()
T.float(); T + U; U * T; T * 2; T.relu(); T.softmax(D); T.sum(D); T.mean(D, True); T.topk(2, D)[0]
torch.cat([T, U], D); torch.stack([T, T], D); nn.Linear(T.size(-1), 3)(T); T @ T.mT; F.dropout(T)
nn.LayerNorm(T.size(-1))(T); T.masked_fill(T > 0, 0); F.pad(T, (1, 1)); T.repeat(2, 1, 1)
nn.Conv1d(T.size(1), 2, 1)(T); nn.Conv2d(T.size(1), 2, 1)(T); F.max_pool2d(T, 1)
nn.GroupNorm(1, T.size(1))(T); F.interpolate(T, scale_factor=2); T.detach()
nn.GRU(T.size(-1), 2, batch_first=True)(T)[0]; nn.LSTM(T.size(-1), 2, batch_first=True)(T)[0]
"""
MERGES = "T.view(-1); T.view(T.size(0), -1); T.view(-1, T.size(-1)); T.view(2, -1); T.add_(1)"
GRAPHS = """
T + U; T * U; T / U; T * 2; 2 / T; T / 2; 2 ** T; T ** 2; T @ U.mT; T.relu(); T.sigmoid(); T.exp()
T.log(); T.sin(); T.abs(); T.sqrt(); T.floor(); T.softmax(D); T.clamp(0, 1); T.norm(dim=D); T.sum(D)
T.amax(D); T.std(D); T.mT; T[0]; T[:, :2]; T.flatten(); T.reshape(2, -1); T.contiguous(); T.clone()
T.detach(); T.data; T.float(); T.chunk(2, D)[0]; T.unbind(D)[0]; T.type_as(U); torch.cat([T, U], D)
nn.Linear(T.size(-1), 4)(U); nn.LayerNorm(T.size(-1))(U); nn.Conv1d(T.size(1), 4, 1)(U); F.gelu(U)
nn.ReLU()(U); nn.Tanh()(U); nn.Softsign()(U); nn.LeakyReLU()(U); nn.ReLU6()(U); nn.SiLU()(U)
T.masked_fill(U > 0, 0); T.expand_as(U); torch.zeros_like(U); F.dropout(U)
"""
WRITES = """
U.add_(T); U.mul_(2); U.mul_(T); U.relu_(); U.sigmoid_(); U.zero_(); U.copy_(T); U[0].add_(1)
nn.ReLU(True)(U); nn.LeakyReLU(0.1, inplace=True)(U); nn.Dropout(0.5, True)(U); F.elu_(U)
F.dropout(U, 0.5, False, True); U.masked_fill_(U > 0, 0); U.detach().zero_(); U.data.zero_()
"""


def listed(text):
    return [one.strip() for one in text.replace("\n", ";").split(";") if one.strip()]


class Program:
    """Lines that run, but for the last if `error` is set."""

    def __init__(self, seed, *inputs):
        self.random, self.lines, self.scope, self.names = Random(seed), [], {}, []
        self.error = None
        exec(HEADER, self.scope)
        for text in inputs:
            self.add(text)

    def add(self, template, expected="$^"):
        """A line that raises is left out, unless its error is the one `expected`."""
        rank = self.scope[self.names[-1]].ndim if self.names else 0
        words = {word: self.random.randrange(-rank, rank or 1) for word in "DE"}
        if self.names:
            words |= {"T": self.names[-1], "U": self.random.choice(self.names[-3:])}
        name = f"v{len(self.names)}"
        line = f"{name} = " + re.sub(r"(?<![\w.])[TUDE]\b", lambda m: str(words[m[0]]), template)
        try:
            exec(line, self.scope)
        except (RuntimeError, IndexError, ValueError, AssertionError) as error:
            if re.search(expected, str(error)):
                self.lines.append(line)
                self.error = str(error)
            return
        if self.scope[name] is None or self.scope[name].numel():
            self.lines.append(line)
            self.names.append(name)

    def reports(self):
        found = check_source(HEADER + "\n".join(self.lines))
        return [one.message for one in found if one.code in ("tensor-layout", "tensor-grad")]


def view_program(seed):
    sizes = Random(seed).choices([1, 2, 3, 4, 4, 6], k=3 + seed % 2)
    program = Program(seed, f"torch.rand({sizes})")
    for _ in range(2 + seed % 5):
        program.add(program.random.choice(listed(VIEWS)))
    for merge in program.random.sample(listed(MERGES), 2):
        if not program.error:
            program.add(merge, "view size is not compatible|single memory location")
    return program


def graph_program(seed):
    shape = (4,) * (2 + seed % 2)
    program = Program(seed, f"torch.rand({shape})", "nn.Linear(4, 4)(T)")
    for kind in GRAPHS, GRAPHS, WRITES, GRAPHS, program.random.choice([GRAPHS, WRITES]):
        if not program.error:
            program.add(program.random.choice(listed(kind)), "returns multiple views|leaf Variable")
    if not program.error:
        program.add("(T.sum() + U.sum()).backward()", "modified by an inplace")
    return program


@pytest.mark.parametrize(("make", "least_caught"), [(view_program, 0.7), (graph_program, 0.7)])
def test_only_what_raises_is_reported(make, least_caught):
    caught = []
    for program in map(make, range(PROGRAMS)):
        if program.error:
            caught.append(bool(program.reports()))
        else:
            assert not program.reports(), "\n".join(program.lines)
    assert sum(caught) >= least_caught * len(caught) > 10
