"""One index of a module's syntax: what each function, and the whole, reads, calls and writes."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import Any, TypeAlias

from gradtyped.checker.source.bindings import imported_name

# A chain such as `self.blocks[0].weight`, which is ("self", "blocks", ITEM, "weight").
Path: TypeAlias = tuple[str, ...]

ITEM = "[]"
# The start of a chain that does not begin with a name.
OTHER = "?"
SUPER = "super()"
# An attribute whose name is computed, as in `setattr(self, name, value)`.
EVERY = "*"

MUTATORS = frozenset(
    {"add_module", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}
)
_SETTERS = frozenset({"register_buffer", "register_parameter", "add_module", "register_module"})
_READERS = frozenset({"get", "items", "keys", "values", "copy", "index"})
EXPECTING_ERRORS = frozenset({"raises", "assertRaises", "assertRaisesRegex", "suppress"})
DEFAULTS = frozenset({"device", "dtype"})
_DEVICE_WORDS = frozenset({"cpu", "cuda", "device", "is_cpu", "is_cuda", "mps", "xpu"})
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_LEAVES = frozenset({ast.Constant, ast.alias, str, type(None)})
_PASSED_OVER = frozenset({"ctx", "op", "ops", "type_comment", "annotation", "returns"})
_FIELDS: dict[type, tuple[str, ...]] = {}


class Syntax:
    """The chains in some code, nested functions included and annotations left out."""

    def __init__(self, nodes: list[Any], index: Index | None = None) -> None:
        self.reads: set[Path] = set()
        self.calls: set[Path] = set()
        self.writes: set[Path] = set()
        self.keywords: set[str] = set()
        self.declared_global: set[str] = set()
        # The functions that are handed to `pytest.raises` and its kin.
        self.expected_to_fail: set[str] = set()
        self.imports: dict[str, tuple[ast.Import | ast.ImportFrom, ast.alias]] = {}
        self.statements = 0
        self.yields = self.returns = False
        self._index = index
        self._scan(list(nodes))

    @cached_property
    def words(self) -> frozenset[str]:
        """Every name and attribute that is read or called."""
        return frozenset(word for path in self.reads | self.calls for word in path)

    @cached_property
    def members(self) -> frozenset[str]:
        """The attributes and the keywords, which unlike a variable's name have a meaning."""
        paths = self.reads | self.calls | self.writes
        return frozenset(word for path in paths for word in path[1:]) | self.keywords

    @property
    def speaks_of_devices(self) -> bool:
        return not self.members.isdisjoint(("cuda", "device", "is_cuda", "to"))

    @cached_property
    def names(self) -> frozenset[str]:
        """The variables that are read or called."""
        return frozenset(path[0] for path in self.reads | self.calls)

    @cached_property
    def edits(self) -> frozenset[str]:
        """The variables that have an item written, or a method called that may do so."""
        called = (path for path in self.calls if path[1:] and path[-1] not in _READERS)
        return frozenset(path[0] for path in (*self.writes, *called) if path[1:])

    def _scan(self, pending: list[Any]) -> None:
        while pending:
            node = pending.pop()
            kind = type(node)
            if kind in _LEAVES:
                continue
            if kind is ast.Name or kind is ast.Attribute or kind is ast.Subscript:
                found = self.reads if type(node.ctx) is ast.Load else self.writes
                found.add(_path(node, pending))
            elif kind is ast.Call:
                self._call(node, pending)
            elif kind in _DEFINITIONS and self._index is not None:
                self._include(self._index.of(node))
                pending += (*node.decorator_list, node.args)
            else:
                self._other(node, pending)

    def _call(self, node: ast.Call, pending: list[Any]) -> None:
        path = _path(node.func, pending)
        self.calls.add(path)
        pending += node.args
        for keyword in node.keywords:
            pending.append(keyword.value)
            self.keywords.add(keyword.arg or EVERY)
        if path == ("setattr",) and len(node.args) > 1:
            self.writes.add((*_path(node.args[0], []), _attribute_name(node.args[1])))
        elif path[-1] in _SETTERS and node.args:
            self.writes.add((*path[:-1], _attribute_name(node.args[0])))
        elif path[-1] in EXPECTING_ERRORS:
            self.expected_to_fail.update(_path(argument, [])[-1] for argument in node.args)

    def _other(self, node: Any, pending: list[Any]) -> None:
        kind = type(node)
        if kind not in _FIELDS:
            _FIELDS[kind] = tuple(name for name in node._fields if name not in _PASSED_OVER)
        for name in _FIELDS[kind]:
            child = getattr(node, name, None)
            if type(child) is list:
                pending += child
            elif isinstance(child, ast.AST):
                pending.append(child)
        self.statements += isinstance(node, ast.stmt)
        if kind is ast.Global:
            self.declared_global.update(node.names)
        elif kind is ast.Import or kind is ast.ImportFrom:
            self.imports.update({imported_name(alias): (node, alias) for alias in node.names})
        elif kind is ast.AugAssign and type(node.target) is ast.Name:
            self.writes.add((node.target.id, ITEM))  # A list or a tensor changes in place.
        elif kind is ast.Yield or kind is ast.YieldFrom:
            self.yields = True
        elif kind is ast.Return:
            self.returns |= node.value is not None

    def _include(self, inner: Syntax) -> None:
        self.reads |= inner.reads
        self.calls |= inner.calls
        self.writes |= inner.writes
        self.keywords |= inner.keywords
        self.declared_global |= inner.declared_global
        self.expected_to_fail |= inner.expected_to_fail
        self.statements += inner.statements


class Index:
    """Each part is worked out on first use, so an installed module costs only what is followed."""

    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._parts: dict[ast.AST, Syntax] = {}
        self._branches: dict[ast.AST, tuple[bool, bool]] = {}

    def of(self, node: ast.AST) -> Syntax:
        """Of the body of a module, class or function, or of an expression."""
        if node not in self._parts:
            body = node if isinstance(node, ast.IfExp) else getattr(node, "body", node)
            self._parts[node] = Syntax(body if isinstance(body, list) else [body], self)
        return self._parts[node]

    def names_a_device(self, node: ast.If | ast.IfExp) -> tuple[bool, bool]:
        """Whether the test asks about a device, and whether its sides name different ones."""
        if node not in self._branches:
            asked, one, other = map(_device_words, (node.test, node.body, node.orelse))
            self._branches[node] = bool(asked), bool((one ^ other) - {"device"})
        return self._branches[node]

    @cached_property
    def keys(self) -> frozenset[str]:
        """The strings that are used as an index."""
        indices = (n.slice for n in ast.walk(self._tree) if isinstance(n, ast.Subscript))
        return frozenset(key for n in indices if type(key := getattr(n, "value", 0)) is str)

    @cached_property
    def compared_strings(self) -> dict[str, dict[str, None]]:
        """For each name, attribute or key, the strings that it is compared with."""
        found: dict[str, dict[str, None]] = {}
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Compare):
                left = getattr(node.left, "slice", node.left)
                name = getattr(left, "attr", None) or getattr(
                    left, "id", getattr(left, "value", "")
                )
                others = getattr(node.comparators[0], "elts", node.comparators)
                texts = (t for other in others if type(t := getattr(other, "value", 0)) is str)
                found.setdefault(str(name), {}).update(dict.fromkeys(texts))
        return found

    @cached_property
    def whole(self) -> Syntax:
        return self.of(self._tree)

    @cached_property
    def attribute_writes(self) -> frozenset[tuple[str, str]]:
        """The (owner, attribute) pairs that are assigned or filled other than through `self`."""
        filled = (path[:-1] for path in self.whole.calls if path[-1] in MUTATORS)
        paths = ([step for step in path if step != ITEM] for path in (*self.whole.writes, *filled))
        return frozenset((p[-2], p[-1]) for p in paths if len(p) > 1 and p[-2] != "self")

    @cached_property
    def patched_attributes(self) -> frozenset[str]:
        return frozenset(name for _, name in self.attribute_writes)

    @cached_property
    def written_names(self) -> frozenset[str]:
        """The owners and the attributes of `attribute_writes`."""
        return frozenset(name for pair in self.attribute_writes for name in pair)

    @cached_property
    def edited_names(self) -> frozenset[str]:
        """The lists and dicts that have an item written, or a method called that may do so."""
        written = (path for path in self.whole.writes if path[-1] == ITEM)
        called = (path[:-1] for path in self.whole.calls if path[-1] not in (ITEM, *_READERS))
        paths = ([step for step in path if step != ITEM] for path in (*written, *called))
        return frozenset(path[-1] for path in paths if path)

    @cached_property
    def changed_in_place(self) -> frozenset[str]:
        """The tensors that have a method such as `unsqueeze_` called."""
        return frozenset(p[-2] for p in self.whole.calls if len(p) > 1 and p[-1].endswith("_"))

    @cached_property
    def methods_called(self) -> frozenset[str]:
        """The names that are called as a method of something other than `self`."""
        calls = self.whole.calls
        return frozenset(p[-1] for p in calls if len(p) > 1 and p[-2] not in ("self", SUPER))

    @cached_property
    def called_on_parts(self) -> frozenset[str]:
        """The methods that a constructor calls on an attribute of its object."""
        methods = (node for cls in self._tree.body for node in getattr(cls, "body", ()))
        calls = (self.of(n).calls for n in methods if getattr(n, "name", "") == "__init__")
        return frozenset(p[-1] for paths in calls for p in paths if p[0] == "self" and p[2:])

    @cached_property
    def asks_for_a_device(self) -> bool:
        """Then it means to serve any."""
        return any(path[1:] and path[-1] == "device" for path in self.whole.reads)

    @cached_property
    def sets_attributes_by_name(self) -> bool:
        return not self.whole.words.isdisjoint({"setattr", "__dict__", "vars", "parse_args"})

    @cached_property
    def packages(self) -> set[str]:
        """The first parts of all that it imports."""
        imports = self.whole.imports.values()
        paths = (getattr(statement, "module", None) or alias.name for statement, alias in imports)
        return {path.partition(".")[0] for path in paths}

    @cached_property
    def is_of_another_framework(self) -> bool:
        """Then its tensors have methods with the names of torch's, and other meanings."""
        others = (
            "flax",
            "jax",
            "jittor",
            "keras",
            "mindspore",
            "mlx",
            "mxnet",
            "paddle",
            "tensorflow",
        )
        return "torch" not in self.packages and not self.packages.isdisjoint(others)

    @cached_property
    def rewrites_globals(self) -> bool:
        calls, writes = self.whole.calls, self.whole.writes
        return bool({("exec",), ("globals()", "update")} & calls) or ("globals()", ITEM) in writes

    @cached_property
    def changed_defaults(self) -> frozenset[str]:
        """Which of torch's `DEFAULTS` it sets."""
        setters = {path[-1] for path in self.whole.calls if path[-1].startswith("set_default_")}
        return DEFAULTS if setters - {"set_default_dtype"} else frozenset(["dtype"] * len(setters))


def _path(node: Any, pending: list[Any]) -> Path:
    """The chain that ends at the node. The expressions inside it are added to `pending`."""
    steps = []
    while True:
        kind = type(node)
        if kind is ast.Attribute:
            steps.append(node.attr)
        elif kind is ast.Subscript:
            steps.append(ITEM)
            pending.append(node.slice)
        elif kind is ast.Name:
            return node.id, *reversed(steps)
        else:
            pending.append(node)
            called = getattr(node.func, "id", None) if kind is ast.Call else None
            return f"{called}()" if called else OTHER, *reversed(steps)
        node = node.value


def _device_words(code: ast.expr | list[ast.stmt]) -> set[str]:
    found = set()
    for node in ast.walk(ast.Module(code, []) if isinstance(code, list) else code):
        word = node.value if type(node) is ast.Constant else getattr(node, "attr", None)
        if type(word) is str and word.partition(":")[0] in _DEVICE_WORDS:
            found.add(word)
    return found


def _attribute_name(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else EVERY
