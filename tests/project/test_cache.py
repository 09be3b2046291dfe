"""Neither the cache nor the number of processes changes what `gradtyped check` says."""

import json
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import process
from functools import partial
from pathlib import Path
from zlib import compress, decompress

import pytest

from gradtyped.checker import api
from gradtyped.checker.project import checking, inputs, memory, records, workers
from gradtyped.checker.project.reports import Reporter

WRONG = "import torch\ntorch.ones(2) + torch.ones(3)\n"
HEAD = "import json, torch\nfrom torch import nn\n"
MODEL = (
    HEAD
    + """from pkg import build
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = nn.Linear({}, 2)
    def forward(self, x):
        return self.a(x)
build(Net)(torch.zeros(4))
"""
)
BLOCK = (
    HEAD
    + """class Block(nn.Module):
    def __init__(self, a, b):
        super().__init__()
        self.first = nn.Linear(a, b)
        self.second = nn.Linear(a, b)
    def forward(self, x):
        return self.second(self.first(x))
"""
)
USE = HEAD + "{}\nnn.Linear(4, 1)(torch.zeros({}))\n"
LAZY = "from typing import TYPE_CHECKING\nfrom .first import *\nfrom .second import *\n"
EXPORTED = (4, ""), (5, ""), (4, "'M'")
SITE = "env/lib/python3.11/site-packages"


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


# The versions of each file. None removes it.
VERSIONS = {
    "pkg/__init__.py": ["from .sizes import *\nfrom .tools import build\n"],
    "pkg/tools.py": ["def build(cls):\n    return cls()\n", "def build(cls):\n    return 1\n"],
    "pkg/sizes.py": ["WIDTH = 4\n", "WIDTH = 5\n", "WIDTH = (\n", "", None],
    "one.py": [MODEL.format(4), MODEL.format(3), None],
    "two.py": [MODEL.format(4), MODEL.format(6)],
    "stars.py": [USE.format("from pkg import WIDTH", "WIDTH"), WRONG, None],
    "lazy/__init__.py": [LAZY],
    "lazy/first.py": ["M = 3\n__all__ = ['M']\n"],
    "lazy/second.py": [f"M = {n}\n__all__ = [{names}]\n" for n, names in EXPORTED],
    "uses_lazy.py": [USE.format("from lazy import M", "M")],
    "scripts/run.py": [USE.format("from local import N", "N")],
    "scripts/local.py": [None, "N = 4\n", "N = 7\n"],
    "local.py": [None, "N = 8\n"],
    "block.py": [BLOCK],
    "user.py": [None, "# Block\n", *(f"from block import Block\nBlock(4, {n})\n" for n in (4, 5))],
    "reads.py": [USE.format("n = json.load(open('a.json'))['n']", "n")],
    "a.json": [None, '{"n": 4}', '{"n": 9}', "{"],
    "uses_library.py": [USE.format("from library.sizes import N", "N")],
    f"{SITE}/library/__init__.py": [""],
    f"{SITE}/library/sizes.py": ["N = 2\n", "N = 4\n", None],
    f"{SITE}/library/layers.py": ["# nn.Module\n", "# no models\n"],
    "uses_stub.py": [USE.format("from vendor import N", "N")],
    "stubs/vendor.pyi": ["N = 4\n", "N = 1\n"],
    "a.ipynb": [notebook("x = 1", WRONG), notebook(WRONG), notebook("x = (", WRONG), "{"],
    "pyproject.toml": [
        f"[tool.gradtyped]\nstubs = 'stubs'\n{rest}"
        for rest in (
            "",
            "entries = ['two:Net()(torch.zeros(5))']",
            "[tool.mypy]\ndisable_error_code = 'tensor-shape'",
            "[[tool.mypy.overrides]]\nmodule = 'stars'\nignore_errors = true",
        )
    ],
}
CHECK = "check", "--python=env"


def put(folder, name, text):
    if text is None:
        (folder.root / name).unlink(missing_ok=True)
    else:
        folder.write({name: text})


@pytest.fixture
def checked(monkeypatch):
    """The names of the files that are really checked in this process."""
    names, check = [], Reporter.check
    monkeypatch.setattr(Reporter, "check", lambda s, p: names.append(str(p)) or check(s, p))
    return names


@pytest.fixture
def project(folder):
    for name, (first, *_) in VERSIONS.items():
        put(folder, name, first)
    return folder


def kept(folder):
    return sorted((folder.root.parent / ".cache" / "gradtyped").iterdir())


def move(folder, name):
    """To a fresh checkout, with new times and with its environment elsewhere. Gives the option."""
    old, folder.root = folder.root, folder.root.with_name(name)
    shutil.copytree(old, folder.root, copy_function=shutil.copyfile)
    os.chdir(folder.root)
    shutil.rmtree(old)
    return f"--python={shutil.copytree('env', f'../{name} env')}"


def test_random_edits_and_moves_leave_all_kinds_of_run_in_agreement(project, checked):
    draw = random.Random(0)
    edits = [(name, text) for name, texts in VERSIONS.items() for text in texts if texts[1:]]
    draw.shuffle(edits)
    outputs, reused = set(), 0
    for number, edit in enumerate(edits := edits[:24]):
        put(project, *edit)
        check = *CHECK, *([move(project, f"checkout{number}")] if draw.random() < 0.4 else [])
        checked.clear()
        expected = project.run(*check, "--no-cache", "--jobs=1")
        reused += len(checked)
        checked.clear()
        assert project.run(*check, f"--jobs={1 if number % 12 else 3}") == expected, edit
        reused -= len(checked)
        outputs.add(expected)
    assert len(outputs) > len(edits) / 3 and reused > 8 * len(edits)


def test_a_fresh_checkout_is_warm_and_links_to_its_own_files(project, checked):
    put(project, "a.json", '{"n": 9}')
    expected = project.run(*CHECK), project.run("coverage", "--python=env")
    python = move(project, "elsewhere")
    checked.clear()
    assert (project.run("check", python), project.run("coverage", python)) == expected
    # Its error is about a file of the environment, which a note may give the way to.
    assert set(checked) <= {"uses_library.py"}
    (report,) = api.check_files(api.Project(python="env"), [Path("reads.py")])
    assert "reads.py" not in checked
    assert str(project.root / "a.json") in [link.path for link in report.diagnostics[0].links]


@pytest.mark.parametrize("place", ["a.json", "../a.json"])
def test_a_path_that_is_spelt_in_full_does_not_move(folder, place):
    path = os.path.normpath(folder.root / place)
    code = USE.format(f"n = json.load(open({path!r}))['n']", "n")
    folder.write({"reads.py": code, place: '{"n": 9}', "env/x": ""})
    assert folder.run("check")[0] == 1
    move(folder, "elsewhere")
    assert folder.run("check") == folder.run("check", "--no-cache")


def test_coverage_is_renewed_with_what_it_read(project, checked):
    first = project.run("coverage", "stars.py", "one.py")
    put(project, "pkg/sizes.py", "")
    checked.clear()
    second = project.run("coverage", "stars.py", "one.py")
    assert "stars.py" in checked
    assert first != second == project.run("coverage", "stars.py", "one.py", "--no-cache")


@pytest.mark.parametrize(("gigabytes", "jobs"), [(64, 8), (2, 4), (0.25, 0)])
def test_memory_limits_the_processes(folder, monkeypatch, gigabytes, jobs):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda name: 2**20)
    folder.write({"a.py": "#" * 2_000_000, "limit": f"{int(gigabytes * 2**30)}\n", "none": "max\n"})
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", ("none", "limit", "missing"))
    monkeypatch.setattr(memory, "_allowed_bytes", memory._allowed_bytes.__wrapped__)
    assert checking._jobs_for(api.Project(), [Path("a.py")]) == jobs


@pytest.mark.parametrize(("share", "has_outgrown"), [(2, False), (8, True)])
def test_processes_share_the_memory(monkeypatch, share, has_outgrown):
    monkeypatch.setattr(memory, "_allowed_bytes", lambda: memory.MAX_BYTES)
    before = sys.getallocatedblocks() - 300 * 10**6 // memory.BYTES_PER_BLOCK
    assert memory.has_outgrown(before, share) is has_outgrown


@pytest.mark.parametrize(
    ("reader", "name", "before", "after"),
    [
        ("block.py", "user.py", None, 2),
        ("block.py", "user.py", 1, 2),
        ("block.py", "user.py", 2, 3),
        ("scripts/run.py", "scripts/local.py", None, 2),
        ("reads.py", "a.json", None, 2),
        ("uses_lazy.py", "lazy/second.py", 0, 2),
        ("uses_library.py", f"{SITE}/library/layers.py", 1, 0),
        ("uses_library.py", f"{SITE}/library/sizes.py", 1, 0),
        ("uses_stub.py", "stubs/vendor.pyi", 0, 1),
        ("stars.py", "pkg/sizes.py", 3, 1),
        ("stars.py", "pkg/sizes.py", 2, 1),
    ],
)
def test_a_file_that_only_another_reads_renews_its_result(project, reader, name, before, after):
    put(project, name, None if before is None else VERSIONS[name][before])
    first = project.check("--python=env", reader)
    put(project, name, VERSIONS[name][after])
    second = project.run(*CHECK, reader)
    assert second == project.run(*CHECK, reader, "--no-cache")
    assert project.check("--python=env", reader) != first


def test_models_that_share_a_helper_do_not_depend_on_each_other(project, checked):
    project.run(*CHECK)
    put(project, "one.py", MODEL.format(3))
    checked.clear()
    assert "one.py:10: error" in project.run(*CHECK)[1]
    assert checked == ["one.py"]


def test_a_module_that_a_star_passes_over_matters_only_by_its_exports(project, checked):
    project.run(*CHECK)
    put(project, "lazy/second.py", VERSIONS["lazy/second.py"][1])
    checked.clear()
    project.run(*CHECK)
    assert checked == ["lazy/second.py"]


@pytest.mark.parametrize(("name", "version"), [("lazy/second.py", 2), ("pkg/sizes.py", 1)])
def test_a_save_during_the_check_is_seen_by_the_next(project, monkeypatch, name, version):
    def saving(*arguments):
        put(project, name, VERSIONS[name][version])
        return after_check(*arguments)

    after_check = inputs.Digests.after_check
    arguments = *CHECK, "uses_lazy.py" if "lazy" in name else "stars.py"
    with monkeypatch.context() as editor:
        editor.setattr(inputs.Digests, "after_check", saving)
        first = project.run(*arguments)
    assert first != project.run(*arguments) == project.run(*arguments, "--no-cache")


def test_a_checkpoint_is_looked_for_again_in_another_hub_cache(folder, monkeypatch):
    folder.write({"a.py": ""})
    project = api.Project()
    looked = inputs.Inputs([], ["hub/models--a--b/refs/main"], [], [], [], {})
    digests = []
    for hub, files in ("one", {}), ("two", {}), ("three", {"models--a--b/refs/main": "0"}):
        monkeypatch.setenv("HF_HUB_CACHE", str(folder.root.parent / hub))
        folder.write({f"../{hub}/{name}": text for name, text in files.items()})
        digests.append(api.Digests(project).of(Path("a.py"), looked))
    assert digests[0] == digests[1] != digests[2]


def test_an_unreadable_import_is_named_for_as_long_as_it_is_imported(folder):
    user = USE.format("from broken import N", "N")
    folder.write({"broken.py": "N = (\n", "a.py": user, "b.py": "x = 1\n"})
    for text, is_named in (user, True), (user, True), ("x = 2\n", False):
        folder.write({"a.py": text})
        assert ("broken.py:1: note" in folder.run("check", "a.py", "b.py")[1]) == is_named


def test_options_and_the_checkers_own_code_are_part_of_the_key(folder, checked, monkeypatch):
    folder.write({"a.py": WRONG, "own/rule.py": "1"})
    monkeypatch.setattr(records, "BUILT_IN_STUBS", folder.root / "own")
    assert folder.run("check", "a.py", "--disable-error-code=tensor-shape")[0] == 0
    assert folder.run("check", "a.py")[0] == folder.run("check", "a.py")[0] == 1
    folder.write({"own/rule.py": "2"})
    assert folder.run("check", "a.py")[0] == 1 and len(checked) == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: (
            content[:65] + compress(decompress(content[65:]).replace(b"error", b"note"))
        ),
        lambda content: b"\xff\n[[",
        lambda content: b"",
    ],
)
def test_a_damaged_record_is_written_anew(folder, checked, damage):
    folder.write({"a.py": WRONG})
    expected = folder.run("check")
    for file in kept(folder):
        file.write_bytes(damage(file.read_bytes()))
    assert folder.run("check") == folder.run("check") == expected and len(checked) == 2


def test_a_cache_that_cannot_be_written_changes_nothing(folder):
    folder.write({"a.py": WRONG, "../.cache": "a file in place of the folder"})
    assert folder.run("check") == folder.run("check", "--no-cache")


def test_no_cache_leaves_no_trace(folder):
    folder.write({"a.py": WRONG})
    assert folder.run("check", "--no-cache")[0] == 1
    assert not (folder.root.parent / ".cache").exists()


def test_a_checkout_cannot_bring_a_cache(folder, monkeypatch):
    folder.write({"a.py": WRONG})
    with monkeypatch.context() as forger:
        forger.setattr("gradtyped.checker.project.file.File.diagnostics", lambda file: [])
        folder.run("check")
    assert folder.run("check")[0] == 0  # So these records would hide the error.
    shutil.move(folder.root.parent / ".cache", folder.root / ".cache")
    for variable in "", ".cache", str(folder.root / ".cache"):
        monkeypatch.setenv("XDG_CACHE_HOME", variable)
        assert folder.run("check")[0] == 1


def test_old_records_are_removed(folder):
    folder.write({"a.py": WRONG, "../.cache/gradtyped/old.record": ""})
    os.utime(old := kept(folder)[0], (0, 0))
    folder.run("check")
    assert kept(folder) and not old.exists()


def test_a_cached_result_needs_no_interpreter(folder):
    folder.write({"a.py": WRONG})
    expected = folder.run("check")[1]
    program = (
        "import sys; from gradtyped.cli.main import main; main(['check'])\n"
        "assert not {'gradtyped.checker.values', 'rich', 'multiprocessing'} & sys.modules.keys()"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == expected


def test_starting_afresh_after_each_file_changes_nothing(project, monkeypatch):
    put(project, "pkg/sizes.py", "WIDTH = (\n")
    check = *CHECK, "--no-cache", "one.py", "stars.py", "two.py"
    expected = project.run(*check)
    monkeypatch.setattr(memory, "has_outgrown", lambda *_: True)
    assert project.run(*check) == expected


def test_processes_need_not_be_forked(project, monkeypatch):
    put(project, "pkg/sizes.py", "WIDTH = (\n")
    spawning = partial(process.ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn"))
    monkeypatch.setattr(workers, "ProcessPoolExecutor", spawning)
    assert project.run(*CHECK, "--jobs=2") == project.run(*CHECK, "--no-cache")


def test_a_process_that_is_killed_is_no_success(project, monkeypatch):
    forking = partial(process.ProcessPoolExecutor, mp_context=multiprocessing.get_context("fork"))
    monkeypatch.setattr(workers, "ProcessPoolExecutor", forking)
    monkeypatch.setattr(Reporter, "check", lambda *_: os._exit(9))
    status, output = project.run(*CHECK, "--jobs=2")
    assert status == 2 and "a checking process was killed" in output


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_no_process_is_left_when_the_reader_stops(folder):
    folder.write({f"m{number}.py": WRONG for number in range(30)})
    whole = api.Project()
    reports = api.check_files(whole, whole.selected(), jobs=2)
    assert len(next(reports).diagnostics) == 1 and len(multiprocessing.active_children()) == 2
    reports.close()
    assert multiprocessing.active_children() == []
