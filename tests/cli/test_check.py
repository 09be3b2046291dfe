import json

import pytest

from gradtyped.checker.uses import functions as entries
from gradtyped.cli.main import main

WRONG = "import torch\ntorch.ones(2) + torch.ones(3)\n"
HEAD = "import torch\nfrom jaxtyping import Float\nfrom torch import Tensor\n"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Write files, run the command on the folder, and return its status and all its output."""
    monkeypatch.chdir(tmp_path)

    def run(files, *options):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["check", *options, "."])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


def test_text_output_and_exit_codes(check):
    assert check({"a.py": "x = 1\n"}) == (0, "Success: no issues found in 1 source file\n")
    assert check({"a.py": WRONG}) == (
        1,
        "a.py:2: error: `torch.ones(2) + torch.ones(3)` cannot broadcast "
        'Float32[Tensor, "2"] with Float32[Tensor, "3"]  [tensor-shape]\n'
        "a.py:2: note: fails for python a.py\n"
        "a.py:2: note: 2 is from torch.ones(2) at line 2; 3 is from torch.ones(3) at line 2\n"
        "Found 1 error in 1 file (checked 1 source file)\n",
    )


def test_a_path_without_code_cannot_be_checked(check, capsys):
    status, output = check({})
    assert status == 2 and "there are no .py files or notebooks in ." in output
    assert main(["check", "missing.py"]) == 2
    assert "missing.py does not exist" in capsys.readouterr().err


def test_json_output(check):
    report = json.loads(check({"a.py": WRONG}, "--output=json")[1])
    assert (report["file"], report["line"], report["code"]) == ("a.py", 2, "tensor-shape")


def test_a_github_annotation_stays_on_one_line_whatever_the_file_is_called(check):
    _, output = check({"a,\n::b.py": WRONG}, "--output=github")
    assert output.startswith("::error file=a%2C%0A%3A%3Ab.py,line=2,endLine=2,col=1,")
    assert output.count("\n") == 1


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"a.py": WRONG.rstrip() + "  # type: ignore\n"}, 0),
        ({"a.py": WRONG.rstrip() + "  # type: ignore[misc, tensor-shape]\n"}, 0),
        ({"a.py": WRONG.rstrip() + "  # type: ignore[tensor-dtype]\n"}, 1),
        ({"a.py": WRONG.rstrip() + '; "# type: ignore"\n'}, 1),
        ({"a.py": "# type: ignore\n" + WRONG}, 0),
        ({"a.py": '# mypy: disable-error-code="misc, tensor-shape"\n' + WRONG}, 0),
        ({"a.py": WRONG, "mypy.ini": "[mypy]\n[mypy-a]\nignore_errors = True\n"}, 0),
        ({"a.py": WRONG, "pyproject.toml": "[tool.mypy]\ndisable_error_code=['tensor-shape']"}, 0),
    ],
)
def test_it_leaves_unsaid_what_mypy_would(check, files, status):
    assert check(files)[0] == status


def test_portability_is_opt_in(check):
    files = {"a.py": HEAD + "def f(x: Float[Tensor, '3']):\n    return x + torch.ones(3)\n"}
    assert check(files)[0] == 0
    assert check(files, "--enable-error-code=tensor-portable")[0] == 1


def test_relative_imports_and_re_exports(check):
    status, output = check(
        {
            "src/pkg/__init__.py": "from .layers.core import *\nfrom . import layers\n",
            "src/pkg/types.py": HEAD + "Row = Float[Tensor, '3']\n",
            "src/pkg/layers/core.py": "from ..types import Row\ndef take(x: Row): ...\n",
            "train.py": HEAD + "import pkg as p\np.take(torch.ones(4))\n",
        }
    )
    assert status == 1
    assert output.startswith('train.py:5: error: p.take expects x: Float[Tensor, "3"], got')


def test_an_installed_package_is_read_only_if_it_has_shape_annotations(
    check, tmp_path_factory, monkeypatch
):
    installed = tmp_path_factory.mktemp("site-packages", numbered=False)
    (installed / "typed.py").write_text(HEAD + "def take(x: Float[Tensor, '3']): ...\n")
    (installed / "plain.py").write_text("def take(x):\n    return x.view(3)\n")
    monkeypatch.syspath_prepend(installed)
    program = "import torch, {0}\n{0}.take(torch.ones(4))\n"
    assert check({"a.py": program.format("typed")})[0] == 1
    assert check({"a.py": program.format("plain")})[0] == 0


def test_users_stubs_describe_other_code(check):
    files = {
        "pyproject.toml": '\ufeff[tool.gradtyped]\r\nstubs = "shapes"\r\n',
        "shapes/fast/ops.pyi": HEAD + "def knn(x: Float[Tensor, 'n d'], k: int)"
        " -> Float[Tensor, 'n {k}']: ...\n",
        "a.py": HEAD + "from fast.ops import knn\nreveal_type(knn(torch.ones(5, 3), 2))\n",
    }
    assert 'Revealed tensor type is Float[Tensor, "5 2"]' in check(files)[1]
    status, output = check({"shapes/fast/ops.pyi": "def knn(:\n"})
    assert status == 2
    assert "ops.pyi cannot be read" in output


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("[tool.gradtyped]\nstub = 'x'", "has no 'stub'"),
        ("[tool.gradtyped]\nstubs = 3", "must be a folder"),
        ("[tool.gradtyped]\nstubs = ''", "must be a folder"),
        ("[tool.gradtyped\n", "line 1"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(check, settings, cause):
    status, output = check({"a.py": WRONG, "pyproject.toml": settings})
    assert status == 2
    assert cause in output


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf# \xc3\xa9\n" + WRONG.encode(),
        ("# \f\n" + WRONG).replace("\n", "\r\n").encode(),
        b"# coding: latin-1\n" + WRONG.encode() + b"# \xe9\n",
    ],
    ids=["byte-order mark", "CRLF", "coding line"],
)
def test_a_file_reads_the_same_however_it_was_saved(check, content):
    assert check({"a.py": content}) == check({"a.py": "#\n" + WRONG})


@pytest.mark.parametrize("broken", ["def f(:\n", b"x = '\xff'\n", b"x\0", "(" * 5000])
def test_an_unreadable_file_is_named_and_the_others_are_checked(check, broken):
    status, output = check({"bad.py": broken, "a.py": "from bad import f\nf()\n" + WRONG})
    assert status == 2
    assert "bad.py:" in output
    assert "a.py:4: error:" in output


IFS = "".join(f"    if c({i}):\n        x = x[1:]\n" for i in range(40))
CALLS = "".join(f"def f{i + 1}(x):\n    return f{i}(x) + f{i}(x)\n" for i in range(60))
NESTED = "".join(f"{' ' * i}for i{i} in range(10**9):\n" for i in range(1, 15))
HARD_PROGRAMS = {
    "long sum": "x = torch.ones(3)\ny = " + " + ".join(["x"] * 5000) + "\n",
    "long chain": "y = torch.ones(3)" + ".abs()" * 2000 + "\n",
    "long power": "def f(n: int):\n" + "    n = n * n + n // 3\n" * 200 + "    torch.ones(n)\n",
    "forty ifs": "def f(c, x: Float[Tensor, 'n']):\n" + IFS + "    return x\n",
    "huge range": "x = torch.ones(3)\nfor i in range(10**9):\n    x = torch.cat([x, x])\n",
    "huge list": "xs = [torch.ones(3)] * 10**9\ntorch.stack([x for x in xs]); 10**10**10\n",
    "nested loops": "def f(x: Float[Tensor, 'n']):\n" + NESTED + " " * 15 + "x = x[1:]\n",
    "recursion": "def f(x):\n    return f(x[None]) + f(x)\nf(torch.ones(3))\n",
    "doubling calls": "def f0(x):\n    return x\n" + CALLS + "f60(torch.ones(3))\n",
    "alias cycle": "A = 'A | list[A]'\ndef f(x: A, y: Float[Tensor, 'n']): return y\n",
}


@pytest.mark.parametrize("name", HARD_PROGRAMS)
def test_hard_programs_end_and_the_rest_of_the_file_is_checked(check, name):
    program = HEAD + HARD_PROGRAMS[name] + WRONG
    _, output = check({"a.py": program}, "--output=json")
    assert [json.loads(line)["line"] for line in output.splitlines()] == [program.count("\n")]


def test_circular_imports(check):
    status, output = check(
        {
            "a.py": "from b import *\nfrom b import SIZE, Base\nclass Child(Base): ...\n" + WRONG,
            "b.py": "from a import *\nfrom a import SIZE, Child\nclass Base(Child): ...\n",
        }
    )
    assert (status, output.count("error:"), output.count("fault")) == (1, 1, 0)


def test_a_dim_string_is_never_run(check, tmp_path):
    annotation = "Float[Tensor, \"{open('ran','w').write('x')}\"]"
    _, output = check({"a.py": HEAD + f"def f(x: {annotation}): ...\n"})
    assert "[tensor-annotation]" in output
    assert not (tmp_path / "ran").exists()


def test_a_fault_in_the_checker_names_the_function_and_spares_the_rest(check, monkeypatch):
    def broken(*arguments):
        raise KeyError("boom")

    monkeypatch.setattr(entries, "attach_drafts", broken)
    _, output = check({"a.py": HEAD + "class A:\n    def f(self, x: Tensor): return x\n" + WRONG})
    assert "a.py:5: note: tensors in A.f were not fully checked" in output
    assert "a.py:7: error:" in output


def test_a_conftest_may_change_the_default_dtype(check):
    test = "import torch\ndef test_it():\n    torch.ones(2, 2) @ torch.ones(2).double()\n"
    conftest = "import torch\ntorch.set_default_dtype(torch.float64)\n"
    assert check({"test_a.py": test})[0] == 1
    assert check({"test_a.py": test, "conftest.py": conftest})[0] == 0


def test_the_models_of_a_test_that_names_no_device_stay_on_the_cpu(check):
    forward = "def forward(self, x):\n        return x.relu() + torch.ones(3)\n"
    source = f"import torch\nclass Net(torch.nn.Module):\n    {forward}"
    assert check({"test_a.py": source})[0] == 0
    assert check({"a.py": source})[0] == 1


def test_a_function_that_its_package_exports_is_meant_for_any_device(check):
    shift = HEAD + "def shift(x: Float[Tensor, '3']):\n    return x + torch.ones(3)\n"
    assert check({"p/a.py": shift, "p/__init__.py": "# It can shift."})[0] == 0
    assert check({"p/a.py": shift, "p/__init__.py": "from p.a import shift"})[0] == 1


def test_the_search_for_callers_ends_in_a_project_of_many_scripts(check):
    shift = HEAD + "def shift(x: Float[Tensor, '3']):\n    return x + torch.ones(3)\n"
    script = "from a import shift\ndef main(x):\n    shift(x.view(3))\ndef setup(x):\n    main(x)\n"
    scripts = {f"run{i}.py": f"{script}setup(main)\n" for i in range(12)}
    assert check({"a.py": shift, **scripts})[0] == 0
