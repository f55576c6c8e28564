"""However a tuned job ends, and whatever fails, no setting is left behind. (T4)"""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fakes.curves import add_limited_gpu, clock_of, limit_of, limits_set
from fakes.daemon import needs_no_real_gpu, start_daemon
from harness import wait_for

pytestmark = needs_no_real_gpu

# It says when its first probe has lowered the setting, and then does as it is told.
JOB = """
from fakes.curves import *
from joulemark.optimize import *
work, curve = Work(seconds=0.01), MADE_UP_CLOCKS if sys.argv[1] == "Clock" else MADE_UP
optimizer = globals()[sys.argv[1] + "Optimizer"](quiet=True)
def lowered():
    return limit_of("gpu0") < 200 or clock_of("gpu0") > 0
def train_until(done):
    for _ in optimizer.steps(range(3000)):
        if done():
            return
        work.step(curve)
    raise SystemExit("it never happened")
train_until(lowered)
print("lowered", flush=True)
"""

ENDINGS = {
    "exit": "sys.exit(3)",
    "exception": "raise KeyError",
    "SIGTERM": "os.kill(os.getpid(), 15)",
    "SIGKILL": "os.kill(os.getpid(), 9)",
    "SIGKILL of the group": "os.killpg(0, 9)",
    "SIGKILL, with a child alive": "os.fork() and os.kill(os.getpid(), 9); sys.stdin.read()",
}


class Job:
    def __init__(self, machine, kind):
        self.machine, self.kind = machine, kind
        self.gpu = add_limited_gpu(machine, cap=200.5)

    def start(self, then, way="guardian"):
        if way == "daemon":
            start_daemon(self.machine, "--clocks", "500-1410")
            self.machine.gpus[0].lacks = "privilege"
        else:
            self.machine.variables["JOULEMARK_CLOCKS"] = "500-1410"
        process = self.machine.start(
            self.machine.script(JOB + then),
            self.kind,
            program=sys.executable,
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        assert process.stdout.readline() == "lowered\n", process.communicate()
        return process

    def is_restored(self):
        return (limit_of(self.gpu), clock_of(self.gpu)) == (200.5, 0)

    def wait_until_over(self):
        wait_for(self.is_restored)
        wait_for(lambda: not any(self.machine.socket.parent.glob("leases/*.json")))
        assert max(limits_set(self.gpu), default=0) <= 200.5

    def guardian(self):
        """The process that has this machine's lock open."""
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                files = [file.readlink() for file in (process / "fd").iterdir()]
                if any(file.parent == self.machine.socket.parent / "leases" for file in files):
                    return int(process.name)
        raise AssertionError("there is none")


@pytest.fixture(params=["PowerLimit", "Clock"])
def job(machine, request):
    return Job(machine, request.param)


@pytest.fixture(params=["guardian", "daemon"])
def way(request):
    return request.param


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_way_of_ending_restores_exactly(job, ending, way):
    job.start(ENDINGS[ending], way).wait()
    assert ending.startswith("SIG") or job.is_restored()
    job.wait_until_over()


def test_restore_covers_a_job_that_was_killed_with_its_guardian(machine, job):
    assert "nothing to restore" in machine.call("restore").stdout
    process = job.start("sys.stdin.read()")
    assert "still runs" in machine.call("restore").stdout
    guardian = job.guardian()
    os.kill(guardian, signal.SIGSTOP)
    process.kill()
    process.wait()
    os.kill(guardian, signal.SIGKILL)
    wait_for(lambda: "is restored, with a limit of 200.5 W" in machine.call("restore").stdout)
    assert job.is_restored()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_guardian_that_is_ended_alone_leaves_nothing_behind(job, ending):
    process = job.start("""sys.stdin.readline()
train_until(lambda: optimizer.report().to_dict()["warnings"])""")
    os.kill(job.guardian(), ending)
    job.wait_until_over()
    _, said = process.communicate("\n")
    assert (process.returncode, said.count("joulemark:")) == (0, 1), said
    assert "no longer tuned" in said
    assert job.is_restored()


@pytest.mark.real_clock
@pytest.mark.parametrize(
    "then",
    [
        "sys.exit()",
        "os.fork() or sys.stdin.read() + os._exit(0)\n"
        "optimizer.on_train_end(); wait_for(lambda: not lowered())",
        "os.kill(os.getpid(), 9)",
        "sleep(0.5); train_until(lambda: optimizer.report().to_dict()['warnings'])",
    ],
)
def test_a_driver_that_fails_for_a_while_is_tried_until_it_works(machine, job, way, then):
    machine.gpus[0].breakable = 1
    process = job.start(
        f"""
from pathlib import Path
from fakes.gpus import boot_time
from harness import wait_for
train_until(lambda: lowered() and Path("gpu0/broken_until").write_text(str(boot_time() + 3)))
{then}""",
        way,
    )
    assert process.wait() in (0, -9), process.communicate()[1]
    job.wait_until_over()


def test_a_stopped_jobs_setting_is_lifted_until_it_goes_on(job, way):
    process = job.start(
        "os.kill(os.getpid(), 19); train_until(lowered); say(optimizer.report().to_dict())", way
    )
    wait_for(job.is_restored)
    process.send_signal(signal.SIGCONT)
    assert json.loads(process.communicate()[0])["warnings"] == []
    job.wait_until_over()


def test_an_administrator_lists_and_revokes_a_lease(machine, job):
    process = job.start(
        """sys.stdin.readline()
train_until(lambda: optimizer.report().to_dict()["warnings"])""",
        "daemon",
    )
    heading, row = machine.call("leases").stdout.splitlines()
    assert heading.split()[:3] == ["GPU", "user", "process"]
    assert row.split()[::2][:2] == ["gpu:0", str(process.pid)]
    assert "nobody holds 'gpu:1'" in machine.refusal("leases", "--revoke", "gpu:1")
    machine.call("leases", "--revoke", "gpu:0")
    assert job.is_restored()
    assert "an administrator has revoked" in process.communicate("\n")[1]
    assert (process.returncode, job.is_restored()) == (0, True)
    assert "Nobody holds" in machine.call("leases").stdout
