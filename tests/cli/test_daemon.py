"""The real joulemarkd, on fake counters and GPUs."""

import contextlib
import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fakes.daemon import DAEMON, GROUP, needs_no_real_gpu, start_daemon
from fakes.gpus import Gpu, uuid_of
from fakes.sysfs import INTEL_RANGE
from harness import EXECUTABLE, ROOT, Result, near, needs_program, needs_root, wait_for

GPU = uuid_of(0)
NOBODY = 65_534

# Sends argv[2], prints the answer, and stays. Its child keeps the socket open for longer.
HOLDER = """
import os, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
link.sendall(sys.argv[2].encode() + b"\\n")
answer = link.makefile().readline()
if os.fork():
    print(answer, end="", flush=True)
sys.stdin.read()
"""

pytestmark = needs_no_real_gpu


class Client(contextlib.AbstractContextManager):
    def __init__(self, machine):
        self.link = socket.socket(socket.AF_UNIX)
        self.link.settimeout(20)
        self.link.connect(str(machine.socket))
        self.lines = self.link.makefile("rb")

    def __exit__(self, *_):
        self.lines.close()
        self.link.close()

    def ask(self, request, proof=()):
        socket.send_fds(self.link, [f"{request}\n".encode()], proof)
        return json.loads(self.lines.readline())


def add_gpu(machine, **changes):
    """An administrator has capped it at 200 W of its 260 W."""
    limits = {"least_watts": 100, "limit_watts": 200, "most_watts": 260}
    machine.gpus = [Gpu(live=str(machine.folder), **limits | changes)]


def setting(machine, name="limit_watts"):
    return float((machine.folder / name).read_text())


def hold(machine, request):
    holder = machine.start(
        "-S", "-c", HOLDER, machine.socket, request, program=sys.executable, stdin=subprocess.PIPE
    )
    assert json.loads(holder.stdout.readline()) == {}
    return holder


def become_user(machine, groups):
    """Returns a copy of the executable that this user can reach."""
    machine.sysfs.root.chmod(0o755)
    machine.temporary = machine.sysfs.folder("tmp", empty="")
    machine.temporary.chmod(0o777)
    machine.prefix = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", groups]
    return shutil.copy(EXECUTABLE, machine.sysfs.root)


@pytest.fixture
def root_only_counters(sysfs):
    sysfs.keep_private("energy_uj")
    sysfs.rapl("intel-rapl:0", "package-0", watts=80, start=INTEL_RANGE - 250_000_000)
    sysfs.rapl("intel-rapl:0:0", "core", watts=50)
    sysfs.rapl("intel-rapl:0:1", "dram", watts=10)


@needs_root
@pytest.mark.usefixtures("root_only_counters")
@pytest.mark.real_clock
def test_a_member_measures_the_cpu_through_the_daemon_unprompted(machine):
    start_daemon(machine)
    program = become_user(machine, f"--groups={GROUP}")
    done = machine.call("run", "--json", "-", "sleep", 5, program=program)
    result = Result(done.stdout, done.stderr)
    assert result.devices["cpu:0"]["sensor"] == "daemon"
    assert result.watts("cpu:0") == near(80, 3)
    assert result.watts("ram:0") == near(10, 3)
    assert result["estimated_joules"] == 0
    assert "cpu:0/core" not in result.devices
    found = json.loads(machine.call("doctor", "--json", "-", program=program).stdout)["sensors"]
    states = {entry["sensor"]: entry["state"] for entry in found}
    assert (states["powercap"], states["daemon"]) == ("denied", "ok")


@needs_root
@pytest.mark.usefixtures("root_only_counters")
@pytest.mark.parametrize("mode", [0o660, 0o666], ids=["by the file", "by its credentials"])
def test_a_user_outside_the_group_is_refused(machine, mode):
    start_daemon(machine)
    assert machine.socket.stat().st_mode & 0o777 == 0o660
    machine.socket.chmod(mode)
    program = become_user(machine, "--clear-groups")
    done = machine.call("run", "--json", "-", "true", program=program)
    result = Result(done.stdout, done.stderr)
    assert result.devices["cpu:0"]["method"] == "estimate"
    assert "add you to joulemarkd's group" in result.text


@pytest.mark.real_clock
def test_counters_are_coarse_however_often_a_client_asks(machine, sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    start_daemon(machine)
    with Client(machine) as client:
        begin = time.monotonic()
        counts = [client.ask("energy")["counts"]["cpu:0"] for _ in range(250)]
        seconds = time.monotonic() - begin
    assert seconds > 0.95  # 50 at once, and then 200 a second.
    assert 2 < len(set(counts)) <= 10 * seconds + 2
    assert all(count % 10_000 == 0 for count in counts)


@pytest.mark.tsan
@pytest.mark.real_clock
def test_a_restart_of_the_daemon_is_a_gap_and_measuring_goes_on(machine, sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    daemon = start_daemon(machine)
    options = ["--sensors", "daemon", "--devices", "cpu", "--json", "-"]
    job = machine.start("run", *options, "sh", "-c", "sleep 1; touch half; sleep 2")
    wait_for((machine.folder / "half").exists)
    daemon.kill()
    daemon.wait()
    start_daemon(machine)
    result = Result(*job.communicate())
    assert "gap" in result.codes
    assert result.devices["cpu:0"]["gap_seconds"] < 1.5
    assert result.devices["cpu:0"]["mean_watts"] == near(80, 12)


@pytest.mark.asan
@pytest.mark.tsan
@pytest.mark.real_clock
def test_bad_clients_are_dropped_and_disturb_no_other(machine, sysfs):
    add_gpu(machine)
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    daemon = start_daemon(machine)
    nonsense = [b"\xff\x00\n", b"limit ../../etc 1\n", f"limit {GPU} -5\n".encode(), b"x" * 9999]
    with contextlib.ExitStack() as stack:
        good, deaf, *bad = (stack.enter_context(Client(machine)) for _ in range(8))
        assert good.ask(f"limit {GPU} 150") == {}
        deaf.link.sendall(b"devices\n" * 10_000)
        for client, sent in zip(bad, [*nonsense, b"ener", b""], strict=True):
            client.link.sendall(sent)
        result = machine.run("--sensors", "daemon", script="sleep 3")
        assert result.watts("cpu:0") == near(80, 5)
        assert result["complete"]
        for client in bad:
            with contextlib.suppress(ConnectionResetError):
                assert all("error" in json.loads(line) for line in client.lines)
        assert setting(machine) == 150
        assert good.ask(f"limit {GPU} 160") == {}
        daemon.terminate()
        assert daemon.wait() == 0
    assert setting(machine) == 200


def test_one_user_gets_only_so_many_connections(machine):
    start_daemon(machine)
    with contextlib.ExitStack() as stack:
        for _ in range(512):
            assert "devices" in stack.enter_context(Client(machine)).ask("devices")
        with Client(machine) as extra:
            assert "too many connections" in json.loads(extra.lines.readline())["error"]


def test_limits_stay_in_range_and_a_cap_comes_back_as_it_was(machine):
    add_gpu(machine)
    start_daemon(machine)
    with Client(machine) as client:
        assert client.ask(f"range {GPU}") == {
            "watts": [100, 200],
            "found_watts": 200,
            "megahertz": None,
        }
        for watts in (85, 201, 260):
            assert "from 100 to 200 W" in client.ask(f"limit {GPU} {watts}")["remedy"]
        assert "no clocks" in client.ask(f"clock {GPU} 900")["error"]
        for watts in (100, 180):
            assert client.ask(f"limit {GPU} {watts}") == {}
        assert client.ask(f"release {GPU}") == {}
    assert (machine.folder / "limit_watts.log").read_text().split() == ["100", "180", "200"]


def test_the_administrator_chooses_ranges_and_gpus(machine):
    add_gpu(machine)
    machine.gpus += [Gpu(), Gpu(mig_slices=2)]
    start_daemon(machine, "--watts", "150-400", "--clocks", "600-1200", "--gpus", "gpu:0,gpu:2")
    with Client(machine) as client:
        assert client.ask(f"range {GPU}") == {
            "watts": [150, 200],
            "found_watts": 200,
            "megahertz": [600, 1200],
        }
        for request in (f"limit {GPU} 149", f"clock {GPU} 1201"):
            assert "outside what is allowed" in client.ask(request)["error"]
        for index in (1, 2):
            assert "grants no settings" in client.ask(f"limit {uuid_of(index)} 150")["error"]
        assert client.ask(f"clock {GPU} 900") == {}
        assert setting(machine, "locked_mhz") == 900
    wait_for(lambda: setting(machine, "locked_mhz") == 0)


def test_a_gpu_has_one_holder_at_a_time(machine):
    add_gpu(machine)
    start_daemon(machine)
    with Client(machine) as second:
        with Client(machine) as first:
            assert first.ask(f"limit {GPU} 150") == {}
            assert "another process holds" in second.ask(f"limit {GPU} 120")["error"]
            assert second.ask(f"release {GPU}") == {}
            assert setting(machine) == 150
        assert second.ask(f"limit {GPU} 190") == {}
    wait_for(lambda: setting(machine) == 200)


def test_a_limit_that_an_administrator_sets_meanwhile_is_kept(machine):
    add_gpu(machine)
    start_daemon(machine)
    with Client(machine) as client:
        assert client.ask(f"limit {GPU} 150") == {}
        machine.write("limit_watts", "130")
        assert "from 100 to 130 W" in client.ask(f"limit {GPU} 150")["remedy"]
        assert client.ask(f"release {GPU}") == {}
    assert setting(machine) == 130


@pytest.mark.asan
@pytest.mark.parametrize("victims", ["client", "daemon", "daemon client"])
def test_after_sigkill_the_limit_returns(machine, victims):
    add_gpu(machine)
    processes = {"daemon": start_daemon(machine), "client": hold(machine, f"limit {GPU} 150")}
    assert setting(machine) == 150
    for victim in victims.split():
        processes[victim].kill()
        processes[victim].wait()
    if "daemon" in victims:
        assert setting(machine) == 150
        start_daemon(machine, "--watts", "none")
    wait_for(lambda: setting(machine) == 200)
    wait_for(lambda: not list(machine.socket.parent.glob("leases/*.json")))


@pytest.mark.parametrize("version", [1, 2])
def test_the_golden_journals_are_undone(machine, version):
    add_gpu(machine)
    machine.write("limit_watts", "150")
    machine.write("locked_mhz", "900")
    leases = machine.socket.parent / "leases"
    leases.mkdir(parents=True, mode=0o700)
    shutil.copy(ROOT / f"tests/golden/journal-v{version}.json", leases / f"{GPU}.json")
    start_daemon(machine)
    wait_for(lambda: (setting(machine), setting(machine, "locked_mhz")) == (200, 0))


def test_nothing_is_set_unless_the_journal_could_be_written(machine):
    add_gpu(machine)
    start_daemon(machine)
    (machine.socket.parent / "leases" / f"{GPU}.json").mkdir()
    with Client(machine) as client:
        assert "error" in client.ask(f"limit {GPU} 150")
    assert not (machine.folder / "limit_watts").exists()


def with_device_files(machine, *names):
    """Gives what is started a /dev in which these are the same device as /dev/zero."""
    steps = ["mkdir dev", "mount -t tmpfs none dev", "mkdir dev/shm dev/dri"]
    steps += [f"touch dev/{name}; mount --bind /dev/zero dev/{name}" for name in names]
    steps += ["mount --rbind /dev/shm dev/shm", "mount --rbind dev /dev", 'exec "$@"']
    machine.prefix = ["unshare", "-rm", "sh", "-ec", "; ".join(steps), "-"]


def test_only_a_process_that_can_open_the_gpu_may_change_it(machine):
    add_gpu(machine)
    with_device_files(machine, "nvidiactl", "nvidia0")
    start_daemon(machine, "--group", 0)
    files = itertools.product(("/dev/null", "/dev/zero"), (os.O_PATH, os.O_RDONLY, os.O_RDWR))
    *wrong, right = (os.open(*file) for file in files)
    with Client(machine) as client:
        for proof in [[], *([file] for file in wrong)]:
            assert "may use /dev/nvidia0" in client.ask(f"limit {GPU} 150", proof)["error"]
        assert client.ask(f"limit {GPU} 150", [right]) == {}
    for file in (*wrong, right):
        os.close(file)


def test_an_amd_gpus_limit_is_leased_too(machine, sysfs):
    caps = {"power1_cap": 250 * 10**6, "power1_cap_min": 0, "power1_cap_max": 300 * 10**6}
    card = sysfs.card(0, "amdgpu", power1_average=10**8, **caps)
    cap = sysfs.root / card / "hwmon/hwmon0/power1_cap"
    with_device_files(machine, "dri/renderD128")
    start_daemon(machine, "--group", 0)
    with Client(machine) as client, Path("/dev/zero").open("r+b") as proof:
        assert client.ask("limit 0000:01:00.0 180", [proof.fileno()]) == {}
        assert cap.read_text() == "180000000\n"
    wait_for(lambda: cap.read_text() == "250000000\n")


@needs_program("strace")
def test_an_amd_gpus_clock_is_set_and_put_back_without_a_reset(machine, sysfs):
    ranges = (
        "OD_SCLK:\n0: 500Mhz\n1: 2400Mhz\nOD_VDDGFX_OFFSET:\n-50mV\nOD_RANGE:\nSCLK: 500Mhz 5000Mhz"
    )
    files = {"pp_od_clk_voltage": ranges, "power_dpm_force_performance_level": "auto"}
    sysfs.card(0, "amdgpu", device=files, power1_average=10**8, freq1_input=2 * 10**9)
    with_device_files(machine, "dri/renderD128")
    machine.prefix += [
        "strace",
        "-D",
        "-f",
        "-y",
        "-e",
        "trace=write",
        "-o",
        machine.folder / "calls",
    ]
    start_daemon(machine, "--group", 0, "--clocks", "500-2400")
    with Client(machine) as client, Path("/dev/zero").open("r+b") as proof:
        assert client.ask("clock 0000:01:00.0 1500", [proof.fileno()]) == {}
        assert client.ask("held 0000:01:00.0") == {"megahertz": 1500}
        assert client.ask("release 0000:01:00.0") == {}
    written = re.findall(r'(?:voltage|level)>, "(.*)\\n"', (machine.folder / "calls").read_text())
    assert written == ["manual", "s 1 1500", "c", "s 1 2400", "c", "auto"]


@needs_root
def test_only_root_revokes_a_lease(machine):
    add_gpu(machine)
    start_daemon(machine)
    hold(machine, f"limit {GPU} 150")
    program = become_user(machine, f"--groups={GROUP}")
    assert GPU in machine.call("leases", program=program).stdout
    assert "Use sudo" in machine.call("leases", "--revoke", GPU, program=program, status=1).stderr
    assert setting(machine) == 150


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--watts", "300-100"], 2, "--watts"),
        (["--group", "no such group"], 1, "groupadd"),
        (["--wat", "100-200"], 2, "Write --watts"),
        ([], 1, "another joulemarkd"),
    ],
)
def test_a_daemon_that_cannot_serve_says_why(machine, options, status, message):
    start_daemon(machine)
    arguments = ["--socket", machine.socket, "--group", GROUP, *options]
    assert message in machine.call(*arguments, program=DAEMON, status=status).stderr
    with Client(machine) as client:
        assert "devices" in client.ask("devices")


def test_a_gpu_that_is_lost_at_a_restart_keeps_no_other_from_being_restored(machine):
    add_gpu(machine)
    machine.gpus.append(Gpu())
    daemon = start_daemon(machine, "--gpus", "gpu:0,gpu:1")
    hold(machine, f"limit {GPU} 150")
    daemon.kill()
    daemon.wait()
    machine.gpus[1].handle_error = 15
    start_daemon(machine, "--gpus", "gpu:0,gpu:1")
    assert setting(machine) == 200


def test_a_range_above_the_cards_cap_grants_nothing(machine):
    add_gpu(machine)
    start_daemon(machine, "--watts", "210-260")
    with Client(machine) as client:
        assert "widen --watts" in client.ask(f"hold {GPU}")["remedy"]


def test_the_unit_loads_each_driver_whose_devices_it_allows():
    """systemd looks up `char-NAME` once, when the unit starts."""
    lines = (ROOT / "deploy/joulemarkd.service").read_text().splitlines()

    def words(key):
        return [w for line in lines if line.startswith(key) for w in line[len(key) :].split()]

    (driver,) = [w[5:].rstrip("*") for w in words("DeviceAllow=") if w.startswith("char-")]
    assert f"modprobe@{driver}.service" in set(words("Wants=")) & set(words("After="))
