"""The cases of wrappers and Lightning, run for real: just the lines that expect an error raise."""

import ast
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.libraries

PRELUDE = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
# These need a GPU, a process of their own, a service or a saved file.
CANNOT_RUN = re.compile(r'\.cuda\(|"cuda"|error: device|wandb|onnx|mixed_precision')


def programs():
    for name in "wrappers", "lightning":
        text = (Path(__file__).with_name("cases") / f"{name}.case").read_text()
        _, *parts = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
        for title, body in zip(parts[::2], parts[1::2], strict=True):
            if not CANNOT_RUN.search(body):
                yield pytest.param(PRELUDE + body, id=title)


@pytest.mark.parametrize("source", list(programs()))
def test_the_marked_statements_raise(source, import_all):
    import_all(source)
    source = source.replace("Trainer(", "Trainer(fast_dev_run=True, ")
    variables = {"__name__": __name__, "reveal_type": lambda value: value}
    for statement in ast.parse(source).body:
        text = "\n".join(source.splitlines()[statement.lineno - 1 : statement.end_lineno])
        if "load_from_checkpoint" in text or "gather" in text:  # No file, and one process.
            continue
        if isinstance(statement, ast.FunctionDef) and "# error" in text:
            text += f"\n{statement.name}()"
        if "# error" in text:
            with pytest.raises(RuntimeError, match=r"shapes|scalar|dtype|size|dim"):
                exec(text, variables)
        else:
            exec(text, variables)
