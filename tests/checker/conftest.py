import importlib.util
import re

import pytest

from benchmarks import vision_models


@pytest.fixture
def import_all(tmp_path, monkeypatch):
    """Skips a program whose libraries are missing, and gives it an empty folder to run in."""

    def import_all(source):
        packages = re.findall(r"^(?:from|import) (\w+)", source, flags=re.MULTILINE)
        # Many libraries import it if it is installed, which takes some help beside a CPU torch.
        if not {*packages} <= {"numpy", "torch"} and importlib.util.find_spec("torchvision"):
            vision_models.import_libraries()
        for package in packages:
            pytest.importorskip(package)

    monkeypatch.chdir(tmp_path)
    return import_all
