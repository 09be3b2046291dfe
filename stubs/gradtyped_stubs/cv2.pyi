"""OpenCV's pictures are arrays with the height first, though its sizes give the width first."""

import numpy as np

from gradtyped_stubs import data_on, surely
from gradtyped_stubs.arrays import dtypes, known_rank
from gradtyped_stubs.nn import some_size

IMREAD_UNCHANGED = -1
IMREAD_GRAYSCALE = 0
IMREAD_COLOR = 1
COLOR_BGR2RGB = COLOR_RGB2BGR = 4
COLOR_BGR2GRAY = 6
COLOR_RGB2GRAY = 7
COLOR_GRAY2BGR = COLOR_GRAY2RGB = 8

def imread(filename, flags=IMREAD_COLOR):
    if not surely(flags in (IMREAD_GRAYSCALE, IMREAD_COLOR)):
        return np.asarray(data_on())
    return np.empty((some_size(), some_size(), *((3,) if flags else ())), np.uint8)

imdecode = imread

def cvtColor(src, code, *arguments, **options):
    src = np.asarray(src)
    if not surely(code in (4, 6, 7, 8) and not arguments and not options):
        return np.empty(data_on(), dtypes(src))
    height, width = src.shape[:2]
    return np.empty((height, width, *(() if code in (6, 7) else (3,))), dtypes(src))

def resize(src, dsize, *arguments, **options):
    src = np.asarray(src)
    is_given = surely(isinstance(dsize, (tuple, list)) and "fx" not in options and not arguments)
    width, height = dsize if is_given else (some_size(), some_size())
    return _like(src, height, width)

def flip(src, flipCode):
    src = np.asarray(src)
    return _like(src, *src.shape[:2])

def _like(src, height, width):
    """A single channel loses its axis."""
    if known_rank(src) == 2 or (known_rank(src) == 3 and surely(src.shape[2] == 1)):
        return np.empty((height, width), dtypes(src))
    if known_rank(src) == 3 and surely(src.shape[2] in (2, 3, 4)):
        return np.empty((height, width, src.shape[2]), dtypes(src))
    return np.empty((height, width, *data_on()), dtypes(src))
