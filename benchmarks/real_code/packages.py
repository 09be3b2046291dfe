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
ANNOTATION, UNUSED = "tensor-annotation", "tensor-unused"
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
    "nerfstudio/utils/colormaps.py": {169: DEVICE},
    "nerfstudio/utils/math.py": {428: DTYPE, 506: DTYPE, 512: DTYPE},
    "nerfstudio/viewer/utils.py": {75: SHAPE},
    "nerfstudio/viewer_legacy/server/viewer_state.py": {322: SHAPE, 378: SHAPE, 396: SHAPE},
    "timm/models/coat.py": {178: SHAPE},
    "timm/models/edgenext.py": {107: SHAPE},
    "timm/models/gcvit.py": {87: SHAPE},
    "timm/models/mobilevit.py": {377: SHAPE},
    "timm/models/visformer.py": {179: SHAPE},
    "torch_geometric/contrib/explain/pgm_explainer.py": {95: DEVICE, 99: UNUSED, 102: DEVICE},
    "open_clip/transformer.py": dict.fromkeys((176, 186), SHAPE),
    "kornia/models/dexined.py": {83: SHAPE},
    "kornia/models/smolvlm2/smolvlm2.py": {45: SHAPE},
    "diffusers/modular_pipelines/ltx2/before_denoise.py": {152: DTYPE},
    "diffusers/modular_pipelines/minimax_h3/before_denoise.py": {369: DEVICE},
    "diffusers/modular_pipelines/minimax_h3_image/before_denoise.py": {164: DEVICE},
    "diffusers/modular_pipelines/p_image_oss/before_denoise.py": {330: DEVICE, 552: DEVICE},
    "diffusers/modular_pipelines/pika_h3_flex/before_denoise.py": {375: DEVICE},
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
    "diffusers/models/autoencoders/autoencoder_kl_kvae.py": {115: SHAPE},
    "diffusers/models/autoencoders/autoencoder_kl_ltx.py": {174: SHAPE},
    "diffusers/models/autoencoders/autoencoder_kl_wan.py": {510: SHAPE, 718: SHAPE},
    "diffusers/models/controlnets/controlnet_cosmos.py": {300: SHAPE},
    "diffusers/models/controlnets/controlnet_union.py": {77: "tensor-axis"},
    "diffusers/models/embeddings.py": {196: DEVICE},
    "diffusers/models/transformers/hunyuan_transformer_2d.py": {51: SHAPE},
    # Its check finds the error at line 5356 of attention_processor.py.
    "diffusers/models/transformers/sana_transformer.py": {},
    "diffusers/models/transformers/transformer_sana_video.py": {120: SHAPE},
    "diffusers/models/transformers/transformer_wan_animate.py": {459: SHAPE},
    "diffusers/models/unets/unet_1d.py": {245: SHAPE},
    "diffusers/pipelines/kandinsky/text_encoder.py": {29: SHAPE},
    f"{_SKYREELS}.py": {553: SHAPE},
    f"{_SKYREELS}_i2v.py": {599: SHAPE},
    f"{_SKYREELS}_v2v.py": {639: SHAPE},
    "diffusers/schedulers/scheduling_dpmsolver_singlestep.py": {756: DEVICE},
    "diffusers/schedulers/scheduling_sasolver.py": {664: DEVICE},
    "transformers/models/d_fine/modeling_d_fine.py": {305: SHAPE},
    "transformers/models/deberta/modeling_deberta.py": {431: SHAPE},
    "transformers/models/deimv2/modeling_deimv2.py": {379: SHAPE},
    "transformers/models/esm/modeling_esmfold.py": {2190: SHAPE},
    "transformers/models/longt5/modeling_longt5.py": {247: DEVICE},
    "transformers/models/vilt/modeling_vilt.py": {1062: SHAPE},
    "transformers/models/visual_bert/modeling_visual_bert.py": {649: SHAPE},
}
# The same for reports that were judged by reading, and not run.
ONLY_READ = {
    "nerfstudio/exporter/tsdf_utils.py": {104: DEVICE},
    "nerfstudio/generative/positional_text_embeddings.py": {104: DEVICE, 105: DEVICE},
    "nerfstudio/models/splatfacto.py": {633: DEVICE},
    "linear_operator/operators/_linear_operator.py": {835: SHAPE},
    "timm/models/tnt.py": {65: "tensor-grad"},
    "torchvision/models/detection/roi_heads.py": dict.fromkeys((196, 210, 456, 457, 468), DEVICE),
    "torch_geometric/utils/random.py": {112: DEVICE},
    "diffusers/models/condition_embedders/condition_embedder_ltx2.py": {207: SHAPE},
    "diffusers/modular_pipelines/minimax_h3/before_denoise.py": {717: DEVICE},
    "diffusers/modular_pipelines/pika_h3_flex/before_denoise.py": {723: DEVICE},
    "diffusers/pipelines/deprecated/blip_diffusion/modeling_blip2.py": {315: SHAPE, 317: SHAPE},
    "transformers/models/esm/modeling_esmfold.py": {2143: SHAPE},
    "transformers/models/gpt_bigcode/modeling_gpt_bigcode.py": {464: UNUSED},
    "transformers/models/longt5/modeling_longt5.py": {694: DEVICE, 921: DEVICE},
    "transformers/models/mask2former/image_processing_mask2former.py": {725: DEVICE},
    "transformers/models/mask2former/image_processing_pil_mask2former.py": {762: DEVICE},
    "transformers/models/musicgen_melody/feature_extraction_musicgen_melody.py": {132: DEVICE},
    "transformers/models/perceiver/modeling_perceiver.py": {1982: SHAPE},
    "transformers/models/phi4_multimodal/feature_extraction_phi4_multimodal.py": {233: DEVICE},
    "transformers/models/slanet/modeling_slanet.py": {421: SHAPE},
    "transformers/models/trocr/modeling_trocr.py": {120: DEVICE},
    "transformers/models/vilt/modeling_vilt.py": {1063: SHAPE, 1065: SHAPE},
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
