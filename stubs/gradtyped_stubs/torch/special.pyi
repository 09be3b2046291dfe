from ._pointwise import exp, logit, mvlgamma, round, sin

multigammaln = mvlgamma
digamma = psi = entr = erf = erfc = erfcx = exp2 = expit = gammaln = sin
i0 = i0e = i1 = i1e = log_ndtr = ndtr = ndtri = sinc = sin
erfinv = expm1 = log1p = exp
