"""Code that works on one device, and fails once its model or its input is on another."""

import ast

from gradtyped.checker.judging import paths
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Finding, Need
from gradtyped.checker.state.records import Moves
from gradtyped.checker.state.run import DEVICE_TESTED, DROPPED, Frame, Run
from gradtyped.checker.values.core import Instance, Value
from gradtyped.checker.values.descriptions import quote
from gradtyped.checker.values.tensors import REDUCED_DEVICE, Device, Placement, Tensor
from gradtyped.types.dtypes import COMPLEX, FLOAT


def chosen(run: Run, device: Device, old: Device | None = None) -> Device:
    """The code puts a tensor on this device. If it was on an argument's, that may be the CPU."""
    if old is not None and old.origin is not None:
        old.was_moved = True
    if old is not None and old.suspect is not None:
        old.suspect.withdrawn = True
    if not device.is_gpu or device.cause or DEVICE_TESTED in run.facts.store:
        return device
    frame = next(filter(_defaults_to_cuda, run.frames[1:]), None)
    if frame and frame.function:
        return device.because(f"{frame.function.name} asks for a GPU by default")
    if not ((site := run.site).module.is_project and _spells_cuda(site.node)):
        return device
    place = site.module.place(site.node.lineno)
    fixed = device.because(f"`{quote(site.module, site.node)}` at {place} always asks for a GPU")
    if run.given.moves is Moves.ALL and _is_a_forward(run.frames[0]):
        message = "works only on a GPU, wherever the model is: take the device from a tensor"
        fixed.suspect = paths.remark(run, Code.DEVICE, message, need=Need.CPU)
    return fixed


def _is_a_forward(frame: Frame) -> bool:
    """Another method's job may be to move the model."""
    return frame.is_of_a_model and frame.function is not None and frame.function.is_forward


def _defaults_to_cuda(frame: Frame) -> bool:
    """Whether the call has left a parameter at such a default."""
    if not (frame.function and frame.matcher and frame.module.is_project):
        return False
    left = (v for n, v in frame.function.defaults.items() if frame.matcher.values.get(n) is v)
    return any(isinstance(value, str) and value.startswith("cuda") for value in left)


def _spells_cuda(call: ast.AST) -> bool:
    """A variable that holds "cuda" may hold "cpu" on another machine."""
    if not isinstance(call, ast.Call):
        return False
    given = (*call.args, *(keyword.value for keyword in call.keywords))
    parts = (part for one in given for part in (one.args if type(one) is ast.Call else [one]))
    is_named = any(str(getattr(part, "value", "")).startswith("cuda") for part in parts)
    callees = call.func, getattr(call.func, "value", None)  # As in `torch.cuda.FloatTensor`.
    return is_named or any(getattr(node, "attr", "") == "cuda" for node in callees)


def meet(run: Run, a: Tensor, b: Tensor) -> Device | None:
    """Two tensors must be on one device, and may be. Gives the result's, if that is in doubt."""
    free, other = (a, b) if _is_free(a.device) else (b, a)
    if not _is_free(free.device) or other.device.type is None or free.device.suspect:
        return None
    is_assumed = free.device.placement is Placement.ARGUMENT
    is_a_loss = free.device is REDUCED_DEVICE and free.dtype <= FLOAT | COMPLEX
    if is_assumed and free.rank == 0 and not is_a_loss:
        return None  # A caller's scalar or count may be on the CPU, wherever the rest is.
    if other.device.is_gpu and other.device.cause is not None:
        need, message = Need.CPU, "works only on a GPU: {} meets {}, and {}"
    elif other.device.type == "cpu" and free.device.type is None:
        if not _was_left_behind(run, other, is_assumed) or _is_up_to_a_library(run, free, other):
            return None
        need, message = Need.GPU, "works only on the CPU: {} meets {}, and {}"
    else:
        return None
    # A program's own choice of a device is free wherever it is used.
    is_presumed = is_assumed or other.registered or other.device.placement is Placement.FIXED
    is_presumed &= not free.device.is_gpu
    moves = free.device.is_gpu or run.given.moves >= (Moves.ALL if is_assumed else Moves.WEIGHTS)
    if not moves or (need is Need.CPU and not _is_meant_for_the_cpu_too(run, free.device, other)):
        return None
    finding = _remark(run, need, is_presumed, message, free, other, why_not_moved(run, other))
    if finding and other.device.suspect and need is Need.CPU:
        other.device.suspect.withdrawn = True  # This one tells more.
    if finding is None or need is Need.CPU:
        return None
    result = Device(None, placement=free.device.placement)
    result.suspect = finding if is_assumed else None
    return result


def hand_over(run: Run, tensor: Tensor) -> None:
    """It goes to a layer that is not known, but that the code has tried to move it for."""
    if (tensor.device.cause, DROPPED) in run.facts.store:
        message = "works only on the CPU: it gets {}, and {}"
        paths.remark(run, Code.DEVICE, message, tensor, tensor.device.cause, need=Need.GPU)


def to_numpy(run: Run, tensor: Tensor) -> None:
    """An argument that goes to NumPy is meant for the CPU, unless it is cut from a graph."""
    device = tensor.device
    if device.suspect is not None:
        device.suspect.withdrawn = True
    is_detached = tensor.grad is False and bool(tensor.dtype & FLOAT)
    is_presumed = is_detached and device.placement is Placement.ARGUMENT
    if _moves(run, device, is_presumed=is_presumed):
        message = "works only on the CPU: call .cpu() before making an array of {}"
        _remark(run, Need.GPU, is_presumed, message, tensor)


def to_lengths(run: Run, lengths: Tensor) -> None:
    """A caller may keep them on the CPU, but not what they are counted from."""
    device = lengths.device
    is_presumed = device is REDUCED_DEVICE
    if _moves(run, device, is_presumed=is_presumed):
        message = "works only on the CPU: it needs its lengths there, so call .cpu() on {}"
        _remark(run, Need.GPU, is_presumed, message, lengths)


def to_the_cpu_only(run: Run, tensor: Tensor) -> None:
    """The old constructors for the CPU take no tensor from elsewhere."""
    device = tensor.device
    if device.is_gpu or (device.may_move and run.given.moves is Moves.ALL):
        message = "works only on the CPU, and gets {}: cast it with a method such as .long()"
        _remark(run, Need.GPU, not device.is_gpu, message, tensor)


def _moves(run: Run, device: Device, *, is_presumed: bool) -> bool:
    """Whether it stands for any device. An argument's does only if that `is_presumed`."""
    if is_presumed:  # A constructor's arguments come before anything is moved.
        is_built = not any(f.function and f.function.is_constructor for f in run.frames)
        return device.type is None and run.given.moves is Moves.ALL and is_built
    return device.type is None and device.placement is Placement.MOVABLE and bool(run.given.moves)


def _remark(
    run: Run, need: Need, is_presumed: bool, message: str, *values: Value
) -> Finding | None:
    """It presumes that arguments move, or that weights do in code that names no device."""
    finding = paths.remark(run, Code.DEVICE, message, *values, need=need)
    if finding and (function := run.frames[0].function):
        speaks = function.module.index.of((function.owner or function).node).speaks_of_devices
        finding.presumes_a_move = is_presumed or not (speaks or run.frames[0].is_of_a_model)
    return finding


def why_not_moved(run: Run, tensor: Tensor) -> str:
    device = tensor.device
    if device.cause is not None:
        return device.cause
    if device.placement is not Placement.DEFAULT:
        return "the latter has been put on the CPU"
    if tensor.registered:
        return "the latter belongs to a module that was never moved with .to(device)"
    site = device.origin
    place = f" at {site.seen_from(run.site.module)}" if site and site.module.is_project else ""
    return f"the latter was made without device={place}, and never moved with .to(device)"


def _was_left_behind(run: Run, tensor: Tensor, meets_an_argument: bool) -> bool:
    """An unknown device may be that of the CPU's own weights, unless all else is taken to move."""
    placement, is_alone = tensor.device.placement, run.given.moves is Moves.ALL
    if tensor.device.forks is not None and run.forks > tensor.device.forks:
        return False  # A later condition may rule out the path that made it.
    if placement is Placement.DEFAULT:
        return is_alone or not tensor.registered
    # Code that fetches one side expects its argument to be on the CPU.
    is_fetched = meets_an_argument or run.given.is_scenario
    return placement is Placement.FIXED and is_alone and not is_fetched


def _is_up_to_a_library(run: Run, free: Tensor, on_the_cpu: Tensor) -> bool:
    """What a library does with a tensor of unknown device counts only where weights meet it."""
    code = next((f for f in reversed(run.frames) if not f.module.is_stub), run.frames[0]).module
    is_unmoved = on_the_cpu.registered and on_the_cpu.device.placement is Placement.DEFAULT
    return not (code.is_project or code is run.frames[0].module or free.registered or is_unmoved)


def _is_meant_for_the_cpu_too(run: Run, device: Device, fixed: Tensor) -> bool:
    """A module or an object with a device is, and so is a function in a file that asks for one."""
    root = run.frames[0]
    has_a_device = isinstance(root.receiver, Instance) and "device" in root.receiver.attributes
    if device.is_a_choice or root.is_of_a_model or (has_a_device and not fixed.registered):
        return True
    asks = not root.module.index.whole.members.isdisjoint(("device", "is_available"))
    return asks and device.placement is Placement.ARGUMENT and not fixed.registered


def _is_free(device: Device) -> bool:
    is_open = device.type is None or device.is_a_choice
    return is_open and device.placement in (Placement.MOVABLE, Placement.ARGUMENT)
