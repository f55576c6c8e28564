"""One report from the runs of many ranks."""

import json
import shutil
import struct
import time
import zlib

import pytest

from fakes.gpus import Gpu, uuid_of
from harness import near


def start_rank(machine, rank, *command, ranks=4, **variables):
    """Each rank has a GPU of its own."""
    machine.gpus = [Gpu(watts=300, uuid=uuid_of(rank))]
    machine.variables = {
        "SLURM_JOB_ID": "17",
        "SLURM_PROCID": str(rank),
        "SLURM_STEP_NUM_TASKS": str(ranks),
        **variables,
    }
    return machine.start("run", "-o", "out", "--devices", "gpu", *command)


def change_header(log, change):
    data = log.read_bytes()
    (size,) = struct.unpack_from("<I", data, 8)
    header = json.loads(data[17 : 17 + size])
    frame = b"\x01" + json.dumps(header | change(header)).encode()
    prefix = struct.pack("<II", len(frame) - 1, zlib.crc32(frame))
    log.write_bytes(data[:8] + prefix + frame + data[17 + size :])


@pytest.mark.asan
@pytest.mark.parametrize("skew", [3600, -86400 * 400])
@pytest.mark.real_clock
def test_a_host_whose_clock_is_off_changes_neither_energy_nor_time(machine, skew):
    for rank in [start_rank(machine, rank, "sleep", 1, ranks=2) for rank in range(2)]:
        rank.wait()
    before = machine.report("out")
    for log in machine.folder.glob("out/run-*/samples"):
        change_header(
            log,
            lambda header: {
                "host": f"node{header['rank']}",
                "boot": f"boot{header['rank']}",
                "unix_begin_ns": header["unix_begin_ns"] + header["rank"] * skew * 10**9,
            },
        )
    after = machine.report("out")
    assert after["joules"] == pytest.approx(before["joules"])
    assert after["seconds"] == near(before["seconds"], 30)
    assert "clocks-differ" in after.codes
    assert "node1" in after.text


@pytest.mark.real_clock
def test_the_parts_of_a_requeued_job_add_up_without_the_wait_between_them(machine):
    start_rank(machine, 0, "sleep", 0.6, ranks=1).wait()
    time.sleep(0.6)
    start_rank(machine, 0, "sleep", 0.6, ranks=1, SLURM_RESTART_COUNT="1").wait()
    result = machine.report("out")
    assert len(result["runs"]) == 2
    assert result["seconds"] == pytest.approx(sum(run["seconds"] for run in result["runs"]))
    assert result.watts("gpu:0") == near(300, 3)  # Each edge of 0.6 s may be placed 10 ms off.
    assert result["complete"]


@pytest.mark.asan
def test_ranks_that_are_missing_failed_or_were_killed_are_named(machine):
    killed = start_rank(machine, 3, "true", ranks=7)
    ranks = [
        start_rank(machine, 0, "sleep", 0.6, ranks=7),
        start_rank(machine, 2, "sh", "-c", "sleep 0.6; kill -9 $$", ranks=7),
    ]
    assert [rank.wait() for rank in (*ranks, killed)] == [0, 137, 0]
    for log in machine.folder.glob("out/run-*/samples"):
        if b'"rank":3' in log.read_bytes():
            log.write_bytes(log.read_bytes()[:-9])  # It never closed its log.
    result = machine.report("out")
    assert not result["complete"]
    assert "no recording of rank 1, 4-6 of 7" in result.text
    assert "rank 2 on" in result.text
    assert "(exit status 137)" in result.text
    assert "(rank 3) did not finish" in result.text


def test_a_rank_that_only_the_first_attempt_had_is_still_missing(machine):
    ranks = [start_rank(machine, rank, "true", ranks=2) for rank in range(2)]
    ranks.append(start_rank(machine, 0, "true", ranks=2, SLURM_RESTART_COUNT="1"))
    assert [rank.wait() for rank in ranks] == [0, 0, 0]
    assert "no recording of rank 1 of 2 in one launch" in machine.report("out").text


def test_a_second_torchrun_job_without_an_id_cannot_join_the_first(machine):
    machine.variables = {"RANK": "0", "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "none"}
    machine.call("run", "-o", "out", "true")
    assert "never overwritten" in machine.refusal("run", "-o", "out", "true", status=125)
    machine.variables["TORCHELASTIC_RESTART_COUNT"] = "1"
    machine.call("run", "-o", "out", "true")


def test_many_hosts_are_summed_in_text_and_listed_in_json(machine):
    start_rank(machine, 0, "sleep", 0.6, ranks=50).wait()
    (first,) = machine.folder.glob("out/run-*")
    joules = machine.report("out")["joules"]
    for rank in range(1, 50):
        log = shutil.copytree(first, first.with_name(f"run-{rank:016x}")) / "samples"
        place = {"rank": rank, "host": f"node{rank}", "boot": f"boot{rank}"}
        change_header(log, lambda _, place=place: place)
    result = machine.report("out")
    assert len(result.devices) == 50
    assert result["joules"] == pytest.approx(50 * joules)
    assert "50 x gpu:0" in result.text
    assert result["complete"]


def test_a_task_of_a_job_array_asks_no_controller(machine):
    machine.prefix = ["strace", "-f", "-o", "calls", "-e", "trace=execve,connect"]
    array = {"SLURM_ARRAY_JOB_ID": "16", "SLURM_ARRAY_TASK_ID": "1"}
    assert start_rank(machine, 0, "/bin/true", ranks=1, **array).wait() == 0
    calls = (machine.folder / "calls").read_text()
    assert calls.count("execve(") == 2
    assert "AF_INET" not in calls
    assert machine.report("out")["runs"][0]["rank"] == 0


@pytest.mark.real_clock
def test_two_machines_with_one_name_both_count(machine, sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", watts=100)
    for rank in [
        machine.start("run", "-o", "out", "--job", 1, "--devices", "cpu", "sleep", 1)
        for _ in range(2)
    ]:
        rank.wait()
    for boot, log in enumerate(machine.folder.glob("out/run-*/samples")):
        change_header(log, lambda _, boot=boot: {"boot": f"boot{boot}"})
    result = machine.report("out")
    assert len(result.devices) == 2
    assert result["joules"] == near(100 * sum(run["seconds"] for run in result["runs"]), 5)


def test_each_restart_of_torchrun_is_a_launch_of_its_own(machine):
    for rank, restart in ("00", "10", "01"):
        machine.variables = {
            "RANK": rank,
            "WORLD_SIZE": "2",
            "TORCHELASTIC_RUN_ID": "x",
            "TORCHELASTIC_RESTART_COUNT": restart,
        }
        machine.call("run", "-o", "out", "true")
    assert "rank-missing" in machine.report("out").codes


@pytest.mark.parametrize("second", [{}, {"SLURM_STEP_ID": "1"}], ids=["one script", "two steps"])
def test_a_second_experiment_in_one_allocation_is_refused(machine, second):
    for rank in range(2):
        assert start_rank(machine, rank, "true", ranks=2).wait() == 0
    late = start_rank(machine, 3 if second else 0, "true", **second)
    assert late.wait() == 125
    assert "--job" in late.stderr.read()
    assert len(machine.report("out")["runs"]) == 2


def test_a_node_of_torchrun_that_left_no_recording_is_missed(machine):
    for missing in (True, False):
        machine.call("run", "-o", "out", "--job", "j", "true", "torchrun", "--nnodes=2", "train.py")
        result = machine.report("out")
        assert ("1 of torchrun's 2 nodes" in str(result["warnings"])) == missing
        assert result["complete"] != missing
