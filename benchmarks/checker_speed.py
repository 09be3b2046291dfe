"""The static checker's cost, as ratios in one run.

python -m benchmarks.checker_speed plugin FOLDER     # FOLDER holds transformer_lens
python -m benchmarks.checker_speed peers ENVIRONMENT # which has pyrefly and torchtyc
python -m benchmarks.checker_speed scaling
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(__file__).with_name("shape_bugs") / "programs"
CHECK = [str(Path(sys.executable).with_name("gradtyped")), "check"]
# An installed package comes with its bytecode, so a checkout may keep its own too.
ENVIRONMENT = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost(command: Sequence[str], folder: Path) -> Cost:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{' '.join(command)} could not run")
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def best(commands: Mapping[str, Sequence[str]], folder: Path, rounds: int) -> dict[str, Cost]:
    """The least of each measure over interleaved rounds."""
    runs = [{name: cost(c, folder) for name, c in commands.items()} for _ in range(rounds)]
    return {name: Cost(*map(min, zip(*(r[name] for r in runs), strict=True))) for name in commands}


def report(title: str, costs: Mapping[str, Cost], base: str) -> None:
    print(title)
    for name, own in costs.items():
        ratios = Cost(*(a / b for a, b in zip(own, costs[base], strict=True)))
        print(
            f"  {name:12} {own.seconds:7.2f} s ({ratios.seconds:5.2f}x)"
            f"  CPU {own.cpu_seconds:7.2f} s ({ratios.cpu_seconds:5.2f}x)"
            f"  {own.megabytes:6.0f} MB ({ratios.megabytes:5.2f}x)"
        )


def plugin(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # On its own, since mypy would also check any package that it imports from the same folder.
        folder = shutil.copytree(
            folder / "transformer_lens", Path(scratch, "code/transformer_lens")
        ).parent
        commands = {}
        for name, line in {"mypy": "", "with plugin": "plugins = gradtyped_mypy"}.items():
            config = Path(scratch, f"{name}.ini")
            config.write_text(f"[mypy]\ncache_dir = {scratch}/{name}\n{line}\n")
            commands[name] = [
                sys.executable,
                "-m",
                "mypy",
                f"--config-file={config}",
                "transformer_lens",
            ]
        report("cold", best(commands, folder, 1), "mypy")
        report("warm", best(commands, folder, 9), "mypy")


def peers(environment: Path) -> None:
    tools = environment.resolve() / "bin"
    python = str(tools / "python")
    for program in "gpt.py", "lenet.py", "unet.py":
        commands = {
            "gradtyped": [*CHECK, program],
            "pyrefly": [
                *(str(tools / "pyrefly"), "check", "--preset", "default"),
                *("--python-version", "3.13", "--python-interpreter-path", python, program),
            ],
            "torchtyc": [str(tools / "torchtyc"), "check", "--python", python, program],
        }
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, program).write_text((PROGRAMS / program).read_text())
            report(program, best(commands, Path(scratch), 5), "gradtyped")


def scaling() -> None:
    source = (PROGRAMS / "gpt.py").read_text()
    names = re.compile(r"\b(GPTConfig|SelfAttention|Block|GPT|main)\b")
    with tempfile.TemporaryDirectory() as scratch:
        for copies in 20, 200:
            texts = [names.sub(rf"\g<1>{i}", source) for i in range(copies)]
            Path(scratch, f"file{copies}.py").write_text("\n".join(texts))
            Path(scratch, f"folder{copies}").mkdir()
            for number, text in enumerate(texts):
                Path(scratch, f"folder{copies}", f"m{number}.py").write_text(text)
        for kind, suffix in ("file", ".py"), ("folder", ""):
            commands = {f"{n} copies": [*CHECK, f"{kind}{n}{suffix}"] for n in (20, 200)}
            report(f"one {kind}", best(commands, Path(scratch), 2), "20 copies")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("plugin", "peers", "scaling"))
    parser.add_argument("folder", type=Path, nargs="?", default=Path())
    options = parser.parse_args()
    if options.measure == "scaling":
        scaling()
    else:
        (plugin if options.measure == "plugin" else peers)(options.folder)


if __name__ == "__main__":
    main()
