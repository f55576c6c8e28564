"""What `joulemark run` costs while it records: memory, and CPU beside a bare timer.

Run it in an environment that has joulemark and nvidia-nvml-dev.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import cpu_seconds, resident_bytes

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from fakes.gpus import gpu_environment, square_wave  # noqa: E402
from fakes.sysfs import Sysfs  # noqa: E402

Environment = dict[str, str]


@contextmanager
def running(command: list[str], environment: Environment) -> Iterator[int]:
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(1)
            yield process.pid
        finally:
            process.terminate()


def recorder(milliseconds: int) -> list[str]:
    return ["joulemark", "run", "--interval", f"{milliseconds}ms", "--", "sleep", "3600"]


def sampling(setups: dict[str, Environment], seconds: float) -> None:
    subprocess.run(["cc", "-O2", HERE / "bare_timer.c", "-o", "bare_timer"], check=True)
    print("CPU while sampling, in percent of a core")
    for name, environment in setups.items():
        for milliseconds in (20, 100):
            with (
                running(recorder(milliseconds), environment) as ours,
                running(["./bare_timer", str(milliseconds)], environment) as bare,
            ):
                before = cpu_seconds(ours), cpu_seconds(bare)
                time.sleep(seconds)
                used, floor = cpu_seconds(ours) - before[0], cpu_seconds(bare) - before[1]
            print(
                f"  {name:<12} every {milliseconds:3} ms   joulemark {used / seconds:.3%}   "
                f"bare timer {floor / seconds:.3%}   ratio {used / floor:.2f}"
            )


def memory(environment: Environment, seconds: float) -> None:
    with running(recorder(1), environment) as process:
        sizes = []
        for _ in range(6):
            time.sleep(seconds / 3)
            sizes.append(f"{resident_bytes(process, alone=True) / 1e6:.2f}")
    print(f"Resident MB, every {seconds / 3:.0f} s at 20 times the usual rate: {', '.join(sizes)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=12, help="length of each CPU measurement")
    parser.add_argument("--only", choices=["sampling", "memory"])
    arguments = parser.parse_args()
    with Sysfs() as sysfs, tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        # A number from the real sysfs stands in for the counter: a plain file costs more to read,
        # and a process that kept it moving would keep the cores awake.
        counter = sysfs.rapl("intel-rapl:0", "package-0")
        counter.unlink()
        counter.symlink_to("/sys/kernel/uevent_seqnum")
        plain = dict(os.environ)
        gpu = plain | gpu_environment([square_wave()])
        both = gpu | {"JOULEMARK_SYSFS_ROOT": str(sysfs.root)}
        if arguments.only in (None, "sampling"):
            sampling({"no sensor": plain, "GPU": gpu, "GPU and RAPL": both}, arguments.seconds)
        if arguments.only in (None, "memory"):
            memory(both, arguments.seconds)


if __name__ == "__main__":
    main()
