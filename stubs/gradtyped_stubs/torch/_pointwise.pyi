from gradtyped_stubs import float_dtype, same_dtype
from jaxtyping import Shaped
from torch import Tensor

@float_dtype
def sin(input: Shaped[Tensor, "*s"]) -> Shaped[Tensor, "*s"]: ...
@same_dtype
def relu(input: Shaped[Tensor, "*s"]) -> Shaped[Tensor, "*s"]: ...

cos = tan = exp = sqrt = sin
