"""Annotations, as far as they matter to tensors and sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gradtyped.types.expressions import Apply, Argument, Expression
from gradtyped.types.tensor_type import TensorType

if TYPE_CHECKING:
    from gradtyped.checker.values.definitions import Class


class Hint:
    """An annotation. The base class says nothing, as `Any` does."""

    parts: tuple[Hint, ...] = ()
    has_tensor = has_shape = False

    @property
    def spliced_names(self) -> set[str]:
        """The arguments in braces that are an axis of its dim strings, or a factor of one."""
        return {name for part in self.parts for name in part.spliced_names}


ANY_HINT = Hint()


class TensorHint(Hint):
    """`array` is a class that is annotated like a tensor without being one."""

    def __init__(self, type: TensorType, array: Class | None = None) -> None:
        self.type = type
        self.array = array
        self.has_tensor, self.has_shape = True, type.shape_text != "..."

    @property
    def spliced_names(self) -> set[str]:
        sizes = (factor for axis in self.type.axes for factor in _factors(axis.size))
        return {size.name for size in sizes if isinstance(size, Argument) and not size.path}


class NumpyHint(Hint):
    """`Float[np.ndarray, "n d"]`."""

    def __init__(self, type: TensorType) -> None:
        self.type = type
        self.has_tensor = True


def _factors(size: Expression | None) -> list[Expression | None]:
    if isinstance(size, Apply) and size.operator == "*":
        return [factor for operand in size.operands for factor in _factors(operand)]
    return [size]


class LiteralHint(Hint):
    def __init__(self, values: tuple[object, ...]) -> None:
        self.values = values


class OutsideHint(Hint):
    """A class whose source is not read. It says nothing, but `isinstance` can name it."""

    def __init__(self, path: str) -> None:
        self.path = path


class BuiltinHint(Hint):
    """`int`, `float`, `bool`, `str` or `None`."""

    def __init__(self, type: type) -> None:
        self.type = type


class ClassHint(Hint):
    def __init__(self, cls: Class) -> None:
        self.cls = cls


class CompoundHint(Hint):
    def __init__(self, *parts: Hint) -> None:
        self.parts = parts
        self.has_tensor = any(part.has_tensor for part in parts)
        self.has_shape = any(part.has_shape for part in parts)


class UnionHint(CompoundHint):
    pass


class TupleHint(CompoundHint):
    """A tuple with one hint for each position."""


class SequenceHint(CompoundHint):
    """A list, a sequence or a tuple of any length, with one hint for all its elements."""


class MappingHint(CompoundHint):
    """A mapping, with one hint for all its values."""
