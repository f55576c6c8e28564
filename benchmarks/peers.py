"""joulemark beside Zeus, CodeCarbon and a floor, on one fake GPU and without a network.

Run it in an environment that has joulemark, zeus==0.16.0, codecarbon==3.3.0 and nvidia-nvml-dev.
It takes about six minutes, and prints the table of docs/performance.md.
"""

import argparse
import contextlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from contenders import LOG, REGIONS
from measuring import cpu_seconds, resident_bytes

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from fakes.gpus import gpu_environment, square_wave  # noqa: E402

TOOLS = ("Joulemark", "Zeus", "CodeCarbon", "Floor")
GPU = square_wave()
# The others can call outside services; without a network they cannot.
NO_NETWORK = ["unshare", "--map-root-user", "--net"]
UNITS = {"ms": 1e3, "µs": 1e6, "MB": 1e-6, "%": 100}


def show(what: str, unit: str, figures: dict[str, float]) -> None:
    cells = [
        f"{float(f'{figures[tool] * UNITS[unit]:.3g}'):,g} {unit}".replace(" %", "%")
        if tool in figures
        else ""
        for tool in TOOLS
    ]
    ratio = f"{figures['Joulemark'] / figures['Floor']:.1f}" if "Floor" in figures else ""
    print("|", " | ".join([what, *cells, ratio]), "|", flush=True)


def command_for(tool: str, *task: object) -> list[str]:
    return [*NO_NETWORK, sys.executable, str(HERE / "contenders.py"), tool, *map(str, task)]


def figures_of(tool: str, *task: object) -> list[float]:
    done = subprocess.run(command_for(tool, *task), capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{tool} failed at {task}:\n{done.stderr}")
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def medians(measure: Callable[[str], float], tools: tuple[str, ...] = TOOLS) -> dict[str, float]:
    """The tools take turns, so that they meet the same noise."""
    rounds = [[measure(tool) for tool in tools] for _ in range(5)]
    return dict(zip(tools, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def start_up() -> None:
    wrappers = {
        "Joulemark": "joulemark run --sensors powercap --",
        "CodeCarbon": "codecarbon monitor --offline --country-iso-code FRA --no-api --",
        "Floor": "timeout 9",
    }

    def wrap(tool: str) -> float:
        before = time.perf_counter()
        command = [*NO_NETWORK, *wrappers[tool].split(), "true"]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - before

    show("Import and start", "ms", medians(lambda tool: figures_of(tool, "start")[0]))
    show("Wrapping `true`, without the GPU", "ms", medians(wrap, tuple(wrappers)))
    wrappers["Joulemark"] = "joulemark run --"
    show("The same, with the wait for its update", "ms", medians(wrap, ("Joulemark", "CodeCarbon")))


def sampling() -> None:
    @contextlib.contextmanager
    def sampler(tool: str) -> Iterator[int]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command_for(tool, "sample"), **pipes) as process:
            if b"ready\n" not in process.stdout:
                raise SystemExit(f"{tool} did not start")
            yield process.pid
            process.communicate()

    seconds = 30
    with contextlib.ExitStack() as stack:
        processes = {tool: stack.enter_context(sampler(tool)) for tool in TOOLS}
        time.sleep(2)
        before = {tool: cpu_seconds(pid) for tool, pid in processes.items()}
        time.sleep(seconds)
        used = {tool: cpu_seconds(pid) - before[tool] for tool, pid in processes.items()}
        memory = {tool: resident_bytes(pid) for tool, pid in processes.items()}
    show("Memory, with Python's own", "MB", memory)
    show("Sampling at 10 Hz, of a core", "%", {tool: used[tool] / seconds for tool in TOOLS})


def regions() -> None:
    windows = medians(lambda tool: figures_of(tool, "window")[0])
    show("`begin` and `end`", "µs", windows)
    bare = medians(lambda tool: figures_of(tool, "region")[0], ("Joulemark",))
    show("`region`", "µs", bare | {"Floor": windows["Floor"]})


def interpolated(start: float, end: float) -> float:
    """What is known of a lone window, even if the times of the sensor's updates were."""

    def until(moment: float) -> float:
        update = moment - (moment - GPU.epoch) % GPU.period
        step = GPU.wave_joules(update, update + GPU.period)
        return GPU.wave_joules(GPU.epoch, update) + step * (moment - update) / GPU.period

    return until(end) - until(start)


def accuracy() -> None:
    for length, count in ((0.01, 150), (0.2, 60), (2, 12)):
        errors = {}
        for tool in TOOLS[:3]:
            figures = iter(figures_of(tool, "windows", length, count))
            windows = list(zip(figures, figures, figures, strict=True))
            if not any(joules for *_, joules in windows):
                raise SystemExit(f"{tool} does not see the GPU")
            found = {tool: windows}
            if tool == "Joulemark":
                found["Floor"] = [(*edges, interpolated(*edges)) for *edges, _ in windows]
            errors |= {
                name: statistics.mean(
                    abs(joules / GPU.wave_joules(*edges) - 1) for *edges, joules in windows
                )
                for name, windows in found.items()
            }
        show(f"Mean error of windows of {length:g} s", "%", errors)


def analysis() -> None:
    """An hour of readings with 2 W of noise. A region is each of a wave's times at 400 W."""
    first, period, noise = 1.7e9, 3.597, random.Random(1)
    gpu = square_wave(wave_period=period, epoch=0)
    powers = (
        noise.gauss(10 * gpu.wave_joules((tick - 1) / 10, tick / 10), 2) for tick in range(36_000)
    )
    rows = "".join(f"{first + tick / 10:.1f},{watts:.2f}\n" for tick, watts in enumerate(powers))
    Path(LOG).write_text(f"timestamp,power.draw.instant [W]\n{rows}")
    ends = [first + period * number for number in range(1, 1001)]
    rows = "".join(f"step,{end - period / 2:.4f},{end:.4f}\n" for end in ends)
    Path(REGIONS).write_text(f"name,start,end\n{rows}")

    def timed(tool: str) -> float:
        seconds, joules = figures_of(tool, "analysis")
        if abs(joules / (1000 * period / 2 * 400) - 1) > 0.15:
            raise SystemExit(f"{tool} found {joules} J")
        return seconds

    show(
        "1,000 regions in an hour of readings", "ms", medians(timed, ("Joulemark", "Zeus", "Floor"))
    )


def main() -> None:
    parts = {part.__name__: part for part in (start_up, sampling, regions, accuracy, analysis)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    os.environ |= gpu_environment([GPU])
    print(
        "| | joulemark | Zeus | CodeCarbon | Floor | Times the floor |\n|---|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        # CodeCarbon looks for a GPU only where this program is.
        Path("nvidia-smi").symlink_to("/bin/true")
        os.environ["PATH"] += f":{work}"
        for name in [only] if only else parts:
            parts[name]()


if __name__ == "__main__":
    main()
