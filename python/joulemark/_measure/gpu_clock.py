"""When a GPU reached a point in its queue, found without waiting for it.

Import it only after PyTorch.
"""

import collections
import functools
import sys
import time
from typing import Any, Protocol

from joulemark._measure.compiler import never_compiled


class DeviceClock(Protocol):
    def tick(self) -> None:
        """Note the end of all work that has been queued so far."""

    def reached(self, *, wait: bool) -> list[int]:
        """The times of the oldest ticks that have passed, each once, in ns of the boot clock."""


def clock_for(device: Any) -> DeviceClock | None:
    """For a torch.device. None where work is done by the time that a call returns."""
    if device.type not in ("cuda", "xpu"):
        return None
    return EventClock(sys.modules["torch"].get_device_module(device), device)


def now() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class _Anchor:
    """An event on an idle stream, whose time on the host's clock is known.

    Events tell only the time between them. It is renewed, because the clocks drift and the times
    are float32.
    """

    _LIFE_NS = 10**9
    _PATIENCE_NS = 200_000

    def __init__(self, api: Any, device: Any) -> None:
        self._api = api
        self._idle_stream = api.Stream(device)
        self._tried = 0
        self.latest: tuple[Any, int] | None = None

    def renew(self, *, wait: bool) -> None:
        """Streams may share a hardware queue, so this gives up rather than wait behind work."""
        if self.latest and now() - self._tried < self._LIFE_NS:
            return
        for _ in range(1 if self.latest else 3):  # The first event is slow to make.
            event = self._api.Event(enable_timing=True)
            self._tried = now()
            event.record(self._idle_stream)
            while not (done := event.query()) and now() - self._tried < self._PATIENCE_NS:
                pass
            if done and (moment := now()) - self._tried < self._PATIENCE_NS:
                self.latest = event, moment
                return
        if wait and not self.latest:
            event.synchronize()
            self.latest = event, now()


@functools.cache
def _anchor_of(api: Any, index: int) -> _Anchor:
    """The clocks of one GPU share it, so that they agree on the order of their ticks."""
    return _Anchor(api, index)


class EventClock:
    """A tick is an event on the current stream. `api` is torch.cuda, or is like it."""

    def __init__(self, api: Any, device: Any) -> None:
        self._api = api
        self._index = device if isinstance(device, int) else device.index or 0
        self._is_capturing = getattr(api, "is_current_stream_capturing", lambda: False)
        self._queued: collections.deque[Any] = collections.deque()
        self._spare: list[Any] = []
        self._latest = now()

    @never_compiled
    def tick(self) -> None:
        event = None
        # Work that is being captured into a graph does not run, and takes no time.
        if not self._is_capturing():
            event = self._spare.pop() if self._spare else self._api.Event(enable_timing=True)
            event.record(self._api.current_stream(self._index))
        self._queued.append(event)

    def _any_thread_captures(self) -> bool:
        """Asking for an event would then spoil that thread's graph."""
        stream = getattr(getattr(self._api, "graph", None), "default_capture_stream", None)
        if stream is None or self._is_capturing():
            return bool(self._is_capturing())
        with self._api.stream(stream):
            return bool(self._is_capturing())

    def reached(self, *, wait: bool) -> list[int]:
        if not self._queued or self._any_thread_captures():
            return []
        anchor = _anchor_of(self._api, self._index)
        anchor.renew(wait=wait)
        times = []
        while self._queued and anchor.latest:
            if (event := self._queued[0]) is not None:
                if wait:
                    event.synchronize()
                elif not event.query():
                    break
                known, moment = anchor.latest
                self._latest = moment + round(known.elapsed_time(event) * 1e6)
                self._spare.append(event)
            self._queued.popleft()
            times.append(self._latest)
        return times
