"""Draws `gradtyped explain`: `python benchmarks/editor_picture.py > docs/explain.svg`."""

import io
import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

MODEL = """\
from jaxtyping import Float
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, d: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(d, 3 * d)
        self.out = nn.Linear(d, d)

    def forward(self, x: Float[Tensor, "batch seq width"]):
        b, t, d = x.shape
        qkv = self.qkv(x).view(b, t, 3, self.heads, -1)
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT).softmax(-1)
        mixed = (weights @ v).transpose(1, 2)
        return self.out(mixed.flatten(2))
"""
ARGUMENTS = "explain", "attention.py", "Attention"
# rich's own template loads a font from the web.
TEMPLATE = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img">
<!-- python benchmarks/editor_picture.py > docs/explain.svg -->
<title>gradtyped explain shows each tensor's type beside its line</title>
<style>
text {{ font-family: Menlo, Consolas, "DejaVu Sans Mono", monospace; font-size: {char_height}px }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g>
</svg>"""

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "attention.py").write_text(MODEL)
    command = [os.path.join(sysconfig.get_path("scripts"), "gradtyped"), *ARGUMENTS]
    colours = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": ""}
    output = subprocess.check_output(command, cwd=folder, env=colours, text=True)
listing = Text.from_ansi(output.rstrip())
width = max(map(len, listing.plain.splitlines())) + 1
console = Console(file=io.StringIO(), record=True, width=width)
console.print(listing)
title = " ".join(("gradtyped", *ARGUMENTS))
print(console.export_svg(title=title, theme=MONOKAI, code_format=TEMPLATE, unique_id="explain"))
