"""Which code is worth the time. Most code in a project has nothing to do with tensors.

Skipping code can only make a value unknown, so these guesses never cause a false error.
"""

import ast
from collections.abc import Iterator

from gradtyped.checker.interpreter import attributes, hint_reader, names
from gradtyped.checker.operators.naming import listed
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.source.syntax import SUPER, Path
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    Choice,
    Dict,
    External,
    Instance,
    Keywords,
    List,
    Repeat,
    Unknown,
    Value,
    is_constant,
)
from gradtyped.checker.values.definitions import Class, Descriptor, Function, ModeSwitch, Partial
from gradtyped.checker.values.tensors import Tensor

_TENSOR_WORDS = listed(
    "cuda detach dim numpy permute reveal_type shape size squeeze unsqueeze view"
)
_TENSOR_PACKAGES = ("torch.", "torchvision.", "einops.", "gradtyped.")
_SIGNS_OF_OPTIONS = frozenset({"add_argument", "parse_args", "instantiate"})
# A helper of up to this many statements is too cheap to leave out.
SHORT = 8
# The most statements in a helper that may compute a size, choose a layer or fill in settings.
MODERATE = 60


def uses_tensors(run: Run, function: Function) -> bool:
    """Whether its own code shows a tensor, or calls torch."""
    if any(hint.has_tensor for hint in hint_reader.of_function(run, function).values()):
        return True
    syntax = function.syntax
    if "shape" in syntax.words or any(path[-1] in _TENSOR_WORDS for path in syntax.calls):
        return True
    return any(not isinstance(callee, Function) for callee in _callees(run, function))


def may_call_layers(run: Run, function: Function) -> bool:
    """Whether a method uses an attribute of an object whose constructor makes tensors."""
    owner, syntax = function.owner, function.syntax
    used = (path[1] for path in syntax.calls | syntax.reads if path[0] == "self" and path[1:])
    if owner is None or all(map(owner.defines, used)):
        return False
    constructor = attributes.find(run, list(owner.known_mro), "__init__")
    return isinstance(constructor, Function) and makes_tensors(run, constructor)


def builds(run: Run, function: Function) -> bool:
    """Whether its own code makes a layer, a model or another object."""
    return any(
        isinstance(callee, Class) or (isinstance(callee, Function) and callee.is_constructor)
        for callee in _callees(run, function)
    )


def should_follow(run: Run, function: Function, values: Keywords) -> bool:
    if not values and _is_checked_alone(run, function):
        return False
    length = function.syntax.statements
    if length <= SHORT or function.name.endswith("init__"):
        return True
    if any(map(_holds_a_tensor, values.values())):
        return True
    if not _SIGNS_OF_OPTIONS.isdisjoint(function.syntax.words):
        return True
    if function.module.has_presets and run.is_likely and _are_settled(values):
        return True
    kinds = {type(value) for value in values.values()}
    if Class in kinds and Dict in kinds:
        return True  # A builder.
    is_informed = not values or not kinds.isdisjoint(_INFORMATIVE)
    if length <= MODERATE and is_informed and run.is_likely:
        return True
    return (is_informed or run.is_likely) and makes_tensors(run, function)


_INFORMATIVE = frozenset({int, Dim, str, tuple, List, Dict, Instance, Class, Function, Partial})


def _are_settled(values: Keywords) -> bool:
    """Whether no argument is unknown, so that the function's branches are likely decided."""
    return not any(type(value) is Unknown for value in values.values())


def _is_checked_alone(run: Run, function: Function) -> bool:
    """Whether this is a top-level `main()`, which would only be checked a second time."""
    if run.globals is None or len(run.frames) > 1 or function.module is not run.globals.module:
        return False
    statement = run.frame.statement
    return (
        isinstance(statement, ast.Expr)
        and not run.given.is_a_look_elsewhere
        and statement.value is run.frame.node
        and run.mode.grad is True
        and not run.mode.autocast
        and uses_tensors(run, function)
        and all(map(is_constant, run.globals.variables.values()))
    )


def makes_tensors(run: Run, function: Function) -> bool:
    """Whether it names a torch function or layer, or calls by name something that does."""
    if function.makes_tensors is None:
        seen, pending = {function}, [function]
        function.makes_tensors = False
        while pending and not function.makes_tensors:
            for callee in _callees(run, pending.pop()):
                if (
                    not isinstance(callee, Function)
                    or callee.makes_tensors
                    or callee.module.is_stub
                ):
                    function.makes_tensors = True
                elif callee not in seen and callee.makes_tensors is None:
                    seen.add(callee)
                    pending.append(callee)
        for other in () if function.makes_tensors else seen:
            other.makes_tensors = False
    return function.makes_tensors


def _holds_a_tensor(value: Value) -> bool:
    if isinstance(value, Instance):
        return value.cls.is_module or any(
            type(part) is Tensor for part in value.attributes.values()
        )
    if isinstance(value, Choice):
        return _holds_a_tensor(value.options)
    if isinstance(value, List | Repeat):
        return _holds_a_tensor(value.items)
    if isinstance(value, Dict):
        return any(type(part) is Tensor for part in value.entries.values())
    if isinstance(value, tuple):
        return any(map(_holds_a_tensor, value))
    return isinstance(value, Tensor | Array) or (isinstance(value, Unknown) and value.is_input)


def _callees(run: Run, function: Function) -> Iterator[Function | External | Class]:
    """The functions that it calls by name, the models that it names, and torch's operators."""
    syntax = function.syntax
    handed_on = {path for path in syntax.reads if len(path) == 1 and path[0][0].isupper()}
    for path in sorted(syntax.calls | handed_on):
        callee = named(run, function, path)
        if path not in syntax.calls and not (
            isinstance(callee, Class) and callee.is_module and not callee.module.is_stub
        ):
            continue
        if isinstance(callee, Class) and not callee.module.is_stub:
            callee = attributes.find(run, callee.mro, "__init__")
        while isinstance(callee, Descriptor | ModeSwitch | Partial):
            callee = callee.function
        if (
            (isinstance(callee, External) and callee.path.startswith(_TENSOR_PACKAGES))
            or (isinstance(callee, Class) and callee.path.startswith(_TENSOR_PACKAGES))
            or (isinstance(callee, Function) and not callee.module.is_stub)
            or (isinstance(callee, Function) and callee.module.is_overlay)
        ):
            yield callee
        elif isinstance(callee, Function) and not _is_bookkeeping(callee):
            yield External(callee.name)


def _is_bookkeeping(stub: Function) -> bool:
    """As `Module.__init__` is, and a method of an overlay's class, such as an enum of weights."""
    is_in_overlay = "__replaces_in__" in stub.module.bindings.by_name
    return stub.name == "Module.__init__" or (is_in_overlay and stub.owner is not None)


def named(run: Run, function: Function, path: Path) -> Value:
    """What a chain of names in the function refers to, as far as that needs no call."""
    owner, is_super = function.owner, path[0] == SUPER
    if owner is not None and (is_super or (path[0] in ("self", "cls") and len(path) == 2)):
        return attributes.find(run, owner.mro[is_super:], path[-1])
    if owner is not None and path == ("cls",):
        return owner
    value = _imported_inside(run, function, path[0]) or names.lookup(
        run, function.closure or function.home, path[0]
    )
    for part in path[1:]:
        if isinstance(value, External):
            value = names.member_of(run, value.path, part)
        else:
            value = attributes.find(run, value.mro, part) if isinstance(value, Class) else None
    return value


def _imported_inside(run: Run, function: Function, name: str) -> Value:
    found = function.syntax.imports.get(name)
    return found and names.imported(Run(run.loader, function.home), *found)
