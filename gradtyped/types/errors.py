"""The error for an annotation that cannot mean anything."""


class AnnotationError(ValueError):
    """A malformed tensor annotation. The message names the mistake and the fix."""
