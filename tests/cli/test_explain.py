import pytest

from gradtyped.cli.main import main

MODEL = """\
import torch
from jaxtyping import Float
from torch import Tensor, nn
from vendor import fused


class Net(nn.Module):
    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.up = nn.Linear(8, 16)

    def forward(self, x: Float[Tensor, "b d"]):
        count = len(x)
        h = self.up(x)
        first, flat = h[0], h.view(-1)
        return h

    def split(self, x: Float[Tensor, "b d"]):
        b, d = x.shape
        return x.view(b, self.heads, d // self.heads)


def lossy(x: Float[Tensor, "b 3"]):
    y = fused(x)
    z = y[0]
    x @ torch.zeros(2, 4)
"""


@pytest.fixture
def explain(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(content, *arguments):
        (tmp_path / "model.py").write_bytes(content.encode() if type(content) is str else content)
        status = main(["explain", "model.py", *arguments])
        out, err = capsys.readouterr()
        return status, (out + err).splitlines()

    return run


def test_types_stand_beside_assignments_and_returns(explain):
    assert explain(MODEL, "Net.forward") == (
        0,
        [
            '13     def forward(self, x: Float[Tensor, "b d"]):',
            "           # requires d == 8",
            "14         count = len(x)",
            '15         h = self.up(x)                  # Float[Tensor, "b 16"]',
            '16         first, flat = h[0], h.view(-1)  # first: Float[Tensor, "16"], '
            'flat: Float[Tensor, "16*b"]',
            '17         return h                        # Float[Tensor, "b 16"]',
        ],
    )


def test_an_exact_division_is_a_requirement(explain):
    assert explain(MODEL, "Net.split")[1][1].strip() == "# requires d % heads == 0"


def test_losses_and_errors_are_shown(explain):
    _, lines = explain(MODEL, "lossy")
    assert lines[1].endswith("# unknown, lost at vendor.fused()")
    assert lines[2].endswith("# unknown, see line 25")
    assert lines[4].strip().startswith("error: ") and lines[4].endswith("[tensor-shape]")


def test_every_line_is_shown_once(explain):
    numbered = [line[3:] for line in explain(MODEL)[1] if line[:2].strip()]
    assert [line.split("  #")[0].rstrip() for line in numbered] == MODEL.splitlines()


@pytest.mark.parametrize(
    "saved",
    [
        MODEL.replace("\n", "\r\n").encode(),
        MODEL.replace("\n", "\r").encode(),
        MODEL.encode("utf-8-sig"),
        MODEL.rstrip().encode(),
        MODEL.replace("\n\n\n", "\n\x0c\n\n").encode(),
    ],
)
def test_a_file_as_editors_save_it(explain, saved):
    assert explain(saved) == explain(MODEL)


def test_source_stays_text(explain):
    assert explain('\n\nx = "[red]\x1b[2J:smile:\u2028"\n\n') == (
        0,
        ["1", "2", '3 x = "[red] [2J:smile: "', "4"],
    )
    assert explain("") == (0, [""])


def test_bad_input_names_its_cause(explain):
    status, [message] = explain(MODEL, "Net.backward")
    assert status == 2 and message.endswith("Net.backward; there is __init__, forward, split")
    status, [message] = explain("x = (\n")
    assert status == 2 and message.startswith("model.py:1: error: '(' was never closed")
