from gradtyped_stubs import float_dtype
from torch import Tensor

from gradtyped import NoGrad, Shaped

from ._pointwise import logit, mvlgamma, round, sin

@float_dtype
def airy_ai(x: Shaped[Tensor, "*s"]) -> Shaped[Tensor, "*s", NoGrad]: ...

multigammaln = mvlgamma
digamma = psi = entr = erf = erfc = erfcx = erfinv = exp2 = expit = expm1 = gammaln = sin
i0 = i0e = i1 = i1e = log1p = log_ndtr = ndtr = ndtri = sinc = sin
bessel_j0 = bessel_j1 = bessel_y0 = bessel_y1 = spherical_bessel_j0 = airy_ai
modified_bessel_i0 = modified_bessel_i1 = modified_bessel_k0 = modified_bessel_k1 = airy_ai
scaled_modified_bessel_k0 = scaled_modified_bessel_k1 = airy_ai
