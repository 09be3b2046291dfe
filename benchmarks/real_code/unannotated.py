"""The runs that confirm the reports on code without shape annotations."""

from functools import partial
from importlib import import_module
from unittest.mock import Mock, patch

import torch
from torch import ones, rand, zeros

from benchmarks.real_code.evidence import Cases, Run, Unconfirmed, fails_at, raises
from gradtyped.probing.gpu import available


def without_storage(run: Run) -> Run:
    """For a model whose default sizes would take gigabytes."""

    def on_meta() -> object:
        with torch.device("meta"):
            return run()

    return on_meta


def timm_cases() -> Cases:
    from timm.models import coat, edgenext, gcvit, visformer
    from timm.models.mobilevit import LinearSelfAttention

    run = partial(LinearSelfAttention(8), rand(2, 8, 4, 5), x_prev=rand(2, 8, 4, 5))
    yield "timm/models/mobilevit.py:377", raises, run, "stride"

    def unasserted() -> object:
        with patch.object(coat, "_assert"), patch("timm.layers.patch_embed._assert"):
            return coat.CoaT()(rand(1, 3, 224, 224))

    yield "timm/models/coat.py:178", fails_at, unasserted, "invalid for input"
    run = partial(edgenext.edgenext_base, downsample_block=True)
    yield "timm/models/edgenext.py:107", fails_at, run, "divisible by groups"
    run = partial(gcvit.GlobalContextVitStage(16, 1, 2, (7, 7), (7, 7)), rand(1, 5, 7, 9, 16))
    yield "timm/models/gcvit.py:87", fails_at, run, "conv2d"
    run = partial(visformer.visformer_small(vit_stem=True), rand(2, 3, 224, 224))
    yield "timm/models/visformer.py:179", fails_at, run, "384"


def kornia_cases() -> Cases:
    from kornia.models.dexined import CoFusion
    from kornia.models.smolvlm2.smolvlm2 import SmolVLM2

    yield "kornia/models/dexined.py:83", fails_at, partial(CoFusion(2, 3), rand(1, 2, 5, 5)), "size"
    run = partial(SmolVLM2(text_dim=16), rand(2, 5, 768), rand(2, 5, 16))
    yield "kornia/models/smolvlm2/smolvlm2.py:45", fails_at, run, "size"


def geometric_cases() -> Cases:
    from torch_geometric.transforms import GDC
    from torch_geometric.utils import ppr

    def on_a_gpu() -> object:
        found = Mock(return_value=([[0], [1]], [[1.0], [1.0]]))
        index = Mock(device="cuda", get_csr=lambda: ((zeros(3), zeros(2)), None))
        wrapper = Mock(return_value=Mock(sort_by=lambda _: [index]))
        mocks = {"WITH_NUMBA": True, "_get_ppr_numba": found, "EdgeIndex": wrapper}
        with available(), patch.multiple(ppr, **mocks):
            edges, weights = torch.tensor([[0, 1], [1, 0]]).cuda(), ones(2).cuda()
            diffuse = GDC().diffusion_matrix_approx
            return diffuse(edges, weights, 2, "row", "ppr", alpha=0.1, eps=0.1)

    yield "torch_geometric/transforms/gdc.py:307", fails_at, on_a_gpu, "device"


def open_clip_cases() -> Cases:
    from open_clip.transformer import Attention

    layer, products = Attention(8, 2, scaled_cosine=True), iter([torch.matmul, torch.bmm])

    def past_the_first() -> None:
        with patch("torch.bmm", lambda a, b: next(products)(a, b)):
            layer(rand(2, 3, 8))

    yield "open_clip/transformer.py:176", fails_at, partial(layer, rand(2, 3, 8)), "3D tensor"
    yield "open_clip/transformer.py:186", fails_at, past_the_first, "3D tensor"


def mixes_samples(place: str, layer: torch.nn.Module, x: torch.Tensor) -> str:
    if torch.allclose(layer(x)[:1], layer(x[:1]), atol=1e-4):
        raise Unconfirmed("a sample's result does not depend on the others")
    return "the first sample's result changes with the second sample"


def diffusers_cases() -> Cases:
    import diffusers
    from diffusers.models.autoencoders.autoencoder_kl_hunyuanvideo15 import HunyuanVideo15AttnBlock
    from diffusers.models.controlnets.controlnet_cosmos import CosmosControlNetModel
    from diffusers.models.controlnets.controlnet_union import ResidualAttentionBlock
    from diffusers.pipelines.kandinsky.text_encoder import MCLIPConfig, MultilingualCLIP

    at = "diffusers/models/autoencoders/autoencoder_kl_hunyuanimage.py"
    coder = diffusers.AutoencoderKLHunyuanImage(3, 3, 4, (32, 32), 1, 2, 8)
    run = partial(coder.tiled_encode, rand(1, 3, 1, 8, 8))
    yield f"{at}:603", fails_at, run, "conv2d"
    coder.encoder.forward = lambda tile: rand(1, 8, 4, 4)
    yield f"{at}:615", fails_at, run, "too many indices"

    at = "diffusers/models/autoencoders/autoencoder_kl_hunyuanvideo15.py"
    yield f"{at}:154", fails_at, partial(HunyuanVideo15AttnBlock(4), rand(2, 4, 1, 3, 3)), "shape"

    def cosmos() -> object:
        controls, latents, mask = (zeros(1, channels, 1, 4, 4) for channels in (16, 16, 1))
        model, text = CosmosControlNetModel(), zeros(1, 3, 1024)
        with patch(f"{type(model).__module__}.transforms.functional.resize", return_value=mask[0]):
            return model(controls, latents, zeros(1), text, mask, padding_mask=mask[0])

    at = "diffusers/models/controlnets"
    yield f"{at}/controlnet_cosmos.py:300", fails_at, without_storage(cosmos), "4096"
    block = ResidualAttentionBlock(8, 2)
    yield f"{at}/controlnet_union.py:77", mixes_samples, block, rand(2, 3, 8)

    def hunyuan() -> object:
        model = diffusers.HunyuanDiT2DModel(sample_size=8, patch_size=2, in_channels=4)
        texts = zeros(1, 77, 1024), ones(1, 77), zeros(1, 256, 2048), ones(1, 256)
        return model(zeros(1, 4, 8, 8), zeros(1), *texts, zeros(1, 6), zeros(1).long())

    at = "diffusers/models/transformers/hunyuan_transformer_2d.py"
    yield f"{at}:51", fails_at, without_storage(hunyuan), "1408"
    run = partial(diffusers.UNet1DModel(), rand(1, 2, 64), 1)
    yield "diffusers/models/unets/unet_1d.py:245", fails_at, run, "channels"

    def text_encoder() -> object:
        model = MultilingualCLIP(MCLIPConfig(num_hidden_layers=1, vocab_size=10))
        return model(zeros(1, 3).long(), ones(1, 3))

    yield "diffusers/pipelines/kandinsky/text_encoder.py:29", fails_at, text_encoder, "1024"

    for suffix, line in ("", 553), ("_i2v", 599), ("_v2v", 639):
        at = f"diffusers/pipelines/skyreels_v2/pipeline_skyreels_v2_diffusion_forcing{suffix}"
        module = import_module(at.replace("/", "."))
        (pipeline,) = (v for v in vars(module).values() if hasattr(v, "generate_timestep_matrix"))
        steps = pipeline.generate_timestep_matrix
        run = partial(steps, Mock(), 8, torch.arange(4), 4, shrink_interval_with_mask=True)
        yield f"{at}.py:{line}", fails_at, run, "out of bounds for dimension 0"


def transformers_cases() -> Cases:
    import transformers

    def at(model: str, line: int) -> str:
        return f"transformers/models/{model}/modeling_{model}.py:{line}"

    for model, name, line in ("d_fine", "DFine", 305), ("deimv2", "Deimv2", 379):
        module = import_module(f"transformers.models.{model}.modeling_{model}")
        config = getattr(transformers, f"{name}Config")(
            d_model=8, decoder_attention_heads=1, num_feature_levels=1, decoder_n_points=[1]
        )
        layer = getattr(module, f"{name}MultiscaleDeformableAttention")(config)
        shapes = {"spatial_shapes": ones(1, 2).long(), "spatial_shapes_list": [(1, 1)]}
        given = {"reference_points": rand(1, 1, 1, 2), "encoder_hidden_states": rand(1, 1, 8)}
        yield at(model, line), fails_at, partial(layer, rand(1, 1, 8), **given, **shapes), "unpack"

    folding = transformers.EsmForProteinFolding
    model = Mock(parameters=lambda: iter([zeros(1)]), esm_s_combine=Mock(size=[3]), esm_feats=4)
    run = partial(folding.compute_language_model_representations, model, zeros(1, 3))
    yield "transformers/models/esm/modeling_esmfold.py:2190", fails_at, run, "negative"

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.VisualBertConfig(**sizes, visual_embedding_dim=4, bypass_transformer=True)
    bert = transformers.VisualBertModel(config)
    # With the model's own mask, an earlier line of that branch raises.
    square = patch(
        f"{type(bert).__module__}.create_bidirectional_mask", lambda **_: ones(1, 1, 5, 5)
    )
    run = partial(square(bert.forward), zeros(1, 3).long(), visual_embeds=rand(1, 2, 4))
    yield at("visual_bert", 649), fails_at, run, "tuple indices"
