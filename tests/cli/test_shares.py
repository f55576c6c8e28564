"""The job's share of each device, on a machine that others use too."""

import json
import os
import sys

import pytest

from fakes.gpus import Gpu, uuid_of
from harness import Result, near, needs_host_ids, wait_for

pytestmark = pytest.mark.real_clock

# Works for argv[1] seconds of CPU time in each of 30 tenths of a second.
PACED = """
import sys, time
begin, used = time.monotonic(), time.process_time()
for turn in range(1, 31):
    while time.process_time() - used < turn * float(sys.argv[1]):
        pass
    time.sleep(max(0, begin + turn / 10 - time.monotonic()))
"""


def used_gpu(machine, loads, **changes):
    """Returns a shell command after which the driver tells of these ids and percentages."""
    machine.gpus = [Gpu(watts=500, live=str(machine.folder), **changes)]
    return f"echo {loads} > draft; mv draft processes"


def keep_one_cpu_busy(machine):
    """The estimate is then steady, so that a share of its energy is a share of the time."""
    machine.prefix = ["taskset", "-c", "0", *machine.prefix]
    machine.start("-n19", "sh", "-c", "while :; do :; done", program="nice")


def job_seconds(result):
    return result.share("cpu:0") / result.watts("cpu:0")


def test_two_busy_processes_get_shares_as_they_worked(machine, sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    worker = [sys.executable, "-S", machine.write("paced.py", PACED)]
    jobs = [machine.start("run", "--json", "-", *worker, work) for work in (0.045, 0.015)]
    hard, easy = (Result(*job.communicate()) for job in jobs)
    assert hard.share("cpu:0") / (hard.share("cpu:0") + easy.share("cpu:0")) == pytest.approx(
        0.75, abs=0.05
    )
    assert easy.share("cpu:0", "others") > 2 * easy.share("cpu:0")
    assert hard.devices["cpu:0"]["share"]["method"] == "attributed"
    assert "attributed to this job others idle" in hard.text


@pytest.mark.parametrize(
    "script",
    [
        "for i in $(seq 40); do sh burn 8000; done",
        "for i in 1 2; do sh -c 'sh burn 150000; true'; done",
        "sh -c 'sh burn 150000 & sh burn 150000; wait'",
    ],
    ids=["never seen", "seen and then reaped", "side by side"],
)
def test_children_that_have_exited_count_once(machine, script):
    machine.write("burn", "i=0; while [ $i -lt $1 ]; do i=$((i + 1)); done")
    keep_one_cpu_busy(machine)
    result = machine.run(script=f"{script}; sleep 0.3; cat /proc/$$/stat > stat")
    ticks = sum(map(int, (machine.folder / "stat").read_text().split()[13:17]))
    seconds = ticks / os.sysconf("SC_CLK_TCK")
    assert seconds > 0.1
    assert job_seconds(result) == pytest.approx(seconds, rel=0.1, abs=0.06)


def test_a_job_that_sleeps_is_charged_next_to_nothing(machine, sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    result = machine.run(script="sleep 2")
    assert result.share("cpu:0") < 0.1 * result.joules("cpu:0")
    assert result["runs"][0]["job_joules"] == result.share("cpu:0")


def hide_real_cgroups(machine):
    hide = 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"'
    machine.prefix = ["unshare", "-rm", "sh", "-c", hide, "-"]


def test_a_cgroup_counts_work_outside_the_process_tree(machine, sysfs):
    hide_real_cgroups(machine)
    sysfs.write("fs/cgroup/cgroup.type", "domain")
    sysfs.moving("fs/cgroup/cpu.stat", lambda t: f"usage_usec {int(t * 3e5)}")
    sysfs.moving("fs/cgroup/cpuacct/cpuacct.usage", lambda t: int(t * 3e8))
    keep_one_cpu_busy(machine)
    result = machine.run("--job-scope", "cgroup", script="sleep 2")
    assert job_seconds(result) == near(0.3 * result["seconds"], 20)


def test_without_a_cgroup_that_scope_is_refused_with_a_remedy(machine):
    hide_real_cgroups(machine)
    assert "--job-scope tree" in machine.refusal("run", "--job-scope", "cgroup", "true", status=125)


def test_shares_can_be_turned_off(machine):
    result = machine.run("--job-scope", "none")
    assert result.devices["cpu:0"]["share"] is None
    assert "attributed" not in result.text


@needs_host_ids
@pytest.mark.asan
@pytest.mark.tsan
def test_a_gpu_is_split_by_the_activity_of_its_processes(machine):
    tell = used_gpu(machine, f"$$ 75 {os.getpid()} 25")
    result = machine.run("-o", "out", script=f"{tell}; sleep 2")
    known = result.joules("gpu:0") - result.share("gpu:0", "unattributed")
    assert known == near(1000, 25)
    assert result.share("gpu:0") == near(0.75 * known)
    assert result.share("gpu:0", "others") == near(0.25 * known)
    assert machine.report("out") == result
    table = machine.call("report", "out", "--format", "csv", "--by", "device").stdout
    assert "share.job_joules" in table
    assert "attributed" in table


@needs_host_ids
@pytest.mark.parametrize(
    ("lacks", "loads", "part"),
    [
        ("process_samples", f"$$ 60 {os.getpid()} 40", 0.6),
        ("process_samples process_infos", "$$ 0", 1),
        ("process_samples process_infos", f"{os.getpid()} 0", 0),
    ],
    ids=["newer call", "listed", "another is listed"],
)
def test_a_driver_without_the_usual_call_still_tells_the_share(machine, lacks, loads, part):
    result = machine.run(
        script=f"{used_gpu(machine, loads, lacks=lacks, utilization=100)}; sleep 2"
    )
    known = result.joules("gpu:0") - result.share("gpu:0", "unattributed")
    assert known == near(1000, 25)
    assert result.share("gpu:0") == near(part * known)


@needs_host_ids
def test_a_gpu_that_nobody_uses_is_idle(machine):
    machine.gpus = [Gpu(watts=60, utilization=0)]
    result = machine.run(script="sleep 1.2")
    assert result.share("gpu:0", "idle") == near(result.joules("gpu:0"))


@needs_host_ids
@pytest.mark.parametrize(
    ("loads", "changes", "reason"),
    [
        ("$$ 80", {"lacks": "processes"}, "does not tell which processes"),
        ("$$ 80 1 0", {"lacks": "process_samples process_infos"}, "have it open too"),
        ("", {}, "did not say which processes"),
        ("4194303 80", {}, "ended before its owner could be seen"),
    ],
)
def test_a_share_that_cannot_be_known_says_why(machine, loads, changes, reason):
    result = machine.run(script=f"{used_gpu(machine, loads, **changes)}; sleep 1.2")
    assert result.share("gpu:0") is None
    assert reason in result.text
    assert result["runs"][0]["job_joules"] is None


def test_in_a_container_no_local_process_is_taken_for_one_of_the_hosts(machine):
    machine.prefix = ["unshare", "-rpf", "--mount-proc"]
    result = machine.run(script=f"{used_gpu(machine, '$$ 80')}; sleep 1.2")
    assert result.share("gpu:0") is None
    assert "--pid=host" in result.text
    assert result.share("cpu:0") is not None


def test_jobs_on_slices_of_one_card_are_not_each_charged_the_card(machine):
    machine.gpus = [Gpu(watts=200, mig_slices=2)]
    ranks = []
    for number in range(2):
        machine.variables["CUDA_VISIBLE_DEVICES"] = f"MIG-{number}{uuid_of(0)[5:]}"
        ranks.append(machine.start("run", "-o", "out", "--job", "1", "sleep", 1.5))
    assert [rank.wait() for rank in ranks] == [0, 0]
    result = machine.report("out")
    assert result.watts("gpu:0") == near(200, 2)
    assert result.share("gpu:0") is None
    assert result.share("gpu:0", "unattributed") == result.joules("gpu:0")
    assert "MIG" in result.text


def test_a_recorder_within_another_does_not_count_the_job_twice(machine):
    machine.write("paced.py", PACED)
    inner = f"joulemark run -o out --job 1 --json inner.json {sys.executable} -S paced.py 0.03"
    outer = machine.run("-o", "out", "--job", "1", script=inner)
    assert machine.report("out").share("cpu:0") == near(outer.share("cpu:0"), 3)


@pytest.mark.usefixtures("favored")
def test_bench_can_compare_shares_where_the_totals_are_equal(machine, sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    done = machine.call(
        *("bench", "--runs", 4, "--compare", "share", "--settle-timeout", 0, "--json", "-"),
        *("timeout 0.25 yes; sleep 0.35", "timeout 0.6 yes; true"),
    )
    less, more = (command["job_joules"] for command in json.loads(done.stdout)["commands"])
    assert more["mean"] > 1.3 * less["mean"]
    assert "attributed energy" in " ".join(done.stderr.split())


def test_the_work_of_a_rank_without_a_share_is_not_given_to_others(machine):
    machine.write("paced.py", PACED)
    together = ("run", "-o", "out", "--job", 1)
    idle = machine.start(*together, "sleep", 3.5)
    wait_for(lambda: list(machine.folder.glob("out/*/samples")))
    machine.call(*together, "--job-scope", "none", sys.executable, "-S", "paced.py", 0.03)
    idle.wait()
    result = machine.report("out")
    assert result.share("cpu:0", "others") is None
    assert "did not record shares" in result.text


def test_children_that_nobody_waits_for_make_the_share_unknown(machine):
    result = machine.run_python(
        "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); sleep(2.2)"
    )
    assert result.share("cpu:0") is None
    assert "ignores SIGCHLD" in result.text
