"""What half precision does to a call, before the operator's own rule or stub."""

from gradtyped.checker.operators.autocast import cast_arguments
from gradtyped.checker.operators.kernels import LACKING_SOMEWHERE, check_kernel
from gradtyped.checker.operators.naming import operator_name
from gradtyped.checker.operators.op import Op
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Items, Keywords
from gradtyped.checker.values.definitions import Autocast, Function, Mode


def prepared(
    run: Run, path: str | None, arguments: Items, keywords: Keywords
) -> tuple[Items, Keywords]:
    """The arguments as the operator's kernel gets them."""
    name = path and operator_name(path)
    if isinstance(autocast := run.mode.autocast, Autocast):
        arguments, keywords = cast_arguments(Op(run), autocast, name, arguments, keywords)
    if name in LACKING_SOMEWHERE:
        check_kernel(Op(run), name, (*arguments, *keywords.values()))
    return arguments, keywords


def prepared_for_stub(
    run: Run, function: Function, arguments: Items, keywords: Keywords
) -> tuple[Items, Keywords]:
    if function.module.name.startswith("torch."):
        return prepared(run, f"{function.module.name}.{function.name}", arguments, keywords)
    return (
        prepared(run, None, arguments, keywords) if function.dtype_rule else (arguments, keywords)
    )


def in_place(mode: Mode) -> Mode:
    """Autocast leaves in-place operators alone."""
    return mode._replace(autocast=False) if isinstance(mode.autocast, Autocast) else mode
