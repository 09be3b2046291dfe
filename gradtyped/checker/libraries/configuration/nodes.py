"""OmegaConf's configs as values. An interpolation is resolved when it is read, as OmegaConf does,
since the code may have changed what it points to."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

from gradtyped.checker.interpreter import names, subscripts
from gradtyped.checker.libraries.configuration import files
from gradtyped.checker.libraries.configuration.trees import (
    MAX_DEPTH,
    MAX_VALUES,
    TOO_DEEP,
    TOO_MANY,
    Refused,
    Schema,
    Tree,
    is_interpolation,
    required,
    to_value,
)
from gradtyped.checker.operators.op import Undetermined
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Dict,
    Instance,
    Items,
    List,
    Unknown,
    Value,
    as_items,
    is_constant,
    is_exact,
)
from gradtyped.checker.values.definitions import Class
from gradtyped.checker.values.hints import Hint
from gradtyped.checker.values.stores import MISSING

# For one read of a config.
MAX_INTERPOLATIONS = 1000
MAX_TEXT = 1000


def is_config(value: Value) -> bool:
    return isinstance(value, Instance) and value.cls.path == "omegaconf.DictConfig"


def to_config(run: Run, tree: Tree, around: Items = ()) -> Value:
    """`around` holds the configs that it lies in, outermost first, and None for a list."""
    if isinstance(tree, list):
        return _list_config(to_value(run, [to_config(run, part, (*around, None)) for part in tree]))
    if not isinstance(tree, dict):
        return tree
    cls = names.member_of(run, "omegaconf", "DictConfig")
    if not isinstance(cls, Class):  # A stub of the user's own has replaced it.
        return Unknown()
    config = Instance(run.heap, cls)
    entries = {key: to_config(run, part, (*around, config)) for key, part in tree.items()}
    run.heap.write(config.attributes, "_entries", Dict(run.heap, entries))
    # Unknown code that is given a part may change all that the part leads to.
    is_linked = not around or _has_interpolation(tree)
    run.heap.write(config.attributes, "_around", around if is_linked else (Unknown(),))
    if isinstance(tree, Schema):
        run.heap.write(config.attributes, "_schema", Schema(tree.hints))
    return config


def _list_config(items: Value) -> Value:
    assert isinstance(items, List)
    items.store.is_imitation = True
    return items


def declared_in(config: Value) -> Mapping[Any, Hint]:
    schema = config.attributes.get("_schema") if isinstance(config, Instance) else None
    return schema.hints if isinstance(schema, Schema) else {}


def _has_interpolation(tree: Tree) -> bool:
    parts = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    return is_interpolation(tree) or any(map(_has_interpolation, parts))


def inside(config: Instance) -> Items:
    """What lies around the config's entries."""
    around = config.attributes.get("_around")
    return (*(around if isinstance(around, tuple) else (Unknown(),)), config)


class Reading:
    """One read, within the limits. No resolver, such as `${oc.env:HOME}`, is ever called."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._values = self._interpolations = self._depth = 0

    def entry(self, config: Value, key: Value) -> Value:
        """MISSING if there is surely no such key."""
        table = config.attributes.get("_entries") if isinstance(config, Instance) else None
        if not (isinstance(config, Instance) and isinstance(table, Dict) and is_constant(key)):
            return Unknown(source=config)
        if key not in table.entries:
            return Unknown(source=config) if OTHER_KEYWORDS in table.entries else MISSING
        return self.resolved(table.entries[key], inside(config))

    def select(self, value: Value, keys: Sequence[Value]) -> Value:
        for key in keys:
            if isinstance(value, List) and isinstance(key, str) and key.isdecimal():
                value = subscripts.get(self.run, value, int(key))
            elif value is not MISSING:
                value = self.entry(value, key) if is_config(value) else Unknown()
        return value

    def resolved(self, value: Value, around: Items) -> Value:
        value = self.run.resolve(value)
        self._count(around)
        if isinstance(value, List):
            items = tuple(self.resolved(item, (*around, None)) for item in value.items)
            is_same = all(new is old for new, old in zip(items, value.items, strict=True))
            return value if is_same else _list_config(List(self.run.heap, items))
        if isinstance(value, str) and value == "???":
            return required()
        return self._interpolated(str(value), around) if is_interpolation(value) else value

    def tree(self, value: Value, *, resolve: bool, depth: int = 0) -> Tree:
        """A config, or a dict or list of the code's own, as a tree."""
        value = self.run.resolve(value)
        self._count(range(depth))
        table = value.attributes.get("_entries") if isinstance(value, Instance) else value
        if isinstance(table, Dict) and (table is value or is_config(value)):
            is_resolved = resolve and table is not value
            parts = {
                k: self.entry(value, k) if is_resolved else v for k, v in table.entries.items()
            }
            tree = {k: self.tree(v, resolve=resolve, depth=depth + 1) for k, v in parts.items()}
            return Schema(hints, tree) if (hints := declared_in(value)) else tree
        items = as_items(value)
        if items is not None and is_exact(items):
            return [self.tree(item, resolve=resolve, depth=depth + 1) for item in items]
        return Unknown() if is_config(value) else value

    def _count(self, levels: Items | range) -> None:
        self._values += 1
        if self._values > 2 * MAX_VALUES or len(levels) > MAX_DEPTH:
            raise Refused(TOO_DEEP if len(levels) > MAX_DEPTH else TOO_MANY)

    def _interpolated(self, text: str, around: Items) -> Value:
        from omegaconf.errors import OmegaConfBaseException
        from omegaconf.grammar_visitor import GrammarVisitor

        self._interpolations += 1
        if self._interpolations > MAX_INTERPOLATIONS or self._depth > MAX_DEPTH:
            raise Refused(f"the interpolation {text[:60]!r} is circular or expands too far")
        if len(text) > MAX_TEXT or text.count("{") + text.count("[") > MAX_DEPTH:
            raise Refused(f"the interpolation {text[:60]!r} is too long")

        def node(key: Any, memo: object = None) -> Any:
            return _Found(self._target(getattr(key, "raw", key), around))

        def resolver(**call: object) -> Any:
            raise Undetermined

        self._depth += 1
        try:
            visitor: Any = GrammarVisitor(node, resolver, None)
            found = visitor.visit(_parsed(text))
        except (Undetermined, OmegaConfBaseException):
            return Unknown()
        finally:
            self._depth -= 1
        if isinstance(found, _Found):
            return found.value
        return Unknown(type=str) if _Found.UNKNOWN in found or len(found) > MAX_TEXT else found

    def _target(self, key: str, around: Items) -> Value:
        dots = len(key) - len(key.lstrip("."))
        start = around[-dots] if 0 < dots <= len(around) else None if dots else around[0]
        found = self.select(start, split_key(key))
        return Unknown() if found is MISSING or start is None else found


class _Found(str):
    """What an interpolation points to. As a string, it is that value within a longer text."""

    UNKNOWN = "\0"
    value: Value

    def __new__(cls, value: Value) -> "_Found":
        plain = value.constant if isinstance(value, Dim) else value
        found = super().__new__(cls, plain if isinstance(plain, str | int) else cls.UNKNOWN)
        found.value = value
        return found


@lru_cache(maxsize=MAX_INTERPOLATIONS)
def _parsed(text: str) -> object:
    from omegaconf.grammar_parser import parse

    return parse(text)


def decoded(text: str) -> Tree:
    """A value in the grammar that Hydra's overrides share with OmegaConf's `oc.decode`."""
    from omegaconf.errors import OmegaConfBaseException
    from omegaconf.grammar_parser import parse
    from omegaconf.grammar_visitor import GrammarVisitor

    if not text or (is_interpolation(text) and text[0] not in "[{'\""):
        return text
    if (
        is_interpolation(text)
        or len(text) > MAX_TEXT
        or text.count("{") + text.count("[") > MAX_DEPTH
    ):
        return Unknown()
    visitor: Any = GrammarVisitor(cast(Any, None), cast(Any, None), None)
    try:
        return visitor.visit(parse(text, parser_rule="singleElement", lexer_mode="VALUE_MODE"))
    except OmegaConfBaseException:
        return Unknown()


def split_key(key: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", key)


def tree_of(run: Run, value: Value, *, resolve: bool) -> Tree:
    try:
        return Reading(run).tree(value, resolve=resolve)
    except Refused as refusal:
        return files.refuse(run, "this config", refusal)
