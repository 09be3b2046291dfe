"""The checker's picture of a NumPy array."""

from collections.abc import Callable
from typing import Any

from gradtyped.checker.sizes.shapes import Shape, plain, unknown_shape
from gradtyped.checker.values.core import Items, Unknown, Value
from gradtyped.checker.values.tensors import DEFAULT_DEVICE, Tensor, Traits
from gradtyped.types.dtypes import ANY, DTypes

# The parts under which the heap records that an array has been changed in place.
RESIZED, WRITTEN = "[resized]", "[written]"
# The dtypes of a text file's column. An array that may have any of them may also hold text.
CELLS = frozenset({"bool", "int64", "float64"})


class Array(Unknown):
    """An array, or with rank 0 one of NumPy's scalars. It is unknown to all but its own rules.

    With any dtype at all, it may hold objects. A short vector may know its `elements`, and a
    float64 scalar its one.
    """

    __slots__ = ("_elements", "tensor")

    def __init__(self, shape: Shape | None, dtype: DTypes, elements: Items | None = None) -> None:
        super().__init__(type=float if shape == () and dtype == {"float64"} else None)
        self.tensor = Tensor(shape, dtype, Traits(DEFAULT_DEVICE, "strided", False))
        self._elements = elements

    @property
    def shape(self) -> Shape:
        return unknown_shape() if RESIZED in self.attributes else self.tensor.shape

    @property
    def dtype(self) -> DTypes:
        return self.tensor.dtype

    @property
    def elements(self) -> Items | None:
        has_changed = self.lasting or WRITTEN in self.attributes or RESIZED in self.attributes
        return None if has_changed or self.is_scalar else self._elements

    @property
    def is_scalar(self) -> bool:
        return self.shape == ()

    @property
    def is_surely_an_array(self) -> bool:
        """Otherwise it may be a scalar, or an object that was taken from an array."""
        shape = self.shape
        return bool(plain(shape)) and (self.dtype != ANY or shape == plain(shape))

    def like(self, derived: Callable[[Any], Any] | None = None) -> Unknown:
        same = derived or (lambda part: part)
        return Array(
            same(self.shape), self.dtype, same(self._elements if self.is_scalar else self.elements)
        )

    def __repr__(self) -> str:
        return repr(self.tensor.with_shape(self.shape)).replace("[Tensor", "[ndarray")


def as_number(value: Value) -> Value:
    """A float64 scalar as the Python float that it also is, which says less of its dtype."""
    if not (isinstance(value, Array) and value.type is float):
        return value
    return (
        value._elements[0]
        if value._elements
        else value.attributes.setdefault(float, Unknown(type=float))
    )
