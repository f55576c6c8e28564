"""What several benchmarks need."""

import contextlib
import ctypes
import os
import subprocess
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build/release/bin"


def made_recording(folder: str, hours: float, marks: float, nodes: int = 1) -> dict[str, float]:
    """Returns the true joules of each phase."""
    make = [BUILD / "make_recording", folder, str(hours), str(marks), str(nodes)]
    lines = subprocess.run(make, check=True, capture_output=True, text=True).stdout.splitlines()
    return {name: float(joules) for name, joules in map(str.split, lines)}


def time_and_memory(*command: str | Path) -> tuple[float, int]:
    """Its seconds, and its peak of resident bytes, which is never below that of this process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def _family(process: int) -> list[Path]:
    """The folders in /proc of a process and its descendants."""
    found = [Path(f"/proc/{process}")]
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int((folder / "stat").read_text().rpartition(")")[2].split()[1]) == process:
                found += _family(int(folder.name))
    return found


def cpu_seconds(process: int) -> float:
    """With its descendants'. These clocks also count the threads that have ended."""
    clocks = (~int(proc.name) << 3 | 2 for proc in _family(process))  # As clock_getcpuclockid does.
    return sum(map(time.clock_gettime, clocks))


def resident_bytes(process: int, *, alone: bool = False) -> int:
    """With its descendants', unless `alone`."""
    family = _family(process)[: 1 if alone else None]
    pages = sum(int((proc / "statm").read_text().split()[1]) for proc in family)
    return pages * os.sysconf("SC_PAGE_SIZE")


def _share_memory(first: Path, second: Path) -> bool:
    """Whether they have one address space, of which each would report the whole."""
    kcmp, kcmp_vm = {"x86_64": 312, "aarch64": 272}[os.uname().machine], 1
    return ctypes.CDLL(None).syscall(kcmp, int(first.name), int(second.name), kcmp_vm, 0, 0) == 0


def proportional_bytes(process: int) -> int:
    """With its descendants'. A page that several processes share is split among them."""
    spaces: list[Path] = []
    for proc in _family(process):
        if not any(_share_memory(proc, other) for other in spaces):
            spaces.append(proc)
    rollups = ((proc / "smaps_rollup").read_text().split() for proc in spaces)
    return sum(int(words[words.index("Pss:") + 1]) for words in rollups) * 1024
