"""Writes a simulated run as nvidia-smi would log it, beside a file of its regions."""

import bisect
import datetime
import itertools

from fakes.scenarios import TICK, energy_function

AVERAGINGS = (0.025, 0.1, 1.0)


def readings(run, averaging, poll=0.02):
    """Times and watts from a sensor that publishes about every 100 ms, 0 to 3 ms late."""
    rng, joules_until, seconds = run.rng, energy_function(run.watts), len(run.watts) * TICK
    period, phase = 0.1 * rng.uniform(0.9995, 1.0005), rng.uniform(-0.1, 0)
    lag, noise = rng.uniform(0, 0.003), 0.1 if averaging > 0.5 else 0.4
    ends = [phase + period * k for k in range(-1, int(seconds / period) + 3)]
    values = [
        (joules_until(end) - joules_until(end - averaging)) / averaging + rng.gauss(0, noise)
        for end in ends
    ]
    time, rows = 0.0, []
    while time < seconds:
        rows.append((round(time, 3), round(values[bisect.bisect(ends, time - lag) - 1], 2)))
        time += poll + rng.uniform(0, 0.0006)
    return rows


def trapezoid_function(rows):
    """The joules up to a time, by plain integration."""
    times = [time for time, _ in rows]
    areas = ((b[0] - a[0]) * (a[1] + b[1]) / 2 for a, b in itertools.pairwise(rows))
    sums = [0, *itertools.accumulate(areas)]

    def joules_until(time):
        index = min(max(bisect.bisect(times, time) - 1, 0), len(rows) - 2)
        (t0, w0), (t1, w1) = rows[index : index + 2]
        return sums[index] + (time - t0) * (w0 + (w1 - w0) * (time - t0) / (t1 - t0) / 2)

    return joules_until


def joules_by_name(run, joules_until):
    sums = dict.fromkeys((name for name, _, _ in run.marks), 0.0)
    for name, start, end in run.marks:
        sums[name] += joules_until(end * TICK) - joules_until(start * TICK)
    return sums


def write_log(folder, run, rows, **columns):
    """Writes nvidia-smi.csv and regions.csv. `columns` are text, or functions of the time."""

    def stamp(time):
        moment = datetime.datetime(2024, 1, 1, 12) + datetime.timedelta(seconds=time)
        return f"{moment:%Y/%m/%d %H:%M:%S.%f}"

    folder.mkdir(parents=True, exist_ok=True)
    power = columns.pop("power", "power.draw")
    lines = [["timestamp", f"{power} [W]", *columns]]
    for time, watts in rows:
        others = (value(time) if callable(value) else value for value in columns.values())
        lines.append([stamp(time + 1e-5)[:-3], f"{watts:.2f}", *others])
    (folder / "nvidia-smi.csv").write_text("".join(", ".join(line) + "\n" for line in lines))
    marks = (f"{name},{stamp(a * TICK)},{stamp(b * TICK)}\n" for name, a, b in run.marks)
    (folder / "regions.csv").write_text("name,start,end\n" + "".join(marks))
