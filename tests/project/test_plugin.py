"""The plugin's cache, and the versions of mypy that it refuses."""

import gradtyped_mypy
import pytest
from gradtyped_mypy.checking import BuildChecker
from mypy.errors import CompileError
from mypy.plugin import Plugin

from gradtyped.checker.api import Digests

VENDOR = ".venv/lib/python3.12/site-packages/vendor.py"
FILES = {
    "mypy.ini": "[mypy]\nplugins = gradtyped_mypy\n",
    "a.py": "import torch\nfrom vendor import N\ntorch.ones(N) @ torch.ones(512)\n",
}


def test_the_cache_holds_until_a_file_that_the_checker_read_or_missed_changes(folder, monkeypatch):
    checked, result = [], BuildChecker.result
    monkeypatch.setattr(BuildChecker, "result", lambda *a: checked.append(a[1]) or result(*a))

    def errors_after(files):
        folder.write(files)
        checked.clear()
        return len(folder.mypy("a.py")), checked == ["a.py"]

    assert errors_after(FILES) == (0, True)
    assert errors_after({VENDOR: "N = 768  # jaxtyping\n"}) == (1, True)
    assert errors_after({"unrelated.py": ""}) == (1, False)
    assert errors_after({VENDOR: "N = 512  # jaxtyping\n"}) == (0, True)
    assert errors_after({VENDOR: "N = 76 8 # jaxtyping\n"}) == (0, True)
    assert errors_after({VENDOR: "N = 768  # jaxtyping\n"}) == (1, True)
    assert errors_after({"src/vendor.py": "N = 512\n"}) == (0, True)
    for record in folder.cache.glob("gradtyped-*/*.record"):
        record.write_text("[")
    assert errors_after({}) == (0, True)


def test_a_manifest_answers_until_an_input_is_touched(folder, monkeypatch):
    monkeypatch.setattr("gradtyped_mypy.manifest.CLOCK_TICK_NS", 0)
    asked, digest = [], Digests.of
    monkeypatch.setattr(Digests, "of", lambda *a: asked.append(a[1]) or digest(*a))
    folder.write(FILES | {VENDOR: "N = 768  # jaxtyping\n", "src/other.py": ""})
    assert len(folder.mypy("a.py")) == 1
    for files, errors in ({VENDOR: "N = 512  # jaxtyping\n"}, 0), ({"src/vendor.py": "N = 1"}, 1):
        before = folder.mypy("a.py")
        asked.clear()
        assert folder.mypy("a.py") == before and not asked
        folder.write(files)
        assert len(folder.mypy("a.py")) == errors


def test_a_malformed_entry_stops_mypy(folder):
    folder.write(FILES | {"pyproject.toml": "[tool.gradtyped]\nentries = ['Net()']\n"})
    status, output = folder.run_mypy("a.py")
    assert status == 2 and "the entry 'Net()' is not MODULE:EXPRESSION" in output


@pytest.mark.parametrize("version", ["1.19.1", "2.3.1", "2.4.0+dev.1a2b"])
def test_an_old_mypy_is_refused_with_the_versions_that_work(version):
    with pytest.raises(CompileError) as refusal:
        gradtyped_mypy.plugin(version)
    assert f"mypy {version}. It works with 2.4.1 and 2.5" in refusal.value.messages[0]
    assert issubclass(gradtyped_mypy.plugin("2.4.1"), Plugin)


def test_a_file_that_only_mypy_can_parse_is_no_success(folder, monkeypatch):
    def refuse(*_):
        raise SyntaxError("newer syntax", ("a.py", 2, 1, ""))

    monkeypatch.setattr("gradtyped.checker.project.project.Project._open", refuse)
    folder.write(FILES | {"a.py": "x = 1\ny = 2\n"})
    status, output = folder.run_mypy("a.py")
    assert status == 1 and "a.py:2: error: tensors in this file were not checked" in output


SETTINGS = "[tool.mypy]\nplugins = ['gradtyped_mypy']\n[tool.gradtyped]\nentries = ['{}']\n"


def test_an_entry_that_is_not_followed_is_no_success(folder):
    source = "from vendor import fused\n"
    folder.write({"net.py": source, "pyproject.toml": SETTINGS.format("net:fused()")})
    for _ in "cold", "warm":
        status, output = folder.run_mypy("net.py")
        assert status == 1 and "error: the entry `fused()` could not be followed" in output
    assert folder.run_mypy("net.py", "--disable-error-code=tensor-unchecked")[0] == 0


@pytest.mark.parametrize(
    "part", ["uses.modules.Entries._top_level", "judging.verdicts.Judge.errors"]
)
def test_a_fault_is_no_success_but_unknown_data_is(folder, monkeypatch, part):
    source = "import json, torch\ntorch.ones(json.load(open('n.json'))['n'])\n"
    folder.write(FILES | {"b.py": source, "n.json": "{"})
    status, output = folder.run_mypy("b.py")
    assert status == 0 and "note: the values of n.json are unknown" in output
    monkeypatch.setattr(f"gradtyped.checker.{part}", lambda *_: 1 / 0)
    status, output = folder.run_mypy("a.py")
    assert status == 1 and "error: tensors in the module's top level were not fully" in output


def test_an_entry_outside_the_build_is_named(folder):
    files = {"net.py": "N = 1\n", "other.py": "", "user.py": "import net\n"}
    folder.write(files | {"pyproject.toml": SETTINGS.format("net:N")})
    for *arguments, is_named in [
        ("other.py", True),
        ("user.py", False),
        ("user.py", "--follow-imports=silent", True),
    ]:
        for _ in "cold", "warm":
            assert folder.run_mypy(*arguments)[0] == 0
            assert folder.capsys.readouterr().err.count("`net:N` was not checked") == is_named
