from __future__ import annotations

import opcode
import sys

from joulemark._core import region

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any, TypeVar

    from joulemark._arguments import Work

    Item = TypeVar("Item")

_IS_GENERATOR = 0x20
_OPEN_ENDED = 2  # As in src/mark/layout.h.


def steps(
    loader: Iterable[Item], name: str = "step", *, work: Work | Callable[[Item], Work] | None = None
) -> Iterable[Item]:
    """Iterate over `loader`, with a region for each iteration and one for waiting on the loader.

    They are called `name` and "wait". `work` is each iteration's, as in {"samples": 64}, or a
    function that gives it for an item. Like `region`, it does nothing when nothing records.
    """
    region(name, None if callable(work) else work)  # Bad arguments fail here, not in the loop.
    kind = _SizedSteps if hasattr(loader, "__len__") else _Steps
    return kind(loader, name, work)


def _asked_by_loop() -> bool:
    """Whether a `for` statement asks for the item, perhaps through generators such as tqdm's.

    If it is left, it closes them at once, which ends the step at the right time.
    """
    frame = sys._getframe(1).f_back
    while frame and frame.f_code.co_flags & _IS_GENERATOR:
        frame = frame.f_back
    if frame is None:
        return False
    # By Python's version, it may stand at the instruction's prefix, or at the cache behind it.
    code, at = frame.f_code.co_code, frame.f_lasti
    while code[at] == opcode.EXTENDED_ARG:
        at += 2
    return code[at if code[at] else at - 2] == opcode.opmap["FOR_ITER"]


class _Steps:
    def __init__(self, loader: Any, name: str, work: Work | Callable[[Any], Work] | None) -> None:
        self._loader = loader
        self._name = name
        self._work = work
        self._latest_work: Work | None = None  # For an optimizer that goes by these steps.

    def __iter__(self) -> Iterator[Any]:
        wait, items, first = region("wait"), None, True
        while True:
            with wait:
                try:
                    # Starting a loader's workers is a part of the first wait.
                    items = iter(self._loader) if items is None else items
                    item = next(items)
                except StopIteration:
                    wait._cancel()
                    return
            work = self._work(item) if callable(self._work) else self._work
            self._latest_work = work
            with region(self._name, work) as step:
                step._begin_step(first + (0 if _asked_by_loop() else _OPEN_ENDED))
                first = False
                try:
                    yield item
                except GeneratorExit:
                    step._drop()  # Its code may have ended long ago, or never have run.
                    raise
            del item  # So that two batches are never held at once on our account.


class _SizedSteps(_Steps):
    """Progress bars and schedulers ask for the length."""

    def __len__(self) -> int:
        return len(self._loader)
