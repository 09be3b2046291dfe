"""Configurations: from keywords, from a checkpoint's JSON, or with every setting unknown."""

from gradtyped_stubs import forget, part_of, surely
from gradtyped_stubs.hub import checkpoint_json, registered_class

_ACTIVATIONS = ("activation", "activation_function", "hidden_act", "hidden_activation")
_LOCATING = ("cache_dir", "revision", "subfolder")
_LOADING = (*_LOCATING, "device_map", "dtype", "torch_dtype", "quantization_config", "token")

def _sub_config(declared, given):
    if surely(isinstance(given, PreTrainedConfig)):
        return given
    is_known = surely(isinstance(given, dict)) and surely(issubclass(declared, PreTrainedConfig))
    return declared(**given) if is_known else part_of(None)

class PreTrainedConfig:
    attribute_map = {}
    sub_configs_defaults = {}
    base_config_key = model_type = ""
    return_dict = True
    output_attentions = output_hidden_states = is_encoder_decoder = False
    chunk_size_feed_forward = 0
    num_labels = 2
    problem_type = None
    _attn_implementation = "eager"

    def __init__(self, **kwargs):
        self.update(kwargs)
        self.__post_init__()

    def __post_init__(self, **kwargs):
        self.update(kwargs)
        for name, declared in self.sub_configs_defaults.items():
            setattr(self, name, _sub_config(declared, getattr(self, name)))
        if getattr(self, "rope_parameters", False) is None:
            is_scaled = getattr(self, "rope_scaling", None) is not None
            kind = part_of(None) if is_scaled else "default"
            self.rope_parameters = {
                **part_of(None),
                "rope_type": kind,
                "rope_theta": float(part_of(None)),
            }

    def __setattr__(self, name, value):
        name = "dtype" if name == "torch_dtype" else name
        object.__setattr__(self, type(self).attribute_map.get(name, name), value)
        if name == "id2label" and value is not None:
            object.__setattr__(self, "num_labels", len(value))

    def __getattr__(self, name):
        if name in self.attribute_map:
            return getattr(self, self.attribute_map[name])
        if name in ("id2label", "label2id", "dtype", "torch_dtype", "name_or_path"):
            return part_of(None)
        raise AttributeError

    @property
    def use_return_dict(self):
        return self.return_dict

    def update(self, config_dict):
        for name, value in config_dict.items():
            setattr(self, name, value)

    def get_text_config(self, decoder=None, encoder=None):
        names = "decoder", "generator", "text_config", "text_encoder"
        has_parts = any(hasattr(self, name) for name in names)
        is_whole = not (has_parts or (self.is_encoder_decoder and (decoder or encoder)))
        return self if surely(is_whole) else part_of(self)

    def save_pretrained(self, *arguments, **options): ...
    to_dict = to_json_file = to_json_string = save_pretrained

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path, **kwargs):
        config = config_from(cls, stored_settings(pretrained_model_name_or_path, kwargs), kwargs)
        return (config, part_of(None)) if surely(kwargs.get("return_unused_kwargs")) else config

PretrainedConfig = PreTrainedConfig

def place_of(name, options):
    return name, *[options.get(key) for key in _LOCATING]

def stored_settings(name, options, file="config.json"):
    """None if the file is not on this machine."""
    return checkpoint_json(name, file, *place_of(name, options)[1:])

def config_from(cls, stored, overrides):
    if stored is not None and stored.get("model_type") != cls.model_type:
        stored = stored.get(cls.base_config_key)  # One tower of a model that has several.
    if surely(stored is not None):
        config = cls(**stored)
    else:
        config = cls()
        # Every activation keeps its input's shape, so the default one stands for any.
        activations = {
            name: getattr(config, name) for name in _ACTIVATIONS if hasattr(config, name)
        }
        forget(config)
        config.update(activations)
        config.return_dict, config.chunk_size_feed_forward = True, 0
        config.output_attentions = config.output_hidden_states = False
        config._attn_implementation = "eager"
    config.update({key: value for key, value in overrides.items() if key not in _LOADING})
    asked = overrides.get("dtype") or overrides.get("torch_dtype") or "auto"
    saved = stored and (stored.get("dtype") or stored.get("torch_dtype"))
    config.dtype = (saved or part_of(None)) if surely(asked == "auto") else asked
    return config

def config_class_of(stored):
    """None for a checkpoint that is not here, or that may bring code of its own."""
    if stored is None or "auto_map" in stored:
        return None
    return registered_class("CONFIG_MAPPING_NAMES", stored.get("model_type"))

class AutoConfig:
    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path, **kwargs):
        stored = stored_settings(pretrained_model_name_or_path, kwargs)
        found = config_class_of(stored) or PreTrainedConfig
        return found.from_pretrained(pretrained_model_name_or_path, **kwargs)

    @classmethod
    def for_model(cls, model_type, **kwargs):
        found = registered_class("CONFIG_MAPPING_NAMES", model_type)
        return part_of(None) if found is None else found(**kwargs)
