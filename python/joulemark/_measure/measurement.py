from __future__ import annotations

import _thread
import sys

from joulemark import _core
from joulemark._arguments import check_name
from joulemark._measure import gpu_sync
from joulemark._measure.window import Window

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, TypeVar

    from joulemark._arguments import Work
    from joulemark._measure.window import Source

    Function = TypeVar("Function", bound=Callable[..., Any])


def _caller() -> tuple[int, int]:
    return _thread.get_ident(), _core.current_task()


# By caller and name, the frames that have entered the windows that are open.
_entered: dict[tuple[tuple[int, int], str], dict[int, FrameType]] = {}


def _is_beside(frame: FrameType | None, others: dict[int, FrameType]) -> bool:
    """Whether none of them led to it, as with generators and callbacks that take turns."""
    callers = set(others.values())
    while frame and frame not in callers:
        frame = frame.f_back
    return frame is None


class Measurement:
    """What `measure` returns: a context manager that gives a Window, and a decorator."""

    def __init__(
        self,
        name: str | None,
        opener: Callable[[str, int], Source],
        prepare: Callable[[], object],
        work: Work | None,
        sync: bool,
    ) -> None:
        """`opener` opens a window, and `prepare` makes sure that something records.

        The opener's number is 0, or a new one for a window beside its namesakes on this thread.
        """
        if name is not None:
            check_name(name)
        self._name = name
        self._opener = opener
        self._prepare = prepare
        self._work = None if work is None else dict(_core.checked_work(work))
        self._sync = sync
        self._open: dict[tuple[int, int], list[tuple[Source, object]]] = {}

    def __enter__(self) -> Window:
        name = "measure" if self._name is None else self._name
        self._prepare()
        self._edge()
        caller, frame, turn = _caller(), sys._getframe(1), object()
        others = _entered.get((caller, name))
        source = self._opener(name, id(turn) if others and _is_beside(frame, others) else 0)
        _entered.setdefault((caller, name), {})[id(turn)] = frame
        self._open.setdefault(caller, []).append((source, turn))
        window = Window(name, source)
        if self._work:
            window._add_work(self._work.items())
        return window

    def __exit__(self, failure: object, *_: object) -> None:
        # A generator may be finished by another thread or task than the one that started it.
        caller = _caller()
        caller = caller if caller in self._open else next(iter(self._open))
        source, turn = self._open[caller].pop()
        key = caller, "measure" if self._name is None else self._name
        del _entered[key][id(turn)]
        if not _entered[key]:
            del _entered[key]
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
