"""Every kind of function that `checked` takes, and switching checks off."""

import asyncio
import contextlib
import functools
import inspect
import pickle
import threading
from collections.abc import AsyncGenerator, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest
import torch
from torch import Tensor, ones

import gradtyped as gt
from gradtyped import Float, TensorTypeError, checked

Two = Float[Tensor, "2"]
Row = Float[Tensor, "n"]


def original(len: Two, /, type: int = 1, *rest: Two, int: int = 2, **more: Two) -> Two:
    """The docstring."""
    return len * type * int


def test_the_function_keeps_its_face():
    wrapper = checked(original)
    assert inspect.signature(wrapper) == inspect.signature(original)
    assert (wrapper.__name__, wrapper.__doc__) == ("original", "The docstring.")
    assert wrapper(ones(2)).tolist() == [2, 2]
    assert wrapper(ones(2), 3, ones(2), int=4, len=ones(2)).tolist() == [12, 12]
    with pytest.raises(TypeError, match=r"original\(\) missing 1 required positional"):
        wrapper()


def test_there_is_no_second_wrapper_and_none_without_annotations():
    wrapper, bare = checked(original), lambda x: x
    assert checked(wrapper) is wrapper
    assert checked(bare) is bare


def test_an_error_from_the_body_passes_through_once():
    calls = []

    @checked
    def fails(x: Two) -> Two:
        calls.append(x)
        raise ValueError("own")

    with pytest.raises(ValueError, match="own") as raised:
        fails(ones(2))
    assert (len(calls), raised.value.__context__) == (1, None)


@checked
def double(x: Two) -> Two:
    return 2 * x


def test_pickling():
    @checked
    def local(x: Two): ...

    assert pickle.loads(pickle.dumps(double)) is double
    with pytest.raises(TensorTypeError):
        cloudpickle.loads(cloudpickle.dumps(local))(ones(3))


class Members:
    value = ones(3)

    def method(self, x: Two): ...

    @classmethod
    def of_class(cls, x: Two): ...

    @staticmethod
    def static(x: Two): ...

    @property
    def attribute(self) -> Two:
        return self.value

    @attribute.setter
    def attribute(self, x: Two):
        self.value = x

    @functools.cached_property
    def cached(self) -> Two:
        return self.value

    def __add__(self, other: "Members") -> Two:
        return NotImplemented


@pytest.mark.parametrize("whole_class", [False, True])
def test_members(whole_class):
    members = {name: each for name, each in vars(Members).items() if hasattr(each, "__get__")}
    del members["__dict__"], members["__weakref__"]
    if not whole_class:
        members = {name: checked(member) for name, member in members.items()}
    cls = type("Copy", (Members,), members)
    instance = (checked(cls) if whole_class else cls)()
    for use in (
        *(instance.method, instance.of_class, instance.static),
        lambda x: setattr(instance, "attribute", x),
        lambda x: vars(instance).update(value=x) or instance.attribute,
        lambda x: vars(instance).update(value=x) or instance.cached,
    ):
        with pytest.raises(TensorTypeError):
            use(ones(3))
        use(ones(2))
    assert instance.__add__(1) is NotImplemented


def test_a_module_instance_is_refused():
    with pytest.raises(TypeError, match="decorate its class or its forward"):
        checked(torch.nn.Identity())


def test_above_other_decorators():
    def with_scale(function):
        return functools.wraps(function)(lambda x, scale=1, **_: function(x) * scale)

    @checked
    @with_scale
    @torch.no_grad()
    def scaled(x: Two) -> Two:
        return x

    @checked
    @contextlib.contextmanager
    def holding(x: Two) -> Iterator[Two]:
        yield x

    assert scaled(x=ones(2), scale=3).tolist() == [3, 3]
    with holding(ones(2)) as held:
        assert held.shape == (2,)
    for function in (scaled, holding):
        with pytest.raises(TensorTypeError):
            function(ones(3))


def test_a_generator():
    closed = []

    @checked
    def echo(x: Row) -> Generator[Float[Tensor, "n b"], int, Row]:
        try:
            size = yield ones(len(x), 4)
            yield ones(size, 1)
        except KeyError:
            yield ones(len(x), 9)
        finally:
            closed.append(True)
        return ones(2)

    assert inspect.isgeneratorfunction(echo)
    streams = [echo(ones(n)) for n in (2, 2, 2, 3)]
    assert [next(stream).shape[1] for stream in streams] == [4] * 4
    assert streams[0].send(2).shape == (2, 1)
    assert streams[1].throw(KeyError()).shape == (2, 9)
    with pytest.raises(TensorTypeError, match="a yielded value: dim 0 is 5"):
        streams[2].send(5)
    with pytest.raises(StopIteration) as stop:
        next(streams[0])
    streams[1].close()
    assert (stop.value.value.shape, len(closed)) == ((2,), 3)
    streams[3].send(3)
    with pytest.raises(TensorTypeError, match="the result: dim 0 is 2"):
        next(streams[3])
    with pytest.raises(TensorTypeError, match="echo: x"):
        next(echo(ones(2, 2)))


def test_async_functions():
    closed = []

    @checked
    async def resize(x: "Row", size: int) -> Row:
        await asyncio.sleep(0)
        return ones(size)

    @checked
    async def stream(x: "Row") -> AsyncGenerator[Row, int]:
        try:
            yield ones((yield x))
        except KeyError:
            yield -x
        finally:
            closed.append(True)

    async def main():
        await asyncio.gather(resize(ones(2), 2), resize(ones(3), 3))
        with pytest.raises(TensorTypeError, match="the result"):
            await resize(ones(2), 3)
        streams = [stream(ones(2)) for _ in range(3)]
        for each in streams:
            await anext(each)
        await streams[0].asend(2)
        assert [item async for item in streams[0]] == []
        assert (await streams[1].athrow(KeyError())).tolist() == [-1, -1]
        await streams[1].aclose()
        with pytest.raises(TensorTypeError, match="a yielded value"):
            await streams[2].asend(3)
        assert len(closed) == 3

    assert inspect.iscoroutinefunction(resize) and inspect.isasyncgenfunction(stream)
    asyncio.run(main())


def is_refused():
    try:
        double(ones(3))
    except TensorTypeError:
        return True
    return False


def test_no_checks_holds_for_its_own_block_and_thread():
    with gt.no_checks(), ThreadPoolExecutor(1) as pool:
        with contextlib.suppress(KeyError), gt.no_checks():
            raise KeyError
        assert not is_refused()
        assert gt.check(1, Two) == 1
        assert pool.submit(is_refused).result()
    assert is_refused()


def test_no_checks_holds_for_its_own_task():
    async def without():
        with gt.no_checks():
            await asyncio.sleep(0)
            return is_refused()

    async def beside():
        return is_refused()

    async def main():
        return await asyncio.gather(without(), beside())

    assert asyncio.run(main()) == [False, True]


def test_threads_share_no_bindings():
    barrier = threading.Barrier(4, timeout=30)

    @checked
    def meet(x: "Row") -> "Row":
        barrier.wait()
        return x

    with ThreadPoolExecutor(4) as pool:
        assert [len(row) for row in pool.map(meet, map(ones, range(4)))] == [0, 1, 2, 3]
