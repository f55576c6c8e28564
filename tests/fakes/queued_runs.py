"""Writes recordings of a loop that runs ahead of its GPU, as py-spy and beacons would see it."""

import bisect
import itertools
from collections import Counter

from fakes.stack_runs import BEGIN, PROCESS, StackLines, write_recording

IDLE_WATTS = 50
KERNEL_GAP = 2e-4  # Of the host's time.
BEACON_GAP = 1.07e-3


class Loop:
    """Times are in seconds since the run began."""

    def __init__(self, chance):
        self.truth = Counter()
        self.now = 0
        self._chance = chance
        self._calls = []  # (end, frames)
        self._power = []  # As write_recording takes it.
        self._launches = [(0, 0)]  # When each kernel on the default stream was launched, and ended.
        self._busy_until = 0

    def call(self, frames, seconds, gpu_seconds=0, watts=0, seen=True):
        """It launches uneven kernels all the while. Unless they are `seen`, beacons miss them."""
        count = max(1, round(seconds / KERNEL_GAP))
        for kernel in range(count if gpu_seconds else 0):
            launch = self.now + seconds * (kernel + 0.5) / count
            length = self._chance.expovariate(count / gpu_seconds)
            if launch > self._busy_until:
                self._power.append((launch - self._busy_until, [], IDLE_WATTS, 0))
            self._power.append((length, [], watts, 0))
            self._busy_until = max(launch, self._busy_until) + length
            self._launches += [(launch, self._busy_until)] * seen
            self.truth.update(dict.fromkeys(frames, length * watts))
        self.now += seconds
        self._calls.append((self.now, frames))

    def wait(self):
        self.call(["main", "wait"], max(self._busy_until - self.now, 1e-5))

    def _add_stays(self, lines, rate, thread):
        time, changes = 0, []
        while (time := time + self._chance.expovariate(rate)) < self.now:
            frames = self._calls[bisect.bisect(self._calls, (time,))][1]
            if not changes or changes[-1][1] != frames:
                changes.append((time - 1 / rate, frames))
        for (start, frames), (end, _) in itertools.pairwise([*changes, (self.now, [])]):
            lines.stay(start, end - start, frames, thread=thread, blur=1 / rate)

    def _add_beacons(self, lines):
        def done_by(time):
            return self._launches[bisect.bisect(self._launches, (time,)) - 1][1]

        for tick in range(1, int(self.now / BEACON_GAP)):
            start, end = (tick - 1) * BEACON_GAP, tick * BEACON_GAP
            if done_by(end) > max(done_by(start), end):
                times = start, end, max(done_by(start), start), done_by(end)
                start, end, ran_from, ran_until = (round(1e6 * time) for time in times)
                steps = 0, end - start, ran_from - start, ran_until - ran_from
                lines.add("q", PROCESS, BEGIN + start, "gpu:0", *steps)

    def write(self, folder, rate, lines=None, thread=None):
        self.wait()
        lines = lines or StackLines()
        self._add_stays(lines, rate, thread)
        self._add_beacons(lines)
        rest = (max(self.now - self._busy_until, 1e-3), [], IDLE_WATTS, 0)
        return write_recording(folder, [*self._power, rest], lines)
