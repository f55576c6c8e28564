from __future__ import annotations

import _thread

from joulemark import _core
from joulemark._arguments import check_name
from joulemark._measure import gpu_sync
from joulemark._measure.window import Window

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from joulemark._arguments import Work
    from joulemark._measure.window import Source

    Function = TypeVar("Function", bound=Callable[..., Any])


def _caller() -> tuple[int, int]:
    return _thread.get_ident(), _core.current_task()


class Measurement:
    """What `measure` returns: a context manager that gives a Window, and a decorator."""

    def __init__(
        self,
        name: str | None,
        opener: Callable[[str], Source],
        prepare: Callable[[], object],
        work: Work | None,
        sync: bool,
    ) -> None:
        """`opener` opens a window, and `prepare` makes sure that something records."""
        if name is not None:
            check_name(name)
        self._name = name
        self._opener = opener
        self._prepare = prepare
        self._work = None if work is None else dict(_core.checked_work(work))
        self._sync = sync
        self._open: dict[tuple[int, int], list[Source]] = {}

    def __enter__(self) -> Window:
        name = "measure" if self._name is None else self._name
        self._prepare()
        self._edge()
        source = self._opener(name)
        self._open.setdefault(_caller(), []).append(source)
        for unit, amount in (self._work or {}).items():
            source.add_work(unit, amount)
        return Window(name, source)

    def __exit__(self, failure: object, *_: object) -> None:
        # A generator may be finished by another thread or task than the one that started it.
        caller = _caller()
        caller = caller if caller in self._open else next(iter(self._open))
        source = self._open[caller].pop()
        if not self._open[caller]:
            del self._open[caller]
        try:
            self._edge(failing=failure is not None)
        finally:
            source.close()

    def _edge(self, failing: bool = False) -> None:
        try:
            if self._sync:
                gpu_sync.synchronize()
        except Exception:
            if not failing:  # Otherwise it would hide the error that broke the GPU.
                raise

    def __call__(self, function: Function) -> Function:
        from joulemark._measure.decorate import decorate

        name = getattr(function, "__name__", "measure") if self._name is None else self._name
        return decorate(
            function,
            whole=lambda: Measurement(name, self._opener, self._prepare, self._work, self._sync),
            in_parts=lambda: _Parts(_core.region(name, self._work), self._prepare, self._edge),
        )


class _Parts:
    """One call of a generator: entered whenever its own code runs, and counted once."""

    def __init__(
        self, region: _core.region, prepare: Callable[[], object], edge: Callable[[bool], None]
    ) -> None:
        self._region = region
        self._edge = edge
        prepare()

    def __enter__(self) -> None:
        self._edge(False)
        self._region.__enter__()
        self._region._resume_from_now()

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            self._edge(failure not in (None, StopIteration, StopAsyncIteration))
        finally:
            self._region.__exit__()
