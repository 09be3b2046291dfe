"""One name for an operator, however it is reached, by which tables of operators know it."""

import re
from functools import cache

_HOME = re.compile(
    r"Tensor\.|gradtyped_stubs\.nn\.|torch\.(?:nn\.functional\.|_algebra\.|_pointwise\.)?"
)


@cache
def operator_name(path: str) -> str:
    """`mm` for `torch.mm` and `Tensor.mm`, and `linalg.inv` for `torch.linalg.inv`."""
    home = _HOME.match(path)
    return path[home.end() :] if home else path


def listed(names: str) -> frozenset[str]:
    return frozenset(names.split())
