"""What a name refers to. Module and class members are evaluated on first use, once."""

import ast
import builtins
import math
import typing
from contextlib import suppress

from gradtyped.checker.interpreter import defaults, statements, tables
from gradtyped.checker.operators.registry import RULES
from gradtyped.checker.sizes.dims import Atom, Dim
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.source.bindings import Bindings, imported_name
from gradtyped.checker.source.module import Module, Provenance
from gradtyped.checker.source.syntax import Syntax
from gradtyped.checker.state.run import PathEnded, Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Choice,
    Container,
    Dict,
    External,
    Instance,
    List,
    Unknown,
    Value,
    is_constant,
)
from gradtyped.checker.values.definitions import Class, Function, Partial, Scope
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import DType, Layout, Tensor
from gradtyped.checker.values.traversal import reachable
from gradtyped.types.dtypes import ANY, BY_CLASS_NAME
from gradtyped.types.markers import LAYOUTS

# By name, since `TypeAlias` is new in Python 3.12.
_SIMPLE_BINDINGS = {
    "Assign",
    "AnnAssign",
    "TypeAlias",
    "FunctionDef",
    "AsyncFunctionDef",
    "ClassDef",
}
_AGE = 2**60
_DTYPE_ALIASES = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "long": "int64",
    "int": "int32",
    "short": "int16",
    "cfloat": "complex64",
    "cdouble": "complex128",
    "chalf": "complex32",
}
_CONSTANTS: dict[str, Value] = {
    **{f"torch.{name}": DType(frozenset({name})) for name in ANY},
    **{f"torch.{alias}": DType(frozenset({name})) for alias, name in _DTYPE_ALIASES.items()},
    **{f"torch.{name}": Layout(name) for name in LAYOUTS},
    **{
        f"{module}.{name}": getattr(math, name)
        for module in ("math", "torch", "numpy")
        for name in ("pi", "e", "inf", "nan")
    },
    "torch.newaxis": None,
    "numpy.newaxis": None,
    "builtins.Ellipsis": ...,
    "typing.TYPE_CHECKING": True,
}


def lookup(run: Run, scope: Scope, name: str) -> Value:
    inner: Scope | None = scope
    while inner is not None:
        if name in inner.variables:
            return inner.variables[name]
        if inner.owner is not None and name in inner.owner.bindings.by_name:
            return class_member(run, inner.owner, name)
        inner = inner.parent
    module, running = scope.module, run.globals
    if running is not None and running.module is module and name in running.variables:
        run.global_reads += 1
        return running.variables[name]
    found = module_member(run, module, name)
    if found is MISSING:
        if name == "__file__" and module.is_project and module.path.suffix == ".py":
            return str(module.path.absolute())
        is_builtin = name == "reveal_type" or (hasattr(builtins, name) and name[0] != "_")
        return external(f"builtins.{name}") if is_builtin else Unknown(name)
    return found


def assign(run: Run, name: str, value: Value) -> None:
    scope = run.frame.scope
    if name in scope.outer_names:
        holder = next((s for s in scope.chain() if s is not scope and name in s.variables), None)
        if holder is None:
            return  # A global that functions rebind is unknown throughout.
        scope = holder
    elif scope is run.globals and name in scope.module.rebound_globals:
        return
    run.heap.write(scope.variables, name, value)


def external(path: str) -> Value:
    path = path.replace("typing_extensions.", "typing.")
    return _CONSTANTS[path] if path in _CONSTANTS else External(path)


def member_of(run: Run, path: str, name: str) -> Value:
    """An attribute of the module, or other outside thing, with this dotted path."""
    if (replaced := run.loader.overlay_ahead(path, name)) is not None:
        run.frame.module.sought.add(path)
        return module_member(run, *replaced)
    module = run.loader.load(path)
    if module is not None:
        run.frame.module.uses.add(module)
    else:
        run.frame.module.sought.add(path)
    if module is not None and (module.is_stub or f"{path}.{name}" not in RULES):
        found = module_member(run, module, name)
        if found is not MISSING:
            here = run.frames[0].module
            is_patched = _is_data(found) and (
                name in here.index.patched_attributes or _is_filled_in(found, here)
            )
            return Unknown(name) if is_patched else found
    return external(f"{path}.{name}")


def module_member(run: Run, module: Module, name: str) -> Value:
    if name not in module.members:
        module.members[name] = MISSING  # While it is evaluated, for circular imports.
        if (overlay := run.loader.overlay(module, name)) is not None:
            module.members[name] = module_member(run, overlay, name)
        elif name in module.rebound_globals:
            module.members[name] = made_lasting(_switch(module, name))
        elif (
            module.has_presets and name in module.bindings.by_name and tables.is_table(module, name)
        ):
            module.members[name] = made_lasting(tables.evaluate(run, module, name))
        elif name in module.bindings.by_name:
            _evaluate_member(run, Scope(module), module.bindings, module.members, name)
        else:
            module.members[name] = _from_star_imports(run, module, name)
    if name in module.configured and run.asks_for_options() and run.given.is_whole_program:
        return defaults.member(run, module, name)
    return module.members[name]


def _switch(module: Module, name: str) -> Unknown:
    """A global that functions rebind. If it starts as a bool, that is what it usually is."""
    unknown = Unknown(name, free=not module.index.rewrites_globals)
    statement = module.bindings.only(name)
    start = getattr(getattr(statement, "value", None), "value", None)
    unknown.usual = start if isinstance(start, bool) else None
    return unknown


def class_member(run: Run, cls: Class, name: str) -> Value:
    if name not in cls.members:
        cls.members[name] = Unknown()
        scope = Scope(cls.module, cls.scope.parent, owner=cls)
        _evaluate_member(run, scope, cls.bindings, cls.members, name)
    return cls.members[name]


def imported(run: Run, statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> Value:
    if isinstance(statement, ast.ImportFrom):
        return member_of(run, run.frame.module.absolute(statement), alias.name)
    return External(alias.name if alias.asname else imported_name(alias))


def _evaluate_member(
    run: Run, scope: Scope, bindings: Bindings, members: dict[str, Value], name: str
) -> None:
    # A run of its own is never undone, so the value outlives the check that asked for it.
    lasting = Run(run.loader, scope)
    statement = bindings.only(name)
    # What a module decides as it is imported depends on the machine, not on any model.
    value: Value = Unknown(name, free=statement is None and scope.owner is None)
    if isinstance(statement, ast.Import | ast.ImportFrom):
        alias = next(alias for alias in statement.names if imported_name(alias) == name)
        value = imported(lasting, statement, alias)
    elif statement is not None and type(statement).__name__ in _SIMPLE_BINDINGS:
        with suppress(PathEnded):
            statements.execute(lasting, statement)
            value = lasting.resolve(scope.variables.pop(name, value))
    if (
        lasting.seen.configured_at
        and scope.owner is None
        and not isinstance(value, Function | Class)
    ):
        scope.module.configured.add(name)
    if isinstance(value, Tensor) and value.grad is False:
        value = value.with_grad(None)
    if scope.owner is None and statement and _fill_registry(lasting, statement, name, value):
        return
    members[name] = made_lasting(Unknown(name) if _may_change(value, name, scope.module) else value)


def _fill_registry(run: Run, start: ast.stmt, name: str, registry: Value) -> bool:
    """Fill a module's empty table as its own top level does. Other modules may add to it."""
    module = run.frame.module
    if module.is_stub or not isinstance(registry, Dict | Instance):
        return False
    tables = [part for part in reachable(registry) if isinstance(part, Dict)]
    is_plain = isinstance(registry, Dict) or not (
        registry.cls.is_module or registry.cls.later_effects.rebinds
    )
    if not tables or not is_plain or any(table.entries for table in tables):
        return False
    body, index = module.tree.body, module.index
    fillers = {
        n.name for n in body if isinstance(n, ast.FunctionDef) and name in index.of(n).edits
    } | {name}
    module.members[name] = registry
    for statement in body[body.index(start) + 1 :] if start in body else ():
        parts = getattr(statement, "decorator_list", [statement])
        is_simple = isinstance(statement, ast.Expr | ast.Assign | ast.FunctionDef | ast.ClassDef)
        syntax = Syntax(parts)
        if (
            is_simple
            and not run.over_budget
            and not fillers.isdisjoint(syntax.edits | {p[0] for p in syntax.calls})
        ):
            with suppress(PathEnded):
                statements.execute(run, statement)
    for table in tables:
        kept = {k: v for k, v in table.entries.items() if any(map(_is_callable, reachable(v)))}
        table.set(run.heap, {OTHER_KEYWORDS: Unknown(), **kept})
    made_lasting(registry)
    return True


def _is_callable(value: Value) -> bool:
    return isinstance(value, Function | Class | Partial)


def made_lasting(root: Value) -> Value:
    """Older than any check, so that it makes no difference which check asked for it first."""
    for value in reachable(root):
        if isinstance(value, Unknown):
            value.lasting = True
        sizes = plain(value.shape) if isinstance(value, Tensor | Array) else (value,)
        atoms = [a for d in sizes if isinstance(d, Dim) for a in (*d.atoms, *d.symbols)]
        for aged in value, *atoms:
            if isinstance(aged, Unknown | Instance | Container | Tensor | Atom) and aged.serial > 0:
                aged.serial -= _AGE
        if isinstance(value, Instance | Container):
            (value.attributes if isinstance(value, Instance) else value.store).born = value.serial
    return root


def _may_change(value: Value, name: str, module: Module) -> bool:
    """Whether code that has not been followed could have changed a module or class member."""
    if module.is_stub or not _is_data(value):
        return False
    index = module.index
    for part in reachable(value):
        if isinstance(part, List | Dict) and (
            not part.store.get(None) or name in index.edited_names
        ):
            return True
        if isinstance(part, Instance) and (part.cls.is_module or part.cls.later_effects.rebinds):
            return True
    if isinstance(value, Tensor) and name in index.changed_in_place:
        return True
    if isinstance(value, Instance) and index.sets_attributes_by_name:
        return True
    return name in index.written_names or _is_filled_in(value, module)


def _is_filled_in(value: Value, module: Module) -> bool:
    """Whether the module assigns what an object in the value lacks, as a data set's transform."""
    patched = module.index.patched_attributes if isinstance(value, Instance | Dict) else ()
    parts = (part for part in reachable(value) if isinstance(part, Instance)) if patched else ()
    return any(
        given is None and name in patched
        for part in parts
        if part.cls.module.is_stub
        for name, given in part.named
    )


def _is_data(value: Value) -> bool:
    if isinstance(value, Choice):
        return any(map(_is_data, value.options))
    return is_constant(value) or isinstance(value, tuple | List | Dict | Instance | Tensor)


def _from_star_imports(run: Run, module: Module, name: str) -> Value:
    is_library = module.is_lazy or module.provenance is Provenance.INSTALLED
    stars = module.bindings.star_imports[::-1]
    if module.is_lazy:  # Its parts export different names, so the likeliest one can go first.
        if not module.is_project and run.loader.load(f"{module.name}.{name}") is not None:
            return MISSING  # A module of its own, which no search of hundreds of others would find.
        stars.sort(key=lambda s: not name.lower().startswith((s.module or "").replace("_", "")))
    possible: Value = MISSING  # From a module that may or may not export it.
    for statement in stars:
        path = module.absolute(statement)
        is_possible = not is_library or run.loader.may_export(path, name)
        source = run.loader.load(path) if is_possible else None
        if source is None:
            module.sought.add(path)
        else:
            module.uses.add(source)
            is_exported = source.exports(name)
            found = MISSING if is_exported is False else module_member(run, source, name)
            if found is not MISSING:
                if possible is not MISSING and possible != found:
                    return Unknown(name)
                if is_exported:
                    return found
                possible = found
        if (path == "jaxtyping" and name in (*BY_CLASS_NAME, "jaxtyped")) or (
            path == "typing" and name in typing.__all__
        ):
            return external(f"{path}.{name}")
    return Unknown(name) if possible is not MISSING and hasattr(builtins, name) else possible
