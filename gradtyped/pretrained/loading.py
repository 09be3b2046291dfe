"""`load`: from a name or a folder to a model."""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack, overload

import torch
from torch.types import Device

import gradtyped as gt
from gradtyped.pretrained import hub
from gradtyped.pretrained.decoding import Decoding
from gradtyped.pretrained.families.bart import Bart
from gradtyped.pretrained.families.bert import Bert
from gradtyped.pretrained.families.gpt2 import GPT2
from gradtyped.pretrained.families.llama import Llama
from gradtyped.pretrained.families.resnet import ResNet
from gradtyped.pretrained.families.roberta import Roberta
from gradtyped.pretrained.families.t5 import T5
from gradtyped.pretrained.family import EncoderDecoder, Family, Generative
from gradtyped.pretrained.options import ConfigError, Options, read_json

F = TypeVar("F", bound=Family)

FAMILIES: dict[str, type[Family]] = {
    "bart": Bart,
    "bert": Bert,
    "gpt2": GPT2,
    "llama": Llama,
    "resnet": ResNet,
    "roberta": Roberta,
    "t5": T5,
}

# Any family's file may have these. They are records, or concern transformers' own code.
_BOOKKEEPING = frozenset({
    "architectures", "attn_implementation", "chunk_size_feed_forward", "classifier_dropout",
    "dtype", "finetuning_task", "gradient_checkpointing", "id2label", "initializer_range",
    "label2id", "model_type", "num_labels", "output_past", "prefix", "problem_type", "return_dict",
    "sep_token_id", "task_specific_params", "tf_legacy_loss", "tokenizer_class", "torch_dtype",
    "torchscript", "transformers.js_config", "use_bfloat16",
})  # fmt: skip
# These are off in every family.
_SWITCHES = ("add_cross_attention", "is_decoder", "pruned_heads", "tie_encoder_decoder")


class Keywords(TypedDict, total=False):
    revision: str | None
    device: Device
    dtype: torch.dtype | None
    mmap: bool | None
    ignore_options: Collection[str]


@overload
def load(source: str | os.PathLike[str], family: type[F], **keywords: Unpack[Keywords]) -> F: ...
@overload
def load(source: str | os.PathLike[str], **keywords: Unpack[Keywords]) -> Any: ...
def load(
    source: str | os.PathLike[str],
    family: type[Family] = Family,
    *,
    revision: str | None = None,
    device: Device = None,
    dtype: torch.dtype | None = None,
    mmap: bool | None = None,
    ignore_options: Collection[str] = (),
) -> Family:
    """Load a checkpoint in the format of `transformers`, and return the model in eval mode.

    Args:
        source: A folder, or else a name on the Hugging Face Hub.
        family: The class that the model must have, which is then also its static type.
        revision: A branch, tag or commit on the Hub.
        device: Where the weights go. The default is the CPU.
        dtype: The default is torch's, whatever the checkpoint was saved in.
        mmap: Whether the weights are views of the file, as in `gt.load`. By default they are in
            huggingface_hub's cache, and are copies in a folder that someone might write to.
        ignore_options: Keys of the JSON files to skip, instead of refusing them.
    """
    local = hub.local_folder(source)
    if local is not None and revision is not None:
        raise ValueError(f"{os.fspath(source)} is a folder, so it has no revision {revision!r}")
    folder = local or hub.fetch_options(os.fspath(source), revision)
    with _options_in(folder / hub.CONFIG, ignore_options) as options:
        found = _family_of(options, family)
        config = _config_of(found, options)
    # As in transformers, the rules in config.json count only where they have no file of their own.
    own_file = folder / hub.GENERATION_CONFIG
    decoding = Decoding()
    if issubclass(found, Generative) and own_file.is_file():
        with _options_in(own_file, ignore_options) as rules:
            decoding = Decoding.read(rules)
    elif issubclass(found, Generative):
        with _options_in(folder / hub.CONFIG, ignore_options) as rules:
            decoding = Decoding.read({key: rules[key] for key in rules.keys() & Decoding.names()})

    if local is None:
        hub.fetch_weights(os.fspath(source), folder)
    keys = hub.stored_keys(folder) if found.told_by_keys else set()
    told = {option: key in keys for option, key in found.told_by_keys.items()}
    construct: Callable[[Options], Family] = found
    spec = construct(dataclasses.replace(config, **told)).eval()
    if isinstance(spec, Generative):
        spec.decoding = decoding
    return gt.load(
        spec,
        folder,
        rename=found.names,
        ignore=found.unused,
        device=device,
        dtype=dtype,
        mmap=hub.is_in_cache(folder) if mmap is None else mmap,
    )


@contextmanager
def _options_in(path: Path, skipped: Collection[str]) -> Iterator[dict[str, Any]]:
    """A file's options. An error about them names the file."""
    skipped = [skipped] if isinstance(skipped, str) else skipped
    try:
        yield {name: value for name, value in read_json(path).items() if name not in skipped}
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _family_of(options: dict[str, Any], expected: type[Family]) -> type[Family]:
    name = options.get("model_type")
    if not isinstance(name, str) or name not in FAMILIES:
        problem = "model_type is missing" if name is None else f"model_type={name!r} is not known"
        raise ConfigError(f"{problem}: the families are {', '.join(FAMILIES)}")
    if not issubclass(FAMILIES[name], expected):
        raise ConfigError(f"this is a {FAMILIES[name].__name__}, not a {expected.__name__}")
    return FAMILIES[name]


def _config_of(family: type[Family], options: dict[str, Any]) -> Options:
    switches = dict.fromkeys(_SWITCHES, False)
    switches["is_encoder_decoder"] = issubclass(family, EncoderDecoder)
    for name, only in switches.items():
        if bool(options.get(name, only)) != only:
            raise ConfigError(f"{name}={options[name]} is not implemented for {family.__name__}")
    own = {field.name for field in dataclasses.fields(family.config_class)}
    others = (_BOOKKEEPING | switches.keys() | Decoding.names()) - own
    return family.config_class.read({key: options[key] for key in options if key not in others})
