"""`with` and `try`."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from gradtyped.checker.interpreter import (
    assignment,
    branches,
    calls,
    expressions,
    names,
    statements,
)
from gradtyped.checker.sizes.dims import next_serial
from gradtyped.checker.source.syntax import DEFAULTS, EXPECTING_ERRORS, Syntax
from gradtyped.checker.state.forgetting import forget
from gradtyped.checker.state.heap import Changes
from gradtyped.checker.state.run import Path, PathEnded, Run
from gradtyped.checker.values.core import Choice, Instance, Unknown, Value
from gradtyped.checker.values.definitions import ModeSwitch
from gradtyped.checker.values.stores import Knowledge, Replacements
from gradtyped.checker.values.tensors import Device

# A handler for one of these also catches what torch raises for a bad shape.
_TENSOR_ERRORS = (
    "Exception",
    "RuntimeError",
    "ValueError",
    "IndexError",
    "TypeError",
    "AssertionError",
)


def with_block(run: Run, node: ast.With | ast.AsyncWith) -> None:
    with run.in_mode(run.mode):
        for item in node.items:
            manager = expressions.evaluate(run, item.context_expr)
            entered: Value = Unknown()
            if isinstance(manager, ModeSwitch):
                run.mode = manager.applied_to(run.mode)
            elif isinstance(manager, Device):
                run.mode = run.mode._replace(unknown_defaults=DEFAULTS)
            elif _is_described(manager):
                entered = calls.call_method(run, manager, "__enter__", (), {})
            else:
                forget(run, manager)
                # It may be `autocast` or `enable_grad` under another name.
                run.mode = run.mode._replace(grad=None, autocast=True, unknown_defaults=DEFAULTS)
            if item.optional_vars is not None:
                assignment.assign(run, item.optional_vars, entered)
        called = (getattr(item.context_expr, "func", None) for item in node.items)
        if any(getattr(f, "attr", getattr(f, "id", "")) in EXPECTING_ERRORS for f in called):
            _protected(run, node.body, [], [lambda: None], silent=True)
        else:
            statements.execute_all(run, node.body)


def _is_described(manager: Value) -> bool:
    """A stub's context manager does nothing but what its `__enter__` says."""
    cls = manager.cls if isinstance(manager, Instance) else None
    return cls is not None and cls.module.is_stub and cls.defines("__enter__")


def try_block(run: Run, node: ast.Try | ast.TryStar) -> None:
    def handle(handler: ast.ExceptHandler) -> None:
        if handler.name is not None:
            names.assign(run, handler.name, Unknown())
        statements.execute_all(run, handler.body)

    swallowing = [h for h in node.handlers if not isinstance(h.body[-1], ast.Raise)]
    caught = [ast.unparse(handler.type) if handler.type else "Exception" for handler in swallowing]
    silent = any(error in text for text in caught for error in _TENSOR_ERRORS)
    handlers = [partial(handle, handler) for handler in node.handlers]
    if node.handlers and _only_imports(run, node):
        handlers, silent = [], False
    exits = len(run.frame.exits)
    try:
        _protected(run, node.body, node.orelse, handlers, silent=silent)
    finally:
        if node.finalbody and len(run.frame.exits) > exits:
            _finish_exits(run, node.finalbody, run.frame.exits[exits:])
    statements.execute_all(run, node.finalbody)


def _only_imports(run: Run, node: ast.Try | ast.TryStar) -> bool:
    """What the block imports is taken to be installed, as it is at a module's top level."""
    is_import = isinstance(node.body[0], ast.Import | ast.ImportFrom)
    return is_import or "import_module" in run.frame.module.index.of(node).words


def _finish_exits(run: Run, finalbody: list[ast.stmt], exits: list[Path]) -> None:
    """What `finally` writes is unknown after a `return` that passes through it."""
    mark = run.heap.mark()
    with run.capturing(), suppress(PathEnded):
        statements.execute_all(run, finalbody)
    written = run.heap.changes(mark)
    run.heap.undo(mark)
    for path in exits:
        for identity, (store, entries) in written.items():
            if store and not isinstance(store, Knowledge | Replacements):
                own = path.changes.setdefault(identity, (store, {}))[1]
                own.update({key: Unknown() for key in entries})


def _reads_unknowns(run: Run, body: list[ast.stmt]) -> bool:
    """An attribute or an item of an unknown value may be missing."""
    used = {name for statement in body for name in Syntax([statement]).names}
    values = (run.resolve(names.lookup(run, run.frame.scope, name)) for name in sorted(used))
    return any(type(value) is Unknown or isinstance(value, Instance | Choice) for value in values)


def _protected(
    run: Run,
    body: list[ast.stmt],
    orelse: list[ast.stmt],
    handlers: Sequence[Callable[[], None]],
    *,
    silent: bool,
) -> None:
    """A block that handlers can take over from at any point. If `silent`, it is meant to fail."""
    mark = run.heap.mark()
    written: Changes = {}
    may_raise = True

    def attempt() -> None:
        nonlocal may_raise
        start, has_raised = next_serial(), False
        found, built = len(run.findings), len(run.seen.built or ())
        try:
            statements.execute_all(run, body)
        except PathEnded as ended:
            has_raised = ended.raised
            raise
        finally:
            # What fails gives an unknown value. If none has been made, all was plain and known.
            may_raise = has_raised or next_serial() > start + 1 or _reads_unknowns(run, body)
            written.update(run.heap.changes(mark))
            if silent:
                del run.findings[found:], (run.seen.built or [])[built:]
        statements.execute_all(run, orelse)

    def take_over(handler: Callable[[], None]) -> None:
        if not may_raise:
            raise PathEnded(raised=True)
        for store, entries in written.values():
            if not isinstance(store, Knowledge | Replacements):
                for key in entries.keys() & store.keys():
                    run.heap.write(store, key, Unknown())
        branches.doubt(run)
        handler()

    branches.fork(run, attempt, *(partial(take_over, handler) for handler in handlers))
