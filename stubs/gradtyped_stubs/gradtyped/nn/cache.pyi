"""What a cache holds is unknown. It changes none of the layers that it is given."""

from dataclasses import dataclass

from jaxtyping import Bool, Float
from torch import Tensor

@dataclass(frozen=True)
class KeyValues:
    keys: Float[Tensor, "*batch heads source dim"]
    values: Float[Tensor, "*batch heads source dim"]

class Cache:
    def __init__(self):
        pass

    @property
    def length(self) -> int: ...
    def __getitem__(self, layer):
        return _stored()

    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        pass

    def serving(self, model):
        return self

    def before(self, shape, padding_mask, layer):
        return self.length, _mask_of(shape[:-1])

    def extend(self, layer, keys, values, real):
        return _longer(keys, values)

    def once(self, layer, context, project):
        return project(context)

def _stored(): ...
def _mask_of(batch) -> Bool[Tensor, "{batch} source"] | None: ...
def _longer(
    keys: Float[Tensor, "*batch heads length dim"], values: Float[Tensor, "*batch heads length dim"]
) -> tuple[Float[Tensor, "*batch heads source dim"], Float[Tensor, "*batch heads source dim"]]: ...
