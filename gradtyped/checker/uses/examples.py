"""The uses that a project shows: the models of its doctests, and the arguments of its tests."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from gradtyped.checker.interpreter import calls, declarations, expressions, statements
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.records import Built
from gradtyped.checker.state.run import Frame, PathEnded, Run
from gradtyped.checker.values.core import Keywords, Unknown, Value, as_items, is_exact
from gradtyped.checker.values.definitions import Function, Scope

# The most sets of arguments with which a test is checked, and the steps after which none is begun.
MAX_CASES = 4
STEPS_FOR_CASES = 3000
# The longest chain of fixtures that take others.
MAX_DEPTH = 4
_EXAMPLE = re.compile(r"^( *)>{3} (.*(?:\n\1\.\.\. .*)*)", re.MULTILINE)


def built_in_doctests(run: Run, module: Module, models: set[str]) -> list[Built]:
    """An example is often a sketch, so only the models that it builds are of use."""
    run.seen.built = built = list[Built]()
    for definition in module.tree.body if _EXAMPLE.search(module.text) else ():
        run.start_over(Frame(Scope(module), None, 0))
        examples = [*_examples_in(module, definition)]
        names = (getattr(node, "id", None) for each in examples for node in ast.walk(each))
        for statement in () if models.isdisjoint(names) else examples:
            is_plain = isinstance(statement, ast.Assign | ast.Expr)
            with run.capturing(), suppress(PathEnded):
                statements.execute_all(run, [statement] * is_plain)
        run.heap.undo(0)
    return built


def _examples_in(module: Module, definition: ast.stmt) -> Iterator[ast.stmt]:
    """Parsed, with the places that they have in the file."""
    text = "\n".join(module.lines[definition.lineno - 1 : definition.end_lineno])
    for found in _EXAMPLE.finditer(text):
        with suppress(SyntaxError, ValueError):
            tree = ast.parse(found[2].replace(f"\n{found[1]}... ", "\n"))
            ast.increment_lineno(tree, definition.lineno - 1 + text.count("\n", 0, found.start()))
            for node in ast.walk(tree):
                if isinstance(node, ast.expr | ast.stmt) and node.end_col_offset:
                    node.col_offset += found.start(2) - found.start()
                    node.end_col_offset += found.start(2) - found.start()
            yield from tree.body


def cases_of(run: Run, test: Function) -> list[Keywords]:
    """The first row of each `parametrize`, and then one other row at a time."""
    tables = [rows for node in test.decorators if (rows := [*_rows(run, node)])]
    first = {name: value for rows in tables for name, value in rows[0].items()}
    others = ((n, first | row) for rows in tables for n, row in enumerate(rows[1:]))
    return [first, *(case for _, case in sorted(others, key=lambda pair: pair[0]))][:MAX_CASES]


def _rows(run: Run, decorator: ast.expr) -> Iterator[Keywords]:
    match decorator:
        case ast.Call(ast.Attribute(attr="parametrize"), [names_node, rows_node], keywords) if all(
            keyword.arg == "ids" for keyword in keywords
        ):
            given, rows = expressions.evaluate_items(run, [names_node, rows_node])
            names = given.replace(",", " ").split() if type(given) is str else as_items(given) or ()
            for row in as_items(rows) or ():
                values = as_items(row) if len(names) > 1 or type(given) is not str else (row,)
                if values and is_exact(values) and len(values) == len(names):
                    yield dict(zip(map(str, names), values, strict=True))


def with_fixtures(run: Run, test: Function, given: Keywords, depth: int = 0) -> Keywords:
    """Each is set up once for a test. Its own check reports what is wrong in it."""
    for name in test.positional if test.module.is_a_test and depth < MAX_DEPTH else ():
        if name not in given and (fixture := _fixture(run, test, name)):
            with_fixtures(run, fixture, given, depth + 1)
            arguments = {other: given.get(other, Unknown(other)) for other in fixture.positional}
            value: Value = Unknown(name)
            with run.capturing(), suppress(PathEnded):
                value = calls.call(run, fixture, (), arguments)
            yielded = as_items(value) if fixture.is_deferred else (value,)
            given[name] = yielded[0] if yielded and is_exact(yielded) else Unknown(name)
    return given


def take_defaults(run: Run, module: Module) -> None:
    """A `conftest.py` may set torch's defaults for the tests below it."""
    for conftest in _conftests(run, module) if module.is_a_test else ():
        changed = run.mode.unknown_defaults | conftest.changed_defaults
        run.mode = run.mode._replace(unknown_defaults=changed)


def _conftests(run: Run, module: Module) -> list[Module]:
    parts = module.name.split(".")
    paths = [".".join((*parts[:end], "conftest")) for end in reversed(range(len(parts)))]
    module.sought.update(paths)
    found = [*filter(None, map(run.loader.load, paths))]
    module.uses.update(found)
    return found


def _fixture(run: Run, test: Function, name: str) -> Function | None:
    """In the test's own file, or in the nearest `conftest.py` that has it."""
    if not (getattr(test.node, "name", "").startswith("test") or _is_a_fixture(test.node)):
        return None
    if test.owner and name in test.owner.bindings.by_name:
        return None
    for module in test.module, *_conftests(run, test.module):
        if name in module.bindings.by_name:
            node = module.bindings.only(name)
            if isinstance(node, ast.FunctionDef) and node is not test.node and _is_a_fixture(node):
                return declarations.make_function(Run(run.loader, Scope(module)), node)
            break
    return None


def _is_a_fixture(node: ast.AST) -> bool:
    marks = (getattr(mark, "func", mark) for mark in getattr(node, "decorator_list", ()))
    return any(ast.unparse(mark).rpartition(".")[2] == "fixture" for mark in marks)
