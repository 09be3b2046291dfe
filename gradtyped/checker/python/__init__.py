"""Rules for what needs the interpreter itself: builtins, containers, modules and stubs' tools."""

from gradtyped.checker.python import (
    casts,
    containers,
    decorators,
    iterables,
    modes,
    modules,
    numbers,
    objects,
    routing,
)

__all__ = [
    "casts",
    "containers",
    "decorators",
    "iterables",
    "modes",
    "modules",
    "numbers",
    "objects",
    "routing",
]
