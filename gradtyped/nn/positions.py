"""Where each token stands, and how attention is told."""

import torch
from torch import Tensor

from gradtyped.model.base import Model
from gradtyped.runtime.annotations import Bool, Float, Int, Shaped


class Rotary(Model):
    """Rotary positions: pairs of a head's features are turned by the position of their token.

    Feature `i` pairs with `i + dim // 2`, as in `transformers`, or with `interleaved` with its
    neighbour. To stretch the positions, override `rates`.
    """

    def __init__(self, base: float = 10000.0, *, interleaved: bool = False) -> None:
        super().__init__()
        if not base > 0:
            raise ValueError(f"base={base} must be above 0")
        self.base = base
        self.interleaved = interleaved

    def rates(self, pairs: int, device: torch.device) -> Float[Tensor, "{pairs}"]:
        """The angle of each pair for one step. A buffer would be rounded by `model.half()`."""
        steps = torch.arange(pairs, dtype=torch.float32, device=device)
        return torch.reciprocal(torch.pow(self.base, steps / pairs))

    def forward(
        self, positions: Int[Tensor, "*batch length"], dim: int
    ) -> Float[Tensor, "2 *batch 1 length {dim}"]:
        """The rotation of heads of this width: cosines, and signed sines."""
        require_pairs(dim)
        angles = positions[..., None, :, None] * self.rates(dim // 2, positions.device)
        cos, sin = angles.cos(), angles.sin()
        return torch.stack([self._paired(cos, cos), self._paired(-sin, sin)])

    def turn(
        self,
        query: Float[Tensor, "*batch heads length dim"],
        key: Float[Tensor, "*batch kv_heads length dim"],
        rotation: Float[Tensor, "2 ... length dim"],
    ) -> tuple[
        Float[Tensor, "*batch heads length dim"], Float[Tensor, "*batch kv_heads length dim"]
    ]:
        cos, sin = rotation.to(query.dtype).unbind(0)
        return query * cos + self._partners(query) * sin, key * cos + self._partners(key) * sin

    def _paired(
        self, first: Float[Tensor, "*shape pairs"], second: Float[Tensor, "*shape pairs"]
    ) -> Float[Tensor, "*shape 2*pairs"]:
        if self.interleaved:
            return torch.stack([first, second], -1).flatten(-2)
        return torch.cat([first, second], -1)

    def _partners(self, x: Float[Tensor, "*shape dim"]) -> Float[Tensor, "*shape dim"]:
        if self.interleaved:
            return torch.unflatten(x, -1, (x.shape[-1] // 2, 2)).flip(-1).flatten(-2)
        return torch.roll(x, x.shape[-1] // 2, -1)


def require_pairs(head_dim: int) -> None:
    if head_dim % 2 != 0:
        raise ValueError(f"head_dim={head_dim} must be even, to be rotated in pairs")


def positions_after(
    start: int, new: Shaped[Tensor, "*batch length"], real: Bool[Tensor, "*batch _"] | None
) -> Int[Tensor, "*batch length"]:
    """Of tokens in the shape of `new`. Padding is not counted, so a row is as it would be alone."""
    length = new.shape[-1]
    columns = torch.arange(length, device=new.device) + start
    if real is None:
        return columns.expand(new.shape)
    counted = real.cumsum(-1).narrow(-1, start, length) - 1
    return torch.where(real.narrow(-1, start, length), counted, columns)
