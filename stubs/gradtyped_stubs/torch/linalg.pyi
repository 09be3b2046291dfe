import torch
from gradtyped_stubs import real_dtype, same_dtype
from torch import Tensor

from gradtyped import Inexact, Layout

Square = Inexact[Tensor, "*b n n", Layout(torch.strided)]

@same_dtype
def inv(A: Square) -> Square: ...
@same_dtype
def matrix_exp(A: Square) -> Square: ...
@same_dtype
def cholesky(input: Square, upper=False) -> Square: ...
@same_dtype
def det(A: Square) -> Inexact[Tensor, "*b"]: ...
@real_dtype
def eigvalsh(input: Square, UPLO="L") -> Inexact[Tensor, "*b n"]: ...
