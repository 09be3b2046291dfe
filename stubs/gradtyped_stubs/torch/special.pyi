from ._pointwise import logit, mvlgamma, round, sin

multigammaln = mvlgamma
digamma = psi = entr = erf = erfc = erfcx = erfinv = exp2 = expit = expm1 = gammaln = sin
i0 = i0e = i1 = i1e = log1p = log_ndtr = ndtr = ndtri = sinc = sin
