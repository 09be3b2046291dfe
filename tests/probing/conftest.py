import json
import re
import subprocess
import sys

import pytest


class Probed:
    """A project whose lines say what is expected of them: `# E: code`."""

    def __init__(self, folder, files, *arguments):
        (folder / ".git").mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
        command = [sys.executable, "-m", "gradtyped", "probe", "--output=json", "-v", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)
        self.folder, self.status, self.notes = folder, done.returncode, done.stderr
        self.errors = [json.loads(line) for line in done.stdout.splitlines()]
        self.found = {(each["file"], each["line"], each["code"]) for each in self.errors}
        self.expected = {
            (name, number, f"tensor-{code}")
            for name, text in files.items()
            for number, line in enumerate(text.splitlines(), 1)
            for code in re.findall(r"# E: (\w+)", line)
        }


@pytest.fixture(scope="session")
def probed(tmp_path_factory):
    return lambda files, *arguments: Probed(tmp_path_factory.mktemp("probed"), files, *arguments)
