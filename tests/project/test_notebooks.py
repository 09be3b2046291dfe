import json
import sys

import pytest

START = "import torch\nx = torch.ones(2, 3)"
USE = "x @ torch.ones(4)"


def notebook(*cells, language="python"):
    """The first cell is text, so `cells` are numbered from 2."""
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps(
        {
            "cells": [{"cell_type": "markdown", "source": "# Title\nx @ y"}, *code],
            "metadata": {"kernelspec": {"language": language}},
            "nbformat": 4,
        }
    )


def test_a_message_names_the_cell_and_the_line(folder):
    folder.write({"a.ipynb": notebook(START, "", f"%matplotlib inline\n{USE}")})
    status, output = folder.run("check")
    assert status == 1 and output.startswith("a.ipynb:cell 4:2: error: `x @ torch.ones(4)`")
    assert "3 is from torch.ones(2, 3) at line 2 of cell 2" in output
    [error] = folder.check("a.ipynb")
    assert (error["cell"], error["line"], error["end_line"]) == (4, 2, 2)
    annotation = folder.run("check", "--output=github")[1]
    assert annotation.startswith("::error file=a.ipynb,title=tensor-shape::line 2 of cell 4: ")


@pytest.mark.parametrize(
    "cell",
    [
        "!pip install 'a>=1' \\\n    b\n%cd ..\npip install c",
        "!echo it's (\n!echo )\nfiles = !ls *.py\nx?\n??torch.ones",
        "for n in range(2):\n    !echo {n}\n    %timeit -n 1 x = 3",
        "%%bash\nx=1\nif [ a ]; then b; fi",
        "%%writefile other.py\nx = torch.ones(2, 4)",
        "%%capture\n!ls\nx = torch.ones(1, 3)",
        "x = None\n%time x = torch.ones(1, 3)",
        "x = %time torch.ones(1, 3)",
        "x = None\n>>> x = torch.ones(1, 3)",
        "%lprun -f torch.ones torch.ones(2)\n!grep --out x",
        "    x = torch.ones(1, 3)\n    y = x",
        "n = (7\n% 4)\n%pwd\nx = torch.ones(n)",
        's = """\n!not a command\n"""\r\nawait fetch()\r\n',
    ],
)
def test_magics_and_shell_lines_leave_the_code_around_them_checked(folder, cell):
    folder.write({"a.ipynb": notebook(START, cell, USE)})
    status, output = folder.run("check")
    assert status == 1 and output.startswith("a.ipynb:cell 4:1: error:")
    assert output.endswith("Found 1 error in 1 file (checked 1 source file)\n")


@pytest.mark.parametrize(
    "cell",
    [
        "x = !ls",
        "x: list[str] = %env X",
        "%run other.py",
        "%store -r",
        "%R -o x",
        "%prun -q x = f()",
        "%%capture x\nprint()",
        "%%bash --out x\nls",
        "%%sql\nx << SELECT * FROM t",
        "%%time\n%%capture\nx = torch.ones(4)",
        ">>> x = torch.ones(4)",
        ">>> for n in 1, 4:\n...     x = torch.ones(n)",
        "In [1]: if True:\n   ...:     x = torch.ones(4)",
    ],
)
def test_what_a_magic_may_assign_is_unknown(folder, cell):
    folder.write({"a.ipynb": notebook(START, cell, USE)})
    status, output = folder.run("check")
    assert (status, output.splitlines()[-1]) == (0, "Success: no issues found in 1 source file")


@pytest.mark.parametrize("body", ["x = torch.ones(4)", "with f() as x: pass", "!ls\nx.resize_(4)"])
def test_python_under_an_unknown_magic_is_named_and_may_have_run(folder, body):
    folder.write({"a.ipynb": notebook(START, f"%%logged\n{body}", USE)})
    assert folder.run("check")[1].splitlines()[::2] == [
        "a.ipynb:cell 3:1: note: this cell was not checked: what %%logged does is not known",
        "Found 0 errors in 0 files (checked 1 source file, left 1 part unchecked)",
    ]


def test_a_cell_that_does_not_parse_is_named_and_the_others_are_checked(folder):
    broken = "x = torch.ones(4)\nnew syntax"
    folder.write({"a.ipynb": notebook(START, broken, USE, "torch.ones(2) @ torch.ones(3)")})
    lines = folder.run("check")[1].splitlines()
    assert lines[0].startswith("a.ipynb:cell 3:2: note: this cell was not checked")
    assert lines[1].startswith("a.ipynb:cell 5:1: error:")
    assert lines[-1] == "Found 1 error in 1 file (checked 1 source file, left 1 part unchecked)"


def test_a_notebook_imports_what_is_beside_and_above_it(folder):
    cell = "import torch\nfrom sizes import N\nfrom near import M\ntorch.ones(N) @ torch.ones(M)"
    folder.write({"sizes.py": "N = 2", "nb/near.py": "M = 3", "nb/a.ipynb": notebook(cell)})
    assert folder.run("check")[1].startswith("nb/a.ipynb:cell 2:4: error:")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<<<<<<< HEAD\n{}", "a notebook is JSON, and this is not"),
        ('{"worksheets": []}', "not a notebook of format 4"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "not a notebook of format 4"),
        (notebook("x <- 1", language="R"), "the notebook is in R, not Python"),
    ],
)
def test_what_is_no_python_notebook_is_refused(folder, content, cause):
    folder.write({"a.ipynb": content})
    status, output = folder.run("check", "a.ipynb")
    assert status == 2 and cause in output


def test_another_language_in_a_folder_is_named_and_passed_over(folder):
    folder.write({"r.ipynb": notebook("x <- 1", language="R"), "a.py": ""})
    status, output = folder.run("check")
    assert status == 0 and output.startswith("r.ipynb: note: not checked: the notebook is in R")


def test_explain_and_coverage(folder):
    folder.write({"a.ipynb": notebook(START, "!ls\nfrom vendor import f\ny = f(x)", "z = y[0]")})
    assert folder.run("explain", "a.ipynb")[1].splitlines() == [
        "Cell 2",
        "1 import torch",
        '2 x = torch.ones(2, 3)  # Float32[Tensor, "2 3"]',
        "",
        "Cell 3",
        "1 !ls",
        "2 from vendor import f",
        "3 y = f(x)  # unknown, lost at vendor.f()",
        "",
        "Cell 4",
        "1 z = y[0]  # unknown, see line 3 of cell 3",
    ]
    assert folder.run("coverage")[1].endswith("vendor.f()          a.ipynb:cell 3:3\n")


def test_the_cell_magic_explains_a_cell_and_runs_it(folder, capsys, monkeypatch):
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    monkeypatch.setenv("IPYTHONDIR", str(folder.root))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # A shell replaces it.
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}), colors="nocolor")
    cells = [START, "%load_ext gradtyped", "int('a'); x = torch.ones(7)"]
    for cell in cells:
        shell.run_cell(cell, store_history=True)
    capsys.readouterr()
    shell.run_cell("%%gradtyped\ny = x.T\nprint(len(y))\n", store_history=True)
    assert capsys.readouterr().out.splitlines() == [
        "Cell 4",
        '2 y = x.T  # Float32[Tensor, "3 2"]',
        "3 print(len(y))",
        "3",
    ]
    shell.run_cell("%%gradtyped\ny @ y\n", store_history=True)
    assert "2 is from torch.ones(2, 3) at line 2 of cell 1" in capsys.readouterr().out
    shell.run_cell("%unload_ext gradtyped")
    assert shell.find_cell_magic("gradtyped") is None


@pytest.mark.parametrize("raised", ["KeyboardInterrupt", "ModuleNotFoundError", "RuntimeError"])
def test_a_saved_error_hides_nothing(folder, raised):
    document = json.loads(notebook(START, USE))
    outputs = [{"output_type": "error", "ename": raised}]
    document["cells"][1] |= {"outputs": outputs, "execution_count": 1}
    document["cells"][2]["execution_count"] = 2
    folder.write({"a.ipynb": json.dumps(document)})
    assert [error["cell"] for error in folder.check("a.ipynb")] == [3]


def test_a_cell_that_is_tagged_to_raise_has_no_error_and_keeps_its_imports(folder):
    document = json.loads(notebook(f"{START}\n{USE}", USE, "torch.ones(2) @ torch.ones(3)"))
    document["cells"][1]["metadata"] = {"tags": ["raises-exception"]}
    folder.write({"a.ipynb": json.dumps(document)})
    assert [error["cell"] for error in folder.check("a.ipynb")] == [4]
