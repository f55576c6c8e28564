"""When a GPU reached a point in its queue, found without waiting for it."""

import collections
import time
from typing import Any, Protocol

import torch

from joulemark.torch._watch.compiler import never_compiled


class DeviceClock(Protocol):
    def tick(self) -> None:
        """Note the end of all work that has been queued so far."""

    def reached(self, *, wait: bool) -> list[int]:
        """The times of the oldest ticks that have passed, each once, in ns of the boot clock."""


def clock_for(device: torch.device) -> DeviceClock | None:
    """None where work is done by the time that a call returns."""
    if device.type not in ("cuda", "xpu"):
        return None
    return EventClock(torch.get_device_module(device), device)


def _now() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class EventClock:
    """A tick is an event on the current stream. `api` is torch.cuda, or is like it.

    Events tell only the time between them. An anchor, which is an event on an idle stream, ties
    them to the host's clock. It is renewed, because the clocks drift and the times are float32.
    """

    _ANCHOR_LIFE_NS = 10**9
    _ANCHOR_PATIENCE_NS = 200_000

    def __init__(self, api: Any, device: torch.device) -> None:
        self._api = api
        self._device = device
        self._is_capturing = getattr(api, "is_current_stream_capturing", lambda: False)
        self._queued: collections.deque[Any] = collections.deque()
        self._spare: list[Any] = []
        self._idle_stream = api.Stream(device)
        self._anchor = api.Event(enable_timing=True)
        for _ in range(2):  # The first event is slow to make.
            self._anchor.record(self._idle_stream)
            self._anchor.synchronize()
        self._anchor_time = self._anchor_tried = self._latest = _now()

    @never_compiled
    def tick(self) -> None:
        event = None
        # Work that is being captured into a graph does not run, and takes no time.
        if not self._is_capturing():
            event = self._spare.pop() if self._spare else self._api.Event(enable_timing=True)
            event.record(self._api.current_stream(self._device))
        self._queued.append(event)

    def reached(self, *, wait: bool) -> list[int]:
        if self._is_capturing():
            return []
        if _now() - self._anchor_tried > self._ANCHOR_LIFE_NS:
            self._renew_anchor()
        times = []
        while self._queued:
            if (event := self._queued[0]) is not None:
                if wait:
                    event.synchronize()
                elif not event.query():
                    break
                self._latest = self._anchor_time + round(self._anchor.elapsed_time(event) * 1e6)
                self._spare.append(event)
            self._queued.popleft()
            times.append(self._latest)
        return times

    def _renew_anchor(self) -> None:
        """Streams may share a hardware queue, so this gives up rather than wait behind work."""
        event = self._api.Event(enable_timing=True)
        self._anchor_tried = _now()
        event.record(self._idle_stream)
        while True:
            done, moment = event.query(), _now()
            if moment - self._anchor_tried > self._ANCHOR_PATIENCE_NS:
                return
            if done:
                self._anchor, self._anchor_time = event, moment
                return
