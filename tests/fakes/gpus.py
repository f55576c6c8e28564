"""Fake NVIDIA GPUs with a known true power."""

import dataclasses
import hashlib
import os
import site
import struct
import subprocess
import sys
import time
from pathlib import Path

SOURCES = Path(__file__).parent
CACHE = SOURCES.parents[1] / "build" / "fakes"
FOREVER = (-1e9, 1e9)


def boot_time():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@dataclasses.dataclass
class Gpu:
    """Times are in seconds since `epoch`, and a pair of them is a stretch."""

    name: str = "Fake A40"
    uuid: str = ""
    serial: str = ""  # The GPUs of one module have the same.
    bus: int | None = None
    minor: int | None = None
    architecture: int = 7
    cores: int = 10752
    cuda_speed: int = 0
    mig_slices: int = 0
    epoch: float = dataclasses.field(default_factory=boot_time)

    # The true power is `watts`. With `wave_period`, it is `high_watts` in each second half.
    # With a `load` file, it is whatever `set_load` last said.
    watts: float = 300
    high_watts: float = 0
    wave_period: float = 0
    load: str = ""
    module_watts: float = 0  # The rest of its module, which the counter includes.

    period: float = 0.1  # Between two updates of the sensor.
    window: float = 0.1  # What the instant reading averages; the other averages one second.
    jitter: float = 0  # By how much an update may be early or late.
    noise: float = 0
    counter_gain: float = 1
    utilization: int = 90
    memory_mib: int = 2048
    celsius: int = 60
    mhz: int = 1410
    memory_mhz: int = 7000
    clock_events: int = 0
    limit_watts: float = 300
    # A folder in which a file named after one of the seven above overrides it. Settings are stored
    # there, with `locked_mhz`; and `processes` has a line of id and percent for each that runs.
    live: str = ""
    least_watts: float = 100
    most_watts: float = 300
    least_mhz: int = 210  # Clocks go from there to `mhz`, 15 apart.
    clock_delay: float = 0  # What a change of clock takes.

    # Any of: counter instant average power gpu_scope new_calls slice_list utilization cuda
    # processes process_samples process_infos process_list limit limit_range locked_mhz privilege
    lacks: str = ""
    init_error: int = 0
    handle_error: int = 0
    ready_at: float = -1e9  # Until then, the driver is not loaded.
    latency: float = 0  # What each call waits,
    call_cpu: float = 0  # and spins,
    counter_cpu: float = 0  # and what a read of the counter spins on top.
    # Each read of the counter or of instant power is noted in the file `reads`, and keeps the
    # counter from counting for `read_loss` seconds.
    reads: str = ""
    read_loss: float = 0
    reset_at: float = 0
    lost: tuple = (0, 0)
    failing: tuple = (0, 0)
    breakable: int = 0  # It also fails until the boot time in the live file `broken_until`.
    broken_until: float = 0
    hung: tuple = (0, 0)
    frozen: tuple = (0, 0)
    spike: tuple = (0, 0)  # The counter is `spike_joules` too high.
    spike_joules: float = 1e15
    false: tuple = (0, 0)  # Power readings say `false_watts`.
    false_watts: float = 0

    def describe(self, index):
        keys = dataclasses.asdict(self)
        keys["uuid"] = self.uuid or uuid_of(index)
        keys["minor"] = index if self.minor is None else self.minor
        keys["bus"] = index + 1 if self.bus is None else self.bus
        for name in ("lost", "failing", "hung", "frozen", "spike", "false"):
            keys[f"{name}_from"], keys[f"{name}_until"] = keys.pop(name)
        return ",".join(f"{key}={value}" for key, value in keys.items())

    def wave_joules(self, start, end):
        """The square wave's true energy between two times on the boot clock."""

        def since_epoch(moment):
            cycles, phase = divmod(moment - self.epoch, self.wave_period)
            high = cycles * self.wave_period / 2 + max(0, phase - self.wave_period / 2)
            return self.watts * (moment - self.epoch) + (self.high_watts - self.watts) * high

        return since_epoch(end) - since_epoch(start)


def square_wave(**changes):
    return Gpu(**{"watts": 100, "high_watts": 400, "wave_period": 0.73, **changes})


def uuid_of(index):
    return f"GPU-{0xA0 + index:02x}c0ffee-1111-2222-3333-44445555{index:04x}"


def set_load(descriptor, watts):
    """Sets the true power from now on, given the `load` file opened for appending."""
    os.write(descriptor, struct.pack("dd", boot_time(), watts))


def nvml_headers():
    for folder in [*sys.path, *site.getsitepackages()]:
        for header in Path(folder).glob("nvidia/*/include/nvml.h"):
            return header.parent
    raise SystemExit("The fake GPU needs NVIDIA's header. Run: pip install nvidia-nvml-dev")


def library_folder():
    """Builds the fake libraries, unless these sources have been built already."""
    libraries = {
        "libnvidia-ml.so.1": [SOURCES / "nvml.cpp"],
        "libcuda.so.1": [SOURCES / "cuda.cpp", SOURCES / "cuda_queue.cpp"],
        "libc10_cuda.so": ["-xc++", os.devnull],  # A process that has this is taken for PyTorch.
    }
    sources = sorted([*SOURCES.glob("*.h"), *SOURCES.glob("*.cpp")])
    folder = CACHE / hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    for name, inputs in libraries.items():
        if (folder / name).exists():
            continue
        draft = folder / f"{name}.{os.getpid()}"
        flags = ["-std=c++20", "-O2", "-shared", "-fPIC", "-isystem", nvml_headers()]
        command = [os.environ.get("CXX", "c++"), *flags, f"-Wl,-soname,{name}", *inputs]
        subprocess.run([*command, "-o", draft], check=True)
        draft.rename(folder / name)
    return folder


def gpu_environment(gpus):
    """The variables that make these the machine's GPUs. With none, the driver is not loaded."""
    paths = [str(library_folder()), os.environ.get("LD_LIBRARY_PATH", "")]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths)),
        "FAKE_NVML": ";".join(gpu.describe(index) for index, gpu in enumerate(gpus)),
    }
