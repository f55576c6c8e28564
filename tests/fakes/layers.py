"""Layers with a known true energy on the fake GPU, and a torch.cuda whose work runs late."""

import collections
import os
import struct
import time

import torch

from fakes.gpus import boot_time

IDLE_WATTS = 100


class Stream:
    def __init__(self, device=None):
        self.busy_until = 0


class Queue:
    """Runs work at once, or if `late`, after all that is queued, without making the caller wait.

    It has as much of torch.cuda as an event clock needs.
    """

    Stream = Stream

    def __init__(self, *, late):
        self.true_joules = collections.Counter()
        self.waits = 0
        self.longest_lag = 0
        self.capturing = False
        self._late = late
        self._stream = Stream()
        self._load = os.open(os.environ["FAKE_GPU_LOAD"], os.O_WRONLY | os.O_APPEND)

    def stand_in_for_cuda(self):
        """From now on, torch.cuda has started, with this as its one GPU."""
        for name in ("Stream", "Event", "current_stream", "is_current_stream_capturing"):
            setattr(torch.cuda, name, getattr(self, name))
        torch.cuda.synchronize = lambda device=None: self.synchronize()
        torch.cuda.is_initialized = lambda: True
        torch.cuda.current_device = lambda: 0

    def launch(self, key, watts, seconds):
        start = max(boot_time(), self._stream.busy_until)
        os.write(self._load, struct.pack("dd", start, watts))
        if not self._late:
            time.sleep(seconds)
        end = start + seconds if self._late else boot_time()
        os.write(self._load, struct.pack("dd", end, IDLE_WATTS))
        self._stream.busy_until = end
        self.longest_lag = max(self.longest_lag, end - boot_time())
        self.true_joules[key] += watts * (end - start)

    def wait_until(self, moment):
        if (left := moment - boot_time()) > 0:
            self.waits += 1
            time.sleep(left)

    def synchronize(self):
        self.wait_until(self._stream.busy_until)

    def current_stream(self, device):
        return self._stream

    def is_current_stream_capturing(self):
        return self.capturing

    def Event(self, enable_timing):
        return Event(self)


class Event:
    def __init__(self, queue):
        self._queue = queue

    def record(self, stream):
        assert not self._queue.capturing
        self.time = max(boot_time(), stream.busy_until)

    def query(self):
        assert not self._queue.capturing
        return boot_time() >= self.time

    def synchronize(self):
        self._queue.wait_until(self.time)

    def elapsed_time(self, other):
        assert self.query()
        assert other.query()
        return (other.time - self.time) * 1000


class _Burn(torch.autograd.Function):
    @staticmethod
    def forward(context, x, weight, layer):
        context.layer = layer
        layer.queue.launch((layer.name, "forward"), *layer.forward_load)
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        layer = context.layer
        layer.queue.launch((layer.name, "backward"), *layer.backward_load)
        return gradient, torch.zeros(1), None


class Burner(torch.nn.Module):
    """The loads are pairs of watts and seconds."""

    def __init__(self, queue, name, forward_load, backward_load):
        super().__init__()
        self.queue, self.name = queue, name
        self.forward_load, self.backward_load = forward_load, backward_load
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def forward(self, x):
        return _Burn.apply(x, self.weight, self)


def burners(queue, **loads):
    layers = {name: Burner(queue, name, *load) for name, load in loads.items()}
    return torch.nn.Sequential(collections.OrderedDict(layers))
