from gradtyped_stubs import promoted_dtype, same_dtype
from jaxtyping import Num, Shaped
from torch import Tensor, linalg

@same_dtype
def dot(input: Num[Tensor, "n"], tensor: Num[Tensor, "n"]) -> Num[Tensor, ""]: ...
@same_dtype
def vdot(input: Num[Tensor, "n"], other: Num[Tensor, "n"]) -> Num[Tensor, ""]: ...
@promoted_dtype
def outer(input: Shaped[Tensor, "n"], vec2: Shaped[Tensor, "m"]) -> Shaped[Tensor, "n m"]: ...

ger = outer
inverse = linalg.inv
matrix_exp = linalg.matrix_exp
cholesky = cholesky_inverse = linalg.cholesky
det = logdet = linalg.det
