"""Follows a page of the manual as a reader would, in an empty folder.

| Block | What is done with it |
| --- | --- |
| `python` | run, in a namespace that the page's blocks share |
| any whose first line is `# name.ext` | saved as that file, without that line |
| `diff` | applied to the file that its first line names, or else to the last one saved |
| `console` | each `$ command` is run, and must print what the block shows |
| `text` or plain, after code that printed | must be what was printed |
"""

import contextlib
import gc
import io
import re
import runpy
import shlex
import subprocess
import sys
import traceback
import types
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from gradtyped.cli.main import main as gradtyped

FILE_NAME = re.compile(r"# ([\w/]+\.(?:py|pyi|toml))\n")
COMMAND = re.compile(r"^\$ (.*)\n", re.MULTILINE)


class Reader:
    def __init__(self, run_command):
        self.run_command = run_command
        self.module = types.ModuleType("page")
        self.file = None

    def follow(self, page):
        blocks = [t for t in MarkdownIt().parse(page.read_text("utf-8")) if t.type == "fence"]
        stale, printed = [], ""
        for block in blocks:
            line, shown = block.map[0] + 1, block.content
            real = printed if printed and block.info in ("", "text") else shown
            printed = ""
            named = FILE_NAME.match(shown)
            if named and block.info != "diff":
                self.save(Path(named[1]), shown[named.end() :])
            if block.info == "python":
                printed = self.execute(compile("\n" * line + shown, str(page), "exec"))
            elif block.info == "diff":
                self.file = Path(named[1]) if named else self.file
                self.apply(shown[named.end() :] if named else shown)
            elif block.info == "console":
                real = self.transcript(shown)
            if real != shown:
                stale.append(f"{page}:{line} shows\n\n{shown}\nbut the real text is\n\n{real}")
        if stale:
            pytest.fail("\n".join(stale), pytrace=False)

    def execute(self, code):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(code, vars(self.module))
        return tidy(output.getvalue())

    def save(self, file, text):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
        self.file = file

    def apply(self, diff):
        lines = diff.splitlines(keepends=True)
        old, new = ("".join(s[1:] or s for s in lines if s[0] != sign) for sign in "+-")
        text = self.file.read_text("utf-8")
        assert text.count(old) == 1, f"{self.file} does not have this once:\n{old}"
        self.save(self.file, text.replace(old, new))

    def transcript(self, shown):
        commands = COMMAND.findall(shown)
        return "".join(f"$ {command}\n{tidy(self.run_command(command))}" for command in commands)


def tidy(output):
    """As a page shows it: no trailing spaces, and a traceback without its frames."""
    output = re.sub(r"^(Traceback .*\n)(?: .*\n)+", r"\1  ...\n", output, flags=re.MULTILINE)
    return "".join(f"{line.rstrip()}\n" for line in output.splitlines())


def run_in_process(command):
    """`gradtyped check` stands in for mypy, which is slow on torch. `installed.py` runs mypy."""
    program, *arguments = shlex.split(command)
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        if program == "python":
            try:
                runpy.run_path(*arguments, run_name="__main__")
            except Exception:
                traceback.print_exc()
        elif program == "grep":
            print(subprocess.check_output([program, *arguments], text=True), end="")
        else:
            arguments = [sys.executable if word == "python" else word for word in arguments]
            gradtyped({"gradtyped": [], "mypy": ["check"]}[program] + arguments)
    # Only `gradtyped check` says how much it knew.
    printed = output.getvalue()
    return re.sub(r"(?m)^Knew the shapes .*\n", "", printed) if program == "mypy" else printed


@pytest.fixture(autouse=True)
def _restore_what_the_command_line_sets():
    threshold, limit = gc.get_threshold(), sys.getrecursionlimit()
    yield
    gc.set_threshold(*threshold)
    sys.setrecursionlimit(limit)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def follow(page, run_command=run_in_process):
        reader = Reader(run_command)
        monkeypatch.setitem(sys.modules, reader.module.__name__, reader.module)
        reader.follow(page)

    yield follow
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)
