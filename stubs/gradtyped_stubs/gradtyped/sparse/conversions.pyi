from jaxtyping import Shaped
from torch import Tensor

from gradtyped.sparse.grid import Grid, resized

def from_dense(x: Shaped[Tensor, "_ _ _ ..."]):
    return Grid(x)

def from_block(block: Tensor, size, *, offset=None, threshold=0.0):
    assert block.ndim == len(size) + 1, f"expects {len(size)} dims and then channels, got {block}"
    return Grid(resized(block, (1, block.shape[-1], *size)))

def from_coo(x: Shaped[Tensor, "batch _ _ ..."]) -> Shaped[Grid, "batch _ _ ..."]: ...
