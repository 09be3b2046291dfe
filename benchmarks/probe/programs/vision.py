"""One training step of the smallest classifier of each of torchvision's families."""

import torch
from torchvision import models

NAMES = """alexnet convnext_tiny densenet121 efficientnet_b0 googlenet inception_v3 maxvit_t
mnasnet0_5 mobilenet_v2 mobilenet_v3_small regnet_x_400mf resnet18 shufflenet_v2_x0_5 squeezenet1_1
swin_t swin_v2_t vgg11 vit_b_32"""
SIDES = {"inception_v3": 299, "maxvit_t": 224, "vit_b_32": 224}

assert torch.cuda.is_available()
for name in NAMES.split():
    options = {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
    model = models.get_model(name, num_classes=4, **options).cuda()
    images = torch.randn(2, 3, *[SIDES.get(name, 64)] * 2, device="cuda")
    result = model(images)
    logits = getattr(result, "logits", result)
    logits.sum().backward()
    assert logits.is_cuda, name
