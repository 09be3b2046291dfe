"""Sparse convolutional networks, on torch operators alone."""

from gradtyped.sparse.conversions import from_block, from_coo, from_dense
from gradtyped.sparse.convolutions import (
    Conv,
    Deconv,
    FullConv,
    PermutohedralConv,
    RandomStrideConv,
    SubmanifoldConv,
)
from gradtyped.sparse.grid import Grid, cat
from gradtyped.sparse.overlap import Comparison, compare, copy_features, find_rows, isin
from gradtyped.sparse.points import from_points
from gradtyped.sparse.pooling import ActivePool, AvgPool, MaxPool, RandomStrideMaxPool, Unpool
from gradtyped.sparse.rowwise import (
    ELU,
    GELU,
    BatchNorm,
    Dropout,
    LayerNorm,
    LeakyReLU,
    Linear,
    ReLU,
    Rowwise,
    Sigmoid,
    SiLU,
    Tanh,
)
from gradtyped.sparse.selection import FromDense, Sparsify, ToDense, ToPoints

__all__ = [
    "ELU",
    "GELU",
    "ActivePool",
    "AvgPool",
    "BatchNorm",
    "Comparison",
    "Conv",
    "Deconv",
    "Dropout",
    "FromDense",
    "FullConv",
    "Grid",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "MaxPool",
    "PermutohedralConv",
    "RandomStrideConv",
    "RandomStrideMaxPool",
    "ReLU",
    "Rowwise",
    "SiLU",
    "Sigmoid",
    "Sparsify",
    "SubmanifoldConv",
    "Tanh",
    "ToDense",
    "ToPoints",
    "Unpool",
    "cat",
    "compare",
    "copy_features",
    "find_rows",
    "from_block",
    "from_coo",
    "from_dense",
    "from_points",
    "isin",
]
