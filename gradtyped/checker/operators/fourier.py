"""Fourier transforms, spectrograms and their windows."""

from collections.abc import Callable
from typing import NamedTuple

from gradtyped.checker.operators.creation import made
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.promotion import (
    COMPLEX,
    FLOAT32,
    FLOAT64,
    INEXACT,
    REAL,
    promote_types,
    to_complex,
    to_float,
    to_real,
)
from gradtyped.checker.operators.registry import Ints, rule
from gradtyped.checker.operators.sparse import require_strided
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Dims, plain, unknown_dims
from gradtyped.checker.sizes.verdicts import Verdict
from gradtyped.checker.state.codes import Code
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import FLOAT, DTypes


class Transform(NamedTuple):
    """A real signal of length n has only n // 2 + 1 frequencies of its own."""

    real_input: bool = False
    real_output: bool = False

    def along_one(
        self, op: Op, input: Tensor, n: Dim | None = None, dim: int = -1, norm: Value = None
    ) -> Tensor:
        if n is not None:
            op.at_least(n, 1, "needs a length of at least 1, got {}", n)
        return self.along_many(op, input, None if n is None else (n,), (dim,))

    def along_two(
        self, op: Op, input: Tensor, s: Dims | None = None, dim: Ints = (-2, -1), norm: Value = None
    ) -> Tensor:
        return self.along_many(op, input, s, dim)

    def along_many(
        self,
        op: Op,
        input: Tensor,
        s: Dims | None = None,
        dim: Ints | None = None,
        norm: Value = None,
    ) -> Tensor:
        require_strided(op, input)
        dtype = self._dtype(op, input)
        if dim is None and s is None and (input.rank is None or not input.shape):
            is_plain = self == Transform()
            return op.result(input.shape, dtype) if is_plain else self.along_one(op, input)
        if dim is None:
            dim = tuple(range(-len(input.shape if s is None else s), 0))
        if s is not None and len(s) != len(dim):
            op.fail(Code.SHAPE, "has the lengths {} for the dims {}", s, dim)
        if not dim:
            raise Undetermined
        if not input.shape:
            op.fail(Code.SHAPE, "expects at least rank 1, got {}", input)
        exposed, positions = op.axes(input, dim)
        if len(set(positions)) < len(positions):
            op.fail(Code.SHAPE, "repeats a dim in {}", dim)
        shape = list(exposed)
        for position, length in zip(positions, s or (None,) * len(dim), strict=True):
            (size,) = plain((exposed[position],))
            shape[position] = self._size(op, input, size, length, position == positions[-1])
        return op.result(tuple(shape), dtype)

    def _size(self, op: Op, input: Tensor, size: Dim, length: Dim | None, is_last: bool) -> Dim:
        if length is None or length == -1:
            length = 2 * (size - 1) if is_last and self.real_output else size
        op.at_least(length, 1, "has no points to transform in {}", input)
        return length // 2 + 1 if is_last and self.real_input else length

    def _dtype(self, op: Op, input: Tensor) -> DTypes:
        given = op.dtype_in(input, REAL, "a real tensor") if self.real_input else input.dtype
        dtype = op.under_autocast(to_float(given, op.default_float))
        return to_real(dtype) if self.real_output else to_complex(dtype)


def _register(transform: Transform, *names: str) -> None:
    methods: dict[str, Callable[..., Tensor]] = {
        "": transform.along_one,
        "2": transform.along_two,
        "n": transform.along_many,
    }
    for suffix, method in methods.items():
        rule(*(f"torch.fft.{name}{suffix}" for name in names))(method)


_register(Transform(), "fft", "ifft")
_register(Transform(real_input=True), "rfft", "ihfft")
_register(Transform(real_output=True), "irfft", "hfft")


@rule("torch.fft.fftshift", "torch.fft.ifftshift")
def fftshift(op: Op, input: Tensor, dim: Value = None) -> Tensor:
    return op.result(input.shape, input.dtype)


@rule("torch.fft.rfftfreq")
def rfftfreq(op: Op, n: Dim, d: Value = 1.0, **options: Value) -> Tensor:
    return made(op, (n // 2 + 1,), op.default_float, options)


@rule("torch.fft.fftfreq")
def fftfreq(op: Op, n: Dim, d: Value = 1.0, **options: Value) -> Tensor:
    return made(op, (n,), op.default_float, options)


_WINDOWS = ("bartlett", "blackman", "hamming", "hann", "kaiser")
_MORE_WINDOWS = (
    "cosine",
    "exponential",
    "gaussian",
    "general_cosine",
    "general_hamming",
    "nuttall",
)


@rule(*(f"torch.{name}_window" for name in _WINDOWS))
def window(op: Op, window_length: Dim, *parameters: Value, **options: Value) -> Tensor:
    result = made(op, (window_length,), op.default_float, options)
    return result.with_dtype(op.dtype_in(result, FLOAT, "a float dtype"))


@rule(*(f"torch.signal.windows.{name}" for name in _WINDOWS + _MORE_WINDOWS))
def signal_window(op: Op, M: Dim, **options: Value) -> Tensor:
    result = made(op, (M,), op.default_float, options)
    return result.with_dtype(op.dtype_in(result, FLOAT32 | FLOAT64, "float32 or float64"))


@rule("torch.stft")
def stft(
    op: Op,
    input: Tensor,
    n_fft: Dim,
    hop_length: Dim | None = None,
    win_length: Dim | None = None,
    window: Tensor | None = None,
    center: Value = True,
    pad_mode: Value = "reflect",
    normalized: Value = False,
    onesided: Value = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    batch, (length,) = op.trailing(input, 1)
    _check_rank(op, input, 1, 2)
    dtype = op.dtype_in(input, INEXACT, "a float or complex tensor")
    dtype = _windowed(op, dtype, n_fft, win_length, window)
    if return_complex is None and not dtype & COMPLEX:
        op.fail(Code.DTYPE, "needs return_complex= for the real tensor {}", input)
    if return_complex is None and not dtype <= COMPLEX:
        raise Undetermined  # It is most likely refused, which is no fault of the code after it.
    if onesided is None and (dtype <= COMPLEX or not dtype & COMPLEX):
        onesided = not dtype & COMPLEX
    bins, frames = unknown_dims(2)
    if isinstance(onesided, bool):
        bins = n_fft // 2 + 1 if onesided else n_fft
    if isinstance(center, bool):
        padded = length + 2 * (n_fft // 2) * center
        op.at_least(padded, n_fft, "needs a signal of at least {} samples, got {}", n_fft, input)
        span = win_length if align_to_window and win_length is not None else n_fft
        frames = 1 + (padded - span) // _hop(op, n_fft, hop_length)
    dtype = op.under_autocast(dtype)
    if return_complex is False:
        return op.result((*batch, bins, frames, Dim.of(2)), to_real(dtype))
    return op.result((*batch, bins, frames), to_complex(dtype))


@rule("torch.istft")
def istft(
    op: Op,
    input: Tensor,
    n_fft: Dim,
    hop_length: Dim | None = None,
    win_length: Dim | None = None,
    window: Tensor | None = None,
    center: Value = True,
    normalized: Value = False,
    onesided: Value = None,
    length: Dim | None = None,
    return_complex: bool = False,
) -> Tensor:
    dtype = op.dtype_in(input, COMPLEX, "a complex tensor")
    batch, (bins, frames) = op.trailing(input, 2)
    _check_rank(op, input, 2, 3)
    if onesided is None and op.facts.judge(bins, n_fft) is Verdict.IMPOSSIBLE:
        onesided = True
    if isinstance(onesided, bool):
        wanted = n_fft // 2 + 1 if onesided else n_fft
        op.equal(wanted, bins, "expects {} frequencies for n_fft {}, got {}", wanted, n_fft, input)
    dtype = _windowed(op, dtype, n_fft, win_length, window)
    if length is None and isinstance(center, bool):
        length = n_fft + _hop(op, n_fft, hop_length) * (frames - 1) - 2 * (n_fft // 2) * center
    shape = (*batch, Dim.unknown() if length is None else length)
    return op.result(shape, dtype if return_complex else to_real(dtype))


def _check_rank(op: Op, tensor: Tensor, unbatched: int, batched: int) -> None:
    if len(plain(tensor.shape)) > batched:
        op.rank(tensor, unbatched, batched)


def _hop(op: Op, n_fft: Dim, hop_length: Dim | None) -> Dim:
    hop = n_fft // 4 if hop_length is None else hop_length
    op.at_least(hop, 1, "needs a hop length of at least 1, got {}", hop)
    return hop


def _windowed(
    op: Op, dtype: DTypes, n_fft: Dim, win_length: Dim | None, window: Tensor | None
) -> DTypes:
    """The dtype of the signal times the window."""
    length = n_fft if win_length is None else win_length
    op.at_least(n_fft, length, "needs a window length of at most {}, got {}", n_fft, length)
    if window is None:
        return dtype
    op.equal(length, op.rank(window, 1)[0], "expects a window of length {}, got {}", length, window)
    return promote_types(dtype, window.dtype)
