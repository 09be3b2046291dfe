"""The base class of the models, and their outputs."""

import torch
from _libraries.transformers.configs import config_from, stored_settings
from gradtyped_stubs import (
    accepted,
    any_mask,
    convert,
    fields,
    forget_placement,
    may_hold,
    part_of,
    surely,
)
from gradtyped_stubs.hub import any_float, declared_config, is_dtype, loads_as_stored
from gradtyped_stubs.nn import some_size
from torch.nn import Module, Parameter
from transformers.loss import loss_utils

class ModelOutput:
    def to_tuple(self):
        return tuple(value for value in fields(self).values() if value is not None)

    def __getitem__(self, key):
        return getattr(self, key) if isinstance(key, str) else self.to_tuple()[key]

    def get(self, key, default=None):
        value = getattr(self, key)
        return default if value is None else value

    def values(self):
        return self.to_tuple()

    def keys(self): ...
    items = keys

def _record(output, config, keywords):
    """Hooks collect what the layers give, where the call or the configuration asks for it."""
    for name in "hidden_states", "attentions":
        is_wanted = keywords.get(f"output_{name}") or getattr(config, f"output_{name}")
        for field in name, f"encoder_{name}", f"decoder_{name}", f"cross_{name}":
            if not surely(not is_wanted) and surely(fields(output).get(field, False) is None):
                last = fields(output).get("last_hidden_state")
                ends_with_last = field == "hidden_states" and is_wanted and last is not None
                is_known = surely(ends_with_last) and surely(last.dim() == 3)
                setattr(output, field, (*part_of(None), last) if is_known else part_of(None))

def finished(output, config, keywords):
    if not surely(isinstance(output, ModelOutput)):
        return output
    _record(output, config, keywords)
    asked = keywords.get("return_dict")
    is_tuple = surely(asked is False) or surely(asked is None and config.return_dict is False)
    return output.to_tuple() if is_tuple else output

def loaded(model, options):
    """The model, placed as `from_pretrained` leaves it."""
    dtype = options.get("dtype") or options.get("torch_dtype") or loads_as_stored()
    if surely(dtype == "auto"):
        dtype = model.config.dtype
    dtype = getattr(torch, dtype) if surely(isinstance(dtype, str)) else dtype
    if (
        not surely(is_dtype(dtype))
        or model._keep_in_fp32_modules
        or model._keep_in_fp32_modules_strict
    ):
        dtype = any_float()
    convert(model, "to", dtype=dtype)
    placing = "device_map", "quantization_config", "load_in_4bit", "load_in_8bit", "tp_plan"
    if not surely(all(options.get(name) is None for name in placing)):
        forget_placement(model)
        object.__setattr__(model, "_is_dispatched", True)
    model.eval()
    return (model, part_of(None)) if surely(options.get("output_loading_info")) else model

def loss_for(name):
    if "ForCausalLM" in name or "ForConditionalGeneration" in name or "LMHead" in name:
        return part_of(None) if "TTS" in name else loss_utils.ForCausalLMLoss
    if "ForMaskedLM" in name:
        return loss_utils.ForMaskedLMLoss
    if "ForQuestionAnswering" in name:
        return loss_utils.ForQuestionAnsweringLoss
    if "ForTokenClassification" in name:
        return loss_utils.ForTokenClassification
    kinds = "Sequence", "Image", "Video", "Audio"
    is_classifier = any(f"For{kind}Classification" in name for kind in kinds)
    return loss_utils.ForSequenceClassificationLoss if is_classifier else part_of(None)

def _resized(weight, rows):
    resized = weight.new_empty(rows, *weight.shape[1:])
    return Parameter(resized, requires_grad=part_of(None))

class PreTrainedModel(Module):
    base_model_prefix = ""
    loss_type = None
    _is_dispatched = False
    _keep_in_fp32_modules = _keep_in_fp32_modules_strict = None

    def __init__(self, config, *inputs, **kwargs):
        self.config = config

    def __call__(self, *arguments, **keywords):
        return finished(self.forward(*arguments, **keywords), self.config, keywords)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path, *arguments, config=None, **kwargs):
        if not surely(config is not None):
            config_class = declared_config(cls)
            if config_class is None or not surely(config is None):
                return part_of(None)
            stored = stored_settings(pretrained_model_name_or_path, kwargs)
            config = config_from(config_class, stored, kwargs)
        named = accepted(cls, "__init__", kwargs)
        return loaded(cls(config, *arguments, **named), kwargs)

    @classmethod
    def _from_config(cls, config, dtype=None, torch_dtype=None, **kwargs):
        model = cls(config, **accepted(cls, "__init__", kwargs))
        # Without a dtype of its own, it has the configuration's or that of the model around it.
        return convert(model, "to", dtype=dtype or torch_dtype or any_float())

    @property
    def base_model(self):
        prefix = self.base_model_prefix
        return getattr(self, prefix) if may_hold(self, prefix) else self

    @property
    def loss_function(self):
        return loss_for(self.loss_type or type(self).__name__)

    def get_input_embeddings(self):
        if surely(hasattr(self, "embed_tokens")):
            return self.embed_tokens
        has_base = may_hold(self, self.base_model_prefix)
        return self.base_model.get_input_embeddings() if has_base else part_of(self)

    def get_output_embeddings(self):
        return self.lm_head if may_hold(self, "lm_head") else None

    def resize_token_embeddings(self, new_num_tokens=None, pad_to_multiple_of=None, **options):
        is_exact = surely(new_num_tokens is not None and pad_to_multiple_of is None)
        rows = new_num_tokens if is_exact else some_size()
        embeddings, head = self.get_input_embeddings(), self.get_output_embeddings()
        embeddings.weight, embeddings.num_embeddings = _resized(embeddings.weight, rows), rows
        if head is not None:
            head.weight, head.out_features = _resized(head.weight, rows), rows
            head.bias = None if head.bias is None else _resized(head.bias, rows)
        self.config.get_text_config().vocab_size = self.vocab_size = rows
        return embeddings

    def enable_input_require_grads(self):
        forget_placement(self)

    def post_init(self, *arguments, **options): ...
    gradient_checkpointing_disable = gradient_checkpointing_enable = init_weights = post_init
    get_memory_footprint = num_parameters = push_to_hub = save_pretrained = post_init
    tie_weights = warn_if_padding_and_no_attention_mask = post_init

    def get_extended_attention_mask(self, *arguments, **keywords):
        return any_mask()

    invert_attention_mask = get_extended_attention_mask

    def get_head_mask(self, head_mask, num_hidden_layers, is_attention_chunked=False):
        return [None] * num_hidden_layers if head_mask is None else part_of(None)

class GenerationMixin:
    def _embedded(self, ids):
        return self.get_input_embeddings()(ids)

    def generate(self, inputs=None, *arguments, input_ids=None, **options):
        ids = inputs if input_ids is None else input_ids
        if not surely(isinstance(ids, torch.Tensor)) or not surely(ids.dtype == torch.long):
            return part_of(None)
        self._embedded(ids)
        changing = "generation_config", "return_dict_in_generate"
        if arguments or any(name in options for name in changing):
            return part_of(None)
        return ids.new_empty(some_size(), some_size())
