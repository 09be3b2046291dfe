"""A state dict, as far as its keys and shapes are known."""

from gradtyped.checker.sizes.shapes import Shape
from gradtyped.checker.values.core import Unknown, Value

_WEIGHTS = "[weights]"


class Weights(Unknown):
    """`shapes` need not be all of them. There may be other keys under those that are `open`.

    A key that is `needed` is there, itself or as the start of others.
    """

    __slots__ = ("needed", "open", "shapes")

    def __init__(self) -> None:
        super().__init__()
        self.shapes: dict[str, Shape] = {}
        self.open: set[str] = set()
        self.needed: set[str] = set()

    def may_have(self, key: str) -> bool:
        known = (*self.shapes, *self.open, *self.needed)
        return any(_is_under(other, key) for other in known) or any(
            _is_under(key, other) for other in self.open
        )

    def as_state_dict(self) -> Unknown:
        """They are a part of the value, so code that may change it makes them unknown."""
        value = Unknown()
        value.attributes[_WEIGHTS] = self
        return value


def weights_in(value: Value) -> Weights | None:
    found = value.attributes.get(_WEIGHTS) if isinstance(value, Unknown) else None
    return found if isinstance(found, Weights) else None


def _is_under(key: str, prefix: str) -> bool:
    return not prefix or key == prefix or key.startswith(f"{prefix}.")
