"""What a constructor's open arguments are, going by how the constructor used them."""

from collections.abc import Iterator, Mapping
from copy import copy

from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import ELEMENT, Keywords, Unknown, Value, as_size

# The lengths that are tried for a list of sizes or a number of layers, in this order.
LENGTHS = 3, 4, 5


class Settings:
    def __init__(self) -> None:
        self._ints: Keywords = {}
        self._counts: list[str] = []
        self._lists: dict[str, Unknown] = {}

    def learn(self, run: Run, model: Value, arguments: Mapping[str, Value]) -> bool:
        """Whether any has turned out to be an int, a number of layers or a list."""
        open_ones = {n: v for n, v in arguments.items() if _is_open(v)}
        tensors = registered_tensors(run, model) if open_ones else ()
        used = {s for tensor in tensors for size in plain(tensor.shape) for s in size.symbols}
        for name, value in open_ones.items():
            parts = value.attributes if isinstance(value, Unknown) else {}
            size = as_size(value) if getattr(value, "has_size", True) else None
            symbol = size and size.symbol
            if isinstance(value, Unknown) and _is_a_list(name, value):
                if symbol not in used:  # Otherwise it may be an int too, as a kernel's size may.
                    self._lists[name] = value
            elif symbol in run.seen.counted and symbol not in used:
                self._counts.append(name)
            elif symbol in used and isinstance(value, Unknown) and not parts:
                self._ints[name] = size
        return self.are_worth_refining

    @property
    def are_worth_refining(self) -> bool:
        return bool(self._ints or self._counts or self._lists)

    def guesses(self) -> Iterator[Keywords]:
        lengths = LENGTHS if self._lists or self._counts else LENGTHS[:1]
        least = self._least_length()
        return map(self._of_length, dict.fromkeys(max(n, least) for n in lengths))

    def as_pairs(self) -> Keywords | None:
        """None if that would only repeat one of the `guesses`."""
        is_new = (self._lists or self._counts) and self._least_length() <= 2
        return self._of_length(2) if is_new else None

    def _least_length(self) -> int:
        indices = (k for v in self._lists.values() for k in v.attributes if isinstance(k, int))
        return max((max(index + 1, -index) for index in indices), default=0)

    def _of_length(self, length: int) -> Keywords:
        """A tuple stands for a list."""
        lists = {
            name: tuple(_element(value, index, owner) for index in range(length))
            for name, value in self._lists.items()
            for owner in [copy(value.owner)]
        }
        return self._ints | dict.fromkeys(self._counts, length) | lists


def _is_open(value: Value) -> bool:
    if isinstance(value, Dim):
        return value.symbol is not None
    return type(value) is Unknown and value.is_setting


def _is_a_list(name: str, value: Unknown) -> bool:
    """One that is only indexed may be a pair or an image's shape, whose sides are often equal."""
    indices = {key for key in value.attributes if isinstance(key, int)}
    if others := value.attributes.keys() - indices:
        return others <= {ELEMENT, "__iter__", "__len__"}
    return len(indices) > 2 and not name.endswith(("size", "shape", "resolution"))


def _element(sequence: Unknown, index: int, owner: object) -> Value:
    element = sequence.like()
    # A convention may tie an element to another parameter, but hardly to its neighbour.
    element.owner = owner
    element.name = f"{sequence.name}[{index}]"
    declared = sequence.attributes.get(ELEMENT)
    return element.as_size() if declared is not None and declared.type is int else element
