"""The outline of an annotation: which arrays a value holds, and in what containers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from gradtyped.checker.insight.signatures.seen import Seen, SeenArray, SeenGroup
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, unknown_shape
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import Choice, Record, Value, is_exact
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import ANY, DTypes


@dataclass(eq=False)
class ArrayForm:
    """`seen` pairs the number of a recorded call with a shape that the array had in it."""

    dtypes: DTypes = ANY
    is_numpy: bool = False
    seen: list[tuple[int, tuple[int, ...]]] = field(default_factory=list)
    # What the checker finds, and then the words of the dim string.
    shape: Shape = field(default_factory=unknown_shape)
    words: list[str] = field(default_factory=lambda: ["..."])

    @property
    def ranks(self) -> set[int]:
        return {len(shape) for _, shape in self.seen}

    @property
    def is_telling(self) -> bool:
        """Whether it has more axes with a name or a number than without, or no axis at all."""
        return 2 * sum(word in ("_", "...") for word in self.words) < max(len(self.words), 1)


class Group(NamedTuple):
    """A "tuple" has a part for each item. "optional", "list", "tuples" and "dict" have one."""

    kind: str
    parts: tuple["Form", ...]


# A string is the name of a type that holds no array.
Form: TypeAlias = ArrayForm | Group | str
ANYTHING = "Any"
MANY = ("list", "tuples", "dict")


def arrays_in(form: Form, *, skipping: Sequence[str] = ()) -> Iterator[ArrayForm]:
    if isinstance(form, ArrayForm):
        yield form
    elif isinstance(form, Group) and form.kind not in skipping:
        for part in form.parts:
            yield from arrays_in(part, skipping=skipping)


def optional(form: Form) -> Form:
    is_already = form in (ANYTHING, "None") or (isinstance(form, Group) and form.kind == "optional")
    return form if is_already else Group("optional", (form,))


def required(form: Form) -> Form:
    return form.parts[0] if isinstance(form, Group) and form.kind == "optional" else form


def of_seen(values: Sequence[tuple[int, Seen]], lengths: set[int]) -> Form:
    """What covers all the values. `lengths` are those of the tuples that the code writes out."""
    given = [(call, value) for call, value in values if value is not None]
    if len(given) < len(values):
        return optional(of_seen(given, lengths)) if given else "None"
    arrays = [(call, value) for call, value in given if isinstance(value, SeenArray)]
    groups = [(call, value) for call, value in given if isinstance(value, SeenGroup)]
    if len(arrays) == len(given) and len({array.is_numpy for _, array in arrays}) == 1:
        dtypes = frozenset(array.dtype for _, array in arrays)
        seen = [(call, array.shape) for call, array in arrays]
        return ArrayForm(dtypes if dtypes <= ANY else ANY, arrays[0][1].is_numpy, seen)
    if len(groups) == len(given) and len({group.kind for _, group in groups}) == 1:
        return _of_groups(groups, lengths)
    kinds = {"int" if isinstance(value, int) else value for _, value in given}
    kind = "float" if kinds == {"int", "float"} else kinds.pop() if len(kinds) == 1 else None
    return kind if isinstance(kind, str) else ANYTHING


def _of_groups(groups: Sequence[tuple[int, SeenGroup]], lengths: set[int]) -> Form:
    kind, sizes = groups[0][1].kind, {len(group.parts) for _, group in groups}
    element = of_seen([(call, part) for call, group in groups for part in group.parts], lengths)
    is_uniform = any(arrays_in(element)) and all(len(a.ranks) == 1 for a in arrays_in(element))
    # A tuple with an item for each layer has another length in another model.
    if kind == "tuple" and len(sizes) == 1 and (sizes <= lengths or not is_uniform):
        columns = ([(call, group.parts[i]) for call, group in groups] for i in range(*sizes))
        # Another run may well fill an item that was always None.
        parts = (of_seen(column, lengths) for column in columns)
        return Group(kind, tuple(ANYTHING if part == "None" else part for part in parts))
    return Group("tuples" if kind == "tuple" else kind, (element,)) if is_uniform else ANYTHING


def of_value(value: Value) -> Form:
    """What the checker has proved of a result."""
    if isinstance(value, Tensor):
        return ArrayForm(value.dtype)
    if isinstance(value, Choice) and (only := besides_none(value)) is not value:
        return optional(of_value(only))
    if isinstance(value, tuple) and is_exact(value) and not isinstance(value, Record):
        return Group("tuple", tuple(map(of_value, value)))
    return "int" if type(value) in (int, Dim) else ANYTHING


def besides_none(value: Value) -> Value:
    options = [o for o in value.options if o is not None] if isinstance(value, Choice) else ()
    return options[0] if len(options) == 1 else value


def shape_of(value: Value) -> Shape | None:
    return value.shape if isinstance(value, Tensor | Array) else None
