"""Lower bounds of symbolic sizes."""

import math

from gradtyped.checker.sizes.dims import Atom, Compound, Dim, Symbol, product


def lower_bound(dim: Dim, *, typical: bool) -> int | None:
    """A value that the size never goes below, or None if none is found.

    `typical` takes every symbol at its minimum in real use, so named sizes are at least 1.
    Otherwise only what always holds counts, which is what deciding a branch needs.
    """
    if dim.constant is not None:
        return dim.constant
    one, other = _by_atoms(dim, typical), _by_relaxing_a_division(dim, typical)
    return other if one is None else one if other is None else max(one, other)


def at_least(dim: Dim, bound: int, *, typical: bool = True) -> bool:
    found = lower_bound(dim, typical=typical)
    return found is not None and found >= bound


def _by_atoms(dim: Dim, typical: bool) -> int | None:
    """Write each atom as its bound plus a natural number: no term may then be negative."""
    bounds: dict[Atom, int] = {}
    for atom in dim.atoms:
        if (bound := _atom_bound(atom, typical)) is None:
            return None
        bounds[atom] = bound
    # Two cases need no expansion, since shifting adds only to terms of a lower degree.
    degree = max(map(len, dim.terms))
    negative = [len(monomial) for monomial, k in dim.terms.items() if k < 0 and monomial]
    if degree in negative:
        return None
    if not negative and (degree == 1 or min(bounds.values()) >= 0):
        return sum([k * math.prod(map(bounds.__getitem__, m)) for m, k in dim.terms.items()])
    shifted = {atom: Dim({(atom,): 1}) + bound for atom, bound in bounds.items()}
    terms = (product(shifted[atom] for atom in monomial) * k for monomial, k in dim.terms.items())
    total = sum(terms, Dim.of(0))
    if any(k < 0 for monomial, k in total.terms.items() if monomial) or total.symbols - dim.symbols:
        return None
    return total.terms.get((), 0)


def _by_relaxing_a_division(dim: Dim, typical: bool) -> int | None:
    for monomial, factor in dim.terms.items():
        match monomial:
            case (Compound(operator="//", right=Dim(constant=int(divisor))) as atom,):
                slack = divisor - 1 if factor > 0 else 0
                scaled = (dim - Dim({monomial: factor})) * divisor + (atom.left - slack) * factor
                bound = lower_bound(scaled, typical=typical)
                return None if bound is None else -(-bound // divisor)
    return None


def _atom_bound(atom: Atom, typical: bool) -> int | None:
    if isinstance(atom, Symbol):
        if typical:
            return atom.minimum
        return 0 if atom.is_size else None
    assert isinstance(atom, Compound)
    if typical not in atom.bounds:  # Divisions nest, and each level asks twice.
        atom.bounds[typical] = _compound_bound(atom, typical)
    return atom.bounds[typical]


def _compound_bound(atom: Compound, typical: bool) -> int | None:
    left, right = (lower_bound(side, typical=typical) for side in (atom.left, atom.right))
    if atom.operator == "max":
        return max((bound for bound in (left, right) if bound is not None), default=None)
    if left is None or right is None:
        return None
    if atom.operator == "min":
        return min(left, right)
    if atom.right.constant is not None:
        return left // right
    return 0 if left >= 0 and right >= 0 else None
