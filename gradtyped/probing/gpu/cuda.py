"""Stand-ins for the parts of torch that ask the driver, which no mode can reach."""

from __future__ import annotations

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.utils import checkpoint
from torch.utils._pytree import tree_map_only

from .mode import SimulatedGpu
from .places import ANYWHERE, is_cpu, is_gpu, mark, mark_new, place_of, tensors_in

_MEMORY = 80 * 2**30
_NAME = "Simulated GPU"
_IDLE = """empty_cache init ipc_collect manual_seed manual_seed_all reset_accumulated_memory_stats
    reset_max_memory_allocated reset_max_memory_cached reset_peak_memory_stats seed seed_all
    set_per_process_memory_fraction set_rng_state set_rng_state_all set_stream synchronize"""
_ZERO = "max_memory_allocated max_memory_reserved memory_allocated memory_reserved utilization"
_KINDS = "BFloat16 Bool Byte Char Double Float Half Int Long Short"
_Generator = torch.Generator


@contextmanager
def simulation(gpu: SimulatedGpu, count: int | None = None) -> Iterator[None]:
    """There are `count` GPUs, or else as many as CUDA_VISIBLE_DEVICES lists, or else one."""
    with ExitStack() as stack:
        for owner, name, value in _stand_ins(gpu, count):
            if hasattr(owner, name):
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
        stack.enter_context(_checkpoints(gpu))
        stack.enter_context(gpu)
        yield


def _stand_ins(gpu: SimulatedGpu, count: int | None) -> Iterator[tuple[object, str, object]]:
    def device_count() -> int:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")
        return count or sum(name.strip() not in ("", "-1") for name in listed)

    def set_device(device: Any) -> None:
        place = None if device is None else gpu.place_named(device)
        if isinstance(place, int) and place >= 0:
            gpu.current = gpu.likely = place

    class Device:
        def __init__(self, device: Any) -> None:
            self.device = device.device if isinstance(device, Tensor) else device

        def __enter__(self) -> None:
            self.before = gpu.current, gpu.likely
            set_device(self.device)

        def __exit__(self, *error: object) -> None:
            gpu.current, gpu.likely = self.before

    properties = SimpleNamespace(
        name=_NAME, major=8, minor=0, total_memory=_MEMORY, multi_processor_count=108
    )
    answers = {
        **dict.fromkeys(_IDLE.split()),
        **dict.fromkeys(_ZERO.split(), 0),
        "current_stream": _Stream(),
        "default_stream": _Stream(),
        "get_device_capability": (properties.major, properties.minor),
        "get_device_name": _NAME,
        "get_device_properties": properties,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (_MEMORY, _MEMORY),
        "memory_stats": defaultdict(int),
        "memory_summary": "",
        "stream": nullcontext(),
    }
    functions: dict[str, object] = {
        **{name: _answering(answer) for name, answer in answers.items()},
        **dict.fromkeys(("current_device", "current_device_index"), lambda: gpu.current),
        **dict.fromkeys(("set_device", "set_device_index"), set_device),
        **dict.fromkeys(("device", "device_of", "device_index"), Device),
        **{f"{kind}Tensor": _tensor_type(f"{kind}Tensor") for kind in _KINDS.split()},
        "current_accelerator": _answering(torch.device("cuda")),
        "device_count": device_count,
        "is_available": lambda: device_count() > 0,
        # All numbers are drawn from the CPU's generator.
        "get_rng_state": lambda *_, **__: torch.get_rng_state(),
        "get_rng_state_all": lambda: [torch.get_rng_state() for _ in range(device_count())],
        "initial_seed": torch.initial_seed,
        "Event": _Event,
        "Stream": _Stream,
    }
    for owner in torch.cuda, torch.cuda.memory, torch.cuda.random, torch.accelerator:
        yield from ((owner, name, function) for name, function in functions.items())
    for name in "range_push", "range_pop", "mark":
        yield torch.cuda.nvtx, name, _answering(None)
    yield torch.backends.cudnn, "is_acceptable", _answering(False)
    # What an operator saves for its backward pass has no place, so only the rest can be compared.
    checks = {"default": lambda t: (t.shape, t.dtype), "none": _answering(None)}
    yield checkpoint, "_allowed_determinism_checks_to_fns", checks
    yield torch, "Generator", _AnyGenerator
    yield torch.nn.DataParallel, "forward", _on_the_first_device
    for compiled in torch._C.ScriptFunction, torch._C.ScriptMethod:
        yield compiled, "__call__", _out_of_sight(compiled.__call__)
    yield threading.Thread, "start", _starting_under(gpu, threading.Thread.start)


def _answering(answer: object) -> Callable[..., object]:
    return lambda *_, **__: answer


class _Stream:
    """All work is done at once, so there is nothing to wait for."""

    __init__ = __enter__ = __exit__ = _answering(None)
    synchronize = wait = wait_event = wait_stream = _answering(None)
    query, is_capturing = _answering(True), _answering(False)

    def record_event(self, event: _Event | None = None) -> _Event:
        (event := event or _Event()).record()
        return event


class _Event(_Stream):
    def record(self, stream: object = None) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: _Event) -> float:
        return 1000 * (end.seconds - self.seconds)


class _GeneratorType(type(_Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        return issubclass(type(value), _Generator)

    def __call__(cls, device: Any = "cpu") -> Any:
        if torch.device(device).type != "cuda":
            return _Generator(device)
        generator = super().__call__()
        generator.reported = torch.device(device)
        return generator


class _AnyGenerator(_Generator, metaclass=_GeneratorType):
    device = property(lambda self: self.reported)


class _TensorType(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and value.type() == f"torch.cuda.{cls.__name__}"

    def __call__(cls, *args: Any, device: Any = None) -> Any:
        return getattr(torch, cls.__name__)(*args).cuda(device)


def _tensor_type(name: str) -> type:
    dtype = getattr(torch, name).dtype
    return _TensorType(name, (), {"__module__": "torch.cuda", "dtype": dtype, "is_cuda": True})


def _on_the_first_device(self: Any, *args: Any, **kwargs: Any) -> Any:
    if self.device_ids:
        args, kwargs = tree_map_only(Tensor, lambda t: t.to(self.src_device_obj), (args, kwargs))
    return self.module(*args, **kwargs)


def _out_of_sight(call: Callable[..., Any]) -> Callable[..., Any]:
    def called(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            result, given = call(*args, **kwargs), tensors_in((args, kwargs))
            if not given or not all(is_cpu(place_of(tensor)) for tensor in given):
                mark_new(result, given, ANYWHERE)
        return result

    return called


def _starting_under(gpu: SimulatedGpu, start: Callable[..., None]) -> Callable[..., None]:
    """A mode holds only in the thread that entered it."""

    def started(thread: threading.Thread) -> None:
        run = thread.run

        def run_under_it() -> None:
            del vars(thread)["run"]
            with gpu:
                run()

        vars(thread)["run"] = run_under_it
        start(thread)

    return started


@contextmanager
def _checkpoints(gpu: SimulatedGpu) -> Iterator[None]:
    """Files say `cpu`, so that they open on this machine. A real run's might have said `cuda`."""
    has_saved = False

    def tag(storage: Any) -> None:
        nonlocal has_saved
        has_saved |= is_gpu(place_of(storage))

    def restore(storage: Any, location: str) -> Any:
        place = gpu.place_named(location) if location.startswith(("cpu", "cuda")) else None
        if place is not None:
            mark(storage, ANYWHERE if has_saved and is_cpu(place) else place)
        return None if place is None else storage

    registry = torch.serialization._package_registry
    torch.serialization.register_package(1, tag, restore)
    try:
        yield
    finally:
        registry.remove((1, tag, restore))
