"""Confirm each recorded report by running it: `python -m benchmarks.real_code.confirm FOLDER`.

First come the tests that `gradtyped check --reproduce` writes, and then this folder's own runs for
the other reports. The packages' own code runs on the CPU. Heavy and GPU-only imports are mocks, as
are nerfstudio's data pipelines and its viewer's server.
"""

import sys
import tempfile
import warnings
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints
from unittest.mock import MagicMock, Mock

import numpy as np
import torch
from jaxtyping import AnnotationError
from torch import eye, ones, rand

from benchmarks.real_code import reproductions, unannotated
from benchmarks.real_code.evidence import (
    Cases,
    Unconfirmed,
    passes_wrong,
    raises,
    returns_wrong,
)
from benchmarks.real_code.packages import ONLY_READ, RECORDED, check, folder_from_command_line

MOCKED = {
    *("appdirs", "comet_ml", "cv2", "gsplat", "imageio", "mediapy", "nerfacc", "open3d"),
    *("pymeshlab", "pytorch_msssim", "skimage", "tensorly", "tinycudann"),
    *("torchvision", "trimesh", "ftfy", "tyro", "viser", "wandb", "xatlas"),
    *("nerfstudio.pipelines", "nerfstudio.viewer_legacy.viser", "torch.utils.tensorboard"),
    *("nerfstudio.configs.dataparser_configs", "requests", "kornia_rs", "xxhash"),
}
FLOAT_INDEX = "tensors used as indices must be long"


def camera_cases() -> Cases:
    from nerfstudio.cameras import camera_paths
    from nerfstudio.cameras.cameras import CameraType

    at = "nerfstudio/cameras/camera_paths.py"
    run = partial(camera_paths.get_spiral_path, two_cameras(times=rand(2)), steps=3, radius=0.1)
    yield f"{at}:113", passes_wrong, run, "times"

    for line, kind in (727, CameraType.OMNIDIRECTIONALSTEREO_L), (779, CameraType.VR180_L):
        run = partial(two_cameras(camera_type=kind).generate_rays, 0)
        yield f"nerfstudio/cameras/cameras.py:{line}", returns_wrong, run


def exporter_cases() -> Cases:
    from nerfstudio.exporter import exporter_utils, texture_utils

    mesh = Mock()
    mesh.vertex_matrix.return_value = mesh.vertex_normal_matrix.return_value = np.eye(3)
    mesh.vertex_color_matrix.return_value = np.eye(3)
    mesh.face_matrix.return_value = np.array([[0, 1, 2]], dtype=np.int32)
    run = partial(exporter_utils.get_mesh_from_pymeshlab_mesh, mesh)
    yield "nerfstudio/exporter/exporter_utils.py:64", passes_wrong, run, "faces"

    at = "nerfstudio/exporter/texture_utils.py"
    run = partial(texture_utils.unwrap_mesh_per_uv_triangle, eye(3), ones(2, 3), eye(3), 4)
    yield f"{at}:183", partial(raises, after=f"{at}:182"), run, FLOAT_INDEX
    faces = get_type_hints(texture_utils.unwrap_mesh_with_xatlas)["faces"]
    yield f"{at}:213", cannot_be_evaluated, faces, ones(2, 3, 1)


def field_cases() -> Cases:
    from nerfstudio.fields.sdf_field import SDFField, SDFFieldConfig

    at = "nerfstudio/fields/sdf_field.py"
    sys.modules["tinycudann"].Encoding.return_value.n_output_dims = 32
    field = SDFField(SDFFieldConfig(), aabb=rand(2, 3), num_images=1)
    run = partial(field.get_outputs, ray_samples(5, 4), return_alphas=True)
    yield f"{at}:443", passes_wrong, run, "gradients"


def sampler_cases() -> Cases:
    from nerfstudio.model_components import renderers
    from nerfstudio.model_components.ray_samplers import NeuSSampler, VolumetricSampler
    from nerfstudio.models.instant_ngp import FieldHeadNames, NGPModel

    at = "nerfstudio/model_components/ray_samplers.py"
    render = NeuSSampler.rendering_sdf_with_fixed_inv_s
    yield f"{at}:740", raises, partial(render, ray_samples(5, 2), rand(5, 1), 64), "stack expects"
    # No declared input gets past line 740, so this is the input of the real caller.
    run = partial(render, ray_samples(5, 4), rand(5, 4), 64)
    yield f"{at}:751", partial(returns_wrong, conforming=False), run

    # The sampler declares float ray indices and the renderers int ones, so one of them is broken.
    # On an empty grid it is the sampler itself that makes the indices.
    rays = two_cameras().generate_rays(0).flatten()
    sampler = VolumetricSampler(Mock(sampling=Mock(return_value=[ones(0)] * 3)))
    samples, indices = sampler(rays, 0.1)
    model = Mock(
        config=Mock(use_gradient_scaling=False),
        sampler=Mock(return_value=(samples, indices.float())),
        field=lambda _: {FieldHeadNames.RGB: rand(1, 3), FieldHeadNames.DENSITY: rand(1, 1)},
        renderer_rgb=renderers.RGBRenderer(),
        renderer_depth=renderers.DepthRenderer("expected"),
        renderer_accumulation=renderers.AccumulationRenderer(),
    )
    sys.modules["nerfacc"].render_weight_from_density.return_value = [rand(1)]
    sys.modules["nerfacc"].accumulate_along_rays.return_value = rand(len(rays), 1)

    def either_way(place: str) -> str:
        as_run = returns_wrong(f"{at}:519", partial(sampler, rays, 0.1))
        as_declared = passes_wrong(place, partial(NGPModel.get_outputs, model, rays), "ray_indices")
        return f"{as_run}; were it as declared, {as_declared}"

    for line in 201, 207, 210:
        yield f"nerfstudio/models/instant_ngp.py:{line}", either_way


def viewer_cases() -> Cases:
    from nerfstudio.viewer_legacy.server.viewer_state import ViewerLegacyState

    at = "nerfstudio/viewer_legacy/server/viewer_state.py"
    viewer = MagicMock()
    viewer.camera_message = Mock(
        fov=50.0, aspect=1.0, camera_type="perspective", matrix=eye(4).flatten().tolist()
    )
    viewer.control_panel.time = 0.0
    viewer.get_model.return_value.device = "cpu"
    yield f"{at}:322", passes_wrong, partial(ViewerLegacyState.get_camera, viewer, 4, 6), "fx"

    dataset = MagicMock(cameras=two_cameras())
    dataset.__len__.return_value = 1
    dataset.__getitem__.return_value = {"image": rand(20, 30, 3)}
    viewer._pick_drawn_image_idxs.return_value = np.arange(1)
    sys.modules["cv2"].imencode.return_value = True, np.zeros(1)
    run = partial(ViewerLegacyState.init_scene, viewer, dataset, "paused")
    yield f"{at}:378", passes_wrong, run, "image"

    viewer._pick_drawn_image_idxs.return_value = np.arange(2)
    yield f"{at}:396", passes_wrong, partial(run, eval_dataset=dataset), "image"


def two_cameras(**options: object) -> Any:
    from nerfstudio.cameras.cameras import Cameras

    return Cameras(eye(4)[:3].repeat(2, 1, 1), fx=5.0, fy=5.0, cx=3.0, cy=2.0, **options)


def ray_samples(rays: int, samples: int) -> Any:
    edges = torch.linspace(0, 1, samples + 1).repeat(rays, 1)[..., None]
    bundle = two_cameras().generate_rays(0).flatten()[:rays]
    return bundle.get_ray_samples(edges[:, :-1], edges[:, 1:])


def cannot_be_evaluated(place: str, annotation: type, value: torch.Tensor) -> str:
    try:
        isinstance(value, annotation)
    except AnnotationError as error:
        return f"isinstance raises AnnotationError: {error}"
    raise Unconfirmed("jaxtyping evaluates the annotation")


class MockImporter(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        mocked = any(f"{name}.".startswith(f"{package}.") for package in MOCKED)
        return ModuleSpec(name, self, is_package=True) if mocked else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return MagicMock(name=spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def main() -> int:
    sys.path.insert(0, str(folder := folder_from_command_line(__doc__)))
    sys.meta_path.insert(0, MockImporter())
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    recorded = {f"{file}:{line}" for file, lines in RECORDED.items() for line in lines}
    with tempfile.TemporaryDirectory() as tests:
        found = check(folder, "--reproduce", tests, *RECORDED)
        reported = {f"{file}:{line}" for (file, line, _), _ in found}
        reported -= {f"{file}:{line}" for file, lines in ONLY_READ.items() for line in lines}
        written = dict(reproductions.outcomes(folder, Path(tests)))
    for place, outcome in sorted(written.items()):
        print(f"{place}: its written test {outcome}")
    by_tests = {place for place in written if written[place].startswith(reproductions.CONFIRMED)}
    confirmed = {*by_tests}
    torch.manual_seed(0)
    for cases in (
        *(camera_cases, exporter_cases, field_cases, sampler_cases, viewer_cases),
        *(unannotated.timm_cases, unannotated.open_clip_cases, unannotated.geometric_cases),
        *(unannotated.diffusers_cases, unannotated.transformers_cases),
    ):
        for place, judge, *arguments in cases():
            try:
                print(f"{place}: {judge(place, *arguments)}")
                confirmed.add(place)
            except Unconfirmed as reason:
                print(f"{place}: NOT CONFIRMED: {reason}")
    passing = [*written.values()].count("passes")
    print(f"\n{len(written)} written tests: {len(by_tests)} fail at their line, and {passing} pass")
    print(f"{len(confirmed & recorded)} of {len(recorded)} recorded reports confirmed")
    for place in sorted(recorded ^ reported):
        print(f"{place} is {'gone' if place in recorded else 'new'}")
    for place in sorted(confirmed ^ recorded):
        print(f"{place} is {'not confirmed' if place in recorded else 'not recorded'}")
    return int(bool(passing) or not confirmed == recorded == reported)


if __name__ == "__main__":
    raise SystemExit(main())
