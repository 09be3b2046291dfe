"""`Layer`: the mix-in that makes one of torch's modules a typed spec."""

import functools
from collections.abc import Callable
from typing import Any

from torch.nn import Module

from gradtyped.model.base import Model, run_constructor
from gradtyped.model.spec import blueprints
from gradtyped.nn.mismatch import explain_mismatch, explaining_mismatch
from gradtyped.runtime import switch
from gradtyped.runtime.shortcut import with_shortcut


class Layer(Model):
    """Mixed into one of torch's modules, it makes that a typed spec.

    >>> import torch
    >>> class Dense(Layer, torch.nn.Linear): ...
    >>> Dense(2, 4).weight
    SpecTensor(shape=(4, 2), dtype=torch.float32, device='cpu')
    """

    _has_default_forward = False

    @classmethod
    def _check_forward(cls, forward: Callable[..., Any]) -> Callable[..., Any]:
        # The built-in layers add only annotations, so torch's own method will do.
        is_built_in = cls.__module__.startswith("gradtyped.nn.")
        if not switch.ENABLED:
            return super(cls, cls).forward if is_built_in else forward
        checked = super()._check_forward(forward)
        if hasattr(cls, "reset_parameters"):
            checked = explaining_mismatch(checked)
        if not is_built_in:
            return checked
        explain = functools.partial(explain_mismatch, forward.__qualname__)
        return with_shortcut(cls, forward, checked, explain)

    @classmethod
    def _wrap_constructor(cls) -> None:
        construct = cls.__init__
        if construct is Module.__init__:
            return
        is_torchs = cls.__module__.startswith("gradtyped.nn.") and "__init__" not in vars(cls)

        @functools.wraps(construct)
        def __init__(self: Model, *args: Any, **kwargs: Any) -> None:
            def run() -> None:
                run_constructor(construct, self, args, kwargs, plain=False)

            if type(self) is cls and is_torchs:
                blueprints.construct(self, args, kwargs, run)
            else:
                run()

        cls.__init__ = __init__  # type: ignore[method-assign, assignment]
