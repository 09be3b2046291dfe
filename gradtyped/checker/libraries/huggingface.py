"""The tools of transformers' stubs: checkpoints on this machine, its registries and its batches."""

import ast
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from gradtyped.checker.interpreter import (
    attributes,
    calls,
    hint_reader,
    iteration,
    names,
    subscripts,
)
from gradtyped.checker.libraries.configuration.files import locate, look_at, read_json
from gradtyped.checker.libraries.configuration.paths import text_of
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.sizes.dims import ONE_IF_SQUEEZED, Dim
from gradtyped.checker.source.data import hub_folder
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Dict, List, Repeat, Unknown, Value, as_items, count_of
from gradtyped.checker.values.definitions import Class, Function
from gradtyped.checker.values.outside import from_outside, origin_of
from gradtyped.checker.values.tensors import DType, Tensor
from gradtyped.types.dtypes import FLOAT

_REPOSITORY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_ALIGNMENTS = """char_to_token char_to_word sequence_ids token_to_chars token_to_sequence
token_to_word tokens word_ids word_to_chars word_to_tokens"""
_VOCABULARIES: dict[str, Callable[[bytes], Iterable[str]]] = {
    "vocab.txt": lambda content: content.decode().split(),
    "vocab.json": json.loads,
    "tokenizer.json": lambda content: json.loads(content)["model"]["vocab"],
}
_REGISTRIES = ("auto_mappings", "configuration_auto")


@rule("gradtyped_stubs.hub.checkpoint_json")
def checkpoint_json(
    op: Op, checkpoint: Value, file: str, cache: Value, revision: Value, subfolder: Value
) -> Value:
    """A file of a local folder, or else of the Hugging Face cache. None if it is in neither."""
    run, path = op.run, _located(op.run, checkpoint, file, cache, revision, subfolder)
    settings = None if path is None else read_json(run, path)
    if not isinstance(settings, Dict):
        return None
    entries = dict(settings.entries)
    entries.pop("label2id", None)
    # A thousand labels would weigh on every layer that holds the configuration.
    if (labels := entries.pop("id2label", None)) is not None:
        entries["num_labels"] = calls.call(run, names.external("builtins.len"), (labels,), {})
    return Dict(run.heap, entries)


@rule("gradtyped_stubs.hub.id_of_added")
def id_of_added(op: Op, tokens: Value, checkpoint: Value, *place: Value) -> int | None:
    """An id that a token is sure to get at least, if one of them is not in the vocabulary."""
    given = (token for token in as_items(tokens) or (tokens,) if isinstance(token, str))
    spellings = [{token, token.lower(), token.strip()} for token in given]
    for file, parse in _VOCABULARIES.items():
        path = _located(op.run, checkpoint, file, *place) if spellings else None
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            words = set(parse((path and look_at(op.run, path).content) or b""))
            if words:
                return len(words) if any(map(words.isdisjoint, spellings)) else None
    return None


def _located(
    run: Run, checkpoint: Value, file: str, cache: Value, revision: Value, subfolder: Value
) -> Path | None:
    name = text_of(run, checkpoint)
    if name is None or not (isinstance(revision, str | None) and isinstance(subfolder, str | None)):
        return None
    inside = Path(subfolder or "", file)
    path = locate(run, str(name / inside))
    return (
        _cached(run, name, revision or "main", inside) if path is None and cache is None else path
    )


def _cached(run: Run, repository: str, revision: str, file: Path) -> Path | None:
    if not (_REPOSITORY.fullmatch(repository) and _REPOSITORY.fullmatch(revision)):
        return None
    folder = hub_folder() / f"models--{repository.replace('/', '--')}"
    reference = look_at(run, folder / "refs" / revision).content
    commit = revision if reference is None else reference.decode(errors="replace").strip()
    return folder / "snapshots" / commit / file if _COMMIT.fullmatch(commit) else None


@rule("gradtyped_stubs.hub.registered_class")
def registered_class(op: Op, table: str, model_type: Value) -> Value:
    """The class that one of the `Auto` tables names for this type of model, or None."""
    if not isinstance(model_type, str):
        return None
    sources = ("modeling_auto",) if table.startswith("MODEL_") else _REGISTRIES
    name = _entry(op.run, sources, table, model_type)
    if name is None:
        return None
    folder = _entry(op.run, _REGISTRIES, "SPECIAL_MODEL_TYPE_TO_MODULE_NAME", model_type)
    package = f"transformers.models.{folder or model_type.replace('-', '_')}"
    found = names.member_of(op.run, package, name)
    return found if isinstance(found, Class) else None


def _entry(run: Run, sources: tuple[str, ...], table: str, key: str) -> str | None:
    """Read from the syntax, since evaluating a table of 800 pairs takes longer than the model."""
    for source in sources:
        module = run.loader.load(path := f"transformers.models.auto.{source}")
        run.frame.module.sought.add(path)
        run.frame.module.uses.update([module] if module else [])
        for statement in module.bindings.by_name.get(table, ()) if module else ():
            for node in ast.walk(statement):
                match node:
                    case ast.Tuple([ast.Constant(first), ast.Constant(str(name))]) if first == key:
                        return name
    return None


@rule("gradtyped_stubs.hub.declared_config")
def declared_config(op: Op, cls: Class) -> Value:
    """The class of a model's configuration, or None."""
    found = attributes.find(op.run, cls.mro, "config_class")
    if not isinstance(found, Class):
        found = getattr(hint_reader.of_attribute(op.run, cls, "config"), "cls", None)
    return found if isinstance(found, Class) else None


@rule("gradtyped_stubs.hub.loads_as_stored")
def default_dtype(op: Op) -> Value:
    """What `dtype` is when `from_pretrained` is given none."""
    version = op.run.loader.version_of("transformers")
    return None if version is None else "auto" if version[0] >= 5 else "float32"


@rule("gradtyped_stubs.hub.any_float")
def any_float(op: Op) -> Value:
    return DType(FLOAT)


@rule("gradtyped_stubs.hub.with_keyword_renamed")
def with_keyword_renamed(op: Op, function: Value, old: str, new: str) -> Value:
    """A wrapper would cost each layer a call, and hide its `forward`."""
    if isinstance(function, Function):
        function.renamed[old] = new
    return function


@rule("gradtyped_stubs.hub.same_place")
def same_place(op: Op, inputs: Value, weight: Tensor) -> Tensor:
    """What a layer makes of its weight, which needs the inputs on its device."""
    tensor = inputs.tensor_so_far if isinstance(inputs, Unknown) else inputs
    if isinstance(tensor, Tensor):
        op.same_device(weight, tensor)
    return op.result(weight.shape, weight.dtype)


@rule("gradtyped_stubs.hub.is_dtype")
def is_dtype(op: Op, value: Value) -> bool:
    return isinstance(value, DType)


@rule("gradtyped_stubs.hub.count_of_texts")
def count_of_texts(op: Op, text: Value) -> Value:
    """None for a string that is not in a list."""
    is_string = isinstance(text, str) or (isinstance(text, Unknown) and text.type is str)
    return None if is_string else count_of_images(op, text)


@rule("gradtyped_stubs.hub.count_of_images")
def count_of_images(op: Op, images: Value) -> Value:
    if (items := as_items(images)) is not None:
        return count_of(iteration.resolved(op.run, items))
    if isinstance(images, Tensor) and images.rank in (3, 4):
        return images.shape[0] if images.rank == 4 else 1
    count = Dim.unknown()
    count.atoms[0].owner = ONE_IF_SQUEEZED  # type: ignore[attr-defined]
    return count


@rule("gradtyped_stubs.hub.repeated")
def token_list(op: Op, length: Dim) -> Value:
    return List(op.run.heap, (Repeat((Dim.unknown(),), length),))


@rule("dict.to")
def moved(op: Op, batch: Dict, *arguments: Value, **keywords: Value) -> Value:
    """Only a library's batch has this method. It changes the batch in place."""
    entries = dict(batch.entries)
    for key, value in entries.items():
        if isinstance(value := op.run.resolve(value), Tensor):
            # A dtype is meant for the pixels, and leaves ids as they are.
            new = calls.call_method(op.run, value, "to", arguments, keywords)
            keeps_dtype = isinstance(new, Tensor) and not value.dtype & FLOAT
            entries[key] = new.with_dtype(value.dtype) if keeps_dtype else new  # type: ignore[attr-defined]
        elif type(value) is Unknown:
            origin = origin_of(calls.call_method(op.run, value, "to", arguments, keywords))
            entries[key] = from_outside(*origin) if origin else Unknown()
    batch.set(op.run.heap, entries)
    return batch


def _register(key: str) -> None:
    @rule(f"dict.@{key}")
    def field(op: Op, batch: Dict) -> Value:
        return subscripts.entry(op.run, batch, key)


for _key in "attention_mask", "input_ids", "labels", "pixel_values", "token_type_ids":
    _register(_key)


@rule(*(f"dict.{name}" for name in _ALIGNMENTS.split()))
def alignment(op: Op, batch: Dict, *arguments: Value, **keywords: Value) -> Value:
    """A batch's questions about its texts leave its tensors as they are."""
    return Unknown()
