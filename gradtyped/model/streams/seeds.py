"""Random streams that are a function of a seed and a name."""

import hashlib
import operator
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# An accelerator's generators belong to the process, so only one thread may borrow them.
_ACCELERATORS = threading.RLock()

# Where the Mersenne Twister's 624 words lie in the state of a CPU generator.
_WORDS = slice(24, 24 + 624 * 8)
_FRESH_STATE = torch.Generator().manual_seed(0).get_state().numpy().tobytes()


def as_seed(seed: int | torch.Generator) -> int:
    """The seed itself, or one drawn from a generator, which advances."""
    if isinstance(seed, torch.Generator):
        return int(torch.randint(2**62, (), generator=seed, device=seed.device))
    try:
        return operator.index(seed)
    except TypeError:
        raise TypeError(f"the seed must be an int or a torch.Generator, not {seed!r}") from None


class _Scratch(threading.local):
    """A generator's state, as bytes and as a tensor over them. `set_state` copies it."""

    def __init__(self) -> None:
        self.state = bytearray(_FRESH_STATE)
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            self.tensor = torch.frombuffer(self.state, dtype=torch.uint8)


_scratch = _Scratch()


def stream(name: str) -> torch.Generator:
    """A CPU generator whose whole state follows from `name`.

    `manual_seed` keeps 32 bits, so two of a large model's tensors could come out equal.
    """
    _scratch.state[_WORDS] = hashlib.shake_128(name.encode()).digest(_WORDS.stop - _WORDS.start)
    return torch.Generator().set_state(_scratch.tensor)


@contextmanager
def on_accelerators(device_type: str, seed: int) -> Iterator[None]:
    """Seed the global generator of every device of one type, for a block."""
    if device_type == "cpu":
        yield
        return
    backend = torch.get_device_module(device_type)
    devices = range(backend.device_count())
    with _ACCELERATORS, torch.random.fork_rng(devices, device_type=device_type):
        for index in devices:
            generator = torch.Generator(torch.device(device_type, index)).manual_seed(seed + index)
            backend.set_rng_state(generator.get_state(), index)
        yield
