"""A module's variables in the run that has the default options, as in `from config import args`."""

import ast
from contextlib import suppress

from gradtyped.checker.interpreter import names, statements
from gradtyped.checker.source.bindings import imported_name
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.run import PathEnded, Run
from gradtyped.checker.values.core import Instance, Unknown, Value
from gradtyped.checker.values.definitions import Scope
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import reachable


def member(run: Run, module: Module, name: str) -> Value:
    statement = module.bindings.only(name)
    if isinstance(statement, ast.ImportFrom):
        alias = next(alias for alias in statement.names if imported_name(alias) == name)
        return names.member_of(run, module.absolute(statement), alias.name)
    if module.by_default is None:
        module.by_default = {}  # While it is imported, for circular imports.
        module.by_default = _imported(run, module)
    return module.by_default.get(name, module.members[name])


def _imported(run: Run, module: Module) -> dict[str, Value]:
    """The whole top level runs, since any statement of it may add an option or change one."""
    scope = Scope(module)
    lasting = Run(run.loader, scope)
    lasting.globals, scope.variables["__name__"] = scope, module.name
    lasting.given.uses_defaults = lasting.given.is_whole_program = True
    with suppress(PathEnded):
        for statement in module.tree.body:
            statements.execute(lasting, statement)
    values = {name: lasting.resolve(value) for name, value in scope.variables.items()}
    return {name: names.made_lasting(value) for name, value in values.items() if _is_plain(value)}


def _is_plain(value: Value) -> bool:
    """What changes a tensor in place is kept by the run, so no other run can share it."""
    return type(value) is not Unknown and not any(
        isinstance(part, Tensor) or (isinstance(part, Instance) and part.cls.is_module)
        for part in reachable(value)
    )
