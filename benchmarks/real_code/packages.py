"""The pinned packages, and what the checker reports on them."""

import argparse
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

VERSIONS = {
    "transformer_lens": "4.3.0",
    "nerfstudio": "1.1.5",
    "linear_operator": "0.6",
    "timm": "1.0.32",
}

SHAPE, DTYPE, ANNOTATION = "tensor-shape", "tensor-dtype", "tensor-annotation"

# The code of the error at each line. Every line has a confirmation in confirm.py.
RECORDED = {
    "nerfstudio/cameras/camera_paths.py": {44: SHAPE, 113: SHAPE},
    "nerfstudio/cameras/camera_utils.py": {206: SHAPE},
    "nerfstudio/cameras/cameras.py": {727: SHAPE, 779: SHAPE},
    "nerfstudio/exporter/exporter_utils.py": {64: DTYPE},
    "nerfstudio/exporter/marching_cubes.py": {103: DTYPE, 224: DTYPE},
    "nerfstudio/exporter/texture_utils.py": {74: DTYPE, 182: DTYPE, 183: DTYPE, 213: ANNOTATION},
    "nerfstudio/field_components/embedding.py": {54: SHAPE},
    "nerfstudio/field_components/encodings.py": {654: SHAPE},
    "nerfstudio/fields/sdf_field.py": {54: SHAPE, 443: SHAPE},
    "nerfstudio/model_components/losses.py": dict.fromkeys((247, 286, 343, 375, 458), SHAPE),
    "nerfstudio/model_components/ray_samplers.py": {740: SHAPE, 751: SHAPE},
    "nerfstudio/models/instant_ngp.py": {201: DTYPE, 207: DTYPE, 210: DTYPE},
    "nerfstudio/utils/math.py": {428: DTYPE, 506: DTYPE, 512: DTYPE},
    "nerfstudio/viewer/viewer_elements.py": {161: SHAPE},
    "nerfstudio/viewer_legacy/server/viewer_state.py": {322: SHAPE, 378: SHAPE},
    "timm/models/mobilevit.py": {377: SHAPE},
}


def folder_from_command_line(description: str | None) -> Path:
    """The folder that the user names, with the pinned packages installed in it."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where the packages are, or are to be installed")
    folder: Path = parser.parse_args().folder.resolve()
    if folder.is_file():
        parser.error(f"{folder} is a file")
    missing = [f"{name}=={pin}" for name, pin in VERSIONS.items() if not (folder / name).exists()]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
    if missing and subprocess.run([*pip, *missing]).returncode:
        parser.error(f"pip could not install {', '.join(missing)}")
    for name, pin in VERSIONS.items():
        if [found.version for found in distributions(name=name, path=[str(folder)])] != [pin]:
            parser.error(f"{folder / name} is not version {pin}: name an empty folder")
    return folder
