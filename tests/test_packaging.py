import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "gradtyped", ROOT / "mypy_plugin/gradtyped_mypy", ROOT / "stubs/gradtyped_stubs"]

# For `python -S`, which reads no `.pth` file and so does not see the editable install.
RUN_COMMAND = """
import sys
unpacked = sys.argv[1]
sys.path += sys.argv[1:]
import gradtyped_mypy.checking, gradtyped_stubs
from importlib.metadata import distribution
(script,) = distribution("gradtyped").entry_points.select(group="console_scripts")
sys.argv[1:] = ["check", "model.py"]
script.load()()
assert gradtyped_stubs.__file__.startswith(unpacked) and "torch" not in sys.modules
"""


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The wheel, built from the source distribution so that both are tested."""
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(command, check=True, timeout=120)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "unpacked")
    return folder / "unpacked"


def files_of(package):
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package) for path in files}


def test_the_wheel_has_three_packages_and_a_licence(unpacked):
    (metadata,) = unpacked.glob("*.dist-info")
    assert {path.name for path in unpacked.iterdir()} == {p.name for p in (*PACKAGES, metadata)}
    assert (metadata / "licenses/LICENSE").is_file()


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_the_wheel_has_every_module_and_stub_and_is_typed(unpacked, package):
    shipped = files_of(unpacked / package.name)
    assert shipped == files_of(package)
    assert Path("py.typed") in shipped


def test_the_wheel_finds_an_error_without_the_checkout_or_torch(unpacked, tmp_path):
    (tmp_path / "model.py").write_text("import torch\ntorch.nn.Linear(3, 2)(torch.ones(4))\n")
    command = [
        sys.executable,
        "-I",
        "-S",
        "-B",
        "-c",
        RUN_COMMAND,
        unpacked,
        *site.getsitepackages(),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "[tensor-shape]" in done.stdout
