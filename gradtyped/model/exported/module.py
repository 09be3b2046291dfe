"""`gt.load_module`: a `torch.export` archive or a TorchScript file behind a checked signature."""

import functools
import inspect
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Generic, ParamSpec, Self, TypeVar

import torch
from torch.nn import Module
from torch.utils._pytree import KeyPath

from gradtyped.model.base import Model
from gradtyped.model.checkpoint.reading import names_in_archive
from gradtyped.model.errors import CheckpointError
from gradtyped.model.exported import inputs
from gradtyped.model.exported.mode import traced_mode
from gradtyped.model.spec.building import for_real
from gradtyped.runtime.scope import signature_of

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)
R = TypeVar("R")

_LEVEL = "program."


class Exported(Model, Generic[P, R_co]):
    """A loaded program. Its state dict has the keys of the module that it was made from."""

    def __init__(self, program: Module, keep_mode: bool) -> None:
        super().__init__()
        self.program = program
        mode = traced_mode(program)
        self.training = program.training if mode is None else mode.training
        self._only_mode = None if keep_mode else mode
        self._register_state_dict_hook(_without_level)  # type: ignore[no-untyped-call]
        self._register_load_state_dict_pre_hook(_with_level)  # type: ignore[no-untyped-call]

    if TYPE_CHECKING:

        def forward(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def train(self, mode: bool = True) -> Self:
        """Any mode will do for a graph that computes the same in both."""
        if self._only_mode is not None and mode != self._only_mode.training:
            has, wanted = ("eval", "training") if mode else ("training", "eval")
            raise RuntimeError(
                f"this program's {self._only_mode.operator} is fixed as in {has} mode, so it "
                f"cannot be put in {wanted} mode: export the module in that mode, or pass "
                "keep_mode=True to gt.load_module to run it as it is in both"
            )
        if isinstance(self.program, torch.jit.ScriptModule):
            return super().train(mode)
        self.training = mode
        return self


def load_module(
    path: str | os.PathLike[str], signature: Callable[P, R], *, keep_mode: bool = False
) -> Exported[P, R]:
    """Open a `torch.export` archive or a TorchScript file. **These can run code: trust the file.**

    `signature` is an annotated function whose body is never run. Each call of the model is checked
    against it. Keyword-only parameters reach the program by name, and the others by position.

    A traced graph has its dropout and batch normalisation in one mode, and refuses the other.
    With `keep_mode=True` it accepts `.train()` and `.eval()`, and they change nothing.
    """
    if not inspect.isfunction(signature):
        raise TypeError(f"signature must be an annotated function, not {type(signature).__name__}")
    declared = signature_of(signature)
    try:
        with Path(path).expanduser().open("rb") as file, for_real():
            program, absent = _open(file, declared)
    except CheckpointError as error:
        raise CheckpointError(f"{os.fspath(path)}: {error}") from error.__cause__

    @functools.wraps(signature)
    def forward(self: Exported[P, R], /, *args: Any, **kwargs: Any) -> Any:
        bound = declared.bind(*args, **kwargs)
        bound.apply_defaults()
        inputs.require_none(absent, bound.args, bound.kwargs)
        return self.program(*bound.args, **bound.kwargs)

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    method = declared.replace(parameters=[own, *declared.parameters.values()])
    vars(forward)["__signature__"] = method
    # A class of its own gives a Stack the names of the side inputs, as any other layer does.
    model: Exported[P, R] = type("Exported", (Exported,), {"forward": forward})(program, keep_mode)
    return model


def _open(file: BinaryIO, declared: inspect.Signature) -> tuple[Module, list[KeyPath]]:
    """The program, and the inputs that were None when it was exported."""
    try:
        names = names_in_archive(file)
    except zipfile.BadZipFile:
        names = set()
    file.seek(0)
    is_script = "constants.pkl" in names
    if not is_script and "archive_format" not in names:
        raise CheckpointError(
            "not a torch.export archive or a TorchScript file, or a truncated one: "
            "for weights alone, use gt.load"
        )
    try:
        loaded: Any = torch.jit.load(file) if is_script else torch.export.load(file)  # type: ignore[no-untyped-call]
    except MemoryError:
        raise
    except Exception as error:
        raise CheckpointError(f"torch cannot open it: {error}") from error
    if is_script:
        inputs.require_same_inputs(declared, inputs.script_inputs(loaded))
        return loaded, []
    inputs.require_same_inputs(declared, inputs.export_inputs(loaded))
    return loaded.module(), inputs.absent_inputs(loaded)


def _without_level(module: Module, state: dict[str, Any], prefix: str, *_: object) -> None:
    _move_keys(state, prefix + _LEVEL, prefix)


def _with_level(state: dict[str, Any], prefix: str, *_: object) -> None:
    _move_keys(state, prefix, prefix + _LEVEL)


def _move_keys(state: dict[str, Any], old: str, new: str) -> None:
    keys = [key for key in state if key.startswith(old)]
    state.update({new + key.removeprefix(old): state.pop(key) for key in keys})
