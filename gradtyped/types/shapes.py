"""Dim strings, in jaxtyping's syntax."""

from dataclasses import dataclass
from functools import lru_cache

from gradtyped.types.errors import AnnotationError
from gradtyped.types.expressions import Expression, Name, parse_expression


@dataclass(frozen=True)
class Axis:
    """One word of a dim string.

    `size` is None for `_` and `...`. A variadic axis has a `Name` or None. An axis that is a
    lone `Argument` stands for several axes when the argument is a tuple.
    """

    text: str
    size: Expression | None
    variadic: bool = False
    broadcast: bool = False


@lru_cache(maxsize=4096)
def parse_shape(text: str) -> tuple[Axis, ...]:
    """Parse a dim string, or raise `AnnotationError` with a hint.

    >>> [axis.size for axis in parse_shape("*batch rgb=3 _")]
    [Name(name='batch'), 3, None]
    """
    axes = tuple(_parse_axis(word) for word in text.split())
    variadics = [axis.text for axis in axes if axis.variadic]
    if len(variadics) > 1:
        raise AnnotationError(
            f"{' and '.join(variadics)} each stand for any number of dims: a shape can have only "
            "one such part, so name the other dims one by one"
        )
    return axes


def _parse_axis(word: str) -> Axis:
    if "," in word and "(" not in word:
        raise AnnotationError(f"{word!r} has a comma: separate dims with spaces")
    if word == "...":
        return Axis(word, None, variadic=True)
    if "..." in word:
        raise AnnotationError(f"'...' must stand alone, not in {word!r}: a named run is *name")
    if word.endswith("#"):
        raise AnnotationError(f"write '#' before the name, not after it in {word!r}")

    prefixes, body = _split_prefixes(word)
    variadic, broadcast, anonymous = "*" in prefixes, "#" in prefixes, "_" in prefixes
    if anonymous and broadcast:
        raise AnnotationError(f"{word!r} is anonymous, so '#' adds nothing: remove one of them")
    if not body or body.isidentifier():
        return Axis(word, None if anonymous else Name(body), variadic, broadcast)
    if variadic or anonymous:
        prefix = "*" if variadic else "_"
        raise AnnotationError(f"{prefix!r} goes before a name, not before {body!r}")
    if body.startswith("-") and body[1:].isdecimal():
        raise AnnotationError(f"a size cannot be {body}: write _ for a dim of any size")
    return Axis(word, parse_expression(body), broadcast=broadcast)


def _split_prefixes(word: str) -> tuple[str, str]:
    """Split off the modifiers, and drop a label such as the `rows=` of `rows=3`."""
    prefixes, body = "", word
    while body:
        if body[0] in "#*_?":
            if body[0] in prefixes:
                raise AnnotationError(f"{word!r} has {body[0]!r} twice: write it once")
            prefixes, body = prefixes + body[0], body[1:]
        elif body.count("=") == 1:
            body = body.partition("=")[2]
        else:
            break
    return prefixes, body
