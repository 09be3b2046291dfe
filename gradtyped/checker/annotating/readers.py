"""Which functions' annotations the program may read. To change those is to change the program."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradtyped.checker.annotating.references import (
    Definition,
    Found,
    Reference,
    Source,
    Sources,
    root_of,
)
from gradtyped.checker.project.file import File
from gradtyped.checker.project.project import Project
from gradtyped.checker.uses.units import Def

# These read the annotations of a model, and of all that it calls.
_COMPILER = re.compile(
    r"\b(jit\.(script\w*|export|interface)|^script(_if_tracing)?|to_torchscript"
    r"|symbolic_trace|fx\.(\w+\.)*\w*Tracer(\.trace)?|create_feature_extractor|prepare\w*_fx)$"
)
# These read those of what they are given.
_READER = re.compile(
    r"\b(beartype|typechecked|jaxtyped|gradtyped\.checked|(custom|triton)_op|infer_schema|singledispatch\w*"
    r"|get_type_hints|get_annotations|__annotations__(\.\w+)?|no_type_check)$"
)
_SIGNATURE_PART = re.compile(r"\.(return_)?annotation$")
_HOOK = re.compile(r"\b(beartype_(this_package|packages?|all)|beartyping|install_import_hook)$")
_HOOK_OPTION = re.compile(r"--(jaxtyping|beartype|typeguard)-packages|beartype_packages")
# A file without any of these words uses none of the above.
_SIGNS = (
    *("jit", "to_torchscript", "fx", "symbolic_trace", "create_feature_extractor", "beartyp"),
    *("typechecked", "jaxtyped", "checked", "_op", "infer_schema", "get_type_hints"),
    *("get_annotations", "__annotations__", ".annotation", "return_annotation", "_import_hook"),
)
# The libraries that read no annotation of what they are handed, but for the above.
_HARMLESS = sys.stdlib_module_names | {
    *("torch", "torchvision", "torchaudio", "torchmetrics", "numpy", "scipy", "sklearn", "einops"),
    *("lightning", "pytorch_lightning", "timm", "accelerate", "datasets", "gymnasium", "gym"),
    *("transformers", "diffusers", "huggingface_hub", "hydra", "tqdm", "typing_extensions"),
    *("pytest", "pandas", "gradtyped"),
}
_BUT_FOR = re.compile(r"\bjit\.(?!trace)|\w*overload|auto_docstring|CLI$|\.cli\.|fixture")
# Through these, a model can come to hold any other.
_DYNAMIC = re.compile(
    r"\b(globals|eval$(?<!\.eval)|getattr|import_module|__import__|__subclasses__|instantiate"
    r"|loads?|create_model|from_pretrained|from_config)$"
)


class Readers:
    """`users` are the files that import `files`."""

    def __init__(self, project: Project, files: Sequence[File], users: Sequence[Path]) -> None:
        self._sources = sources = Sources(project, files)
        self._related = [*sources.first, *sources.at(users)]
        self._reasons: dict[ast.AST, str] = {}
        self._met: dict[str, set[ast.AST]] = {}
        # The reasons that hold for any method of a name.
        self._methods: dict[str, str] = {}
        self._for_all = _hook_option(project.folder)
        # The first reader of each kind whose argument is not known.
        self._any_model: str | None = None
        self._any_function: str | None = None
        for source in dict.fromkeys([*self._related, *sources.holding(_SIGNS)]):
            for reference in source.references:
                self._look_at(source, reference)
        for source in sources.first:
            for node in source.definitions:
                if reason := self._own_reason(source, node):
                    self._mark(node, reason)
        self._mark_the_unknown()

    def reason(self, node: Def) -> str | None:
        return self._reasons.get(node) or self._methods.get(node.name) or self._for_all

    def _look_at(self, source: Source, reference: Reference) -> None:
        path, use = source.path(reference), source.parents[reference]
        given: list[ast.expr] = []
        callee: ast.expr = reference
        while isinstance(use, ast.Call) and use.func is callee:
            given += [*use.args, *(each.value for each in use.keywords)]
            callee, use = use, source.parents[use]
        adorned = use if callee in getattr(use, "decorator_list", ()) else None
        if _HOOK.search(path):
            if not (path.startswith("gradtyped") and "test" in source.file.path.stem):
                self._for_all = f"the import hook at {source.place(reference)} checks annotations"
        elif path.endswith(".ScriptModule") and isinstance(use, ast.ClassDef):
            self._compiled(source, reference, use)
        elif not _COMPILER.search(path):
            if adorned is None and (is_known := self._reads(source, reference, given)) is not None:
                self._read(source, reference, given, is_known=is_known)
        elif adorned is not None:  # A class with one compiled method is compiled whole.
            owner = source.parents[adorned]
            self._compiled(source, reference, owner if type(owner) is ast.ClassDef else adorned)
        elif isinstance(reference, ast.Attribute) and reference.attr == "to_torchscript":
            self._compiled(source, reference, reference.value)
        else:
            self._compiled(source, reference, given[0] if given else None)

    def _compiled(self, source: Source, compiler: Reference, given: ast.AST | None) -> None:
        is_script = re.search("script|jit", source.path(compiler), re.I)
        what = "TorchScript may compile" if is_script else "torch.fx may trace"
        reason = f"{what} it, at {source.place(compiler)}"
        is_whole = given is not None and self._follow(source, given, reason)
        if not (is_whole or isinstance(given, Def)):
            self._any_model = self._any_model or reason

    def _reads(self, source: Source, callee: Reference, given: list[ast.expr]) -> bool | None:
        """True for a known reader, False for a library that may be one, and None for neither."""
        path = source.path(callee)
        if _SIGNATURE_PART.search(path):
            return "signature" in source.file.module.text or None
        if _READER.search(path) or self._is_dispatcher(source, callee):
            return True
        if not any(isinstance(each, Reference | ast.Dict | ast.List) for each in given):
            return None
        is_outside = self._sources.library(source, callee) is not None
        return False if is_outside and not self._is_harmless(source, callee) else None

    def _read(
        self, source: Source, reader: Reference, given: list[ast.expr], is_known: bool
    ) -> None:
        reason = f"{ast.unparse(reader)} may read its annotations, at {source.place(reader)}"
        named = [found.node for each in given for found in self._defined(source, each)]
        for node in named:
            self._mark(node, reason)
        for attribute in (each.attr for each in given if isinstance(each, ast.Attribute)):
            self._methods.setdefault(attribute, reason)
        if is_known and (not named or any(root_of(each) in source.given for each in given)):
            self._any_function = self._any_function or reason

    def _is_dispatcher(self, source: Source, node: ast.AST) -> bool:
        """As `function.register` is, where the function is a `singledispatch`."""
        return source.path(node).endswith(".register") and any(
            isinstance(each, Def) and each.decorator_list
            for _, each in self._sources.meanings(source, node)
        )

    def _is_harmless(self, source: Source, node: ast.AST) -> bool:
        path = source.path(node)
        is_known = self._sources.library(source, node) in _HARMLESS
        return is_known and not (_BUT_FOR.search(path) or _READER.search(path))

    def _defined(self, source: Source, node: ast.expr) -> Iterator[Found]:
        """The functions and classes that an argument is, or holds."""
        if isinstance(node, ast.List | ast.Tuple | ast.Dict):
            for part in node.values if isinstance(node, ast.Dict) else node.elts:
                yield from self._defined(source, part)
        elif isinstance(node, Reference):
            found = self._sources.meanings(source, node)
            yield from (each for each in found if isinstance(each.node, Definition))

    def _own_reason(self, source: Source, node: Definition) -> str | None:
        for decorator in node.decorator_list:
            if not self._is_plain_decorator(source, decorator):
                callee = decorator.func if isinstance(decorator, ast.Call) else decorator
                return f"@{ast.unparse(callee)} may read its annotations"
        owner = source.parents[node]
        if isinstance(node, Def) and isinstance(owner, ast.ClassDef):
            for home, base in self._outside_bases(source, owner, set()):
                name = ast.unparse(base)
                if node.name == "forward" and self._sources.library(home, base) == "gradtyped":
                    return f"{name} checks its annotations when it runs"
                if node.name != "forward" and not self._is_harmless(home, base):
                    return f"its base class {name} may read its annotations"
        return None

    def _is_plain_decorator(self, source: Source, decorator: ast.expr) -> bool:
        """One of the project's is, if all that it calls in libraries is harmless."""
        if self._is_harmless(source, decorator) or source.path(decorator).endswith(".setter"):
            return True
        found = self._sources.meanings(source, decorator)
        calls = ((s, n) for s, each in found for n in ast.walk(each) if isinstance(n, ast.Call))
        return (
            bool(found)
            and self._sources.library(source, decorator) is None
            and not self._is_dispatcher(source, decorator)
            and all(self._is_harmless(s, n) or not self._sources.library(s, n) for s, n in calls)
        )

    def _outside_bases(
        self, source: Source, cls: ast.ClassDef, met: set[ast.AST]
    ) -> Iterator[Found]:
        met.add(cls)
        for base in cls.bases:
            if self._sources.library(source, base):
                yield Found(source, base)
            for home, node in self._sources.meanings(source, base):
                if isinstance(node, ast.ClassDef) and node not in met:
                    yield from self._outside_bases(home, node, met)

    def _follow(self, source: Source, start: ast.AST, reason: str) -> bool:
        """Mark all that an expression or a definition names. False if it may reach more."""
        is_whole, met = True, self._met.setdefault(reason, set())
        # In a definition the variables are its own, and its caller has given their values.
        pending = [(source, start, isinstance(start, Definition))]
        while pending:
            source, node, is_inside = pending.pop()
            if isinstance(node, Definition):
                self._mark(node, reason)
            for part in ast.walk(node):
                is_a_prefix = type(source.parents[part]) is ast.Attribute and part is not node
                if is_a_prefix or not isinstance(part, Reference):
                    continue
                root, path = root_of(part), source.path(part)
                library = self._sources.library(source, part)
                found = self._sources.meanings(source, part)
                if is_inside and root not in source.file.module.bindings.by_name:
                    found = [each for each in found if isinstance(each.node, Definition)]
                elif not is_inside and root in source.bound:
                    found += [Found(source, call) for call in _calls_on(source, root)]
                is_lost = root in source.imports and not (library or found)
                is_table = any(n in home.tables for home, _ in found for n in path.split("."))
                is_given = not is_inside and root in source.given
                is_foreign = library is not None and library not in _HARMLESS and not is_inside
                if is_lost or is_table or is_given or is_foreign or _DYNAMIC.search(path):
                    is_whole = False
                for home, each in found:
                    if each not in met:
                        met.add(each)
                        pending.append((home, each, is_inside or isinstance(each, Definition)))
        return is_whole

    def _mark_the_unknown(self) -> None:
        """Where a reader's argument is not known, it may be whatever is used as a value."""
        if not (reason := self._any_model or self._any_function):
            return
        values = [
            Found(source, reference)
            for source in self._related
            for reference in source.references
            if getattr(source.parents[reference], "func", None) is not reference
        ]
        names = {source.path(node).rpartition(".")[2] for source, node in values}
        for source in self._related:
            for node in source.definitions:
                is_adorned = not all(self._is_harmless(source, d) for d in node.decorator_list)
                is_value = is_adorned or (isinstance(node, Def) and node.name in names)
                if self._any_model and (is_value or self._is_model(source, node)):
                    self._follow(source, node, reason)
                elif is_value or node.name == "__init__":
                    self._mark(node, reason)

    def _is_model(self, source: Source, node: Definition) -> bool:
        bases = self._outside_bases(source, node, set()) if isinstance(node, ast.ClassDef) else ()
        return any(getattr(member, "name", "") == "forward" for member in node.body) or any(
            ".nn." in home.path(base) or "Module" in home.path(base) for home, base in bases
        )

    def _mark(self, node: ast.AST, reason: str) -> None:
        """A class stands for its methods."""
        for each in node.body if isinstance(node, ast.ClassDef) else ():
            self._mark(each, reason)
        self._reasons.setdefault(node, reason)


def _calls_on(source: Source, variable: str) -> Iterator[ast.AST]:
    """The statements that are just a call, and may put something into a variable's model."""
    for node, parent in source.parents.items():
        if isinstance(node, ast.Call) and isinstance(parent, ast.Expr):
            is_first = bool(node.args) and ast.unparse(node.args[0]) == variable
            if (root_of(node) == variable and isinstance(node.func, ast.Attribute)) or is_first:
                yield node


def _hook_option(folder: Path) -> str | None:
    for name in "pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini":
        if (folder / name).is_file():
            text = (folder / name).read_text("utf-8", errors="replace")
            if found := _HOOK_OPTION.search(text):
                return f"{found[0]} in {name} checks annotations"
    return None
