"""Single-stage detector: anchors, box overlap, target matching and losses."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F


def box_area(boxes: Float[Tensor, "N 4"]) -> Float[Tensor, "N"]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_iou(boxes1: Float[Tensor, "N 4"], boxes2: Float[Tensor, "M 4"]) -> Float[Tensor, "N M"]:
    lt = torch.max(boxes1[:, None, :2], boxes2[:, :2])
    rb = torch.min(boxes1[:, None, 2:], boxes2[:, 2:])
    inter = (rb - lt).clamp(min=0).prod(dim=2)
    return inter / (box_area(boxes1)[:, None] + box_area(boxes2) - inter)


def encode_boxes(
    reference: Float[Tensor, "N 4"], anchors: Float[Tensor, "N 4"]
) -> Float[Tensor, "N 4"]:
    x1, y1, x2, y2 = anchors.unbind(dim=1)
    sizes = torch.stack((x2 - x1, y2 - y1), dim=1)
    shift = (reference[:, :2] + reference[:, 2:] - anchors[:, :2] - anchors[:, 2:]) / 2
    return torch.cat((shift / sizes, torch.log((reference[:, 2:] - reference[:, :2]) / sizes)), 1)


def centerness(boxes: Float[Tensor, "N 4"], anchors: Float[Tensor, "N 4"]) -> Float[Tensor, "N"]:
    offset = (boxes - anchors).abs().amax(dim=1)
    return torch.exp(-offset / box_area(anchors).sqrt())


class AnchorGenerator(nn.Module):
    def __init__(self, sizes=(8, 16), aspect_ratios=(0.5, 1.0, 2.0)):
        super().__init__()
        self.num_anchors = len(sizes) * len(aspect_ratios)
        scales = torch.as_tensor(sizes, dtype=torch.float32)
        h_ratios = torch.sqrt(torch.as_tensor(aspect_ratios))
        ws = (1 / h_ratios[:, None] * scales[None, :]).view(-1)
        hs = (h_ratios[:, None] * scales[None, :]).view(-1)
        self.register_buffer("cell_anchors", torch.stack([-ws, -hs, ws, hs], dim=1) / 2)

    def forward(self, feature: Float[Tensor, "B C H W"], stride: int) -> Float[Tensor, "K 4"]:
        ys, xs = [torch.arange(n, device=feature.device) * stride for n in feature.shape[-2:]]
        shift_y, shift_x = torch.meshgrid(ys, xs, indexing="ij")
        shifts = torch.stack((shift_x, shift_y, shift_x, shift_y), dim=-1)
        return (shifts.view(-1, 1, 4) + self.cell_anchors.view(1, -1, 4)).reshape(-1, 4)


class Detector(nn.Module):
    strides = (4, 8)

    def __init__(self, num_classes: int, width: int = 10):
        super().__init__()
        self.num_classes = num_classes
        self.stages = nn.ModuleList(
            [nn.Conv2d(3, width, 7, stride=4, padding=3), nn.Conv2d(width, width, 3, 2, 1)]
        )
        self.anchor_generator = AnchorGenerator()
        num_anchors = self.anchor_generator.num_anchors
        self.cls_logits = nn.Conv2d(width, num_anchors * num_classes, kernel_size=3, padding=1)
        self.bbox_reg = nn.Conv2d(width, num_anchors * 4, kernel_size=3, padding=1)

    @staticmethod
    def _flatten(x: Tensor, last: int) -> Tensor:
        N, _, H, W = x.shape
        return x.view(N, -1, last, H, W).permute(0, 3, 4, 1, 2).reshape(N, -1, last)

    def forward(
        self, images: Float[Tensor, "B 3 H W"]
    ) -> tuple[Float[Tensor, "B K classes"], Float[Tensor, "B K 4"], Float[Tensor, "K 4"]]:
        logits, deltas, anchors = [], [], []
        x = images
        for stage, stride in zip(self.stages, self.strides, strict=True):
            x = F.relu(stage(x))
            logits.append(self._flatten(self.cls_logits(x), self.num_classes))
            deltas.append(self._flatten(self.bbox_reg(x), 4))
            anchors.append(self.anchor_generator(x, stride))
        return torch.cat(logits, dim=1), torch.cat(deltas, dim=1), torch.cat(anchors)


def match(iou: Float[Tensor, "G K"], threshold: float) -> tuple[Int[Tensor, "K"], Bool[Tensor, "K"]]:
    best, matched = iou.max(dim=0)
    return matched, best >= threshold


def compute_loss(
    logits: Float[Tensor, "B K classes"],
    deltas: Float[Tensor, "B K 4"],
    anchors: Float[Tensor, "K 4"],
    targets: list[dict[str, Tensor]],
) -> Float[Tensor, ""]:
    losses = []
    for target, image_logits, image_deltas in zip(targets, logits, deltas, strict=True):
        matched, foreground = match(box_iou(target["boxes"], anchors), 0.3)
        boxes = target["boxes"][matched]
        gt_classes = torch.zeros_like(image_logits)
        quality = centerness(boxes, anchors)
        gt_classes[foreground, target["labels"][matched[foreground]]] = quality[foreground]
        loss = F.binary_cross_entropy_with_logits(image_logits, gt_classes, reduction="sum")
        regression = encode_boxes(boxes[foreground, :], anchors[foreground, :])
        loss = loss + F.smooth_l1_loss(image_deltas[foreground, :], regression, reduction="sum")
        losses.append(loss / max(1, foreground.sum()))
    return sum(losses) / len(targets)


def main() -> None:
    model = Detector(num_classes=5)
    boxes = torch.tensor([[2.0, 3.0, 14.0, 12.0], [9.0, 4.0, 25.0, 20.0], [1.0, 1.0, 9.0, 10.0]])
    targets = [
        {"boxes": boxes, "labels": torch.tensor([1, 4, 0])},
        {"boxes": boxes[:2], "labels": torch.tensor([2, 3])},
    ]
    compute_loss(*model(torch.rand(2, 3, 24, 40)), targets).backward()


if __name__ == "__main__":
    main()
