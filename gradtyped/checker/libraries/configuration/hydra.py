"""Hydra: `main`, `compose`, the config store and `instantiate`."""

import os
import posixpath
from pathlib import Path

from gradtyped.checker.interpreter import attributes, calls, iteration, unknowns
from gradtyped.checker.libraries.configuration import files
from gradtyped.checker.libraries.configuration.composition import STORED, Composition, Stored
from gradtyped.checker.libraries.configuration.nodes import decoded, is_config, to_config, tree_of
from gradtyped.checker.libraries.configuration.omegaconf import assigned, structured
from gradtyped.checker.libraries.configuration.paths import text_of
from gradtyped.checker.libraries.configuration.trees import Refused, Tree, merged, to_value
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import OTHER_KEYWORDS, Dict, External, Unknown, Value
from gradtyped.checker.values.definitions import Function, ModeSwitch, Partial
from gradtyped.checker.values.stores import MISSING

_OWN_KEYS = frozenset({"_target_", "_partial_", "_args_", "_recursive_", "_convert_"})
_STORE = "hydra.core.config_store.ConfigStore"
# The fact that holds the folder which `initialize` was given.
_FOLDER = "hydra's folder"


@rule("hydra.main")
def main(
    op: Op, config_path: Value = MISSING, config_name: Value = None, version_base: Value = MISSING
) -> Value:
    folder = _folder(op.run, config_path, version_base)
    return Partial(External("gradtyped_stubs.hydra_task"), (folder, config_name))


@rule("gradtyped_stubs.hydra_task")
def decorate(op: Op, folder: Value, name: Value, task: Value) -> Value:
    if not isinstance(task, Function | ModeSwitch):
        raise Undetermined
    return Partial(External("gradtyped_stubs.hydra_run"), (folder, name, task))


@rule("gradtyped_stubs.hydra_run")
def run_task(op: Op, folder: Value, name: Value, task: Value, passed: Value = None) -> Value:
    config = _composed(op.run, folder, name, ()) if passed is None else passed
    # The function is checked on its own for any config.
    return calls.call(op.run, task, (config,), {}) if is_config(config) else Unknown()


@rule("hydra.initialize", "hydra.initialize_config_dir")
def initialize(
    op: Op, config_path: Value = MISSING, *, config_dir: Value = MISSING, **options: Value
) -> Value:
    path = config_path if config_dir is MISSING else config_dir
    op.run.facts.learn(_FOLDER, _folder(op.run, path, options.get("version_base", MISSING)))
    return ModeSwitch({})


@rule("hydra.compose")
def compose(op: Op, config_name: Value = None, overrides: Value = None, **options: Value) -> Value:
    texts = () if overrides is None else iteration.items_of(op.run, overrides)
    return _composed(op.run, op.run.facts.store.get(_FOLDER, Unknown()), config_name, texts)


@rule(f"{_STORE}.instance")
def config_store(op: Op) -> Value:
    return External(_STORE)


@rule(f"{_STORE}.store")
def store(
    op: Op, name: str, node: Value, group: str | None = None, package: str | None = None
) -> None:
    key = posixpath.join(group or "", name.removesuffix(".yaml"))
    op.run.facts.learn((key, STORED), Stored(structured(op.run, node), package))


def _folder(run: Run, path: Value, version_base: Value) -> Value:
    """A relative path starts at the file that gives it."""
    if path is MISSING:
        path = "." if version_base in (MISSING, "1.1") else None
    text = text_of(run, path)
    if text is None:
        return None if path is None else Unknown()
    return os.path.normpath(run.site.module.path.absolute().parent / text)


def _composed(run: Run, folder: Value, name: Value, overrides: tuple[Value, ...]) -> Value:
    is_stated = isinstance(folder, str | None) and isinstance(name, str)
    if not (is_stated and files.is_known(run, "hydra-core") and run.asks_for_options()):
        return Unknown()
    composition = Composition(run, Path(str(folder)) if folder else None, {})
    changes = []
    for text in overrides:
        if not isinstance(text, str) or text.startswith("~") or "@" in text.partition("=")[0]:
            return Unknown()
        key, _, value = text.partition("=")
        if not composition.exists(f"{key.lstrip('+')}/{value}"):
            changes.append(assigned(text.lstrip("+"), decoded))
        elif key.startswith("+"):
            return Unknown()
        else:
            composition.choices[key] = value
    try:
        tree = composition.of(str(name))
    except Undetermined:
        return Unknown()
    except Refused as refusal:
        return files.refuse(run, f"the config {name}", refusal)
    for change in changes:
        tree = merged(tree, change)
    return to_config(run, tree)


@rule("hydra.utils.instantiate", "hydra.utils.call")
def instantiate(op: Op, config: Value, /, *arguments: Value, **keywords: Value) -> Value:
    run = op.run
    tree = tree_of(run, config, resolve=True) if is_config(config) or type(config) is Dict else None
    if not (isinstance(tree, dict) and files.is_known(run, "hydra-core")):
        return None if config is None else unknowns.call_code(run, arguments, keywords)
    given = {k: tree_of(run, v, resolve=True) for k, v in keywords.items()}
    # The code's own lists and tuples, such as a shape, need no copy.
    given |= {k: v for k, v in keywords.items() if not isinstance(given[k], dict)}
    return _built(run, merged(tree, given), arguments)


def _built(run: Run, tree: Tree, arguments: tuple[Value, ...] = (), convert: Value = None) -> Value:
    if isinstance(tree, list):
        return to_value(run, [_built(run, part, (), convert) for part in tree])
    if not isinstance(tree, dict):
        return tree
    convert, is_recursive = tree.get("_convert_", convert), tree.get("_recursive_", True)
    make = to_config if convert in (None, "none") else to_value
    parts = {
        key: _built(run, part, (), convert) if is_recursive is True else make(run, part)
        for key, part in tree.items()
        if key == "_args_" or key not in _OWN_KEYS
    }
    is_partial = tree.get("_partial_", False)
    if OTHER_KEYWORDS in tree or not (type(is_partial) is type(is_recursive) is bool):
        return unknowns.call_code(run, arguments, parts)
    if "_target_" not in tree:
        return make(run, parts)
    arguments = arguments or iteration.items_of(run, parts.get("_args_", ()))
    parts.pop("_args_", None)
    target = located(run, tree["_target_"])
    if is_partial:
        return Partial(target, arguments, parts)
    return calls.call(run, target, arguments, parts)


@rule("hydra.utils.get_class", "hydra.utils.get_method", "hydra.utils.get_object")
def get_object(op: Op, path: str) -> Value:
    return located(op.run, path)


def located(run: Run, target: Value) -> Value:
    """What a dotted path names, as the checker reads it: nothing is imported."""
    if not isinstance(target, str):
        return target
    first, *rest = target.split(".")
    if not all(map(str.isidentifier, (first, *rest))):
        return Unknown()
    found: Value = External(first)
    for name in rest:
        found = run.resolve(attributes.get(run, found, name))
    return found
