"""Functions, classes and scopes: the values that `def` and `class` make."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from gradtyped.checker.sizes.dims import next_serial
from gradtyped.checker.source.bindings import Bindings
from gradtyped.checker.source.effects import Effects, after_construction, by_method
from gradtyped.checker.source.syntax import Syntax
from gradtyped.checker.values.core import Items, Keywords, Value
from gradtyped.checker.values.stores import Variables
from gradtyped.types.dtypes import DTypes

if TYPE_CHECKING:
    from gradtyped.checker.source.module import Module
    from gradtyped.checker.state.recordings import Recording
    from gradtyped.checker.values.hints import Hint

FunctionNode: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Scope:
    """Local variables. A name that no scope holds belongs to `owner`'s body, or to the module."""

    __slots__ = (
        "captured",
        "is_comprehension",
        "module",
        "outer_names",
        "owner",
        "parent",
        "variables",
    )

    def __init__(self, module: Module, parent: Scope | None = None, owner: Class | None = None):
        self.module = module
        self.parent = parent
        self.owner = owner
        self.variables = Variables()
        self.variables.born = next_serial()
        self.outer_names: frozenset[str] = frozenset()
        self.captured = False
        self.is_comprehension = False

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent


class Function:
    """`closure` holds its free variables, and `home` is where its signature is evaluated."""

    def __init__(self, node: FunctionNode, home: Scope) -> None:
        self.node = node
        self.home = home
        self.module = home.module
        self.owner = home.owner
        self.closure = home.parent if home.owner else home
        self.defaults: Keywords = {}
        # The keywords that a decorator hands on under another name.
        self.renamed: dict[str, str] = {}
        self.hints: dict[str, Hint] | None = None
        # Set on a stub that is a torch operator: how its result's dtype follows from its inputs.
        self.dtype_rule: str | None = None
        # Whether it outlives the check in which it was made, as a module's functions do.
        self.lasting = True
        self.makes_tensors: bool | None = None
        for scope in home.chain():
            scope.captured = True

    @cached_property
    def name(self) -> str:
        name = getattr(self.node, "name", "lambda")
        return f"{self.owner.name}.{name}" if self.owner else name

    @cached_property
    def syntax(self) -> Syntax:
        return self.module.index.of(self.node)

    @cached_property
    def positional(self) -> list[str]:
        return [arg.arg for arg in (*self.node.args.posonlyargs, *self.node.args.args)]

    @cached_property
    def parameters(self) -> list[ast.arg]:
        args = self.node.args
        every = *args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg
        return [arg for arg in every if arg is not None]

    @cached_property
    def keyword_names(self) -> frozenset[str]:
        return frozenset(arg.arg for arg in (*self.node.args.args, *self.node.args.kwonlyargs))

    @cached_property
    def is_forward(self) -> bool:
        return self.name.endswith(".forward")

    @cached_property
    def is_constructor(self) -> bool:
        return self.name.endswith(".__init__")

    @property
    def converted_to_float(self) -> list[str]:
        """The parameters for which TorchScript turns an int into a float."""
        if not any(getattr(node, "attr", "") == "script" for node in self.decorators):
            return []
        return [name for name, hint in self.annotations.items() if ast.unparse(hint) == "float"]

    @property
    def decorators(self) -> list[ast.expr]:
        return getattr(self.node, "decorator_list", [])

    @cached_property
    def has_shapes(self) -> bool:
        """Whether its hints, which must have been read, state a shape."""
        return any(hint.has_shape for hint in (self.hints or {}).values())

    @cached_property
    def default_nodes(self) -> dict[str, ast.expr]:
        args = self.node.args
        found = dict(zip(reversed(self.positional), reversed(args.defaults), strict=False))
        keywords = zip(args.kwonlyargs, args.kw_defaults, strict=True)
        return found | {arg.arg: node for arg, node in keywords if node is not None}

    @cached_property
    def annotations(self) -> dict[str, ast.expr]:
        found = {arg.arg: arg.annotation for arg in self.parameters}
        found["return"] = getattr(self.node, "returns", None)
        return {name: node for name, node in found.items() if node is not None}

    @cached_property
    def has_body(self) -> bool:
        """False for a signature: a body of `...`, a docstring or `raise NotImplementedError`."""
        if isinstance(self.node, ast.Lambda):
            return True
        decorators = [ast.unparse(decorator) for decorator in self.node.decorator_list]
        if any(decorator.endswith("abstractmethod") for decorator in decorators):
            return False
        return not all(map(_is_placeholder, self.node.body))

    @cached_property
    def is_a_cast_hook(self) -> bool:
        """Whether its file has Lightning call it with another default dtype."""
        return self._is_of_lightning and self.module.has_true_precision

    @cached_property
    def is_a_cpu_hook(self) -> bool:
        """Whether its file has Lightning call it on the CPU alone."""
        return self._is_of_lightning and self.module.trains_on_the_cpu

    @property
    def _is_of_lightning(self) -> bool:
        bases = self.owner.known_mro if self.owner else ()
        return any(base.name == "LightningModule" for base in bases)

    @cached_property
    def builds_a_spec(self) -> bool:
        bases = self.owner.known_mro if self.owner and self.is_constructor else ()
        return any(base.path == "gradtyped._combinators.Model" for base in bases)

    @cached_property
    def is_deferred(self) -> bool:
        """Whether a call returns before the body runs: a generator or a coroutine."""
        return isinstance(self.node, ast.AsyncFunctionDef) or self.syntax.yields

    @cached_property
    def returned_parameter(self) -> str | None:
        """The parameter that every `return` gives back, as a registering decorator does."""
        if isinstance(self.node, ast.Lambda) or not isinstance(self.node.body[-1], ast.Return):
            return None
        name = getattr(self.node.body[-1].value, "id", None)
        if name not in self.positional or (name,) in self.syntax.writes:
            return None
        return name if all(getattr(v, "id", None) == name for v in _returned(self.node)) else None


def _returned(node: ast.AST) -> Iterator[ast.expr | None]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child.value
        elif not isinstance(child, ast.expr | FunctionNode):
            yield from _returned(child)


def _is_placeholder(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Raise):
        return "NotImplemented" in ast.unparse(statement)
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


class Class:
    """In `mro`, None stands for a base whose source is unknown."""

    def __init__(self, node: ast.ClassDef, outer: Scope) -> None:
        self.node = node
        self.name = node.name
        self.module = outer.module
        self.scope = Scope(outer.module, outer, owner=self)
        self.bindings = Bindings(node.body)
        self.members: dict[str, Value] = {}
        self.hints: dict[str, Hint] = {}
        # Instances built for any arguments. Each check gets a copy.
        self.samples: dict[tuple[str, int], Recording] = {}
        self.lasting = True
        self.mro: list[Class | None] = [self]
        self.dataclass: Keywords | None = None
        self.is_named_tuple = False
        # For an enumeration, the path of its base, or "mixed" if it has several.
        self.enum: str | None = None
        # An unknown decorator or metaclass may turn class attributes into anything.
        self.is_transformed = False

    @cached_property
    def path(self) -> str:
        return f"{self.module.name}.{self.name}"

    @cached_property
    def known_mro(self) -> list[Class]:
        return [cls for cls in self.mro if cls is not None]

    def defines(self, name: str) -> bool:
        return name in self._defined

    @cached_property
    def _defined(self) -> frozenset[str]:
        return frozenset(name for cls in self.known_mro for name in cls.bindings.by_name)

    def has_method(self, name: str) -> bool:
        bindings = (cls.bindings.by_name.get(name, ()) for cls in self.known_mro)
        return any(isinstance(node, ast.FunctionDef) for nodes in bindings for node in nodes)

    def may_define(self, name: str) -> bool:
        return None in self.mro or self.defines(name)

    def inherits(self, base: Class) -> bool:
        return any(cls.path == base.path for cls in self.known_mro)

    @cached_property
    def effects(self) -> list[tuple[str, Effects]]:
        return by_method(self.node, self.module.index)

    @cached_property
    def methods(self) -> list[tuple[str, Effects]]:
        """The `effects` with the inherited ones."""
        return [each for cls in self.known_mro if not cls.module.is_stub for each in cls.effects]

    @cached_property
    def later_effects(self) -> Effects:
        """What its methods, inherited ones too, can do to an object that has been built."""
        own = [cls for cls in self.known_mro if not cls.module.is_stub]
        return after_construction(
            self.methods, frozenset().union(*(c.module.index.methods_called for c in own))
        )

    @property
    def is_nominal(self) -> bool:
        """Whether only its subclasses' objects are instances of it, unlike a protocol's."""
        bases = (ast.unparse(base) for base in self.node.bases)
        return not self.is_transformed and not any("Protocol" in base for base in bases)

    @cached_property
    def is_module(self) -> bool:
        return any(cls.path == "torch.nn.modules.module.Module" for cls in self.known_mro)


class Constructor:
    """The owner of the sizes that stand for one call's arguments to a class."""

    def __init__(self, node: ast.ClassDef, module: Module) -> None:
        self.node = node
        self.module = module


class Partial:
    """A callable with some arguments given: a bound method, or `functools.partial`."""

    __slots__ = ("arguments", "function", "keywords")

    def __init__(self, function: Value, arguments: Items, keywords: Keywords | None = None):
        self.function = function
        self.arguments = arguments
        self.keywords = keywords or {}


class Descriptor:
    """A function under `property`, `staticmethod` or `classmethod`."""

    __slots__ = ("function", "kind")

    def __init__(self, kind: str, function: Value) -> None:
        self.kind = kind
        self.function = function


class Super:
    __slots__ = ("after", "receiver")

    def __init__(self, after: Class, receiver: Value) -> None:
        self.after = after
        self.receiver = receiver


class Autocast(NamedTuple):
    """Autocast that is on, for "cuda" or "cpu", or with None for where its tensors are."""

    device: str | None
    dtype: DTypes


class Mode(NamedTuple):
    """torch's global switches. `grad` is None when it is unknown.

    `autocast` is True when it may be on in any way, and then any float may be half or single.
    """

    grad: bool | None = True
    autocast: Autocast | bool = False
    unknown_defaults: frozenset[str] = frozenset()
    inference: bool = False

    @property
    def makes_inference_tensors(self) -> bool:
        return self.inference and self.grad is False


class ModeSwitch:
    """A context manager such as `torch.no_grad()`, or a function that it decorates.

    A setting is the new value of a switch, or a function that makes it from the old one.
    """

    __slots__ = ("function", "settings")

    def __init__(self, settings: Mapping[str, object], function: Value = None) -> None:
        self.settings = settings
        self.function = function

    def applied_to(self, mode: Mode) -> Mode:
        changes: dict[str, Any] = {
            name: setting(getattr(mode, name)) if callable(setting) else setting
            for name, setting in self.settings.items()
        }
        return mode._replace(**changes)
