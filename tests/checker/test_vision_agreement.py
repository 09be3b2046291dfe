"""Real PIL, torchvision and timm judge what the checker says of transforms, files and models."""

import importlib.util
import re
import warnings
from pathlib import Path

import pytest
import torch

from benchmarks import vision_models

pytestmark = [
    pytest.mark.libraries,
    pytest.mark.skipif(
        not all(map(importlib.util.find_spec, ("PIL", "timm", "torchvision"))),
        reason="needs pillow, timm and torchvision",
    ),
]

PRELUDE = """\
import numpy as np, timm, torch, torchvision
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from torch import nn
from torchvision import datasets, models, transforms as T
from torchvision.models.feature_extraction import create_feature_extractor
from torchvision.transforms import functional as F, v2
"""
PICTURES = [
    'Image.new("RGB", (14, 10))',
    'Image.new("L", (9, 12))',
    "torch.rand(3, 10, 14)",
    "torch.zeros(1, 12, 9, dtype=torch.uint8)",
    "torch.rand(2, 3, 10, 14)",
    "np.zeros((10, 14, 3), np.uint8)",
    "np.zeros((10, 14))",
]
# Those with `p` apply always, so that the real outcome is certain.
IN_BOTH = """ToTensor() | PILToTensor() | ToPILImage() | ConvertImageDtype(torch.float64)
Normalize([0.5], [0.5]) | Normalize((0.1, 0.2, 0.3), (1, 1, 1))
Resize(6) | Resize([7]) | Resize((5, 8)) | Resize(6, max_size=7) | CenterCrop(16)
CenterCrop((3, 4)) | RandomCrop(8) | RandomCrop(10) | RandomCrop(12, padding=2)
RandomCrop(20, pad_if_needed=True) | RandomResizedCrop((4, 6)) | Pad(1) | Pad((1, 2))
Pad([1, 2, 3, 4]) | Grayscale() | Grayscale(3) | RandomRotation(9) | RandomRotation(9, expand=True)
RandomHorizontalFlip(1) | RandomVerticalFlip(p=1) | RandomGrayscale(1) | RandomErasing(1)
ColorJitter(0.1) | RandomAffine(5) | GaussianBlur(3) | RandomPerspective(p=1) | RandomInvert(1)
RandAugment() | TrivialAugmentWide() | Lambda(lambda x: x)"""
IN_V2 = """ToImage() | ToDtype(torch.float16, scale=True) | RGB() | ToPureTensor() | Identity()
RandomResize(4, 8) | RandomZoomOut(p=1) | RandomPhotometricDistort()"""
OF_IMAGES = """convert("RGBA") | convert("F") | convert("I") | convert("1") | resize((3, 5))
crop((1, 2, 5, 9)) | rotate(30) | rotate(30, expand=True) | transpose(Image.ROTATE_90)
transpose(Image.Transpose.FLIP_LEFT_RIGHT) | filter(ImageFilter.BLUR) | split()[0] | copy()"""
RGB, BATCH = PICTURES[0], "torch.rand(2, 3, 64, 64)"
EXACT = [
    *(
        f"{convert}({RGB}.{call})"
        for call in re.split(r" \| |\n", OF_IMAGES)
        for convert in ("F.to_tensor", "np.array")
        if "expand" not in call
    ),
    *(f"np.array(ImageOps.{call}({RGB}))" for call in ("grayscale", "mirror", "invert")),
    f"np.array(ImageOps.fit({RGB}, (4, 3)))",
    f"np.array(ImageEnhance.Color({RGB}).enhance(2))",
    "np.array(Image.fromarray(np.zeros((4, 5, 3), np.uint8)).resize((2, 3)))",
    f"torch.stack([F.to_tensor(crop) for crop in T.TenCrop(4)({RGB})])",
    f"np.array(Image.composite({RGB}.convert('L'), {RGB}, {RGB}.convert('L')))",
    "v2.ToImage()(torch.rand(4, 5))",
    "T.Normalize(0.5, 0.5)(torch.rand(3, 4, 4))",
    f"F.to_tensor(v2.Resize((3, 4))({RGB}, {PICTURES[1]})[1])",
    f"v2.CutMix(num_classes=5)({BATCH}, torch.tensor([1, 2]))[1]",
    "torchvision.utils.make_grid(torch.rand(7, 1, 5, 6), nrow=3)",
    "torchvision.utils.make_grid(torch.rand(5, 6))",
    "datasets.FakeData(4, (1, 8, 9), transform=T.ToTensor())[0][0]",
    f"models.Inception_V3_Weights.DEFAULT.transforms()({RGB})",
    f"models.get_model_weights('resnet50').DEFAULT.transforms()({BATCH})",
    f"models.get_model('mobilenet_v3_small', num_classes=3)({BATCH})",
    "models.regnet_y_400mf().trunk_output(torch.rand(2, 32, 16, 16))",
    f"nn.Sequential(*list(models.resnet18().children())[:-2])({BATCH})",
    f"models.squeezenet1_1().features[:4]({BATCH})",
    f"create_feature_extractor(models.resnet18(), {{'layer2.0': 'a'}})({BATCH})['a']",
    f"models.segmentation.fcn_resnet50(weights_backbone=None)({BATCH})['out']",
    f"timm.create_model('resnet10t', num_classes=0, in_chans=1)({BATCH}[:, :1])",
    f"timm.create_model('convnext_atto', num_classes=0, global_pool='')({BATCH})",
    f"timm.create_model('resnet10t', features_only=True, out_indices=(1, 3))({BATCH})[1]",
    f"timm.create_model('vit_tiny_patch16_224', img_size=64).forward_features({BATCH})",
    f"timm.data.create_transform(32, is_training=True)({RGB})",
]
TRANSFORMS = [
    f"{generation}.{call}"
    for generation, calls in (("T", IN_BOTH), ("v2", IN_BOTH), ("v2", IN_V2))
    for call in re.split(r" \| |\n", calls)
]


@pytest.fixture(scope="module")
def judge():
    """Gives the real and the checker's type of an expression, each None if it is an error."""
    vision_models.import_libraries()
    checker, names = vision_models.checker(), {}
    exec(PRELUDE, names)

    def types(expression):
        convert = "{}"
        try:
            with warnings.catch_warnings(action="ignore"):
                value = eval(expression, names)
        except (TypeError, ValueError, RuntimeError, AttributeError, IndexError):
            real = None
        else:
            if not isinstance(value, torch.Tensor):
                convert = "torch.from_numpy(np.array({}))"
                value = torch.from_numpy(names["np"].array(value))
            real = str(value.dtype).removeprefix("torch."), [*map(str, value.shape)]
        source = f"{PRELUDE}reveal_type({convert.format(expression)})"
        reports = checker.check(checker.open("program", Path("program.py"), source))
        if any(report.code for report in reports):
            return real, None
        found = reports and re.search(r'(\w+)\[Tensor, "(.*?)"', reports[0].message)
        return real, (found[1].lower(), found[2].split()) if found else ("shaped", ["..."])

    return types


def allows(said, real):
    dtype_fits = said[0] == real[0] or said[0] in ("shaped", "real", "float")
    pattern = "".join({"...": ".*", "_": r"\d+ "}.get(dim, f"{dim} ") for dim in said[1])
    return dtype_fits and re.fullmatch(pattern, "".join(f"{size} " for size in real[1]))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_transform_gives_the_real_type_or_less(judge, transform):
    torch.manual_seed(0)
    exact = 0
    for picture in PICTURES:
        real, said = judge(f"{transform}({picture})")
        if real is not None:
            assert said is not None and allows(said, real), (picture, real, said)
            exact += said == real
    assert exact or re.search("max_size|expand|RandomResize\\(|ZoomOut", transform)


@pytest.mark.parametrize("expression", EXACT)
def test_an_expression_has_exactly_the_real_type(judge, expression):
    real, said = judge(expression)
    assert real is not None
    assert said == real


@pytest.mark.parametrize(
    "expression",
    [
        f"T.Normalize([0.5], [0.5])({RGB})",
        f"v2.Normalize([0.5], [0.5])({PICTURES[3]})",
        "T.Normalize([0.5] * 3, [0.5] * 3)(torch.rand(1, 4, 4))",
        f"T.Resize(4)({PICTURES[5]})",
        f"T.ToTensor()({PICTURES[2]})",
        f"T.ToPILImage()({PICTURES[4]})",
        "T.ToPILImage()(torch.rand(8, 8, 3))",
        f"T.RandomCrop(11)({RGB})",
        f"T.RandomErasing(1)({RGB})",
        f"models.resnet18()({RGB})",
        f"models.resnet18()({BATCH}[:, :1])",
        f"timm.create_model('resnet10t', in_chans=1)({BATCH})",
    ],
)
def test_what_the_library_refuses_is_an_error(judge, expression):
    assert judge(expression) == (None, None)
