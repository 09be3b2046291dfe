"""Find a checkpoint's folder, on disk or through huggingface_hub."""

import contextlib
import os
from pathlib import Path

import torch
from safetensors import safe_open

from gradtyped.pretrained.options import read_json

CONFIG, GENERATION_CONFIG = "config.json", "generation_config.json"
_SAFETENSORS = ["model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors"]
_PICKLES = ["pytorch_model.bin", "pytorch_model.bin.index.json", "pytorch_model-*-of-*.bin"]


def local_folder(source: str | os.PathLike[str]) -> Path | None:
    """None for a name on the Hub. What can only be a path is never looked up there."""
    name = os.fspath(source)
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if folder.exists():
        raise NotADirectoryError(f"{name} is a file: pass the folder that holds {CONFIG}")
    looks_like_path = folder.is_absolute() or name.startswith(".") or len(folder.parts) > 2
    if looks_like_path or not isinstance(source, str):
        raise FileNotFoundError(f"there is no folder {name}")
    return None


def fetch_options(name: str, revision: str | None) -> Path:
    return _snapshot(name, revision, [CONFIG, GENERATION_CONFIG])


def fetch_weights(name: str, folder: Path) -> None:
    """Add the weights to a folder from `fetch_options`, which is named after its commit."""
    for patterns in (_SAFETENSORS, _PICKLES):
        single, index, _ = (folder / pattern for pattern in patterns)
        if not single.is_file():
            _snapshot(name, folder.name, patterns)
        if single.is_file() or index.is_file():
            return


def stored_keys(folder: Path) -> set[str]:
    """The keys of a folder's weights. A damaged file has none here, and `gt.load` says why."""
    safetensors, safetensors_index, _ = (folder / name for name in _SAFETENSORS)
    pickle, pickle_index, _ = (folder / name for name in _PICKLES)
    with contextlib.suppress(Exception):
        if safetensors.is_file():
            return set(safe_open(safetensors, "pt").keys())  # type: ignore[no-untyped-call]
        if pickle.is_file() and not safetensors_index.is_file():
            return set(torch.load(pickle, map_location="meta", weights_only=True))
        index = safetensors_index if safetensors_index.is_file() else pickle_index
        return set(read_json(index)["weight_map"])
    return set()


def is_in_cache(folder: Path) -> bool:
    """huggingface_hub names its files by their contents, so it never rewrites one."""
    return folder.parent.name == "snapshots" and folder.parent.parent.name.startswith("models--")


def _snapshot(name: str, revision: str | None, patterns: list[str]) -> Path:
    try:
        import huggingface_hub
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"there is no folder {name}, and to download it takes huggingface_hub: "
            "install gradtyped[pretrained]"
        ) from error
    return Path(huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=patterns))
