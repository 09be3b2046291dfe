"""Checks what a generator yields, and passes on what its caller sends and throws.

Each item is held to the arguments alone, so the last batch of a loader may be a short one.
"""

from collections.abc import AsyncGenerator, Generator, Mapping
from dataclasses import dataclass
from typing import Any

from torch.compiler import is_dynamo_compiling

from gradtyped.runtime.bindings import Bindings
from gradtyped.runtime.contract import Contract
from gradtyped.runtime.switch import switched_off


def relay(
    stream: Generator[Any, Any, Any],
    contract: Contract,
    arguments: Mapping[str, object],
    readings: list[Bindings],
) -> Generator[Any, Any, Any]:
    sent, thrown = None, None
    try:
        while True:
            try:
                item = stream.send(sent) if thrown is None else stream.throw(thrown)
            except StopIteration as stop:
                result = stop.value
                break
            if not switched_off():
                contract.check_yield(item, arguments, readings)
            try:
                sent, thrown = (yield item), None
            except GeneratorExit:
                raise
            except BaseException as error:
                thrown = error
    finally:
        stream.close()
    # A trace cannot look at the value of a `StopIteration`.
    if not (switched_off() or is_dynamo_compiling()):
        contract.check_result(result, arguments, readings)
    return result


@dataclass
class AsyncRelay:
    stream: AsyncGenerator[Any, Any]
    contract: Contract
    arguments: Mapping[str, object]
    readings: list[Bindings]

    async def asend(self, sent: object) -> object:
        return await self._checked(await self.stream.asend(sent))

    async def athrow(self, error: BaseException) -> object:
        return await self._checked(await self.stream.athrow(error))

    async def aclose(self) -> None:
        await self.stream.aclose()

    async def _checked(self, item: object) -> object:
        try:
            if not switched_off():
                self.contract.check_yield(item, self.arguments, self.readings)
        except BaseException:
            await self.aclose()
            raise
        return item
