import importlib.metadata
import importlib.util
import re
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from benchmarks import vision_models
from gradtyped.checker.api import Checker
from gradtyped.checker.source.loader import search_path_finder


@pytest.fixture
def import_all(tmp_path, monkeypatch):
    """Skips a program whose libraries are missing, and gives it an empty folder to run in."""

    def import_all(source):
        packages = re.findall(r"^(?:from|import) (\w+)", source, flags=re.MULTILINE)
        # Many libraries import it if it is installed, which takes some help beside a CPU torch.
        if not {*packages} <= {"numpy", "torch"} and importlib.util.find_spec("torchvision"):
            vision_models.import_libraries()
        if "torchaudio" in packages:  # Its native code needs CUDA, and its transforms do not.
            monkeypatch.setitem(
                sys.modules, "torchaudio._extension.utils", MagicMock(_load_lib=lambda name: False)
            )
        for package in packages:
            pytest.importorskip(package)

    monkeypatch.chdir(tmp_path)
    return import_all


@pytest.fixture
def checker():
    """One that reads the libraries which this interpreter would import."""
    return Checker(search_path_finder([], [*map(Path, sys.path)]), versions=version_of)


def version_of(distribution):
    found = next(iter(importlib.metadata.distributions(name=distribution)), None)
    return found and tuple(map(int, re.findall(r"\d+", found.version)[:3]))
