"""OmegaConf's functions, and the tools for the stub of its `DictConfig`."""

from collections.abc import Callable, Sequence
from functools import reduce

from gradtyped.checker.interpreter import attributes, construction, hint_reader, iteration
from gradtyped.checker.libraries.configuration import files, formats
from gradtyped.checker.libraries.configuration.nodes import (
    Reading,
    declared_in,
    inside,
    is_config,
    split_key,
    to_config,
    tree_of,
)
from gradtyped.checker.libraries.configuration.paths import text_of
from gradtyped.checker.libraries.configuration.trees import (
    MAX_DEPTH,
    Refused,
    Schema,
    Tree,
    conformed,
    merged,
    nested,
    required,
    to_value,
)
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.forgetting import forget
from gradtyped.checker.state.run import PathEnded, Run
from gradtyped.checker.values.core import Instance, Unknown, Value, is_exact
from gradtyped.checker.values.definitions import Class
from gradtyped.checker.values.stores import MISSING


def _made(run: Run, tree: Tree) -> Value:
    is_described = files.is_known(run, "omegaconf") and isinstance(tree, dict)
    return to_config(run, tree) if is_described else Unknown()


def structured(run: Run, value: Value, depth: int = 0) -> Tree:
    """A config, a dict or a dataclass as a tree."""
    if isinstance(value, Class) and value.dataclass is not None:
        fields = construction.bind_fields(run, value, (), {})
        value = Unknown() if fields is None else construction.from_fields(run, value, fields)
    if isinstance(value, Instance) and value.cls.dataclass is not None and depth < MAX_DEPTH // 8:
        parts = {n: attributes.get(run, value, n) for n in construction.fields_of(value.cls)}
        schema = Schema({n: hint_reader.of_attribute(run, value.cls, n) for n in parts})
        return merged(schema, {n: structured(run, part, depth + 1) for n, part in parts.items()})
    return "???" if getattr(value, "path", "") == "omegaconf.MISSING" else _raw(run, value)


def _raw(run: Run, value: Value) -> Tree:
    """Interpolations in a part that is taken out of its config would point elsewhere."""
    is_part = isinstance(value, Instance) and is_config(value) and len(inside(value)) > 1
    return tree_of(run, value, resolve=is_part)


def _as_yaml(text: str) -> Tree:
    try:
        return formats.parse_yaml(text.encode(errors="replace"), None)
    except Refused:
        return Unknown()


def assigned(text: str, parse: Callable[[str], Tree] = _as_yaml) -> Tree:
    """The tree of one `key=value` from a command line."""
    key, _, given = text.partition("=")
    return nested(key, parse(given)) if "[" not in key and key.count(".") < MAX_DEPTH else Unknown()


@rule("omegaconf.OmegaConf.load")
def load(op: Op, file_: Value) -> Value:
    name = text_of(op.run, file_) or files.name_of_stream(op.run, file_)
    if not files.is_known(op.run, "omegaconf"):
        raise Undetermined
    tree = files.configuration(op.run, name, formats.parse_yaml)
    return _made(op.run, {} if tree is None else tree)


@rule("omegaconf.OmegaConf.create", "omegaconf.OmegaConf.structured")
def create(op: Op, obj: Value = MISSING) -> Value:
    return _made(op.run, {} if obj is MISSING else structured(op.run, obj))


@rule("omegaconf.OmegaConf.merge", "omegaconf.OmegaConf.unsafe_merge")
def merge(op: Op, first: Value, *others: Value) -> Value:
    return _made(op.run, reduce(merged, (structured(op.run, part) for part in (first, *others))))


@rule("omegaconf.OmegaConf.from_cli")
def from_command_line(op: Op, args_list: Value = None) -> Value:
    if args_list is not None:
        return from_dotlist(op, args_list)
    return _made(op.run, {} if op.run.asks_for_options() else Unknown())


@rule("omegaconf.OmegaConf.from_dotlist")
def from_dotlist(op: Op, dotlist: Value) -> Value:
    texts = iteration.items_of(op.run, dotlist)
    if not (is_exact(texts) and all(isinstance(text, str) for text in texts)):
        raise Undetermined
    return _made(op.run, reduce(merged, (assigned(str(text)) for text in texts), {}))


@rule("omegaconf.OmegaConf.to_container")
def to_container(op: Op, cfg: Value, *, resolve: bool = False, **options: Value) -> Value:
    if "structured_config_mode" in options:
        raise Undetermined
    return to_value(op.run, tree_of(op.run, cfg, resolve=resolve))


@rule("omegaconf.OmegaConf.select")
def select(op: Op, cfg: Value, key: str, *, default: Value = None, **options: Value) -> Value:
    if key.startswith("."):
        raise Undetermined
    return _selected(op.run, cfg, split_key(key), default)


@rule("omegaconf.OmegaConf.resolve")
def resolve(op: Op, cfg: Value) -> None:
    if not (isinstance(cfg, Instance) and is_config(cfg)):
        return
    tree = tree_of(op.run, cfg, resolve=True)
    if not isinstance(tree, dict):
        forget(op.run, cfg)
        return
    parts = {key: to_config(op.run, part, inside(cfg)) for key, part in tree.items()}
    cfg.attributes["_entries"].set(op.run.heap, parts)


@rule(
    "omegaconf.OmegaConf.to_yaml",
    "omegaconf.OmegaConf.save",
    "omegaconf.OmegaConf.set_struct",
    "omegaconf.OmegaConf.set_readonly",
    "omegaconf.OmegaConf.is_missing",
    "omegaconf.OmegaConf.is_config",
    "omegaconf.OmegaConf.is_dict",
    "omegaconf.OmegaConf.is_list",
    "omegaconf.OmegaConf.to_object",
)
def leaves_unchanged(op: Op, *arguments: Value, **options: Value) -> Value:
    return Unknown()


@rule("gradtyped_stubs.config_entry")
def entry(op: Op, config: Value, key: Value, *default: Value) -> Value:
    """A missing key may come from the command line, unless `hasattr` is asking."""
    key = iteration.plain_int(key) if isinstance(key, Dim) else key
    found = _selected(op.run, config, [key], MISSING)
    if found is MISSING and op.run.is_asking:
        raise PathEnded(raised=True)
    return found if found is not MISSING else default[0] if default else required()


@rule("gradtyped_stubs.config_part")
def part(op: Op, config: Instance, key: Value, value: Value) -> Value:
    """The copy that a config keeps of a value."""
    tree = conformed(structured(op.run, value), declared_in(config).get(key))
    return to_config(op.run, tree, inside(config))


def _selected(run: Run, config: Value, keys: Sequence[Value], default: Value) -> Value:
    try:
        found = Reading(run).select(config, keys)
    except Refused as refusal:
        return files.refuse(run, "this config", refusal)
    return default if found is MISSING else found
