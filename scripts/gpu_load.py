"""The known load of check-gpu: idle, then arithmetic on the first GPU, then idle again.

It needs only the driver. It reads NVML's counter by itself, as a reference for joulemark's.
"""

import ctypes
import json
import sys
import time
from pathlib import Path

# Each thread runs a long chain of multiply-adds, and stores the result so that it is not elided.
KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 out) {
  .reg .pred %more;
  .reg .f32 %x, %y;
  .reg .u32 %i;
  .reg .u64 %address;
  mov.u32 %i, %tid.x;
  cvt.rn.f32.u32 %x, %i;
  add.f32 %y, %x, 0.5;
  mov.u32 %i, 0;
again:
  fma.rn.f32 %x, %x, -0.9991, %y;
  fma.rn.f32 %y, %x, -0.7003, %y;
  add.u32 %i, %i, 1;
  setp.lt.u32 %more, %i, 20000;
  @%more bra again;
  ld.param.u64 %address, [out];
  st.global.f32 [%address], %x;
  ret;
}
"""


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if status := getattr(library, name)(*arguments):
        sys.exit(f"gpu_load: {name} failed with error {status}")


class Sensor:
    def __init__(self, uuid: str) -> None:
        self._nvml = ctypes.CDLL("libnvidia-ml.so.1")
        self._device = ctypes.c_void_p()
        call(self._nvml, "nvmlInit_v2")
        call(self._nvml, "nvmlDeviceGetHandleByUUID", uuid.encode(), ctypes.byref(self._device))
        self.calls = {
            "counter": self.joules,
            "instant power": lambda: self._field(186),
            "average power": lambda: self._field(185),
            "power usage": self.watts,
            "utilization": lambda: self._number("GetUtilizationRates"),
            "temperature": lambda: self._number("GetTemperature", 0),
            "clock": lambda: self._number("GetClockInfo", 1),
        }

    def ask(self, name: str, *arguments: object) -> int:
        """The status of a call whose name follows "nvmlDevice". 13 means that there is none."""
        function = getattr(self._nvml, f"nvmlDevice{name}", None)
        return int(function(self._device, *arguments)) if function else 13

    def _number(self, name: str, *arguments: object) -> float | None:
        words = (ctypes.c_uint * 2)()
        return None if self.ask(name, *arguments, words) else words[0]

    def _field(self, number: int) -> float | None:
        words = (ctypes.c_uint * 10)(number)  # Its status is the eighth, and its value the ninth.
        return None if self.ask("GetFieldValues", 1, words) or words[7] else words[8] / 1e3

    def watts(self) -> float:
        return (self._number("GetPowerUsage") or 0) / 1e3

    def joules(self) -> float | None:
        count = ctypes.c_ulonglong()
        return (
            None
            if self.ask("GetTotalEnergyConsumption", ctypes.byref(count))
            else count.value / 1e3
        )

    def next_update(self) -> tuple[float, float | None]:
        """The time and the value of the counter's next step."""
        stale, deadline = self.joules(), time.monotonic() + 0.5
        while (fresh := self.joules()) == stale and time.monotonic() < deadline:
            time.sleep(0.01)  # Each read may lower the counter.
        return time.monotonic(), fresh


class Kernel:
    def __init__(self) -> None:
        self._cuda = cuda = ctypes.CDLL("libcuda.so.1")
        device, context, module = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p()
        self._function, self._out = ctypes.c_void_p(), ctypes.c_ulonglong()
        call(cuda, "cuInit", 0)
        call(cuda, "cuDeviceGet", ctypes.byref(device), 0)
        call(cuda, "cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        call(cuda, "cuCtxSetCurrent", context)
        call(cuda, "cuModuleLoadData", ctypes.byref(module), KERNEL)
        call(cuda, "cuModuleGetFunction", ctypes.byref(self._function), module, b"spin")
        call(cuda, "cuMemAlloc_v2", ctypes.byref(self._out), ctypes.c_size_t(4))

    def run_for(self, seconds: float) -> None:
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(self._out))
        grid, block = (4096, 1, 1), (256, 1, 1)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            call(
                self._cuda,
                "cuLaunchKernel",
                self._function,
                *grid,
                *block,
                0,
                None,
                parameters,
                None,
            )
            call(self._cuda, "cuCtxSynchronize")


def main(uuid: str, seconds: str, output: str) -> None:
    sensor = Sensor(uuid)
    idle_watts = sensor.watts()
    start, first = sensor.next_update()
    Kernel().run_for(float(seconds))
    time.sleep(1.5)  # The slowest power reading averages one second.
    end, last = sensor.next_update()
    joules = None if first is None or last is None else last - first
    Path(output).write_text(
        json.dumps({"joules": joules, "seconds": end - start, "idle_watts": idle_watts})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
