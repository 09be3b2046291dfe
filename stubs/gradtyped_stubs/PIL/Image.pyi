"""An image is a mode and a size. Those of a file are unknown."""

import numpy as np
from gradtyped_stubs import part_of
from gradtyped_stubs.images import known
from gradtyped_stubs.nn import some_size

FLIP_LEFT_RIGHT = 0
FLIP_TOP_BOTTOM = 1
ROTATE_90 = 2
ROTATE_180 = 3
ROTATE_270 = 4
TRANSPOSE = 5
TRANSVERSE = 6

class Transpose:
    FLIP_LEFT_RIGHT = 0
    FLIP_TOP_BOTTOM = 1
    ROTATE_90 = 2
    ROTATE_180 = 3
    ROTATE_270 = 4
    TRANSPOSE = 5
    TRANSVERSE = 6

# The number of bands, and NumPy's dtype.
_MODES = {
    "1": (1, "bool"),
    "L": (1, "uint8"),
    "P": (1, "uint8"),
    "I": (1, "int32"),
    "F": (1, "float32"),
    "LA": (2, "uint8"),
    "RGB": (3, "uint8"),
    "HSV": (3, "uint8"),
    "LAB": (3, "uint8"),
    "YCbCr": (3, "uint8"),
    "RGBA": (4, "uint8"),
    "CMYK": (4, "uint8"),
}

class Image:
    def __init__(self, mode, size, bands=None):
        self.mode = mode
        self.size = size[0] + 0, size[1] + 0
        self._bands = _MODES[mode][0] if known(mode) in _MODES else bands or some_size()

    @property
    def width(self):
        return self.size[0]

    @property
    def height(self):
        return self.size[1]

    def __array__(self, dtype=None, copy=None):
        bands = {None: part_of(None), 1: ()}.get(known(self._bands), (self._bands,))
        dtype = _MODES[self.mode][1] if known(self.mode) in _MODES else part_of(None)
        return np.zeros((self.height, self.width, *bands), dtype)

    def __enter__(self):
        return self

    def _resized(self, width, height):
        return Image(self.mode, (width, height), self._bands)

    def copy(self, *options, **named):
        return self._resized(*self.size)

    filter = effect_spread = copy

    def convert(self, mode=None, *options, **named):
        return Image(part_of(None) if mode is None else mode, self.size)

    def resize(self, size, *options, **named):
        return self._resized(size[0], size[1])

    transform = resize

    def crop(self, box=None):
        if box is None:
            return self.copy()
        left, top, right, bottom = box
        return self._resized(round(right) - round(left), round(bottom) - round(top))

    def rotate(self, angle, resample=0, expand=False, *options, **named):
        return self._resized(some_size(), some_size()) if expand else self.copy()

    def transpose(self, method):
        if known(method) is None:
            return self._resized(some_size(), some_size())
        return self.copy() if method in (0, 1, 3) else self._resized(self.height, self.width)

    def thumbnail(self, size, *options, **named):
        self.size = some_size(), some_size()

    def getchannel(self, channel):
        return Image("L", self.size) if known(self._bands) in (2, 3, 4) else part_of(None)

    def split(self):
        return (self.getchannel(0),) * self._bands

    def save(self, *arguments, **options): ...
    __exit__ = close = load = verify = show = paste = putpixel = putdata = save
    getpixel = getdata = getbbox = getbands = getexif = histogram = tobytes = point = save

def _any(mode):
    return Image(mode, (some_size(), some_size()))

def open(fp, mode="r", formats=None):
    return _any(part_of(None))

def new(mode, size, *options, **named):
    return Image(mode, size)

frombytes = frombuffer = new

def fromarray(obj, mode=None):
    shape = obj.shape
    rank = known(len(shape))
    if rank not in (2, 3):
        return _any(mode or part_of(None))
    bands = 1 if rank == 2 else shape[2]
    if mode is None and rank == 3:
        mode = {2: "LA", 3: "RGB", 4: "RGBA"}.get(known(bands))
    elif mode is None and known(obj.dtype == np.uint8):
        mode = "L"
    return Image(mode or part_of(None), (shape[1], shape[0]), bands)

def merge(mode, bands):
    return Image(mode, bands[0].size)

def blend(im1, im2, *options, **named):
    return im1.copy()

alpha_composite = blend

def composite(image1, image2, mask):
    return image2.copy()
