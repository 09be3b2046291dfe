"""torch's type promotion, over sets of possible dtypes."""

import enum
from collections.abc import Iterable
from functools import cache

from gradtyped.types import dtypes
from gradtyped.types.dtypes import ANY, BOOL, FLOAT, INTEGER, DTypes

INT32 = frozenset({"int32"})
INT64 = frozenset({"int64"})
UINT8 = frozenset({"uint8"})
FLOAT32 = frozenset({"float32"})
FLOAT64 = frozenset({"float64"})
HALF = frozenset({"float16", "bfloat16"})
COMPLEX = dtypes.COMPLEX | {"complex32"}
INEXACT = FLOAT | COMPLEX
EXACT = BOOL | INTEGER
REAL = ANY - COMPLEX
INDEX = INT32 | INT64

_REAL_PART = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
_COMPLEX_OF = {real: name for name, real in _REAL_PART.items()} | {"bfloat16": "complex64"}
_SIGNED = ["int8", "int16", "int32", "int64"]
_FLOATS = ["float16", "bfloat16", "float32", "float64"]


class Tier(enum.IntEnum):
    """A lower tier sways the result only if it is of a higher category (bool, int, float...)."""

    NUMBER = 0
    SCALAR_TENSOR = 1
    TENSOR = 2


def promote(operands: Iterable[tuple[DTypes, Tier]]) -> DTypes:
    """`torch.result_type`."""
    tiers: dict[Tier, DTypes] = {}
    for names, tier in operands:
        tiers[tier] = promote_types(tiers[tier], names) if tier in tiers else names
    lowest, *higher = sorted(tiers)
    result = tiers[lowest]
    for tier in higher:
        result = _across_tiers(tiers[tier], result)
    return result


@cache
def promote_types(a: DTypes, b: DTypes) -> DTypes:
    return _defined(_promote_pair(x, y) for x in a for y in b)


def to_float(names: DTypes, default: DTypes) -> DTypes:
    """The result of a true division or a sine: integers become the default float."""
    return names & INEXACT | (default if names & EXACT else frozenset())


def to_real(names: DTypes) -> DTypes:
    return frozenset(_REAL_PART.get(name, name) for name in names)


def to_complex(names: DTypes) -> DTypes:
    return _defined(name if name in COMPLEX else _COMPLEX_OF.get(name) for name in names)


def to_accumulator(names: DTypes) -> DTypes:
    """The result of a sum: integers become int64."""
    return to_float(names, INT64)


def castable(names: DTypes) -> DTypes:
    """With the dtypes that autocast may give in their place."""
    return names | HALF | FLOAT32 if names & (HALF | FLOAT32) else names


def can_cast(source: DTypes, target: DTypes) -> bool:
    """Whether an in-place operation can store some such result in some such tensor."""
    return min(map(_category, source)) <= max(map(_category, target))


def _defined(names: Iterable[str | None]) -> DTypes:
    return frozenset(name for name in names if name is not None) or ANY


def _category(name: str) -> int:
    return 0 if name == "bool" else 1 if name in INTEGER else 2 if name in FLOAT else 3


@cache
def _across_tiers(higher: DTypes, lower: DTypes) -> DTypes:
    return _defined(_pair_across_tiers(x, y) for x in higher for y in lower)


def _pair_across_tiers(higher: str, lower: str) -> str | None:
    if _category(higher) >= _category(lower):
        return higher
    if higher in FLOAT:
        return _COMPLEX_OF.get(higher)
    return lower


def _promote_pair(a: str, b: str) -> str | None:
    if a == b:
        return a
    low, high = sorted((a, b), key=_category)
    if high in COMPLEX and _category(low) >= 2:
        return _COMPLEX_OF.get(_promote_pair(_REAL_PART.get(low, low), _REAL_PART[high]) or "")
    if _category(low) < _category(high):
        return high
    if {a, b} == HALF:
        return "float32"
    if "uint8" in (a, b):
        a, b = ("int16" if name == "uint8" else name for name in (a, b))
    for ladder in _SIGNED, _FLOATS:
        if a in ladder and b in ladder:
            return max(a, b, key=ladder.index)
    return None
