"""How many of the shapes that a real training run executes are known, once it has been recorded?

    python -m benchmarks.probe.recorded CLONES WORK [NAME ...]

The data is random, in each project's own format. A tensor expression counts if its line ran, and is
known if `gradtyped coverage` would count it so. Informer needs pandas.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.history.score import clone_of, export
from benchmarks.probe.suites import offline
from gradtyped.checker.api import RECURSION_LIMIT, Level, Project, Record
from gradtyped.checker.insight.counting import counted

# It runs a script, and saves the lines of this folder that ran.
TRACED = """
import atexit, json, os, runpy, sys
import numpy
numpy.Inf = numpy.inf  # NumPy 2 has dropped this spelling.
lines, here = set(), os.getcwd()
def trace(frame, event, argument):
    name = frame.f_code.co_filename
    if name.startswith(here):
        lines.add((name, frame.f_lineno))
        return trace
atexit.register(lambda: json.dump([*lines], open("lines.json", "w")))
sys.argv = sys.argv[1:]
sys.settrace(trace)
runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
"""


def tokens(folder, random):
    for name in "train", "val":
        random.integers(50, size=500, dtype=np.uint16).tofile(folder / f"{name}.bin")


def words(folder, random):
    for name in "train", "valid", "test":
        (folder / f"{name}.txt").write_text(" ".join(map(str, random.integers(50, size=2000))))


def series(folder, random):
    hours = np.datetime64("2020-01-01T00:00") + np.arange(200) * np.timedelta64(1, "h")
    rows = (f"{hour},{random.random()},{random.random()}\n" for hour in hours)
    (folder / "rows.csv").write_text("date,load,OT\n" + "".join(rows))


PROJECTS = [
    (
        ("karpathy/nanoGPT", "3adf61e154c3", ""),
        (tokens, "data/openwebtext"),
        "train.py --device=cpu --compile=False --dtype=float32 --max_iters=2 --eval_iters=1 "
        "--block_size=8 --batch_size=3 --n_layer=1 --n_head=2 --n_embd=16 "
        "--gradient_accumulation_steps=1",
    ),
    (
        ("pytorch/examples", "77f55b912142", "word_language_model"),
        (words, "data/wikitext-2"),
        "main.py --epochs 1 --emsize 16 --nhid 16",
    ),
    (
        ("zhouhaoyi/Informer2020", "29f2a739226a", ""),
        (series, "rows"),
        "main_informer.py --model informer --data custom --root_path rows --data_path rows.csv "
        "--enc_in 2 --dec_in 2 --c_out 2 --seq_len 12 --label_len 6 --pred_len 4 --d_model 16 "
        "--n_heads 2 --d_ff 16 --itr 1 --train_epochs 1 --batch_size 8",
    ),
]


def share(folder, lines, record=None):
    known = []
    for file in Project(folder=folder, observe=True, record=record).files():
        for view in (
            file._views(None) if any(str(folder / file.path) == p for p, _ in lines) else ()
        ):
            for node, each in zip(view.trace.tensors, counted(view.trace), strict=True):
                if (str(folder / file.path), node.lineno) in lines:
                    known.append(each.level is Level.ALL)
    return f"{sum(known)} of {len(known)} ({sum(known) / len(known):.0%})"


def main():
    clones, work, *names = sys.argv[1:]
    sys.setrecursionlimit(RECURSION_LIMIT)
    for (repository, commit, part), (write_data, data), command in PROJECTS:
        name = repository.partition("/")[2]
        if name in (names or [name]):
            folder = export(clone_of(Path(clones), repository), commit, Path(work).resolve() / name)
            folder /= part
            for each in ".git", data:
                (folder / each).mkdir(parents=True, exist_ok=True)
            write_data(folder / data, np.random.default_rng(0))
            record = sys.executable, "-m", "gradtyped", "record", "--"
            script = sys.executable, "-c", TRACED, *command.split()
            subprocess.run([*record, *script], cwd=folder, env=offline(folder), check=True)
            lines = {*map(tuple, json.loads((folder / "lines.json").read_text()))}
            size = (folder / "gradtyped-record.json").stat().st_size
            before = share(folder, lines, Record(folder, {}))
            print(
                f"{name}: {before} before, {share(folder, lines)} after; {size} bytes", flush=True
            )


if __name__ == "__main__":
    main()
