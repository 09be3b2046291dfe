import re
import runpy
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "sparse_unet.py"


def test_the_unet_learns_and_draws(tmp_path, monkeypatch, capsys):
    picture = tmp_path / "shapes.png"
    monkeypatch.setattr(sys, "argv", ["sparse_unet.py", "--steps", "80", "--out", str(picture)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    accuracy = re.search(r"accuracy on new scenes: ([\d.]+)%", capsys.readouterr().out)
    # Guessing scores 33.
    assert float(accuracy[1]) > 55
    assert picture.read_bytes().startswith(b"\x89PNG")
