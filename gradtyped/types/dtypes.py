"""Sets of torch dtypes by name, and the jaxtyping class that stands for each set."""

from typing import TypeAlias

DTypes: TypeAlias = frozenset[str]


def _names(text: str) -> DTypes:
    return frozenset(text.split())


BOOL = _names("bool")
UNSIGNED = _names("uint2 uint4 uint8 uint16 uint32 uint64")
SIGNED = _names("int2 int4 int8 int16 int32 int64")
INTEGER = UNSIGNED | SIGNED
FLOAT = _names(
    "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz bfloat16 float16 float32 float64"
)
COMPLEX = _names("complex64 complex128")
# jaxtyping's Complex leaves out complex32, which torch can still make.
ANY = BOOL | INTEGER | FLOAT | COMPLEX | {"complex32"}

BY_CLASS_NAME: dict[str, DTypes] = {
    "Shaped": ANY,
    "Num": INTEGER | FLOAT | COMPLEX,
    "Real": INTEGER | FLOAT,
    "Inexact": FLOAT | COMPLEX,
    "Integer": INTEGER,
    "Float": FLOAT,
    "Complex": COMPLEX,
    "Int": SIGNED,
    "UInt": UNSIGNED,
    "Bool": BOOL,
    "BFloat16": _names("bfloat16"),
    **{f"UInt{name[4:]}": _names(name) for name in UNSIGNED},
    **{name.replace("_", "").capitalize(): _names(name) for name in SIGNED | COMPLEX},
    **{name.replace("_", "").capitalize(): _names(name) for name in FLOAT - {"bfloat16"}},
}
