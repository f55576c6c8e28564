"""A program without marks, whose functions draw known power on the fake GPU. It prints their true
joules.

usage: python -m fakes.spenders LOAD_FILE SECONDS SEED sleep|spin shuffled|fixed
"""

import json
import os
import random
import struct
import sys
import time
from collections import Counter

path, length, seed, manner, order = sys.argv[1:]
load = os.open(path, os.O_WRONLY | os.O_APPEND)
truth = Counter()


def draw(watts, seconds):
    start = time.clock_gettime(time.CLOCK_BOOTTIME)
    os.write(load, struct.pack("dd", start, watts))
    time.sleep(seconds if manner == "sleep" else 0)
    while (end := time.clock_gettime(time.CLOCK_BOOTTIME)) < start + seconds:
        pass
    return watts * (end - start)


def attend():
    return draw(290, 0.02)


def project():
    return draw(210, 0.06)


def read_batch():
    return draw(70, 0.15)


def evaluate():
    return draw(140, 0.5)


def main():
    chance = random.Random(seed)
    calls = [attend, project, attend, read_batch] * 4 + [evaluate]
    end = time.monotonic() + float(length)
    while time.monotonic() < end:
        if order == "shuffled":
            chance.shuffle(calls)
        for function in calls:
            truth[function.__name__] += function()
    draw(50, 0)


main()
print(json.dumps(truth))
