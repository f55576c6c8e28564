"""Plays a simulated run in real time on a fake GPU, and prints its regions' true joules.

usage: joulemark run -- python -m fakes.player LOAD_FILE SCENARIO SEED REPEAT
"""

import json
import struct
import sys
import time
from collections import defaultdict
from pathlib import Path

import joulemark as jm
from fakes.gpus import boot_time
from fakes.scenarios import TICK, energy_function, true_run


def play(run, load):
    # The GPU follows its own schedule. A mark that comes late then moves the truth with it.
    origin = boot_time() + 0.2
    changes = (struct.pack("dd", origin + i * TICK, watts) for i, watts in enumerate(run.watts))
    with load.open("ab", buffering=0) as file:
        file.write(b"".join(changes))

    def wait_for(tick):
        time.sleep(max(0, origin + tick * TICK - boot_time()))

    # At one tick, ends come before starts, inner ends first, and outer starts first.
    events = [(end, False, -start, name) for name, start, end in run.marks]
    events += [(start, True, -end, name) for name, start, end in run.marks]
    marks, regions = [], {}
    for tick, starts, _, name in sorted(events):
        wait_for(tick)
        if starts:
            regions[name] = jm.region(name)
            regions[name].__enter__()
        else:
            regions.pop(name).__exit__(None, None, None)
        marks.append((name, starts, boot_time()))
    wait_for(len(run.watts))
    joules_until, truth = energy_function(run.watts), defaultdict(float)
    for name, starts, moment in marks:
        truth[name] += (-1 if starts else 1) * joules_until(moment - origin)
    return truth


if __name__ == "__main__":
    print(json.dumps(play(true_run(*sys.argv[2:]), Path(sys.argv[1]))))
