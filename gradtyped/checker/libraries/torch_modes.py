"""Grad mode and autocast."""

from functools import partial

from gradtyped.checker.interpreter import conditions
from gradtyped.checker.operators.conversion import to_device
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import FLOAT32, HALF
from gradtyped.checker.operators.registry import rule, to_dtype
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.definitions import Autocast, Function, ModeSwitch
from gradtyped.checker.values.tensors import GPU, DType
from gradtyped.types.dtypes import DTypes

_FLOAT16, _BFLOAT16 = (DType(frozenset({name})) for name in ("float16", "bfloat16"))
_AUTOCAST_DTYPES = {"cuda": _FLOAT16, "cpu": _BFLOAT16}


@rule("torch.no_grad", "torch.autograd.no_grad")
def no_grad(op: Op, function: Value = None) -> Value:
    return ModeSwitch({"grad": False}, function)


@rule("torch.enable_grad", "torch.autograd.enable_grad")
def enable_grad(op: Op, function: Value = None) -> Value:
    return ModeSwitch({"grad": True}, function)


@rule("torch.inference_mode")
def inference_mode(op: Op, mode: Value = True) -> Value:
    if isinstance(mode, Function):
        return ModeSwitch({"grad": False, "inference": True}, mode)
    is_on = conditions.truth(op.run, mode) is True
    return ModeSwitch({"grad": False if is_on else None, "inference": is_on})


@rule("torch.set_grad_enabled", "torch.autograd.set_grad_enabled")
def set_grad_enabled(op: Op, mode: Value) -> Value:
    # As a statement it lasts past the branch that it is in, which the mode cannot follow.
    op.run.mode = op.run.mode._replace(grad=None)
    return ModeSwitch({"grad": conditions.truth(op.run, mode)})


@rule("torch.autocast", "torch.amp.autocast", "torch.amp.autocast_mode.autocast")
def autocast(
    op: Op, device_type: Value, dtype: Value = None, enabled: Value = True, **rest: Value
) -> Value:
    device = to_device(device_type)
    kind = "cuda" if device.type == GPU.type else device.type
    chosen = None if dtype is None else to_dtype(op, dtype)
    is_on = conditions.truth(op.run, enabled)
    if chosen is not None and not chosen <= HALF:  # With another dtype, torch switches it off.
        is_on = None if chosen & HALF and is_on is not False else False
    return ModeSwitch({"autocast": partial(_entered, kind, chosen, is_on)})


@rule("torch.cuda.amp.autocast", "torch.cuda.amp.autocast_mode.autocast")
def cuda_autocast(op: Op, enabled: Value = True, dtype: Value = _FLOAT16, **rest: Value) -> Value:
    return autocast(op, "cuda", dtype, enabled)


@rule("torch.cpu.amp.autocast")
def cpu_autocast(op: Op, enabled: Value = True, dtype: Value = _BFLOAT16, **rest: Value) -> Value:
    return autocast(op, "cpu", dtype, enabled)


def _entered(
    device: str | None, dtype: DTypes | None, is_on: bool | None, outer: Autocast | bool
) -> Autocast | bool:
    """Each device type has a switch of its own, and the mode holds only one."""
    if isinstance(outer, Autocast):
        if device is not None and outer.device not in (device, None):
            return outer if is_on is False else True
        if outer.device is None and device is not None and is_on is False:
            return True
        device, dtype = device or outer.device, dtype or outer.dtype
    if is_on is False:
        return False
    if is_on is None or device not in (None, *_AUTOCAST_DTYPES):
        return True
    default = _AUTOCAST_DTYPES[device].names if device and not outer else HALF
    return Autocast(device, dtype or default)


@rule("torch.is_autocast_enabled")
def is_autocast_enabled(op: Op, device_type: Value = "cuda") -> Value:
    """Code that asks is meant for autocast too, so being outside one does not settle it."""
    mode = op.run.mode.autocast
    is_on = isinstance(mode, Autocast) and mode.device is not None and mode.device == device_type
    return is_on or Unknown(type=bool)


@rule("torch.get_autocast_dtype", "torch.get_autocast_gpu_dtype")
def autocast_dtype(op: Op, device_type: Value = "cuda") -> Value:
    mode = op.run.mode.autocast
    is_known = isinstance(mode, Autocast) and to_device(device_type).type in (mode.device, None)
    return DType(mode.dtype if isinstance(mode, Autocast) and is_known else HALF | FLOAT32)


@rule("torch.amp.custom_fwd", "torch.cuda.amp.custom_fwd")
def custom_forward(op: Op, fwd: Value = None, **options: Value) -> Value:
    """With `cast_inputs` it casts the arguments, and switches autocast off."""
    return ModeSwitch({} if options.get("cast_inputs") is None else {"autocast": bool}, fwd)


@rule("torch.set_autocast_enabled", "torch.set_autocast_cpu_enabled")
def set_autocast_enabled(op: Op, *arguments: Value) -> None:
    op.run.mode = op.run.mode._replace(autocast=True)


@rule(
    "torch.jit.is_scripting",
    "torch.jit.is_tracing",
    "torch._C._get_tracing_state",
    "torch.compiler.is_compiling",
    "torch.compiler.is_exporting",
    "torch.compiler.is_dynamo_compiling",
    "torch._dynamo.is_compiling",
    "torch.onnx.is_in_onnx_export",
    "torch.overrides.has_torch_function",
    "torch.overrides.has_torch_function_unary",
    "torch.overrides.has_torch_function_variadic",
)
def is_captured(op: Op, *arguments: Value) -> Value:
    """Code is checked as it runs eagerly."""
    return False


@rule(
    "contextlib.nullcontext",
    "gradtyped.runtime.switch.no_checks",
    "torch.autograd.detect_anomaly",
    "torch.autograd.profiler.record_function",
    "torch.autograd.set_detect_anomaly",
    "torch.backends.cuda.sdp_kernel",
    "torch.nn.attention.sdpa_kernel",
    "torch.profiler.record_function",
    "torch.random.fork_rng",
)
def no_effect(op: Op, *arguments: Value, **keywords: Value) -> Value:
    return ModeSwitch({})
