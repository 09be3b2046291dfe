"""Pretrained models from checkpoints in the format of `transformers`, and text generation."""

from gradtyped.nn.cache import Cache, KeyValues
from gradtyped.pretrained.decoding import Decoding
from gradtyped.pretrained.families.bart import Bart, BartConfig
from gradtyped.pretrained.families.bert import Bert, BertConfig
from gradtyped.pretrained.families.gpt2 import GPT2, GPT2Config
from gradtyped.pretrained.families.llama import Llama, LlamaConfig
from gradtyped.pretrained.families.resnet import ResNet, ResNetConfig
from gradtyped.pretrained.families.roberta import Roberta, RobertaConfig
from gradtyped.pretrained.families.t5 import T5, T5Config
from gradtyped.pretrained.generation import Sampling, generate, pad
from gradtyped.pretrained.loading import load
from gradtyped.pretrained.options import ConfigError
from gradtyped.pretrained.saving import save

__all__ = [
    "GPT2",
    "T5",
    "Bart",
    "BartConfig",
    "Bert",
    "BertConfig",
    "Cache",
    "ConfigError",
    "Decoding",
    "GPT2Config",
    "KeyValues",
    "Llama",
    "LlamaConfig",
    "ResNet",
    "ResNetConfig",
    "Roberta",
    "RobertaConfig",
    "Sampling",
    "T5Config",
    "generate",
    "load",
    "pad",
    "save",
]
