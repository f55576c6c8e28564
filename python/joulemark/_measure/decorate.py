"""Wraps each kind of function so that it stays that kind, and returns what it did."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Scope = Callable[[], AbstractContextManager[object]]


def decorate(function: Function, whole: Scope, in_parts: Scope) -> Function:
    """`whole()` is entered around a call. `in_parts()` is entered each time a generator runs."""
    if isinstance(function, (staticmethod, classmethod)):
        return cast(Function, type(function)(decorate(function.__func__, whole, in_parts)))

    def plain(*arguments: Any, **keywords: Any) -> Any:
        with whole():
            return function(*arguments, **keywords)

    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        with whole():
            return await function(*arguments, **keywords)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        inner, scope = function(*arguments, **keywords), in_parts()
        advance, value = inner.send, None
        while True:
            try:
                with scope:
                    item = advance(value)
            except StopIteration as stop:
                return stop.value
            try:
                advance, value = inner.send, (yield item)
            except GeneratorExit:
                with scope:
                    inner.close()
                raise
            except BaseException as error:
                advance, value = inner.throw, error

    async def async_generator(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        inner, scope = function(*arguments, **keywords), in_parts()
        advance, value = inner.asend, None
        while True:
            try:
                with scope:
                    item = await advance(value)
            except StopAsyncIteration:
                return
            try:
                advance, value = inner.asend, (yield item)
            except GeneratorExit:
                with scope:
                    await inner.aclose()
                raise
            except BaseException as error:
                advance, value = inner.athrow, error

    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return cast(Function, functools.wraps(function)(wrapper))
