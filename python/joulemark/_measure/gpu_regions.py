"""Puts regions in the GPU's time, once PyTorch has started one.

Each mark is written at once, with the host's time, and an event is queued beside it. When the GPU
has passed the event, a second record says how much later that was. Nothing waits for the GPU.
"""

import collections
import sys
import threading
from typing import Any

from joulemark import _core
from joulemark._measure import gpu_sync
from joulemark._measure.compiler import never_compiled
from joulemark._measure.gpu_clock import EventClock, now
from joulemark._messages import tell

_BETWEEN_POLLS_NS = 5_000_000
_MOST_PENDING = 200_000
_NEVER_NS = 3600 * 10**9


class GpuRegions:
    """A mark counts as reached when each GPU in use has reached it. `api` is like torch.cuda."""

    def __init__(self, api: Any) -> None:
        self._api = api
        self._lock = threading.RLock()
        self._clocks: dict[int, tuple[EventClock, collections.deque[int]]] = {}
        self._pending: collections.deque[tuple[int, int]] = collections.deque()  # Time and GPUs.
        self._polled = 0
        self._busy = False

    @never_compiled
    def tick(self, time: int) -> None:
        with self._lock:
            # The collector may close a generator, and so end a region, in the middle of this.
            if self._busy:
                return
            self._busy = True
            try:
                if time - self._polled > _BETWEEN_POLLS_NS or not self._clocks:
                    self._poll()
                if self._clocks and len(self._pending) < _MOST_PENDING:
                    for clock, _ in self._clocks.values():
                        clock.tick()
                    self._pending.append((time, len(self._clocks)))
            except Exception as error:  # Marks never raise.
                self._give_up(error)
                return
            except BaseException:
                self._forget()
                self._busy = False
                raise
            self._busy = False

    @property
    def is_behind(self) -> bool:
        return bool(self._pending)

    @never_compiled
    def flush(self, *, last: bool) -> None:
        """Writes what is known. If it is the `last` time, other marks count as never reached."""
        with self._lock:
            if self._busy:
                return
            try:
                self._poll()
                patience = now() + 2_000_000  # Even an idle GPU takes a moment.
                while self._pending and now() < patience:
                    self._poll()
            except Exception as error:  # Marks never raise.
                self._give_up(error)
            for time, _ in self._pending if last else ():
                _core.delay_mark(time, now() - time + _NEVER_NS)

    def _poll(self) -> None:
        self._polled = now()
        for clock, times in self._clocks.values():
            times.extend(clock.reached(wait=False))
        while self._pending:
            time, count = self._pending[0]
            queues = [times for _, times in self._clocks.values()][:count]
            if not all(queues):
                break
            _core.delay_mark(time, max(max(times.popleft() for times in queues) - time, 0))
            self._pending.popleft()
        # An event on a GPU that is not in use would make a context there.
        is_cuda = self._api is not sys.modules.get("torch.xpu")
        for index in gpu_sync.cuda_in_use(self._api) if is_cuda else [self._api.current_device()]:
            if index not in self._clocks:
                self._clocks[index] = EventClock(self._api, index), collections.deque()

    def _forget(self) -> None:
        self._clocks.clear()
        self._pending.clear()

    def _give_up(self, error: Exception) -> None:
        self._forget()
        self._busy = True
        cause = str(error).partition("\n")[0]
        tell(f"the GPU's events failed ({cause}), so later regions are in the host's time.")
