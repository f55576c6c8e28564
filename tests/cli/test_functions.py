"""`--functions` and `--pid` on real programs, with the real samplers."""

import json
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from fakes.gpus import Gpu
from harness import (
    EXECUTABLE,
    ROOT,
    Result,
    near,
    needs_host_ids,
    needs_program,
    needs_root,
    wait_for,
)

pytestmark = [pytest.mark.real_clock, needs_program("py-spy"), pytest.mark.usefixtures("favored")]

SPIN = """
import time
def burn(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
"""


def can_use_perf():
    command = ["perf", "stat", "--event", "cpu-clock", "true"]
    return shutil.which("perf") and subprocess.run(command, capture_output=True).returncode == 0


def measure(machine, *command, options=(), status=0):
    done = machine.call(
        "run", "--functions", "--json", "r.json", *options, "--", *command, status=status
    )
    return Result((machine.folder / "r.json").read_text(), done.stderr), done.stdout


def check_truth(machine, *command):
    machine.gpus.append(
        Gpu(watts=50, load=str(machine.folder / machine.write("load", "")), noise=2)
    )
    result, output = measure(machine, *command, options=["--devices", "gpu"])
    truth = json.loads(output)
    assert {name: result.functions[name]["joules"] for name in truth} == near(truth, 10)
    assert "functions-incomplete" not in result.codes


def test_a_python_programs_functions_get_their_energy(machine):
    check_truth(
        machine,
        sys.executable,
        ROOT / "tests/fakes/spenders.py",
        "load",
        12,
        1,
        "sleep",
        "shuffled",
    )


@pytest.mark.skipif(not can_use_perf(), reason="perf cannot sample here")
@pytest.mark.parametrize("manner", ["spin", pytest.param("sleep", marks=needs_root)])
def test_a_c_programs_functions_get_their_energy(machine, manner):
    subprocess.run(
        ["cc", "-O2", ROOT / "tests/fakes/spenders.c", "-o", machine.folder / "c"], check=True
    )
    check_truth(machine, "./c", "load", 8, manner)


FORKING = (
    SPIN
    + """
import os, sys, threading
def in_thread(): burn(0.6)
def in_child(): burn(0.8)
def nap(): time.sleep(0.8)
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
nap()
if os.fork() == 0:
    in_child()
    os._exit(0)
os.wait()
print("done")
sys.exit(7)
"""
)


def check_forking(result, output):
    assert output == "done\n"
    joules = {name: entry["joules"] for name, entry in result.functions.items()}
    assert min(joules["in_thread"], joules["in_child"]) > 0.15 * result["joules"]
    assert joules["nap"] < 0.02 * result["joules"]
    assert not {"functions-incomplete", "left-running"} & set(result.codes)


@pytest.mark.asan
@pytest.mark.tsan
def test_threads_and_children_are_followed_and_regions_are_kept(machine):
    script = f"joulemark mark begin all; {sys.executable} {machine.write('f.py', FORKING)}"
    script += "; status=$?; joulemark mark end all; exit $status"
    result, output = measure(machine, "sh", "-c", script, options=["-o", "out"], status=7)
    check_forking(result, output)
    assert list(result.regions) == ["all"]
    assert machine.report("out")["functions"] == result["functions"]


@pytest.mark.parametrize(("work", "wait"), [(0.003, 0.007), (0.003, 0.05)])
def test_a_function_that_only_sleeps_between_bursts_gets_little_cpu_energy(machine, work, wait):
    code = f"""{SPIN}
def nap(): time.sleep({wait})
for _ in range({round(4 / (work + wait))}):
    burn({work})
    nap()
"""
    result, _ = measure(machine, sys.executable, "-c", code)
    assert result.functions["nap"]["joules"] < result.functions["burn"]["joules"] / 3


def test_stacks_outlast_the_removal_of_the_temporary_folder(machine):
    remove = "shutil.rmtree(os.path.dirname(os.environ['JOULEMARK_DIR']), ignore_errors=True)"
    code = f"{SPIN}import os, shutil\nburn(1); {remove}; burn(1)"
    result, _ = measure(machine, sys.executable, "-c", code)
    assert result.functions["burn"]["seconds"] == near(2, 20)


BRIEF = (
    SPIN
    + """
import subprocess, sys, threading
def handle(): burn(0.008)
for _ in range(250):
    if sys.argv[1] == "threads":
        thread = threading.Thread(target=handle)
        thread.start()
        thread.join()
    else:
        subprocess.run(["sh", "-c", "i=0; while [ $i -lt 4000 ]; do i=$((i+1)); done"])
"""
)


def test_brief_threads_keep_their_energy(machine):
    result, _ = measure(machine, sys.executable, machine.write("b.py", BRIEF), "threads")
    assert result.functions["handle"]["joules"] > 0.75 * result["joules"]
    assert result.functions["handle"]["seconds"] == near(2, 20)


def test_brief_processes_are_not_taken_for_idle_time(machine):
    result, _ = measure(machine, sys.executable, machine.write("b.py", BRIEF), "processes")
    assert result["outside_functions_joules"] < 0.2 * result["joules"]
    assert "functions-incomplete" in result.codes


@pytest.mark.asan
def test_a_sampler_that_is_stopped_before_it_has_begun(machine):
    shutil.copy(EXECUTABLE, machine.folder)
    (machine.folder / machine.write("py-spy", "#!/bin/sh\nexec sleep 9\n")).chmod(0o755)
    command = [sys.executable, "-c", SPIN + "burn(0.2)"]
    done = machine.call("run", "--functions", *command, program="./joulemark")
    assert "No stacks were seen" in done.stderr


@pytest.mark.parametrize(("blocking", "rule"), [("1", "launching"), ("0", "running")])
def test_the_result_says_when_each_function_waited_for_its_own_kernels(machine, blocking, rule):
    machine.gpus.append(Gpu())
    script = f'CUDA_LAUNCH_BLOCKING={blocking} "$@"; true'
    program = [sys.executable, "-c", SPIN + "burn(2)"]
    machine.call("run", "-o", "out", "--functions", "sh", "-c", script, "sh", *program)
    result = machine.report("out")
    assert result["gpu_function"] == rule
    assert ("run with CUDA_LAUNCH_BLOCKING=1" in result.text) == (rule == "running")


@needs_root
@pytest.mark.skipif(not Path("/usr/bin/python3").exists(), reason="no Python that anybody may run")
def test_it_needs_no_root(machine):
    folder = machine.temporary
    folder.chmod(0o777)
    for program in (EXECUTABLE, shutil.which("py-spy")):
        shutil.copy(program, folder)
    (folder / "f.py").write_text(FORKING)
    user = ["--reuid=65534", "--regid=65534", "--clear-groups", "env", "-u", "JOULEMARK_SYSFS_ROOT"]
    run = [*user, folder / "joulemark", "run", "--functions", "--json", folder / "r.json"]
    done = machine.call(*run, "/usr/bin/python3", folder / "f.py", program="setpriv", status=7)
    check_forking(Result((folder / "r.json").read_text()), done.stdout)
    if can_use_perf() and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2:
        subprocess.run(
            ["cc", "-O2", ROOT / "tests/fakes/spenders.c", "-o", folder / "c"], check=True
        )
        machine.call(*run, folder / "c", "/dev/null", 2, "spin", program="setpriv")
        compiled = Result((folder / "r.json").read_text())
        assert compiled.functions["read_batch"]["joules"] > 0.3 * compiled["joules"]
    # Another user's process is off limits.
    other = machine.start("-c", SPIN + "burn(60)", program=sys.executable)
    done = machine.call(*run, "--pid", other.pid, "sleep", 1, program="setpriv")
    assert " ".join(done.stderr.split()).count("py-spy may not read them") == 1


def test_without_a_sampler_the_program_runs_and_the_remedy_is_given_once(machine):
    shutil.copy(EXECUTABLE, machine.folder)
    command = [sys.executable, machine.write("f.py", FORKING)]
    run = ["PATH=/nowhere", "./joulemark", "run", "--functions"]
    done = machine.call(*run, *command, program="env", status=7)
    assert done.stdout == "done\n"
    assert " ".join(done.stderr.split()).count("pip install py-spy") == 1


SERVER = (
    SPIN
    + """
import asyncio
def render(): burn(0.05)
async def answer(reader, writer):
    await reader.readuntil(b"\\r\\n\\r\\n")
    render()
    writer.write(b"HTTP/1.0 200 OK\\r\\n\\r\\nhello")
    writer.close()
async def main():
    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()
asyncio.run(main())
"""
)


@pytest.mark.parametrize("command", ["run", "watch"])
def test_a_server_that_is_already_running(machine, command):
    server = machine.start(machine.write("server.py", SERVER), program=sys.executable)
    address = f"http://127.0.0.1:{int(server.stdout.readline())}"
    attached = machine.start(
        command, "--functions", "--pid", server.pid, "-o", "out", "--json", "r.json"
    )
    wait_for(lambda: list(machine.folder.glob("out/*/stacks")))
    assert {urllib.request.urlopen(address).read() for _ in range(30)} == {b"hello"}
    attached.send_signal(signal.SIGINT)
    attached.communicate(timeout=30)
    result = Result((machine.folder / "r.json").read_text())
    assert result.functions["render"]["seconds"] == near(1.5, 20)
    assert result.functions["render"]["joules"] > 0.6 * result["joules"]
    assert result["runs"][0]["command"][-1] == "server.py"
    assert (attached.returncode, urllib.request.urlopen(address).read()) == (0, b"hello")


@needs_host_ids
def test_that_process_is_the_job_for_shares_and_gpus_until_it_ends(machine):
    for index in range(3):
        machine.write(f"gpu{index}/processes", "")
        machine.write(f"gpu{index}/utilization", "90" if index == 1 else "0")
        machine.gpus.append(Gpu(live=str(machine.folder / f"gpu{index}")))
    machine.variables["CUDA_VISIBLE_DEVICES"] = "1,2"
    job = machine.start("-c", SPIN + "print(flush=True); burn(3)", program=sys.executable)
    job.stdout.readline()
    machine.write("gpu1/processes", f"{job.pid} 90\n")
    machine.variables["CUDA_VISIBLE_DEVICES"] = "0"
    result = Result(machine.call("run", "--pid", job.pid, "--json", "-").stdout)
    gpus = {name: device["in_total"] for name, device in result.devices.items() if "gpu" in name}
    assert gpus == {"gpu:1": True, "gpu:2": False}
    assert result.share("cpu:0") > 0.25 * result.joules("cpu:0")
    assert result["runs"][0]["exit_status"] is None


def test_misuse_names_the_remedy(machine):
    assert "pgrep" in machine.call("run", "--pid", 4194304, status=125).stderr
    assert "--pid" in machine.call("watch", "--functions", status=2).stderr
