"""The real libraries judge what the checker says of the expressions in `expressions/`.

A file has a prelude, a line `---`, and an expression on each line. The checker must know the shape
and the dtype of each as a tensor. After a `~` it may know less, but nothing wrong.
"""

from pathlib import Path

import pytest
import torch

from gradtyped.checker.sizes.shapes import split

HERE = Path(__file__).parent
ALWAYS = ("numpy", "loaders")
TABLES = [
    pytest.param(path.stem, marks=() if path.stem in ALWAYS else pytest.mark.libraries)
    for path in sorted((HERE / "expressions").glob("*.txt"))
]


def inferred(checker, prelude, expressions):
    indented = "".join(f"    {line}\n" for line in prelude.splitlines() if "import " not in line)
    imports = "".join(f"{line}\n" for line in prelude.splitlines() if "import " in line)
    reveals = "".join(f"    reveal_type(torch.as_tensor({text}))\n" for text in expressions)
    source = f"import torch\n{imports}def program():\n{indented}{reveals}"
    module = checker.open("program", Path("program.py"), source)
    assert [found.message for found in checker.check(module) if found.code] == []
    revealed = {
        node.lineno: value
        for _, outcome in checker.outcomes(module)
        for node, value in outcome.revealed.items()
    }
    return [revealed[line] for line in sorted(revealed)]


def agrees(claimed, real, exactly):
    before, run, after = split(claimed.shape)
    dtype = str(real.dtype).removeprefix("torch.")
    if exactly:
        sizes = tuple(size.constant for size in before)
        return (run, sizes, claimed.dtype) == (None, real.shape, {dtype})
    rank = len(before) + len(after)
    pairs = (
        *zip(before, real.shape, strict=False),
        *zip(after[::-1], real.shape[::-1], strict=False),
    )
    return (
        dtype in claimed.dtype
        and (rank == real.ndim if run is None else rank <= real.ndim)
        and all(size.constant in (None, actual) for size, actual in pairs)
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TABLES)
def test_the_library_agrees(name, import_all, checker):
    prelude, _, listed = (HERE / "expressions" / f"{name}.txt").read_text().partition("---\n")
    import_all(prelude)
    lines = listed.splitlines()
    expressions = [line.removeprefix("~ ") for line in lines]
    namespace = {"torch": torch}
    exec(prelude, namespace)
    wrong = []
    claims = inferred(checker, prelude, expressions)
    for line, text, claimed in zip(lines, expressions, claims, strict=True):
        real = torch.as_tensor(eval(text, namespace))
        if not agrees(claimed, real, exactly=line == text):
            wrong.append(f"{line}: {claimed} for {real.dtype} {tuple(real.shape)}")
    assert not wrong, "\n".join(wrong)
