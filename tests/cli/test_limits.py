"""Each limit of docs/limits.md, far past it, under a cap on memory and time."""

import gzip
import os
import socket
import struct
import sys

import pytest

from fakes.curves import add_limited_gpu
from fakes.daemon import needs_no_real_gpu, start_daemon
from fakes.stages import HEADER, made_up_profile
from harness import ROOT
from servers import JOB, Server

LOG = "timestamp, index, power.draw [W]\n"
PLAN = ["plan", "--blocking-watts=1"]


@pytest.fixture(autouse=True)
def _capped(machine):
    machine.cap()


def huge(machine, start):
    """A file of 4 GB that takes no space."""
    os.truncate(machine.folder / machine.write("huge", start), 4 * 10**9)
    return "huge"


def endless_line(machine, start=LOG):
    return machine.write(
        "log.gz", gzip.compress(start.encode()) + gzip.compress(b"1" * 10**7) * 400
    )


def many_gpus(machine):
    rows = "".join(f"{time}, {gpu}, 100\n" for time in (1, 2) for gpu in range(100_000))
    return machine.write("log.csv", LOG + rows)


def profile_of(machine, stages, clocks):
    rows = [
        f"{stage},forward,{clock + 1},1,1\n" for stage in range(stages) for clock in range(clocks)
    ]
    return machine.write("profile.csv", HEADER + "".join(rows))


def long_order(machine):
    rows = "".join(f"0,0,forward,{index % 999}\n" for index in range(10**6))
    return machine.write("order.csv", f"gpu,stage,instruction,microbatch\n{rows}")


def small_profile(machine):
    return machine.write("profile.csv", made_up_profile([1, 1]))


REFUSALS = {
    "labels": (lambda _: ["run", *(f"--label=k{n}=v" for n in range(20_000)), "true"], "256"),
    "a label": (lambda _: ["run", f"--label=k={'v' * 100_000}", "true"], "4096"),
    "a config": (lambda machine: ["run", "--config", huge(machine, "{"), "true"], "1 MiB"),
    "a deep config": (
        lambda machine: ["run", "--config", machine.write("c", "[" * 10**6), "true"],
        "JSON",
    ),
    "the rate of readings": (lambda _: ["run", "--interval=1us", "true"], "1ms"),
    "the rate of metrics": (lambda _: ["metrics", "--interval=1ms"], "100ms"),
    "a line": (lambda machine: ["report", endless_line(machine)], "line"),
    "JSON": (
        lambda machine: ["diff", *[huge(machine, '{"schema": 1, "devices": [\n')] * 2],
        "256 MiB",
    ),
    "packed JSON": (
        lambda machine: ["diff", *[endless_line(machine, '{"schema": 1, "devices": [\n')] * 2],
        "256 MiB",
    ),
    "GPUs in a log": (lambda machine: ["report", many_gpus(machine)], "256"),
    "commands": (lambda _: ["bench", *["true"] * 20_000], "50"),
    "runs": (lambda _: ["bench", "--runs=1000000000", "true"], "10000"),
    "plotted results": (lambda _: ["plot", *[ROOT / "tests/golden/v1"] * 2000, "-oa.png"], "50"),
    "stages": (lambda machine: [*PLAN, "--microbatches=1", profile_of(machine, 10**5, 1)], "1023"),
    "clocks": (lambda machine: [*PLAN, "--microbatches=1", profile_of(machine, 1, 10**5)], "512"),
    "microbatches": (
        lambda machine: [*PLAN, "--microbatches=30000", small_profile(machine)],
        "32768",
    ),
    "an order": (
        lambda machine: [*PLAN, "--order", long_order(machine), small_profile(machine)],
        "32768",
    ),
}


@pytest.mark.parametrize("limit", REFUSALS)
@pytest.mark.slow
def test_a_command_refuses(machine, limit):
    arguments, words = REFUSALS[limit]
    process = machine.start(*arguments(machine))
    _, said = process.communicate(timeout=60)
    assert process.returncode in (1, 2, 125)
    assert words in said


def test_a_frame_that_claims_to_be_huge_is_damage(machine):
    machine.call("run", "-o", "out", "sleep", "0.1")
    [samples] = machine.folder.glob("out/*/samples")
    with samples.open("ab") as file:
        file.write(struct.pack("<III", *[3 * 10**9] * 3))
    os.truncate(samples, 4 * 10**9)
    result = machine.report("out")
    assert result["joules"] > 0
    assert "recording-damaged" in result.codes


@needs_no_real_gpu
def test_a_huge_cache_is_not_used(machine):
    add_limited_gpu(machine)
    assert "4 MiB" in machine.call("tune", "--cache", huge(machine, "{"), "true").stderr


@pytest.mark.slow
def test_regions_past_their_limits_are_cut_or_merged(machine):
    machine.call(
        "run",
        "-o",
        "out",
        sys.executable,
        machine.script("""
        import contextlib
        with jm.region("n" * 10**7), contextlib.ExitStack() as stack:
            for _ in range(20_000):
                stack.enter_context(jm.region("deep"))
        for number in range(150_000):
            with jm.region(str(number)):
                pass
    """),
    )
    done = machine.call("report", "out", "--by=region", "--format=csv")
    rows = done.stdout.splitlines()
    assert len(rows) < 100_100
    assert "(other regions)" in done.stdout
    assert max(row.count("/deep") for row in rows) <= 64
    assert "n" * 1000 in done.stdout
    assert "n" * 1001 not in done.stdout


def test_the_searches_refuse(machine):
    said = machine.python("""
        from joulemark.optimize import *
        for make in (
            lambda: PowerLimitSearch(range(1, 10**6)),
            lambda: BatchSizeSearch(range(1, 10**6), 1, 100),
            lambda: BatchSizeSearch([1, 2], 1, 100, window=10**9),
            lambda: BatchSizeOptimizer("j" * 10**6, [1], 1, target=1, max_epochs=1),
        ):
            try:
                make()
            except jm.Error as error:
                say(str(error))
    """)
    assert [
        words in message for words, message in zip(("256", "128", "1000", "128"), said, strict=True)
    ] == [True] * 4


def test_the_daemon_hangs_up_on_an_endless_request(machine):
    daemon = start_daemon(machine)
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(machine.socket))
        with pytest.raises(ConnectionError):
            link.sendall(b"x" * 10**8)
    assert daemon.poll() is None


def test_the_server_refuses(machine):
    server = Server(machine)
    server.ok("/v1/jobs/j", JOB)
    assert server.call("/v1/jobs/j", "", **{"Content-Length": str(10**12)})[0] == 413
    assert server.call("/v1/jobs/j/trials?limit=1000000000")[0] == 422
    assert server.call("/v1/jobs/k", JOB | {"sizes": list(range(1, 9000))})[0] == 422
