"""What `probe` reports on the test suites of real libraries, and what it costs.

    python -m benchmarks.probe.suites CLONES WORK [NAME ...]

CLONES holds the repositories, as for `benchmarks/history`. The cost is the CPU time of
`gradtyped probe -- pytest` over that of `pytest`.
FrEIA needs SciPy, and Holocron torchvision and fastprogress.
"""

import os
import re
import resource
import subprocess
import sys
from pathlib import Path

from benchmarks.history.score import clone_of, export

PARTS = "activation", "attention", "conv", "downsample", "loss"
# The repository, its commit, its package, and the tests.
SUITES = [
    ("kmkurn/pytorch-crf", "623e3402d00a", "torchcrf", ["tests"]),
    (
        "vislearn/FrEIA",
        "421249652c47",
        "FrEIA",
        ["tests/test_sequence.py", "tests/test_splines.py"],
    ),
    ("mlech26l/ncps", "695ec22d7d18", "ncps/torch", ["ncps/tests/test_torch.py"]),
    (
        "ixaxaar/pytorch-dnc",
        "cf6f6825a814",
        "dnc",
        ["test/test_gru.py", "test/test_lstm.py", "-k", "rnn_1"],
    ),
    (
        "frgfm/Holocron",
        "cbe2ac60cf98",
        "holocron/nn",
        [f"tests/test_nn_{part}.py" for part in PARTS],
    ),
]


def offline(tree):
    """The environment for other people's code."""
    folders = tree, tree / "src", Path(__file__).with_name("offline"), os.environ.get("PYTHONPATH")
    path = os.pathsep.join(str(folder) for folder in folders if folder)
    return os.environ | {"PYTHONPATH": path, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}


def pytest_of(tests):
    options = "-q", "-p", "no:cacheprovider", "--tb=no", "-o", "addopts="
    return [sys.executable, "-m", "pytest", *options, "--continue-on-collection-errors", *tests]


def timed(command, tree):
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=tree, env=offline(tree), capture_output=True, text=True)
    return done, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def main():
    clones, work, *names = sys.argv[1:]
    for repository, commit, package, tests in SUITES:
        name = repository.partition("/")[2]
        if name in (names or [name]):
            tree = export(clone_of(Path(clones), repository), commit, Path(work).resolve() / name)
            (tree / ".git").mkdir(exist_ok=True)
            if name == "Holocron":  # Its set-up writes this file.
                (tree / "holocron" / "version.py").write_text('__version__ = "0"')
            plain, base = timed(pytest_of(tests), tree)
            probe = [sys.executable, "-m", "gradtyped", "probe", "-v", package, "--"]
            probed, spent = timed([*probe, *pytest_of(tests)], tree)
            print(f"{name}: {spent:.1f} s for {base:.1f} s, {spent / base:.1f} times")
            print("plain:", *plain.stdout.splitlines()[-1:])
            notes = [
                line
                for line in probed.stderr.splitlines()
                if re.search(r"note:|(ed|s) in \d", line)
            ]
            print(*notes, probed.stdout, sep="\n", flush=True)


if __name__ == "__main__":
    main()
