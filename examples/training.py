"""A make-believe training run on the fake GPU, which gives the README's picture.

scripts/with-fakes --gpus 1 --load python examples/training.py report.html
"""

import os
import random
import struct
import sys
import time

import joulemark as jm

LOAD = os.open(os.environ["FAKE_GPU_LOAD"], os.O_WRONLY | os.O_APPEND)


def work(name: str, watts: float, seconds: float) -> None:
    with jm.region(name):
        moment = time.clock_gettime(time.CLOCK_BOOTTIME)
        os.write(LOAD, struct.pack("dd", moment, random.gauss(watts, 10)))
        time.sleep(seconds * random.uniform(0.8, 1.2))


with jm.Meter() as meter:
    work("load data", 110, 1)
    for _ in range(2):
        with jm.region("epoch"):
            for _ in range(6):
                work("forward", 270, 0.2)
                work("backward", 370, 0.4)
        work("evaluate", 190, 0.8)

meter.report().plot(sys.argv[1], figure="timeline")
