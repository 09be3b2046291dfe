from gradtyped_stubs import declared_dtype, float_dtype, promoted_dtype, real_dtype
from jaxtyping import Bool, Float, Shaped
from torch import Tensor

@float_dtype
def sin(input: Shaped[Tensor, "*s"]) -> Shaped[Tensor, "*s"]: ...
@float_dtype
def exp(input: Shaped[Tensor, "*s"]) -> Shaped[Tensor, "*s"]: ...
@float_dtype
def logit(input: Shaped[Tensor, "*s"], eps=None) -> Shaped[Tensor, "*s"]: ...
@float_dtype
def mvlgamma(input: Shaped[Tensor, "*s"], p) -> Shaped[Tensor, "*s"]: ...
@promoted_dtype
def relu(input: Shaped[Tensor, "*s"]) -> Shaped[Tensor, "*s"]: ...
@promoted_dtype
def round(input: Shaped[Tensor, "*s"], *, decimals=0) -> Shaped[Tensor, "*s"]: ...
@promoted_dtype
def frac(input: Float[Tensor, "*s"]) -> Float[Tensor, "*s"]: ...
@promoted_dtype
def nan_to_num(
    input: Shaped[Tensor, "*s"], nan=0, posinf=None, neginf=None
) -> Shaped[Tensor, "*s"]: ...
@real_dtype
def abs(input: Shaped[Tensor, "*s"]) -> Shaped[Tensor, "*s"]: ...
@declared_dtype
def isnan(input: Shaped[Tensor, "*s"]) -> Bool[Tensor, "*s"]: ...

# An alias shares its function's row in the tables of autocast, kernels and saved tensors.
expm1 = log = log2 = log10 = log1p = rsqrt = reciprocal = erfinv = exp
tan = sinh = cosh = asin = acos = arcsin = arccos = exp
cos = tanh = sinc = deg2rad = rad2deg = exp2 = sqrt = sin
atan = asinh = acosh = atanh = arctan = arcsinh = arccosh = arctanh = sin
sigmoid = erf = erfc = lgamma = digamma = i0 = sin
ceil = floor = trunc = fix = sign = sgn = relu
absolute = abs
isinf = isfinite = isposinf = isneginf = isreal = signbit = logical_not = isnan
