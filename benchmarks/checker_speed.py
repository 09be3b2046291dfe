"""The static checker's cost, as ratios to a peer in the same run.

    python -m benchmarks.checker_speed FOLDER [ROW ...]

FOLDER holds the published packages: those of `benchmarks.real_code`, MONAI and vit-pytorch. Each is
copied and checked as a project. Every run of gradtyped starts with an empty cache, unless its row
says otherwise.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import editor
from benchmarks.costs import Command, Cost, best, cost, report

PROGRAMS = Path(__file__).with_name("shape_bugs") / "programs"
CHECK = [str(Path(sys.executable).with_name("gradtyped")), "check"]
SCRIPT = """\
import torch
from torchvision.models import resnet18
from transformers import BertConfig, BertModel

text = BertModel(BertConfig())(torch.zeros(2, 16, dtype=torch.long)).last_hidden_state[:, 0]
image = resnet18(num_classes=256)(torch.zeros(2, 3, 224, 224))
logits = torch.nn.Linear(768 + 256, 10)(torch.cat([text, image], dim=1))
"""
STEP = """\
import torch
from monai.losses import DiceLoss
from monai.networks.nets import UNet

model = UNet(2, 1, 2, channels=(4, 8, 16), strides=(2, 2), num_res_units=1)
scores = model(torch.randn(2, 1, 32, 32))
DiceLoss(softmax=True)(scores, torch.rand(2, 2, 32, 32)).backward()
"""
# One in so many of timm's model files is edited, each on its own.
EDIT_EVERY = 10

Options = argparse.Namespace


def pyrefly(options: Options, target: str) -> Command:
    """As it comes, without its tensor stubs, and with the packages that gradtyped sees."""
    program = str(options.peers / "bin" / "pyrefly")
    python = f"--python-interpreter-path={sys.executable}"
    return [program, "check", "--preset=default", python, target]


def both(options: Options, target: str) -> dict[str, Command]:
    return {"pyrefly": pyrefly(options, target), "gradtyped": [*CHECK, target]}


@contextmanager
def copied(options: Options, package: str) -> Iterator[Path]:
    """A project with only this package, since a checker would also read its neighbours."""
    with tempfile.TemporaryDirectory() as scratch:
        yield shutil.copytree(options.folder / package, Path(scratch, "code", package)).parent


def restored(command: Command, folder: Path, cache: Path) -> Cost:
    """As in CI: other paths and new times for the code and the cache. The best of three."""
    costs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as scratch:
            code, kept = (
                shutil.copytree(each, Path(scratch, name), copy_function=shutil.copyfile)
                for each, name in ((folder, "checkout"), (cache, "cache"))
            )
            costs.append(cost(command, code, kept))
    return min(costs)


def timm(options: Options) -> None:
    """cold, unchanged, in a fresh checkout with the cache, and after an edit to one model file"""
    with copied(options, "timm") as folder:
        cache, check = folder.with_name("cache"), [*CHECK, "timm"]
        costs = best({"pyrefly": pyrefly(options, "timm")}, folder, 3)
        costs["cold"] = cost(check, folder, cache)
        costs |= best({"unchanged": check}, folder, 5, cache)
        costs["restored"] = restored(check, folder, cache)
        edits = []
        for file in sorted((folder / "timm/models").glob("[a-z]*.py"))[::EDIT_EVERY]:
            file.write_bytes(file.read_bytes() + b"\nEDITED = True\n")
            edits.append(cost(check, folder, cache))
        for name, measure in ("median edit", statistics.median), ("worst edit", max):
            costs[name] = Cost(*map(measure, zip(*edits, strict=True)))
        report(f"timm, and edits to {len(edits)} of its model files", costs)


def packages(options: Options) -> None:
    """other packages, cold"""
    for package in options.package or ("vit_pytorch", "monai"):
        with copied(options, package) as folder:
            lines = sum(file.read_bytes().count(b"\n") for file in folder.rglob("*.py"))
            report(f"{package}, {lines:,} lines", best(both(options, package), folder, 1))


def coverage(options: Options) -> None:
    """`coverage` beside `check`, cold and unchanged"""
    for package in options.package or ["vit_pytorch"]:
        with copied(options, package) as folder:
            cache, measure = folder.with_name("cache"), [CHECK[0], "coverage", package]
            costs = {"check": cost([*CHECK, package], folder)}
            costs["coverage"] = cost(measure, folder, cache)
            report(package, costs | best({"unchanged": measure}, folder, 3, cache))


def tools(options: Options) -> None:
    """`--reproduce`, an editor's check of the workspace and `--fix`, beside `check`"""
    with copied(options, "vit_pytorch") as large:
        (small := large.with_name("small")).mkdir()
        shutil.copy(large / "vit_pytorch/max_vit.py", small)
        for title, folder, rounds in ("one file", small, 3), ("vit_pytorch", large, 1):
            job = folder.with_name("job.json")
            job.write_text(json.dumps([[str(folder)], None, {}, {}]))
            sweep = 'exec "$0" -P -m gradtyped.cli.lsp.sweep < "$1"'
            commands = {
                "check": CHECK,
                "--reproduce": [*CHECK, f"--reproduce={folder.with_name('tests')}"],
                "workspace": ["sh", "-c", sweep, sys.executable, str(job)],
            }
            costs = best(commands, folder, rounds)
            report(title, costs | {"--fix": cost([*CHECK, "--fix"], folder)})  # It may edit them.


def watching(options: Options) -> None:
    """`probe` and `record`, beside the command that they watch"""
    with copied(options, "monai") as large:
        (small := large.with_name("small")).mkdir()
        shutil.copy(PROGRAMS / "gpt.py", small / "step.py")
        (large / "step.py").write_text(STEP)
        for title, folder in ("gpt.py", small), ("a step of MONAI's UNet", large):
            alone = [sys.executable, "step.py"]
            cost(alone, folder)  # For its bytecode.
            watched = {name: [CHECK[0], name, "--", *alone] for name in ("probe", "record")}
            report(title, best({"alone": alone, **watched}, folder, 1))


def file(options: Options) -> None:
    """one file, also beside torchtyc if the peers' environment has it"""
    torchtyc = options.peers / "bin" / "torchtyc"
    for name in "gpt.py", "lenet.py", "unet.py":
        commands = both(options, name)
        if torchtyc.exists():
            python = f"--python={torchtyc.with_name('python')}"
            commands["torchtyc"] = [str(torchtyc), "check", python, name]
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copy(PROGRAMS / name, scratch)
            report(name, best(commands, Path(scratch), options.rounds or 5))


def script(options: Options) -> None:
    """a script that builds and calls a model of transformers and one of torchvision"""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "train.py").write_text(SCRIPT)
        installed = ["env", f"PYTHONPATH={options.folder}"]
        commands = {name: [*installed, *c] for name, c in both(options, "train.py").items()}
        report("the script", best(commands, Path(scratch), options.rounds or 5))


def plugin(options: Options) -> None:
    """mypy on transformer-lens, with the plugin and without"""
    with copied(options, "transformer_lens") as folder:
        commands: dict[str, Command] = {}
        for name, line in {"mypy": "", "with plugin": "plugins = gradtyped_mypy"}.items():
            config = folder.with_name(f"{name}.ini")
            # Hidden, as by default: any other folder is a part of the project that has changed.
            cache = folder.with_name(f".{name}")
            config.write_text(f"[mypy]\ncache_dir = {cache}\n{line}\n")
            mypy = sys.executable, "-m", "mypy"
            commands[name] = [*mypy, f"--config-file={config}", "transformer_lens"]
        report("mypy, cold", best(commands, folder, 1))
        report("mypy, warm", best(commands, folder, options.rounds or 9))


def hints(options: Options) -> None:
    """the language server in Neovim; the peers' environment needs pyrefly's tensor stubs"""
    program = str(options.peers / "bin" / "pyrefly")
    editor.main(program, options.nvim, options.rounds or editor.ROUNDS)


def scaling(options: Options) -> None:
    """ten times the code, in one process"""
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
            commands = {f"{n} copies": [*CHECK, "-j1", f"{kind}{n}{suffix}"] for n in (20, 200)}
            report(f"one {kind}", best(commands, Path(scratch), options.rounds or 2))


def memory(options: Options) -> None:
    """all of transformers' models, cold"""
    with copied(options, "transformers") as folder:
        report("transformers/models", best(both(options, "transformers/models"), folder, 1))


ROWS: dict[str, Callable[[Options], None]] = {
    row.__name__: row
    for row in (
        *(timm, packages, coverage, tools, watching, file),
        *(script, plugin, hints, scaling, memory),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:10}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=lambda name: Path(os.path.abspath(name)))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    parser.add_argument(
        "--peers",
        type=lambda name: Path(os.path.abspath(name)),
        default=sys.prefix,
        metavar="ENVIRONMENT",
        help="the one that has pyrefly (default: this one)",
    )
    parser.add_argument("--package", action="append", help="for the rows `packages` and `coverage`")
    parser.add_argument("--nvim", default="nvim", help="for the row `hints`")
    parser.add_argument("--rounds", type=int, help="for the rows that take the best of several")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}, only {', '.join(ROWS)}")
    for name in options.rows or ROWS:
        ROWS[name](options)


if __name__ == "__main__":
    main()
