"""Data sets and image files. What a well-known data set holds is known, and a folder's is not."""

import numpy as np
import torch
from gradtyped_stubs import part_of, surely
from gradtyped_stubs.images import known
from gradtyped_stubs.loaders import any_class, is_any_position
from gradtyped_stubs.nn import some_size
from PIL import Image
from torch.utils.data import Dataset

def _labels(count):
    return [some_size() for _ in range(count)]

def _names(count):
    return [str(part_of(None)) for _ in range(count)]

class _Labelled(Dataset):
    def _transformed(self, image, target):
        if self.transform is not None:
            image = self.transform(image)
        if self.target_transform is not None:
            target = self.target_transform(target)
        return image, target

    def __len__(self):
        return len(self.data)

class _WellKnown(_Labelled):
    """It has a sample of each class, until the program gets hold of its labels."""

    @property
    def targets(self):
        self._has_all = False
        return self._targets

    @targets.setter
    def targets(self, labels):
        self._targets, self._has_all = labels, False

    def _label(self, index):
        has_all = self._has_all and len(self.data) == len(self._targets) and is_any_position(index)
        return any_class(len(self.classes)) if surely(has_all) else some_size()

class MNIST(_WellKnown):
    def __init__(self, root, train=True, transform=None, target_transform=None, download=False):
        self.root, self.train = root, train
        self.transform, self.target_transform = transform, target_transform
        # A subclass may read other files.
        if type(self) in (MNIST, FashionMNIST, KMNIST):
            self._load(60_000 if train else 10_000, 10)
        else:
            self._load(some_size(), some_size())
            self.targets = part_of(None)

    def _load(self, count, classes):
        self.data = torch.zeros(count, 28, 28, dtype=torch.uint8)
        self._targets, self._has_all = torch.zeros(count, dtype=torch.int64), True
        self.classes = _names(classes)

    def __getitem__(self, index):
        # Users replace `data`, so the size is read from it.
        height, width = self.data.shape[-2:]
        is_grey = known(self.data.dim() == 3 and self.data.dtype == torch.uint8)
        image = Image.new("L" if is_grey else part_of(None), (width, height))
        return self._transformed(image, self._label(index))

    @property
    def train_data(self):
        return self.data

    @property
    def train_labels(self):
        return self.targets

    test_data = train_data
    test_labels = train_labels

class FashionMNIST(MNIST): ...
class KMNIST(MNIST): ...

class EMNIST(MNIST):
    def __init__(self, root, split, **kwargs):
        super().__init__(root, **kwargs)

class QMNIST(MNIST):
    def __init__(self, root, what=None, compat=True, train=True, **kwargs):
        super().__init__(root, train, **kwargs)
        self.compat = compat

    def __getitem__(self, index):
        return super().__getitem__(index) if self.compat else part_of(None)

class CIFAR10(_WellKnown):
    _classes = 10

    def __init__(self, root, train=True, transform=None, target_transform=None, download=False):
        self.root, self.train = root, train
        self.transform, self.target_transform = transform, target_transform
        count, classes = 50_000 if train else 10_000, self._classes
        if type(self) not in (CIFAR10, CIFAR100):  # A subclass may read other files.
            count, classes = some_size(), some_size()
        self.data = np.zeros((count, 32, 32, 3), np.uint8)
        self._targets, self.classes, self._has_all = _labels(count), _names(classes), True

    def __getitem__(self, index):
        label = self._label(index) if surely(self._has_all) else self._targets[some_size()]
        return self._transformed(Image.fromarray(self.data[some_size()]), label)

class CIFAR100(CIFAR10):
    _classes = 100

class SVHN(_Labelled):
    _side = 32

    def __init__(self, root, split="train", transform=None, target_transform=None, download=False):
        self.root, self.split = root, split
        self.transform, self.target_transform = transform, target_transform
        self.data = np.zeros((some_size(), 3, self._side, self._side), np.uint8)
        self.labels = np.zeros(len(self.data), np.int64)

    def __getitem__(self, index):
        image = Image.fromarray(self.data[some_size()].transpose(1, 2, 0))
        return self._transformed(image, some_size())

class STL10(SVHN):
    _side = 96

    def __init__(self, root, split="train", folds=None, *arguments, **options):
        super().__init__(root, split, *arguments, **options)
        self.labels, self.classes = part_of(None), _names(10)

class USPS(_Labelled):
    def __init__(self, root, train=True, transform=None, target_transform=None, download=False):
        self.transform, self.target_transform = transform, target_transform
        self.data = np.zeros((some_size(), 16, 16), np.uint8)
        self.targets = _labels(len(self.data))

    def __getitem__(self, index):
        return self._transformed(Image.fromarray(self.data[some_size()]), some_size())

class FakeData(_Labelled):
    def __init__(
        self,
        size=1000,
        image_size=(3, 224, 224),
        num_classes=10,
        transform=None,
        target_transform=None,
        random_offset=0,
    ):
        self.size, self.image_size, self.num_classes = size, image_size, num_classes
        self.transform, self.target_transform = transform, target_transform

    def __getitem__(self, index):
        channels, height, width = self.image_size
        mode = {1: "L", 3: "RGB"}.get(known(channels), part_of(None))
        return self._transformed(Image.new(mode, (width, height)), some_size())

    def __len__(self):
        return self.size

def default_loader(path):
    return Image.open(path).convert("RGB")

class _Photos(_Labelled):
    """Colour images of any size, each with the number of its class."""

    def __init__(self, root, split="train", transform=None, target_transform=None, *rest, **named):
        self.root, self.transform, self.target_transform = root, transform, target_transform
        self.loader = part_of(None) if rest[1:] else named.get("loader", default_loader)
        self._count, self.classes = some_size(), _names(some_size())

    def __getitem__(self, index):
        return self._transformed(self.loader(self.root), some_size())

    def __len__(self):
        return self._count

class Flowers102(_Photos): ...
class Food101(_Photos): ...
class GTSRB(_Photos): ...
class PCAM(_Photos): ...
class RenderedSST2(_Photos): ...
class StanfordCars(_Photos): ...

class DTD(_Photos):
    def __init__(self, root, split="train", partition=1, *rest, **named):
        super().__init__(root, split, *rest, **named)

class FGVCAircraft(DTD): ...

class SUN397(_Photos):
    def __init__(self, root, *rest, **named):
        super().__init__(root, None, *rest, **named)

class Imagenette(_Photos):
    def __init__(self, root, split="train", size="full", download=False, *rest, **named):
        super().__init__(root, split, *rest[:2], download, *rest[2:], **named)

class Places365(Imagenette): ...

class DatasetFolder(_Labelled):
    def __init__(
        self, root, loader, extensions=None, transform=None, target_transform=None, *rest, **named
    ):
        self.root, self.loader = root, loader
        self.transform, self.target_transform = transform, target_transform
        self.classes, self.targets = _names(some_size()), _labels(some_size())
        self.samples = self.imgs = [(str(part_of(None)), label) for label in self.targets]
        # A subclass that finds its own samples may label them with anything.
        if known(hasattr(self, "make_dataset")) or known(hasattr(self, "find_classes")):
            self.samples = self.imgs = part_of(None)
            self.targets = part_of(None)

    def __getitem__(self, index):
        path, target = self.samples[some_size()]
        return self._transformed(self.loader(path), target)

    def __len__(self):
        return len(self.samples)

class ImageFolder(DatasetFolder):
    def __init__(
        self, root, transform=None, target_transform=None, loader=default_loader, *rest, **named
    ):
        super().__init__(root, loader, None, transform, target_transform)

class ImageReadMode:
    UNCHANGED = "UNCHANGED"
    GRAY = "GRAY"
    GRAY_ALPHA = "GRAY_ALPHA"
    RGB = "RGB"
    RGB_ALPHA = RGBA = "RGB_ALPHA"

def decode_image(input=None, mode="UNCHANGED", apply_exif_orientation=False, path=None):
    """A file is taken to hold one frame of bytes, as nearly all do."""
    counts = {"GRAY": 1, "GRAY_ALPHA": 2, "RGB": 3, "RGB_ALPHA": 4, "RGBA": 4}
    channels = counts.get((known(mode) or "").upper(), some_size())
    return torch.zeros(channels, some_size(), some_size(), dtype=torch.uint8)
