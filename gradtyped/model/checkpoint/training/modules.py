"""A model, or a parameter on its own, in a training state."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import DataParallel, Module
from torch.nn.parallel import DistributedDataParallel

from gradtyped.model.checkpoint import left_out, report, versions
from gradtyped.model.checkpoint.hooks import Hooks
from gradtyped.model.checkpoint.training import tree
from gradtyped.model.checkpoint.training.ignoring import Ignored
from gradtyped.model.checkpoint.training.part import Part, Reader, off_the_accelerator, snapshot
from gradtyped.model.checkpoint.training.tree import Stored
from gradtyped.model.errors import CheckpointError, UninitializedError
from gradtyped.model.spec.sharding import is_distributed
from gradtyped.model.spec.tensor import is_spec
from gradtyped.model.spec.walk import join, named_tensors, unwrapped


class ModulePart(Part):
    """Keyed without the levels of DDP and `torch.compile`, so that a run can drop or add them."""

    kind = "a model"

    def __init__(self, name: str, live: Module, ignored: Ignored) -> None:
        super().__init__(name, _without_wrappers(live))
        self._ignored = ignored
        for key, tensor in named_tensors(self.live):
            if is_spec(tensor) or tensor.is_meta:
                raise UninitializedError(f"{name}.{key} has no values")

    def parameters(self) -> dict[str, Tensor]:
        return {unwrapped(key): one for key, one in self.live.named_parameters()}

    def capture(self) -> dict[str, Any]:
        # This comes first, because it has FSDP put its sharded parameters back.
        state = self.live.state_dict(keep_vars=True)
        parameters = self.parameters()
        return {
            "state": {unwrapped(key): value for key, value in state.items()},
            "versions": versions.of_state(state),
            "buffers": self._unsaved_buffers(),
            # A run may be saved between two backward passes whose gradients add up.
            "gradients": {key: one.grad for key, one in parameters.items() if one.grad is not None},
            "frozen": [key for key, one in parameters.items() if not one.requires_grad],
        }

    def prepare(self, saved: Any, reader: Reader) -> dict[str, Any]:
        now = self.capture()
        self._refuse_misfit(saved["state"], now["state"], reader)
        left_out.refuse_other_values(
            self.live, lambda path: saved["versions"].get(path, {}), self._may_differ
        )
        # A cache may have another size in a new process, and is then the module's to fill.
        buffers = {
            key: stored
            for key, stored in saved["buffers"].items()
            if key in now["buffers"] and not mismatch(reader.outline(stored), now["buffers"][key])
        }
        like = now | {"gradients": self.parameters()}
        return dict(tree.fill(saved | {"buffers": buffers}, like, reader.read))

    def apply(self, state: Any) -> None:
        spelling = {unwrapped(key): key for key in self.live.state_dict(keep_vars=True)}
        entries = OrderedDict((spelling.get(key, key), one) for key, one in state["state"].items())
        paths = (path for path, _ in self.live.named_modules(remove_duplicate=False))
        noted = {path: dict(state["versions"].get(unwrapped(path), {})) for path in paths}
        vars(entries)["_metadata"] = noted
        self.live.load_state_dict(entries)
        for key, buffer in self._unsaved_buffers().items():
            # A constant may be a view that cannot be written to.
            if key in state["buffers"] and not _is_same(buffer, state["buffers"][key]):
                buffer.copy_(state["buffers"][key])
        frozen = set(state["frozen"])
        for key, parameter in self.parameters().items():
            parameter.requires_grad_(key not in frozen)
            set_gradient(parameter, state["gradients"].get(key))
        left_out.take_over_digests(self.live, state["versions"])

    def undoer(self) -> Callable[[], None]:
        return partial(self.apply, snapshot(self.capture(), off_the_accelerator))

    def _may_differ(self, path: str, name: str) -> bool:
        """For a value that no state dict has. A buffer is restored all the same."""
        key = unwrapped(join(path, name))
        is_buffer = name in self.live.get_submodule(path)._buffers
        return is_buffer or key in self._ignored or join(self.name, key) in self._ignored

    def _unsaved_buffers(self) -> dict[str, Tensor]:
        return {
            unwrapped(join(path, name)): buffer
            for path, module in self.live.named_modules()
            for name in sorted(module._non_persistent_buffers_set)
            if (buffer := module._buffers.get(name)) is not None
        }

    def _refuse_misfit(self, saved: dict[str, Any], now: dict[str, Any], reader: Reader) -> None:
        hooks = Hooks(self.live, ())
        found = report.Differences(
            [key for key in now if key not in saved], [key for key in saved if key not in now]
        ).without(hooks.may_excuse, hooks.rewrites)
        first_keys: dict[int, str] = {}
        for key, stored in saved.items():
            if isinstance(stored, Stored) and isinstance(now.get(key), Tensor):
                outline = reader.outline(stored)
                may_resize = hooks.rewrites(key) or hooks.is_extra_state(key)
                if how := mismatch(outline, now[key], any_shape=may_resize):
                    found.mismatched[key] = how
                elif saved[first := first_keys.setdefault(id(now[key]), key)] != stored:
                    found.mismatched[key] = f"tied to {first} now, and not in the checkpoint"
        if found:
            raise CheckpointError(
                "\n".join([f"{self.name} is not the model that was saved", *found.lines()])
            )


class ParameterPart(Part):
    kind = "a parameter"

    def parameters(self) -> dict[str, Tensor]:
        return {"": self.live}

    def capture(self) -> tuple[Tensor, Tensor | None]:
        return self.live, self.live.grad

    def prepare(self, saved: Any, reader: Reader) -> Any:
        if how := mismatch(reader.outline(saved[0]), self.live):
            raise CheckpointError(f"{self.name} has {how}")
        return tree.fill(saved, (self.live, self.live), reader.read)

    def apply(self, state: Any) -> None:
        self.live.copy_(state[0])
        set_gradient(self.live, state[1])


def set_gradient(parameter: Tensor, gradient: Tensor | None) -> None:
    parameter.grad = None if gradient is None else gradient.to(parameter.device)


def mismatch(saved: Tensor, now: Tensor, any_shape: bool = False) -> str | None:
    if saved.dtype != now.dtype:
        return f"dtype {saved.dtype} in the checkpoint, {now.dtype} now"
    if saved.shape != now.shape and not any_shape:
        return f"shape {tuple(saved.shape)} in the checkpoint, {tuple(now.shape)} now"
    return None


def _is_same(buffer: Tensor, saved: Tensor) -> bool:
    is_plain = buffer.layout == torch.strided and not is_distributed(buffer)
    return is_plain and torch.equal(buffer, saved.to(buffer.device))


def _without_wrappers(module: Module) -> Module:
    if isinstance(module, DistributedDataParallel | DataParallel):
        return _without_wrappers(module.module)
    compiled = module._modules.get("_orig_mod")
    return module if compiled is None else _without_wrappers(compiled)
