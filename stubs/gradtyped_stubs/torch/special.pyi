from ._pointwise import deg2rad, exp, log, logit, mvlgamma, round

multigammaln = mvlgamma
digamma = psi = entr = erf = erfc = erfcx = exp2 = expit = gammaln = deg2rad
i0 = i0e = i1 = i1e = log_ndtr = ndtr = ndtri = sinc = deg2rad
erfinv = log1p = log
expm1 = exp
