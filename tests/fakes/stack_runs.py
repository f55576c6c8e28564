"""Writes recordings with stacks, as docs/format.md describes them, for a GPU and a CPU of known
power."""

import bisect
import itertools
import json
import struct
import zlib

BEGIN = 1_000_000_000  # In microseconds, as all times here.
PROCESS = 100


def _frame(kind, payload):
    body = bytes([kind]) + payload
    return struct.pack("<II", len(payload), zlib.crc32(body)) + body


def _varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def _header():
    common = {"uuid": "", "error": "", "in_total": True, "shared": False, "aliases": []}
    channel = {"quantity": "energy", "scale": 1e-3, "range": 0, "window_ns": None}
    return {
        "host": "here",
        "boot": "b",
        "rank": None,
        "command": ["program"],
        "labels": {},
        "begin_ns": BEGIN * 1000,
        "unix_begin_ns": 1_710_417_600 * 10**9,
        "interval_ns": 20_000_000,
        "devices": [
            {**common, "id": name, "name": name, "sensor": "", "ceiling_watts": 2000, "within": ""}
            for name in ("gpu:0", "cpu:0")
        ],
        "channels": [
            {**channel, "device": device, "period_ns": period, "suspect": False, "source": ""}
            for device, period in enumerate((100_000_000, 1_000_000))
        ],
        "warnings": [],
    }


class StackLines:
    """Times are in seconds since the run began."""

    def __init__(self):
        self.lines = ["joulemark stacks 1"]
        self._functions = {}
        self._stacks = {}
        self.process(PROCESS, 0)

    def add(self, *fields):
        self.lines.append("\t".join(map(str, fields)))

    def process(self, process, depth):
        self.add("p", process, depth, BEGIN, "python")

    def stay(self, start, length, frames, *, cpus=1, process=PROCESS, thread=None, blur=0.0025):
        """A frame is a name, or FILE:NAME. Without frames, the thread has only CPU time."""
        stack = 0
        for frame in frames:
            if frame not in self._functions:
                file, _, name = frame.rpartition(":")
                self._functions[frame] = len(self._functions)
                self.add("f", 1, name, file or "/home/program.py")
            if (key := (stack, self._functions[frame])) not in self._stacks:
                self._stacks[key] = len(self._stacks) + 1
                self.add("s", *key)
            stack = self._stacks[key]
        when = (process, thread or process, BEGIN + round(start * 1e6), round(length * 1e6))
        if stack:
            self.add("t", *when, stack, round(blur * 1e6))
        if cpus:
            self.add("c", *when, round(cpus * length * 1e6))


def write_recording(folder, stays, lines=None, cpu_watts=40):
    """`stays` has the main thread's (seconds, frames, the GPU's watts), and perhaps its CPUs."""
    lines = lines or StackLines()
    ends = list(itertools.accumulate((stay[0] for stay in stays), initial=0))
    joules = list(itertools.accumulate((stay[0] * stay[2] for stay in stays), initial=0))
    for start, (length, frames, _, *cpus) in zip(ends, stays, strict=False):
        lines.stay(start, length, frames, cpus=cpus[0] if cpus else 1)

    def gpu_joules(time):
        index = min(bisect.bisect(ends, time), len(stays)) - 1
        return joules[index] + (time - ends[index]) * stays[index][2]

    frames = [b"JOULEMK\x02", _frame(1, json.dumps(_header()).encode())]
    frames.append(_frame(4, b'{"time_ns": %d, "exit_status": 0}' % (1000 * BEGIN + ends[-1] * 1e9)))
    for first in range(0, round(ends[-1] * 50) + 11, 1000):
        payload, time, values = bytearray(), 0, [0, 0]
        for tick in range(first, min(first + 1000, round(ends[-1] * 50) + 11)):
            now = 1000 * BEGIN + tick * 20_000_000
            for channel, count in enumerate((gpu_joules(tick // 5 / 10), cpu_watts * tick / 50)):
                value = round(1000 * count)
                payload += _varint(channel << 3 | 4) + _varint(2 * (now - time))
                payload += _varint(2 * (value - values[channel]))
                time, values[channel] = now, value
        frames.append(_frame(2, bytes(payload)))
    (folder / "run-1").mkdir(parents=True)
    (folder / "manifest.json").write_text('{"format": "joulemark", "version": 2, "job": ""}')
    (folder / "run-1/samples").write_bytes(b"".join([*frames, _frame(5, b"")]))
    (folder / "run-1/stacks").write_text("\n".join([*lines.lines, ""]))
    return folder
