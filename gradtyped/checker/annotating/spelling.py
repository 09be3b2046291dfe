"""An annotation's text in one module, and the imports that it needs there.

The program imports nothing new but from `typing`. So an annotation is a string, unless it needs
only what the file has by then.
"""

import ast
import re
from typing import NamedTuple, TypeGuard

from gradtyped.checker.insight.signatures.forms import ANYTHING, ArrayForm, Form
from gradtyped.checker.interpreter import names
from gradtyped.checker.interpreter.hint_reader import LEGACY_CLASSES
from gradtyped.checker.project.file import File
from gradtyped.checker.source.bindings import imported_name
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import External
from gradtyped.checker.values.definitions import Scope
from gradtyped.checker.values.stores import MISSING
from gradtyped.types.dtypes import BY_CLASS_NAME

# A model that ran in float32 is meant to run in float16 too.
_BROAD_CLASSES = ("Bool", "UInt8", "Int", "Float", "Complex", "Integer", "Inexact", "Real", "Num")
# These are no classes that a tensor has, so nothing can be checked against them.
_LEGACY_CLASS = re.compile(rf"\b({'|'.join(LEGACY_CLASSES)})$")
_GROUPS = {
    "optional": "{} | None",
    "tuple": "tuple[{}]",
    "tuples": "tuple[{}, ...]",
    "list": "list[{}]",
    "dict": "dict[str, {}]",
}
NEVER = 2**31


class NameClash(Exception):
    """The module uses the names that an annotation needs for something else."""


class Import(NamedTuple):
    """Of a module, or of a `name` in it. It has a `line` if the file has it already.

    The program has the name from the line `since` on, which may be `NEVER`.
    """

    module: str
    name: str | None
    since: int
    line: int | None = None


class Spelling:
    def __init__(self, file: File, quote: str) -> None:
        self._module, self._quote = file.module, quote
        self._run = Run(file.checker.loader, Scope(file.module))
        self._meanings: dict[str, set[str]] = {}
        for node in ast.walk(file.tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    self._meanings.setdefault(imported_name(alias), set()).add(_path(node, alias))
            elif isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                self._meanings.setdefault(node.name, set()).add("")
            elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                self._meanings.setdefault(node.id, set()).add("")
        # By their dotted path, the names that mean nothing else, and where each is imported.
        self._imported: dict[str, tuple[str, Import]] = {}
        static = [node for block in file.tree.body if is_static_block(block) for node in block.body]
        for node in *file.tree.body, *static:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    name, since = imported_name(alias), NEVER if node in static else node.lineno
                    if self._meanings[name] == {path := _path(node, alias)}:
                        found = Import(path, None, since, node.lineno)
                        self._imported.setdefault(path, (name, found))
        self._is_postponed = "__future__.annotations" in self._imported
        self._jaxtyping_line = getattr(extendable(file.tree.body, "jaxtyping"), "lineno", NEVER)

    def text(self, form: Form, used: set[Import], array: str | None = None) -> str:
        """`array` is how an existing annotation writes the class. `used` gains what it needs."""
        if isinstance(form, ArrayForm):
            if array is None or _LEGACY_CLASS.search(array):
                path = ("numpy", "ndarray") if form.is_numpy else ("torch", "Tensor")
                array = self._name(*path, used)
            if not form.is_telling:
                return array
            dims = self._quote + " ".join(form.words) + self._quote
            return f"{self._name('jaxtyping', dtype_class(form), used)}[{array}, {dims}]"
        if isinstance(form, str):
            return self._name("typing", form, used) if form == ANYTHING else form
        parts = (self.text(part, used, array) for part in form.parts)
        return _GROUPS[form.kind].format(", ".join(parts))

    def quoted(self, annotation: str, used: set[Import], line: int) -> str:
        """As it must stand at a line."""
        if self._is_postponed or all(each.since < line for each in used):
            return annotation
        has_quotes = '"' in annotation or "'" in annotation
        return repr(annotation) if has_quotes else self._quote + annotation + self._quote

    def _name(self, module: str, name: str, used: set[Import]) -> str:
        for source in (module, "gradtyped") if module == "jaxtyping" else (module,):
            if found := self._imported.get(f"{source}.{name}"):
                used.add(found[1])
                return found[0]
        is_free = self._is_free(name, f"{module}.{name}")
        if found := self._imported.get(module):
            is_usual = module != "torch" or f"{found[0]}.{name}" in self._module.text
            if is_usual or not is_free or self._jaxtyping_line != NEVER:
                used.add(found[1])
                return f"{found[0]}.{name}"
        if is_free:
            used.add(Import(module, name, self._jaxtyping_line if module == "jaxtyping" else NEVER))
            return name
        if not self._is_free(module, module):
            raise NameClash(f"this file uses both {name} and {module} for something else")
        used.add(Import(module, None, NEVER))
        return f"{module}.{name}"

    def _is_free(self, name: str, path: str) -> bool:
        """Whether a name means nothing, or only this, also by way of `import *`."""
        if name in self._meanings:
            return self._meanings[name] == {path}
        return names.module_member(self._run, self._module, name) in (MISSING, External(path))


def is_static_block(statement: ast.stmt) -> TypeGuard[ast.If]:
    return isinstance(statement, ast.If) and (
        ast.unparse(statement.test).rpartition(".")[2] == "TYPE_CHECKING"
    )


def extendable(body: list[ast.stmt], module: str) -> ast.ImportFrom | None:
    """The import from a module that can take more names: it shares no line with other code."""
    for at, node in enumerate(body):
        if isinstance(node, ast.ImportFrom) and (node.module, node.level) == (module, 0):
            is_first = not at or body[at - 1].end_lineno != node.lineno
            is_last = all(other.lineno != node.end_lineno for other in body[at + 1 : at + 2])
            if is_first and is_last and node.names[0].name != "*":
                return node
    return None


def dtype_class(form: ArrayForm) -> str:
    """NumPy's precision is kept, since `from_numpy` hands it on to a model that has its own."""
    exact = (name for name, dtypes in BY_CLASS_NAME.items() if dtypes == form.dtypes)
    broad = (name for name in _BROAD_CLASSES if form.dtypes <= BY_CLASS_NAME[name])
    is_exact = form.is_numpy and len(form.dtypes) == 1 and form.dtypes <= BY_CLASS_NAME["Float"]
    return next(exact if is_exact else broad, "Shaped")


def _path(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    if isinstance(statement, ast.Import):
        return alias.name if alias.asname else imported_name(alias)
    return f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
