from jaxtyping import Shaped
from torch import Tensor

def zeros_(tensor: Tensor, *args, **kwargs):
    return tensor

def xavier_uniform_(tensor: Shaped[Tensor, "outputs inputs ..."], *args, **kwargs):
    return tensor

def eye_(tensor: Shaped[Tensor, "rows columns"], *args, **kwargs):
    return tensor

def dirac_(tensor: Shaped[Tensor, "outputs inputs size ..."], *args, **kwargs):
    return tensor

def calculate_gain(nonlinearity, param=None) -> float: ...

ones_ = constant_ = uniform_ = normal_ = trunc_normal_ = zeros_
xavier_normal_ = kaiming_uniform_ = kaiming_normal_ = orthogonal_ = xavier_uniform_
sparse_ = eye_
