"""A use: a way to build a model, and a call of it on a device and in a precision."""

import re
import shlex
from typing import NamedTuple

# Stands in a use for an argument that could not be written down.
HOLE = "..."
_STRING_OR_HOLE = re.compile(r"""((['"])(?:\\.|.)*?\2)|\.\.\.""")
PRECISIONS = ("float16", "bfloat16", "autocast")
DEVICES = ("cpu", "cuda")


class Use(NamedTuple):
    """Plain data, whose texts are Python expressions among the names of `module`.

    `build` makes the model or names the function. A script has none, and its `arguments` are its
    options. The tensors in `arguments` are already on the device and in the precision.
    """

    module: str
    build: str
    method: str = ""
    arguments: tuple[str, ...] = ()
    device: str = "cpu"
    precision: str = "float32"
    # The calls on the model before it is used, such as ".cuda().eval()".
    set_up: str = ""
    # The modules that the texts name by their full paths.
    imports: tuple[str, ...] = ()
    # The definition whose annotation it breaks, as "module:Class.method". Only a runtime check
    # holds it to that.
    breaks: str = ""
    # What is then done with the result, such as ".sum().backward()".
    sequel: str = ""
    is_large: bool = False
    # The code itself asks for a GPU, wherever the use is.
    meets_a_gpu: bool = False

    @property
    def expression(self) -> str:
        """As an entry."""
        callee = f"{self.build}{self.set_up}{'.' * bool(self.method)}{self.method}"
        if self.precision == "autocast":
            callee = f'torch.autocast("{self.device}", torch.bfloat16)({callee})'
        return f"{callee}({', '.join(self.arguments)}){self.sequel}"

    @property
    def is_complete(self) -> bool:
        return self.with_holes_as("") == self.expression

    def with_holes_as(self, text: str) -> str:
        return _STRING_OR_HOLE.sub(lambda found: found[1] or text, self.expression)

    def __str__(self) -> str:
        if self.build:
            return self.expression
        return shlex.join(["python", f"{self.module.rpartition('.')[2]}.py", *self.arguments])


class Targets(NamedTuple):
    """Where the project means its code to run. Without `precisions`, each file says for itself."""

    devices: tuple[str, ...] = DEVICES
    precisions: tuple[str, ...] | None = None
