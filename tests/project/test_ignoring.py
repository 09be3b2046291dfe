import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
WRONG = "import torch\ntorch.ones(2) @ torch.ones(3)\n"
NAMES = ["a.py", "src/b.py", "src/models/c.py", "src/models/é d.py", "data/keep/e.py"]


def git(*words):
    return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "rules",
    ["models/", "*\n!*/\n!*.py", "*", "/data/*\n!keep/", "data/**\n!data/**/\n!*.py", "*.py"],
)
def test_what_git_keeps_is_checked(folder, rules):
    folder.write({".gitignore": rules, **dict.fromkeys(NAMES, WRONG)})
    git("init", "-q")
    git("add", "-f", "src/models/é d.py")
    kept = git("ls-files", "-z", "-c", "-o", "--exclude-standard", "*.py").split("\0")[:-1]
    assert [error["file"] for error in folder.check()] == sorted(kept)


def test_no_program_that_the_repository_names_is_run(folder):
    folder.write({".gitignore": "a.py", "a.py": WRONG})
    git("init", "-q")
    git("add", "-f", "a.py")
    git("config", "core.fsmonitor", "touch ran")
    assert len(folder.check()) == 1 and not (folder.root / "ran").exists()
