"""Only the job's own GPUs are tuned. (T1)"""

import json
import shutil
import subprocess
import sys

import pytest

from fakes.curves import add_limited_gpu, limit_of, limits_set, run_on
from fakes.daemon import needs_no_real_gpu, start_daemon
from harness import ROOT, needs_host_ids, needs_root, wait_for

pytestmark = [needs_no_real_gpu, needs_host_ids]

# It works on the GPUs that it is given, and says their limits once one is lowered, or at its end.
JOB = """
from fakes.curves import limit_of, run_on
for _ in jm.steps(range(100)):
    for folder in sys.argv[1:]:
        run_on(folder, os.getpid())
    sleep(0.02)
    if min(map(limit_of, ("gpu0", "gpu1"))) < 200:
        break
"""


@pytest.fixture
def gpus(machine):
    shutil.copy(ROOT / "tests/golden/power-limits-v1.json", machine.folder / "cache.json")
    return add_limited_gpu(machine), add_limited_gpu(machine)


@pytest.fixture
def neighbor(machine):
    return machine.start(60, program="sleep").pid


def start_as_nobody(machine):
    user = ("--reuid=65534", "--regid=65534", "--clear-groups")
    process = machine.start(*user, "sh", "-c", "echo; exec sleep 60", program="setpriv")
    process.stdout.readline()
    return process.pid


def tune(machine, *options, used=()):
    cached = ("--cache", "cache.json", "--workload", "w")
    command = (sys.executable, machine.script(JOB), *used)
    done = machine.call("tune", "--json", "-", *cached, *options, "--", *command)
    result = json.loads(done.stdout)
    assert "left-running" not in [warning["code"] for warning in result["warnings"]]
    return result["power_limit"], " ".join(done.stderr.split())


@pytest.mark.real_clock
def test_of_several_gpus_only_the_one_that_the_job_uses_is_touched(machine, gpus, neighbor):
    run_on(gpus[0], neighbor)
    result, _ = tune(machine, used=["gpu1"])
    assert [limits_set(gpu) for gpu in gpus] == [[], [200, 150, 200]]
    assert result["gpus"] == "1 x Fake A40"


@pytest.mark.parametrize("lacks", ["", "processes"])
def test_where_the_job_shows_on_none_they_must_be_named(machine, gpus, lacks):
    for gpu in machine.gpus:
        gpu.lacks = lacks
    assert "Name the job's own" in tune(machine, used=["gpu1"] if lacks else [])[1]
    assert [limits_set(gpu) for gpu in gpus] == [[], []]
    tune(machine, "--devices", "gpu:1")
    assert [limits_set(gpu) for gpu in gpus] == [[], [200, 150, 200]]


def test_the_only_gpu_is_left_to_a_neighbor(machine, gpus, neighbor):
    machine.variables["CUDA_VISIBLE_DEVICES"] = "0"
    run_on(gpus[0], neighbor)
    assert "another program computes on gpu:0" in tune(machine)[1]
    assert limits_set(gpus[0]) == []


def test_an_optimizer_goes_by_the_drivers_list_too(machine, gpus, neighbor):
    run_on(gpus[0], neighbor)
    assert machine.python("""
        from fakes.curves import limit_of, run_on
        from joulemark.optimize import PowerLimitOptimizer
        for _ in PowerLimitOptimizer(cache="cache.json", workload="w", quiet=True).steps(range(9)):
            run_on("gpu1", os.getpid())
        say([limit_of("gpu0"), limit_of("gpu1")])
    """) == [[200, 150]]


def test_a_gpu_that_pytorch_uses_is_left_to_a_neighbor_on_it_too(machine, gpus, neighbor):
    run_on(gpus[0], neighbor)
    script = machine.script("""
        from unittest import mock
        from joulemark.optimize import PowerLimitOptimizer
        with mock.patch("joulemark.optimize._setting.optimizer.own_gpus", lambda: "cuda:0"):
            PowerLimitOptimizer().on_step_begin()
    """)
    assert "another program computes" in machine.call(script, program=sys.executable).stderr
    assert limits_set(gpus[0]) == []


@needs_root
@pytest.mark.asan
def test_even_a_named_gpu_is_refused_while_another_user_is_on_it(machine, gpus):
    start_daemon(machine)
    run_on(gpus[0], start_as_nobody(machine))
    assert "another user has a process" in tune(machine, "--devices", "gpu:0")[1]
    assert limits_set(gpus[0]) == []


@needs_root
@pytest.mark.asan
@pytest.mark.tsan
def test_a_lease_ends_when_another_user_arrives(machine, gpus):
    start_daemon(machine)
    options = ("--devices", "gpu:0", "--cache", "cache.json", "--workload", "w")
    script = "joulemark mark begin step; exec cat"
    job = machine.start("tune", *options, "sh", "-c", script, stdin=subprocess.PIPE)
    wait_for(lambda: limit_of(gpus[0]) == 150)
    assert "150 W" in machine.call("leases").stdout
    run_on(gpus[0], start_as_nobody(machine))
    wait_for(lambda: limit_of(gpus[0]) == 200)
    job.communicate("")
    assert job.returncode == 0


def test_an_amd_gpus_processes_are_known_too(machine, sysfs, neighbor):
    caps = {"power1_cap": 250 * 10**6, "power1_cap_min": 0, "power1_cap_max": 300 * 10**6}
    sysfs.card(0, "amdgpu", power1_average=10**8, **caps)
    sysfs.folder(
        "class/kfd/kfd/topology/nodes/1",
        gpu_id=777,
        properties="simd_count 4\ndrm_render_minor 128",
    )
    for memory, refused in ((0, False), (4096, True)):
        sysfs.write(f"class/kfd/kfd/proc/{neighbor}/vram_777", memory)
        assert ("another program computes" in machine.call("tune", "true").stderr) == refused
