"""The simulated GPU. `benchmarks/probe/gpu.py` holds it to all of torch's samples."""

import copy
import io
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import rnn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

from gradtyped.probing.gpu import precision
from gradtyped.probing.gpu.cuda import simulation
from gradtyped.probing.gpu.mode import SimulatedGpu

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")


@pytest.fixture(autouse=True)
def _gpu():
    with simulation(SimulatedGpu(), count=2):
        yield


def evaluated(text):
    c, i = torch.ones(2, 2), torch.tensor([0, 1])
    names = {"c": c, "g": c.cuda(), "g1": c.to("cuda:1"), "i": i, "gi": i.cuda()}
    tools = {"copy": copy, "np": np, "rnn": rnn, "Loader": DataLoader, "Pool": ThreadPoolExecutor}
    return eval(text, globals() | names | tools)


def reloaded(tensor, **options):
    torch.save(tensor, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize(
    ("text", "device"),
    [
        ("c + 1", "cpu"),
        ("g.T[0].detach().data", "cuda:0"),
        ("g * c.sum()", "cuda:0"),
        ("c.sum() - g", "cuda:0"),
        ("g.cpu()", "cpu"),
        ("c.to(1)", "cuda:1"),
        ("c.to(device='cuda', dtype=torch.half)", "cuda:0"),
        ("c.to(g1)", "cuda:1"),
        ("i.type_as(g)", "cuda:0"),
        ("g.to('meta')", "meta"),
        ("g.double()", "cuda:0"),
        ("g.type(torch.FloatTensor)", "cpu"),
        ("c.type(g.type())", "cuda:0"),
        ("c.type(torch.cuda.LongTensor)", "cuda:0"),
        ("torch.cuda.FloatTensor(2, 3)", "cuda:0"),
        ("torch.zeros(2, device=g1.device)", "cuda:1"),
        ("torch.zeros_like(g, device='cpu')", "cpu"),
        ("torch.arange(gi.max())", "cpu"),
        ("torch.tensor([g.sum(), g.sum()])", "cpu"),
        ("torch.as_tensor(g)", "cuda:0"),
        ("torch.as_tensor(np.ones(2), device=0)", "cuda:0"),
        ("(torch.as_tensor(c, device='cuda'), c)[1]", "cpu"),
        ("g.new_tensor(i)", "cuda:0"),
        ("g.new(3)", "cuda:0"),
        ("c.view_as(g)", "cpu"),
        ("c.copy_(g)", "cpu"),
        ("c.repeat(gi.max(), 1)", "cpu"),
        ("g[i]", "cuda:0"),
        ("c[gi[0], : gi[1]]", "cpu"),
        ("g.max(0).indices", "cuda:0"),
        ("g.to_sparse() @ g", "cuda:0"),
        ("torch.vmap(torch.mul)(g, g)", "cuda:0"),
        ("torch.func.grad(lambda x: (x * g).sum())(g)", "cuda:0"),
        ("copy.deepcopy(nn.Linear(2, 2).to(1)).weight", "cuda:1"),
        ("nn.Linear(2, 2, device='cuda')(g)", "cuda:0"),
        ("nn.LazyLinear(2).cuda()(g)", "cuda:0"),
        ("nn.DataParallel(nn.Linear(2, 2)).cuda()(c)", "cuda:0"),
        ("nn.GRU(2, 2).cuda()(rnn.pack_padded_sequence(g[..., None] * g, 2 - i))[1]", "cuda:0"),
        ("rnn.pad_packed_sequence(rnn.pack_sequence([g, g]))[1]", "cpu"),
        ("torch.rand(2, device='cuda', generator=torch.Generator('cuda'))", "cuda:0"),
        ("reloaded(c)", "cpu"),
        ("reloaded(g) + g", "cuda:0"),
        ("reloaded(c, map_location='cuda:1')", "cuda:1"),
        ("Pool(1).submit(lambda: c.cuda() + g).result()", "cuda:0"),
        ("torch.jit.CompilationUnit('def f(x):\\n  return x + 1\\n').f(g) + g", "cuda:0"),
        ("next(iter(Loader(c, pin_memory=True)))", "cpu"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_where_a_result_is(text, device):
    assert str(evaluated(text).device) == device


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g + c", "cuda:0 and cpu"),
        ("g @ g1", "cuda:0 and cuda:1"),
        ("c * g.sum()", "same device"),
        ("c.sum().add_(g.sum())", "same device"),
        ("torch.stack([g.sum(), c.sum()])", "same device"),
        ("g + torch.from_numpy(np.ones(2))", "same device"),
        ("g + torch.FloatTensor([1, 2])", "same device"),
        ("nn.Linear(2, 2)(g)", "same device"),
        ("nn.Embedding(2, 2).cuda()(i)", "same device"),
        ("g.index_select(0, i)", "same device"),
        ("c[gi]", "indices should be"),
        ("g.__setitem__(gi, c)", "same device"),
        ("torch._foreach_add([g, c], [g, g])", "same device"),
        ("g.numpy()", "to numpy"),
        ("np.mean([g.sum(), g.sum()])", "to numpy"),
        ("rnn.pack_padded_sequence(g, 2 - gi)", "'lengths' argument"),
        ("gi @ gi", "not implemented"),
        ("torch.rand(2, device='cuda', generator=torch.Generator())", "for generator"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises((RuntimeError, TypeError), match=message):
        evaluated(text)


def test_the_current_and_the_default_device():
    with torch.cuda.device(1):
        assert torch.ones(1).cuda().get_device() == 1
    with torch.device("cuda"):
        assert nn.Linear(2, 2).weight.is_cuda
        assert not torch.ones(1, device="cpu").is_cuda
    assert repr(torch.ones(1).cuda()) == "tensor([1.], device='cuda:0')"


@pytest.mark.parametrize("options", [{}, {"foreach": False}, {"fused": True}])
@pytest.mark.parametrize("reentrant", [False, True])
def test_training_gives_the_numbers_of_the_cpu(options, reentrant):
    def trained(device):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 4), nn.TransformerEncoderLayer(4, 2, 8))
        optimizer = torch.optim.AdamW(model.parameters(), **options)
        model.to(device)
        seen = []
        model[1].register_full_backward_hook(lambda _, __, grads: seen.append(grads[0]))
        for _ in range(2):
            hidden = model[0](torch.randn(3, 2, 4).to(device))
            checkpoint(model[1], hidden, use_reentrant=reentrant).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
        assert model[0].weight.grad.device.type == (seen[0] * hidden).device.type == device
        return model[0].weight.cpu()

    torch.testing.assert_close(trained("cuda"), trained("cpu"))


def test_autocast_has_the_dtypes_of_cuda():
    model, x = nn.Linear(2, 2).cuda(), torch.ones(2, 2, device="cuda")
    optimizer, scaler = torch.optim.SGD(model.parameters(), 1), torch.amp.GradScaler(init_scale=2)
    with torch.autocast("cuda"):
        y = model(x)
        dtypes = [
            t.dtype for t in (y, y.unflatten(0, (1, 2)), y.softmax(0), y**2, x.cpu() @ x.cpu())
        ]
        loss = F.cross_entropy(y, x.argmax(0))
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            F.binary_cross_entropy(y.sigmoid(), x)
    assert dtypes == [torch.float16] * 2 + [torch.float32] * 3
    assert loss.dtype == torch.float32
    before = model.bias.clone()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    assert not torch.equal(before, model.bias)


@pytest.mark.parametrize(
    ("macro", "listed"),
    [
        ("LOWER_PRECISION_FP", precision.LOWERED),
        ("FP32", precision.IN_FLOAT32),
        ("FP32_SET_OPT_DTYPE", precision.IN_FLOAT32),
        ("PROMOTE", precision.WIDENED),
    ],
)
def test_autocast_lists_what_the_header_of_torch_does(macro, listed):
    header = Path(torch.__file__).with_name("include") / "ATen" / "autocast_mode.h"
    block = header.read_text().partition(f"#define AT_FORALL_{macro}(_)")[2].partition("\n\n")[0]
    stated = set(re.findall(r"_\((\w+)", block))
    assert len(stated) > 5
    assert stated <= listed
