"""The pinned packages, and what the checker reports on them."""

import argparse
import json
import os
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

VERSIONS = {
    "transformer_lens": "4.3.0",
    "nerfstudio": "1.1.5",
    "linear_operator": "0.6",
    "timm": "1.0.32",
    "torchvision": "0.29.1",
    "torchaudio": "2.11.0",
    "torch_geometric": "2.8.1",
    "open_clip_torch": "3.3.0",
    "diffusers": "0.44.0",
    "kornia": "0.10.0",
    "transformers": "5.27.1",
}
# What is checked of them, as paths in their folder.
_PARTS = {"open_clip_torch": "open_clip", "transformers": "transformers/models"}
CHECKED = [_PARTS.get(name, name) for name in VERSIONS]
PACKAGES = {path.partition("/")[0] for path in CHECKED}

Report = tuple[str, int, str]

SHAPE, DTYPE, DEVICE = "tensor-shape", "tensor-dtype", "tensor-device"
ANNOTATION = "tensor-annotation"
_SKYREELS = "diffusers/pipelines/skyreels_v2/pipeline_skyreels_v2_diffusion_forcing"

# The code of the error at each line. confirm.py runs the code behind each.
RECORDED = {
    "nerfstudio/cameras/camera_paths.py": {44: SHAPE, 113: SHAPE},
    "nerfstudio/cameras/camera_utils.py": {206: SHAPE},
    "nerfstudio/cameras/cameras.py": {727: SHAPE, 779: SHAPE},
    "nerfstudio/data/datamanagers/random_cameras_datamanager.py": {142: SHAPE},
    "nerfstudio/exporter/exporter_utils.py": {64: DTYPE},
    "nerfstudio/exporter/marching_cubes.py": {103: DTYPE, 224: DTYPE},
    "nerfstudio/exporter/texture_utils.py": {74: DTYPE, 182: DTYPE, 183: DTYPE, 213: ANNOTATION},
    "nerfstudio/exporter/tsdf_utils.py": {325: DTYPE},
    "nerfstudio/field_components/embedding.py": {54: SHAPE},
    "nerfstudio/field_components/encodings.py": {654: SHAPE},
    "nerfstudio/fields/sdf_field.py": {54: SHAPE, 443: SHAPE},
    "nerfstudio/model_components/losses.py": dict.fromkeys((247, 286, 343, 375, 458), SHAPE),
    "nerfstudio/model_components/ray_samplers.py": {740: SHAPE, 751: SHAPE},
    "nerfstudio/models/instant_ngp.py": {201: DTYPE, 207: DTYPE, 210: DTYPE},
    "nerfstudio/utils/math.py": {428: DTYPE, 506: DTYPE, 512: DTYPE},
    "nerfstudio/viewer/utils.py": {75: SHAPE},
    "nerfstudio/viewer_legacy/server/viewer_state.py": {322: SHAPE, 378: SHAPE, 396: SHAPE},
    "timm/models/coat.py": {178: SHAPE},
    "timm/models/edgenext.py": {107: SHAPE},
    "timm/models/gcvit.py": {87: SHAPE},
    "timm/models/mobilevit.py": {377: SHAPE},
    "timm/models/visformer.py": {179: SHAPE},
    "torch_geometric/contrib/explain/pgm_explainer.py": {99: "tensor-unused"},
    "open_clip/transformer.py": dict.fromkeys((176, 186), SHAPE),
    "kornia/models/dexined.py": {83: SHAPE},
    "kornia/models/smolvlm2/smolvlm2.py": {45: SHAPE},
    "diffusers/modular_pipelines/ltx2/before_denoise.py": {152: DTYPE},
    "diffusers/pipelines/ltx2/pipeline_ltx2.py": {739: DTYPE},
    "diffusers/pipelines/ltx2/pipeline_ltx2_condition.py": {786: DTYPE},
    "diffusers/pipelines/ltx2/pipeline_ltx2_dfr.py": {660: DTYPE},
    "diffusers/pipelines/ltx2/pipeline_ltx2_dfr_temporal_refine.py": {601: DTYPE},
    "diffusers/pipelines/ltx2/pipeline_ltx2_hdr_lora.py": {668: DTYPE},
    "diffusers/pipelines/ltx2/pipeline_ltx2_ic_lora.py": {822: DTYPE},
    "diffusers/pipelines/ltx2/pipeline_ltx2_image2video.py": {738: DTYPE},
    "diffusers/models/attention_processor.py": {2768: SHAPE, 5356: SHAPE},
    "diffusers/models/autoencoders/autoencoder_kl_hunyuanimage.py": {603: SHAPE, 615: SHAPE},
    "diffusers/models/autoencoders/autoencoder_kl_hunyuanvideo15.py": {154: SHAPE},
    "diffusers/models/autoencoders/autoencoder_kl_ltx.py": {174: SHAPE},
    "diffusers/models/autoencoders/autoencoder_kl_wan.py": {510: SHAPE, 718: SHAPE},
    "diffusers/models/controlnets/controlnet_cosmos.py": {300: SHAPE},
    "diffusers/models/controlnets/controlnet_union.py": {77: "tensor-axis"},
    "diffusers/models/embeddings.py": {196: DEVICE},
    "diffusers/models/transformers/hunyuan_transformer_2d.py": {51: SHAPE},
    # Its check finds the error at line 5356 of attention_processor.py.
    "diffusers/models/transformers/sana_transformer.py": {},
    "diffusers/models/transformers/transformer_sana_video.py": {120: SHAPE},
    "diffusers/models/unets/unet_1d.py": {245: SHAPE},
    "diffusers/pipelines/kandinsky/text_encoder.py": {29: SHAPE},
    f"{_SKYREELS}.py": {553: SHAPE},
    f"{_SKYREELS}_i2v.py": {599: SHAPE},
    f"{_SKYREELS}_v2v.py": {639: SHAPE},
    "diffusers/schedulers/scheduling_dpmsolver_singlestep.py": {756: DEVICE},
    "diffusers/schedulers/scheduling_sasolver.py": {664: DEVICE},
    "transformers/models/d_fine/modeling_d_fine.py": {305: SHAPE},
    "transformers/models/deimv2/modeling_deimv2.py": {379: SHAPE},
    "transformers/models/esm/modeling_esmfold.py": {2190: SHAPE},
    "transformers/models/visual_bert/modeling_visual_bert.py": {649: SHAPE},
}


def folder_from_command_line(description: str | None) -> Path:
    """The folder that the user names, with the pinned packages installed in it."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where the packages are, or are to be installed")
    return install(parser, parser.parse_args().folder)


def install(parser: argparse.ArgumentParser, folder: Path) -> Path:
    folder = folder.resolve()
    if folder.is_file():
        parser.error(f"{folder} is a file")
    present = {name for name in VERSIONS if (folder / _PARTS.get(name, name)).exists()}
    missing = [f"{name}=={pin}" for name, pin in VERSIONS.items() if name not in present]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
    if missing and subprocess.run([*pip, *missing]).returncode:
        parser.error(f"pip could not install {', '.join(missing)}")
    for name, pin in VERSIONS.items():
        if [found.version for found in distributions(name=name, path=[str(folder)])] != [pin]:
            parser.error(f"{folder / name} is not version {pin}: name an empty folder")
    return folder


def check(folder: Path, *words: str, tree: Path | None = None) -> list[tuple[Report, str]]:
    """Each error with its message. A fault is one too, with the code `tensor-unchecked`.

    `tree` is another checkout, whose checker is then the one that runs.
    """
    command = [sys.executable, "-P", "-m", "gradtyped", "check", "--output=json", *words]
    own = {"PYTHONPATH": f"{tree}{os.pathsep}{tree / 'stubs'}"} if tree else {}
    run = subprocess.run(command, cwd=folder, env=os.environ | own, capture_output=True, text=True)
    # A traceback exits with 1, as errors in the package do.
    if run.returncode not in (0, 1) or "Traceback" in run.stderr:
        raise SystemExit(f"gradtyped check {words} exited with {run.returncode}:\n{run.stderr}")
    return [
        ((Path(found["file"]).as_posix(), found["line"], found["code"]), found["message"])
        for found in map(json.loads, run.stdout.splitlines())
        if found["severity"] == "error" or "a fault in gradtyped" in found["message"]
    ]
