from gradtyped_stubs.nn import spread

def _ntuple(n, name="parse"):
    return lambda x: spread(x, n)

_single = _ntuple(1)
_pair = _ntuple(2)
_triple = _ntuple(3)
_quadruple = _ntuple(4)
