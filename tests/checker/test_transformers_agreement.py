"""The shapes that the checker gives for transformers, against those of the real models."""

import importlib.util
import re
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

from benchmarks import vision_models
from gradtyped.checker.source.loader import search_path_finder
from gradtyped.checker.uses.checker import Checker

pytestmark = pytest.mark.libraries

TEXT = "input_ids=torch.ones(2, 16, dtype=torch.long)"
PAIR = f"{TEXT}, decoder_input_ids=torch.ones(2, 5, dtype=torch.long)"
IMAGE = "pixel_values=torch.zeros(2, 3, 224, 224)"
SOUND = "input_values=torch.zeros(2, 4000)"
SPEECH = "input_features=torch.zeros(2, 80, 3000), decoder_input_ids=torch.ones(2, 5).long()"
# The class of each task, its input, the field that is compared, and types of model.
TASKS = [
    ("AutoModel", TEXT, "last_hidden_state", "bert distilbert mpnet xlm-roberta modernbert"),
    ("AutoModelForMaskedLM", TEXT, "logits", "roberta albert"),
    ("AutoModelForSequenceClassification", TEXT, "logits", "deberta-v2 electra gptj qwen2"),
    ("AutoModelForTokenClassification", TEXT, "logits", "camembert"),
    ("AutoModelForQuestionAnswering", TEXT, "start_logits", "mobilebert"),
    ("AutoModelForCausalLM", TEXT, "logits", "gpt2 gpt_neo gpt_neox opt bloom falcon llama"),
    ("AutoModelForCausalLM", TEXT, "logits", "mistral gemma2 phi3 qwen3"),
    ("AutoModelForSeq2SeqLM", PAIR, "logits", "t5 bart marian pegasus"),
    ("AutoModelForImageClassification", IMAGE, "logits", "vit beit swin convnext resnet"),
    ("AutoModelForImageClassification", IMAGE, "logits", "mobilenet_v2"),
    ("AutoModel", IMAGE, "last_hidden_state", "dinov2 deit"),
    ("AutoModel", f"{TEXT}, {IMAGE}", "logits_per_image", "clip"),
    ("AutoModelForSemanticSegmentation", IMAGE, "logits", "segformer"),
    ("AutoModelForCTC", SOUND, "logits", "wav2vec2"),
    ("AutoModelForSpeechSeq2Seq", SPEECH, "logits", "whisper"),
]


def revealed(transformers, folder, source):
    """The text of each `reveal_type`. Any other report fails."""
    find = search_path_finder([], [Path(transformers.__file__).parents[1]])
    version = tuple(map(int, transformers.__version__.split(".")[:2]))
    checker = Checker(find, versions=lambda package: version)
    reports = checker.check(checker.open("program", folder / "program.py", source))
    assert not [r.message for r in reports if r.code not in (None, "tensor-portable")]
    return [report.message for report in reports if report.code is None]


def axes_in(messages):
    found = re.search(r'"(.*?)"', messages[0]) if messages else None
    return found[1].split() if found else ["..."]


def allows(axes, shape):
    known = [axis if axis.isdigit() else r"\d+" for axis in axes]
    is_loose = any(axis == "..." or axis.startswith("*") for axis in axes)
    return is_loose or re.fullmatch(" ".join(known), " ".join(map(str, shape)))


def real_shape(transformers, config, task, inputs, field):
    with torch.device("meta"), torch.no_grad():
        model = getattr(transformers, task).from_config(config).eval()
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True), torch.device("meta"):
        return tuple(
            getattr(eval(f"model({inputs})", {"model": model, "torch": torch}), field).shape
        )


@pytest.fixture(autouse=True, scope="module")
def _torchvision_loads():
    """transformers imports it if it is installed, which takes some help beside a CPU torch."""
    if importlib.util.find_spec("torchvision"):
        vision_models.import_libraries()


def test_output_shapes_are_real_or_unknown_and_mostly_exact(tmp_path):
    transformers = pytest.importorskip("transformers")
    inexact, wrong, count = {}, {}, 0
    for task, inputs, field, model_types in TASKS:
        for model_type in model_types.split():
            config = transformers.AutoConfig.for_model(model_type, pad_token_id=0)
            config.save_pretrained(tmp_path / model_type)
            shape = real_shape(transformers, config, task, inputs, field)
            source = (
                f"import torch\nfrom transformers import {task}\n"
                f"model = {task}.from_pretrained({model_type!r})\n"
                f"reveal_type(model({inputs}).{field})\n"
            )
            axes, count = axes_in(revealed(transformers, tmp_path, source)), count + 1
            if axes != [*map(str, shape)]:
                (inexact if allows(axes, shape) else wrong)[model_type] = axes, shape
    print(f"{count - len(inexact) - len(wrong)} of {count} are exact; not {inexact}")
    assert not wrong
    assert len(inexact) <= count / 10, inexact


PRELUDE = """\
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers import DataCollatorWithPadding
tokenizer = AutoTokenizer.from_pretrained("tiny")
fixed = dict(padding="max_length", truncation=True, max_length=9)
batch = tokenizer(["a", "a a"], return_tensors="pt", **fixed).to("cpu")
encoder = AutoModel.from_pretrained("tiny")
classifier = AutoModelForSequenceClassification.from_pretrained("tiny", num_labels=5)
"""
EXPRESSIONS = [
    "batch.token_type_ids",
    "torch.tensor(tokenizer('a', **fixed)['input_ids'])",
    "encoder(**batch).pooler_output",
    "encoder(**batch, return_dict=False)[1]",
    "encoder(**batch, output_hidden_states=True).hidden_states[-1]",
    "classifier(**batch, labels=torch.ones(2).long())[0]",
    "classifier(**batch).logits",
    "encoder.resize_token_embeddings(11).weight",
    "DataCollatorWithPadding(tokenizer)([{**tokenizer('a'), 'label': 1}])['labels']",
]


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers", "5")
    config = transformers.BertConfig(
        vocab_size=6, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=4
    )
    transformers.BertModel(config).save_pretrained(tmp_path / "tiny")
    (tmp_path / "tiny/vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    return transformers


def test_tokenizers_outputs_and_losses_have_their_real_shapes(tiny, tmp_path):
    source = PRELUDE + "".join(f"reveal_type({expression})\n" for expression in EXPRESSIONS)
    real = []
    exec(source, {"reveal_type": lambda tensor: real.append([*map(str, tensor.shape)])})
    assert [axes_in([message]) for message in revealed(tiny, tmp_path, source)] == real


def test_a_checkpoint_is_read_from_the_cache_and_is_symbolic_without_it(tiny, tmp_path):
    source = (
        "import torch\nfrom transformers import AutoModel\n"
        "reveal_type(AutoModel.from_pretrained('some/model')(torch.ones(2, 7).long())[0])\n"
    )
    assert axes_in(revealed(tiny, tmp_path, source)) == ["2", "7", "_"]
    repository, commit = tmp_path / "cache/models--some--model", "a" * 40
    for folder in "refs", "snapshots":
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text(commit)
    (tmp_path / "tiny").rename(repository / "snapshots" / commit)
    assert axes_in(revealed(tiny, tmp_path, source)) == ["2", "7", "8"]
    (repository / "snapshots" / commit / "config.json").write_text("[]")
    assert axes_in(revealed(tiny, tmp_path, source)) == ["2", "7", "_"]


@pytest.mark.parametrize(
    ("change", "fails"),
    [
        ("tokenizer.add_special_tokens({'pad_token': '<pad>'})", True),
        ("tokenizer.add_special_tokens({'pad_token': '[MASK]'})", False),
        ("tokenizer.add_special_tokens({'pad_token': '<pad>'}); tokenizer.pad_token = 'a'", False),
        ("tokenizer.add_tokens(['a', 'b'])", True),
        ("tokenizer.add_tokens('a')", False),
        ("tokenizer.add_tokens('b'); encoder.resize_token_embeddings(len(tokenizer))", False),
    ],
)
def test_an_added_token_needs_a_row_in_the_embedding(tiny, checker, tmp_path, change, fails):
    (tmp_path / "texts").write_text("a b\na")
    source = f"{PRELUDE}{change}\nwith open('texts') as file:\n    texts = file.readlines()\n"
    source += "encoder(**tokenizer(texts, return_tensors='pt', **fixed))\n"
    found = checker.check(checker.open("program", tmp_path / "program.py", source))
    assert [error.code for error in found if "rows" in error.message] == ["tensor-shape"] * fails
    with pytest.raises(IndexError) if fails else nullcontext():
        exec(source, {})


def test_a_model_loads_in_the_dtype_of_the_config_that_it_is_given(tiny, tmp_path):
    source = (
        "import torch\nfrom transformers import AutoConfig, AutoModel\n"
        "config = AutoConfig.from_pretrained('tiny', dtype=torch.float64)\n"
        "reveal_type(AutoModel.from_pretrained('tiny', config=config)(torch.eye(2).long())[0])\n"
    )
    real = []
    exec(source, {"reveal_type": real.append})
    assert real[0].dtype == torch.float64
    assert "Float64" in revealed(tiny, tmp_path, source)[0]
