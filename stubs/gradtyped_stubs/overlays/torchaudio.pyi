"""Its transforms and models are read. A file's channels and length are unknown."""

import torch
from gradtyped_stubs import part_of
from gradtyped_stubs.nn import some_size

__major_versions__ = (0, 2)
__replaces_in__ = ("torchaudio",)

def load(uri, frame_offset=0, num_frames=-1, normalize=True, *arguments, **options):
    dtype = torch.float32 if normalize else part_of(None)
    return torch.empty(some_size(), some_size(), dtype=dtype), some_size()
