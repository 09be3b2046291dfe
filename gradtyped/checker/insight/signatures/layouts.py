"""The usual names of the axes that a layer or a loss is given."""

import ast
import re
from collections.abc import Iterator, Mapping

from gradtyped.checker.insight.signatures.naming import paired
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.values.core import Instance, Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import reachable

_IMAGE = "batch channels height width"
_HEADS = "batch heads length head_dim"
# For a callee's name in lower case and without underscores, the layouts of each argument.
_LAYOUTS = {
    r".*1d": [["batch channels length"]],
    r".*2d|pixel(un)?shuffle|gridsample": [[_IMAGE]],
    r".*3d": [["batch channels depth height width"]],
    r"interpolate|upsample|groupnorm": [[_IMAGE, "batch channels length"]],
    r"scaleddotproductattention": [[_HEADS], [_HEADS], [_HEADS]],
    r"crossentropy(loss)?|nllloss": [["batch classes"], ["batch"]],
    r"embedding": [["batch length"]],
    r"linear|layernorm|rmsnorm": [["... features"]],
    r"stft": [["batch samples", "samples"]],
}


def usual_names(observed: Mapping[ast.expr, Value]) -> Iterator[tuple[Dim, str]]:
    for call in observed:
        if isinstance(call, ast.Call) and call.args and type(observed.get(call.args[0])) is Tensor:
            for argument, layouts in zip(call.args, _layouts(call, observed), strict=False):
                if isinstance(value := observed.get(argument), Tensor):
                    for layout in layouts:
                        yield from paired(value.shape, layout.split())
    for product in observed:
        if isinstance(product, ast.BinOp) and isinstance(product.op, ast.MatMult):
            left, right = observed.get(product.left), observed.get(product.right)
            if isinstance(left, Tensor) and isinstance(right, Tensor) and left.rank == right.rank:
                yield from paired(left.shape, ["rows", "inner"]) if left.rank else ()
                yield from paired(right.shape, ["inner", "columns"]) if left.rank else ()


def _layouts(call: ast.Call, observed: Mapping[ast.expr, Value]) -> list[list[str]]:
    callee = observed.get(call.func)
    if isinstance(callee, Instance) and callee.cls.module.is_stub:
        # A container is taken for the layers in it.
        names = [part.cls.name for part in reachable(callee) if isinstance(part, Instance)]
    else:
        names = [getattr(call.func, "attr", getattr(call.func, "id", ""))]
    words = " ".join(names).lower().replace("_", "").split()
    return next((v for key, v in _LAYOUTS.items() if any(re.fullmatch(key, w) for w in words)), [])
