"""What can go wrong between a spec and a model."""


class SpecError(ValueError):
    """A spec that does not say what model to build."""


class UninitializedError(RuntimeError):
    """A spec was used where a model with values is needed."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        super().__init__(
            f"{problem}: initialise it first, with `model = gt.initialize(spec, seed)` or "
            "`model = gt.load(spec, path)`, and use the model that is returned. "
            "For a model that has its weights at once, subclass torch.nn.Module instead of "
            "gt.Model, and put @gt.checked on its forward"
        )

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.problem,)


class CheckpointError(ValueError):
    """A checkpoint that cannot be read or written, or does not fit the spec."""


class PartialLoadWarning(UserWarning):
    """The report of a partial load: the keys that were not loaded, and those left over."""

    def __init__(
        self, message: str, initialized: tuple[str, ...] = (), unused: tuple[str, ...] = ()
    ) -> None:
        super().__init__(message)
        self.initialized = initialized
        self.unused = unused
