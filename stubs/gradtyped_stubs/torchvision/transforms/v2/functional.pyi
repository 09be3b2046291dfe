"""These name their image `inpt`, so a call that gives it by keyword is unknown."""

import torch
from gradtyped_stubs import part_of
from gradtyped_stubs.images import kind_of
from torchvision.transforms import _pictures
from torchvision.transforms import functional as _first
from torchvision.transforms.functional import *

def to_image(inpt):
    if kind_of(inpt) == "tensor":
        return inpt[None] if inpt.dim() == 2 else inpt.clone()
    return _first._channels_first(inpt) if kind_of(inpt) else torch.clone(part_of(None))

def to_dtype(inpt, dtype=torch.float, scale=False):
    return _first.convert_image_dtype(inpt, dtype)

def normalize(inpt, mean, std, inplace=False):
    return _first._normalized(inpt, mean, std, True)

def get_size(inpt):
    return [*_pictures.sides(inpt)]

def grayscale_to_rgb(inpt):
    return _pictures.with_channels(inpt, 3)

horizontal_flip = vertical_flip = elastic = gaussian_noise = jpeg = _pictures.same
