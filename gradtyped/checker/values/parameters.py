"""A module's parameters, which are not told apart since a stub declares only some of them."""

from gradtyped.checker.values.core import Items, Repeat, Unknown, Value
from gradtyped.checker.values.tensors import Device

_A_PARAMETER = object()


class Parameters(Unknown):
    """What `parameters()` gives for the module `source`, or `named_parameters()` if `named`."""

    __slots__ = ("named",)

    def __init__(self, module: Value, *, named: bool, place: Device | None) -> None:
        super().__init__(source=module, place=place)
        self.named = named

    @property
    def items(self) -> Items:
        parameter = Unknown(source=self.source, place=self.place)
        parameter.owner = _A_PARAMETER
        item = (Unknown(type=str), parameter) if self.named else parameter
        return (Repeat((item,), optional=True),)


def is_a_parameter(value: Value) -> bool:
    """Whether it is each of the parameters of its `source` in turn."""
    return type(value) is Unknown and value.owner is _A_PARAMETER
