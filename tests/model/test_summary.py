import html.parser

import pytest
import torch
from rich.console import Console

import gradtyped as gt
from gradtyped import nn, sparse


def test_a_spec_and_its_model_give_the_same_table(mlp):
    x = torch.ones(5, 4)
    text = str(gt.summary(mlp, x))
    assert text == str(gt.summary(gt.initialize(mlp, 0), x))
    lines = text.splitlines()
    assert [" ".join(line.split()) for line in (lines[0], *lines[2:])] == [
        "Layer Class Output Parameters Weights Output size",
        'model Stack Float32[Tensor, "5 2"] 58 232 B 40 B',
        '├─ body Linear Float32[Tensor, "5 8"] 40 160 B 160 B',
        '├─ 1 ReLU Float32[Tensor, "5 8"] 160 B',
        '└─ head Linear Float32[Tensor, "5 2"] 18 72 B 40 B',
        "58 parameters, 58 trainable; 232 B with buffers",
    ]


def test_weights_and_outputs_larger_than_any_memory():
    spec = gt.Vector(3, nn.Linear(2**22, 2**22, bias=False))
    found = gt.summary(spec, torch.empty(2**20, 2**22, device="meta"))
    assert (found.root.parameters, found.root.weight_bytes) == (3 * 2**44, 12 * 2**44)
    assert found["2"].output_bytes == 4 * 2**42
    assert "└─ 0-2 (each)" in str(found)


def test_outputs_are_those_of_a_real_run():
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 3, stride=2),
        torch.nn.BatchNorm2d(4),
        torch.nn.Flatten(2),
        torch.nn.Linear(12, 5),
    ).double()
    x = torch.ones(2, 3, 9, 7, dtype=torch.float64)
    found = gt.summary(model, x)
    for name, layer in model.named_children():
        x = layer(x)
        assert found[name].outputs == (f'Float64[Tensor, "{" ".join(map(str, x.shape))}"]',)
        assert found[name].output_bytes == x.nbytes
    assert found.root.weight_bytes == sum(t.nbytes for t in model.state_dict().values())


class Caching(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.cache = torch.nn.BatchNorm1d(3), []

    def forward(self, x, mask):
        self.cache.append(x)
        x = torch.nn.functional.dropout(x.add_(1))
        return self.norm(x if mask.all() else x[mask])


def test_a_mask_decides_the_size_and_nothing_is_changed():
    model, x, random = Caching(), torch.zeros(4, 3), torch.get_rng_state()
    found = gt.summary(model, x, mask=torch.tensor([True, False, True, True]))
    assert found["norm"].outputs == ('Float32[Tensor, "3 3"]',)
    assert not model.cache and not x.any() and model.norm.num_batches_tracked == 0
    assert not model._forward_hooks and torch.equal(random, torch.get_rng_state())


def test_tied_shared_and_frozen_weights():
    embed, head, shared = nn.Embedding(10, 4), nn.Linear(4, 10, bias=False), nn.Linear(4, 4)
    head.weight = embed.weight
    found = gt.summary(
        (embed, shared.requires_grad_(False), shared, head), torch.zeros(3, dtype=torch.long)
    )
    assert (found.root.parameters, found.root.trainable) == (60, 40)
    assert (found["2"].same_as, len(found["1"].outputs)) == ("1", 2)


def test_only_equal_numbered_layers_are_folded_and_depth_limits_the_rows():
    spec = gt.Stack(nn.Linear(2, 2), nn.Linear(2, 2), (nn.Linear(2, 2), nn.ReLU()))
    assert "0-1 (each)" in str(gt.summary(spec)) and "ReLU" in str(gt.summary(spec))
    assert "ReLU" not in str(gt.summary(spec, depth=1))
    assert "Output" not in str(gt.summary(spec))


def test_a_sparse_grid():
    grid = sparse.from_points([[0, 1], [2, 2]], torch.ones(2, 5), size=(4, 4))
    spec = gt.Stack(sparse.Conv(2, 5, 7, 2, stride=2), sparse.ToDense())
    found = gt.summary(spec, grid)
    assert found["0"].outputs == ('Float32[Grid, "1 7 2 2"]',)
    assert gt.initialize(spec, 0)(grid).shape == (1, 7, 2, 2)


def test_what_depends_on_the_weights_is_said_to_be_unknown():
    select, branch = gt.Function(lambda x: x[x > 0]), gt.Function(lambda x: x if x.any() else -x)
    found = gt.summary((nn.Linear(3, 4), select, gt.Named("branch", branch)), torch.ones(3))
    assert (found["1"].outputs, found.root.outputs) == (('Float32[Tensor, "_"]',), ())
    assert "branch needs the values of its tensors" in str(found)


def test_errors_name_their_cause(mlp):
    with pytest.raises(gt.TensorTypeError) as caught:
        gt.summary(mlp, torch.ones(5))
    assert "running body (Linear)" in caught.value.__notes__[-1]
    with pytest.raises(TypeError, match="an input, not its shape"):
        gt.summary(mlp, (5, 4))
    with pytest.raises(gt.SpecError, match="lazy module"):
        gt.summary(torch.nn.LazyLinear(3), torch.ones(2))
    with pytest.raises(KeyError, match="there is body, 1, head"):
        gt.summary(mlp)["tail"]


def test_names_stay_text():
    names = "<script>alert(1)</script>", "[red]a[/b] :smile:", "\x1b[2J\n"
    found = gt.summary(gt.Stack(*(gt.Named(name, nn.ReLU()) for name in names)))
    console = Console(force_terminal=True, width=200)
    with console.capture() as capture:
        console.print(found)
    tags, texts = set(), []
    page = html.parser.HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, _: tags.add(tag), texts.append
    page.feed(found._repr_html_())
    assert tags == {"table", "thead", "tbody", "tr", "th", "td", "p"}
    for shown in str(found), capture.get(), "".join(texts):
        assert names[0] in shown and names[1] in shown and r"\x1b[2J\n" in shown
