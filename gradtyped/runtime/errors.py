"""What the runtime checks raise and warn about."""


class TensorTypeError(TypeError):
    """A value does not fit its annotation."""


class UncheckedAnnotationWarning(UserWarning):
    """An annotation makes sense to a static checker only, so its value goes unchecked."""
