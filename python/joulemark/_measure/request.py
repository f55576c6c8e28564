from __future__ import annotations

import itertools

from joulemark import _core
from joulemark._arguments import whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import SupportsIndex

_numbers = itertools.count()


def _count(value: SupportsIndex | None, name: str) -> int | None:
    if value is None:
        return None
    if not 0 <= (number := whole(value, name)) <= _core.most_tokens:
        raise _core.UsageError(f"{name} is {number}. Give a number of tokens.")
    return number


class request:
    """Marks one request to a language model, in a `with` statement in the server's own process.

    Call `first_token()` when that is ready, and set `output_tokens` before the block ends. The
    other arguments can be set until then too. An exception makes it a failed request, or a
    cancelled one if it is asyncio's cancellation or the closing of a generator.

    As with `region`, a Meter or `joulemark run` must be recording, or it does nothing.
    """

    __slots__ = ("_core", "cached_tokens", "id", "input_tokens", "model", "output_tokens")

    def __init__(
        self,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        *,
        cached_tokens: int = 0,
        model: str = "",
        id: str | int | None = None,
    ) -> None:
        self.input_tokens = input_tokens
        self.output_tokens = output_tokens
        self.cached_tokens = cached_tokens
        self.model = model
        self.id = next(_numbers) if id is None else id
        self._core: _core.Request | None = None

    def _names(self) -> tuple[bytes, bytes]:
        return str(self.id).encode(errors="replace"), str(self.model).encode(errors="replace")

    def _tokens(self) -> tuple[int | None, int | None, int]:
        given = _count(self.input_tokens, "input_tokens")
        cached = _count(self.cached_tokens, "cached_tokens") or 0
        if cached > (given or 0):
            raise _core.UsageError(
                "cached_tokens is above input_tokens. Count the cached ones in both."
            )
        return given, _count(self.output_tokens, "output_tokens"), cached

    def __enter__(self) -> request:
        if self._core:
            raise _core.Error("this request is still open. Make a new one for each request.")
        self._core = _core.Request(*self._names(), self._tokens())
        return self

    async def __aenter__(self) -> request:
        return self.__enter__()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.__exit__(kind)

    def first_token(self) -> None:
        """The prefill has ended. Only the first call counts, so each token may call it."""
        if self._core:
            self._core.first_token()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        core, self._core = self._core, None
        states = _core.RequestState
        state = states.failed if kind and issubclass(kind, Exception) else states.cancelled
        tokens: tuple[int | None, int | None, int] = None, None, 0
        try:
            tokens = self._tokens()
        finally:
            if core:
                core.end(state if kind else states.done, *self._names(), tokens)
