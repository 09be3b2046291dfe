"""How much recording slows a training loop, and whether its memory grows with the steps.

    python benchmarks/annotate/overhead.py

The models are tiny, so that Python's share of a step is as large as it gets. A recorded and a plain
copy of the loop take turns in one process. The ratio is of their CPU times.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from gradtyped.recording import command

LOOPS = """
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

class Rows(Dataset):
    def __init__(self, x, y):
        self.x, self.y = x, y
    def __len__(self):
        return len(self.x)
    def __getitem__(self, index):
        return self.x[index], self.y[index]

class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width)
    def forward(self, x):
        return x + attend(*self.qkv(self.norm(x)).chunk(3, -1))

def attend(q, k, v):
    return (q @ k.mT).softmax(-1) @ v

class Net(nn.Module):
    def __init__(self, body, width):
        super().__init__()
        self.body, self.head = body, nn.Linear(width, 4)
    def forward(self, x):
        return self.head(self.body(x).flatten(1))

def loss_of(logits, labels):
    return F.cross_entropy(logits, labels)

def loop(name):
    body = nn.Linear(16, 16) if name == "mlp" else nn.Sequential(*(Block(16) for _ in range(4)))
    shape = (16,) if name == "mlp" else (8, 16)
    model = Net(body, torch.Size(shape).numel())
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    loader = DataLoader(Rows(torch.randn(630, *shape), torch.randint(4, (630,))), 32, shuffle=True)
    def epoch():
        for x, y in loader:
            optimizer.zero_grad()
            loss_of(model(x), y).backward()
            optimizer.step()
    return epoch
"""

MEASURE = """
import gc, os, time, tracemalloc
import torch, plain, recorded

torch.set_num_threads(1)
for name in "mlp", "attention":
    epochs = {module: module.loop(name) for module in (plain, recorded)}
    epochs[plain]()
    spent = dict.fromkeys(epochs, 0.0)
    for _ in range(50):
        for module, epoch in epochs.items():
            start = time.process_time()
            epoch()
            spent[module] += time.process_time() - start
    step, ratio = spent[plain] / 1000, spent[recorded] / spent[plain]
    print(f"{name}: a step of {step * 1e3:.2f} ms takes {ratio:.2f} times as long")

tracemalloc.start()
epoch, done = recorded.loop("mlp"), 0
for steps in 400, 4000:
    while done < steps:
        epoch()
        done += 20
    gc.collect()
    own = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/inside/*")])
    files = len(os.listdir(os.path.join(os.environ["GRADTYPED_RECORDING"], "calls")))
    print(f"{steps} more steps: {sum(t.size for t in own.traces)} more bytes held, {files} files")
"""


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in ("plain.py", LOOPS), ("recorded.py", LOOPS), ("measure.py", MEASURE):
            (folder / file).write_text(text)
        variables = command.environment(folder, [folder / "recorded.py"])
        return subprocess.run([sys.executable, folder / "measure.py"], env=variables).returncode


if __name__ == "__main__":
    sys.exit(main())
