"""Size expressions such as `2*d` and `{self.width}+1`. They are parsed, never evaluated."""

import ast
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from gradtyped.types.errors import AnnotationError

MAX_LENGTH = 200


@dataclass(frozen=True)
class Name:
    """A dim that the signature binds."""

    name: str


@dataclass(frozen=True)
class Argument:
    """A value read from an argument: `{self.dims[0]}` has the path `("dims", 0)`."""

    name: str
    path: tuple[str | int, ...] = ()


@dataclass(frozen=True)
class Apply:
    """One of `+ - * / // % ** min max len`, applied to operands."""

    operator: str
    operands: tuple["Expression", ...]


Expression: TypeAlias = int | Name | Argument | Apply

_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}
_WORD = re.compile(r"[^\W\d]\w*")
_KEYWORD_SUFFIX = "__keyword"


def parse_expression(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise AnnotationError(f"a dim is longer than {MAX_LENGTH} characters")
    # `in` and `lambda` are fine names for dims, but Python's parser refuses them.
    source = _WORD.sub(lambda word: word[0] + _KEYWORD_SUFFIX * keyword.iskeyword(word[0]), text)
    try:
        return _convert(ast.parse(source, mode="eval").body, in_braces=False)
    except (SyntaxError, ValueError):
        raise AnnotationError(
            f"{text!r} is not a dim: write a name, a size, or an expression without spaces "
            "such as 2*d, t+1 or {self.width}"
        ) from None


def leaves(expression: Expression) -> Iterator[Name | Argument]:
    """The dims and arguments that an expression reads."""
    if isinstance(expression, Apply):
        for operand in expression.operands:
            yield from leaves(operand)
    elif not isinstance(expression, int):
        yield expression


def _convert(node: ast.expr, in_braces: bool) -> Expression:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.Name(id=name) if not in_braces:
            return Name(name.removesuffix(_KEYWORD_SUFFIX))
        case ast.Set(elts=[inner]) if not in_braces:
            return _convert(inner, in_braces=True)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            operands = _convert(left, in_braces), _convert(right, in_braces)
            return Apply(_OPERATORS[type(op)], operands)
        case ast.UnaryOp(ast.USub(), operand):
            return Apply("-", (0, _convert(operand, in_braces)))
        case ast.Call(ast.Name(id="min" | "max" as name), [_, _, *_] as args, []):
            return Apply(name, tuple(_convert(arg, in_braces) for arg in args))
        case ast.Call(ast.Name(id="len"), [arg], []) if in_braces:
            return Apply("len", (_argument(arg),))
        case _ if in_braces:
            return _argument(node)
    raise ValueError


def _argument(node: ast.expr) -> Argument:
    step: str | int
    match node:
        case ast.Name(id=name):
            return Argument(name)
        case ast.Attribute(owner, attribute):
            step = attribute
        case ast.Subscript(owner, ast.Constant(value=int(index))):
            step = index
        case ast.Subscript(owner, ast.UnaryOp(ast.USub(), ast.Constant(value=int(index)))):
            step = -index
        case _:
            raise ValueError
    base = _argument(owner)
    return Argument(base.name, (*base.path, step))
