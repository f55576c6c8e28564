import json
import os
import resource
import signal
import struct
import subprocess
import time
import zlib

import pytest

from fakes.gpus import Gpu
from harness import EXECUTABLE, ROOT, Result, near, wait_for


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def kill_recorder_after(machine, seconds, *options):
    """Returns how long the command had been running."""
    began = machine.folder / "id"
    process = machine.start("run", *options, "sh", "-c", "echo $$ > id; exec sleep 60")
    wait_for(lambda: began.exists() and began.read_text())
    start = time.monotonic()
    time.sleep(seconds)
    process.kill()
    lasted = time.monotonic() - start
    process.wait()
    os.kill(int(began.read_text()), signal.SIGKILL)
    return lasted


@pytest.mark.asan
@pytest.mark.tsan
def test_a_recording_reports_just_what_the_run_did(machine, sysfs):
    machine.gpus = [Gpu(noise=2)]
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    assert machine.run("-o", "a/b", "--label", "k=v") == machine.report("a/b")


@pytest.mark.real_clock
def test_killing_the_recorder_loses_at_most_the_last_second(machine):
    machine.gpus = [Gpu(watts=300)]
    lasted = kill_recorder_after(machine, 3.4, "-o", "out")
    result = machine.report("out")
    assert result["seconds"] > lasted - 1
    assert result.watts("gpu:0") == near(300, 2)
    assert not result["complete"]
    assert "incomplete" in result.codes
    assert "gap" not in result.codes


def test_temporary_data_is_private_and_goes_at_exit_or_with_the_next_run(machine):
    kill_recorder_after(machine, 0.1)
    (left,) = machine.temporary.iterdir()
    assert left.stat().st_mode & 0o077 == 0
    machine.call("run", "true")
    assert list(machine.temporary.iterdir()) == []


def test_runs_coexist_and_leave_each_others_data_alone(machine):
    first = machine.start("run", "--json", "first.json", "cat", stdin=subprocess.PIPE)
    wait_for(lambda: list(machine.temporary.rglob("samples")))
    others = [machine.start("run", "--json", "-", "true") for _ in range(16)]
    for process in others:
        assert "recording-failed" not in Result(process.communicate()[0]).codes
    assert len(list(machine.temporary.rglob("samples"))) == 1
    first.communicate("")
    assert Result((machine.folder / "first.json").read_text())["complete"]


@pytest.mark.parametrize("options", [[], ["--job", "other"]])
def test_an_existing_recording_is_never_overwritten(machine, options):
    machine.call("run", "-o", "out", "--job", "mine", "true")
    before = contents(machine.folder / "out")
    done = machine.call("run", "-o", "out", *options, "touch", "ran", status=125)
    assert "never overwritten" in done.stderr
    assert contents(machine.folder / "out") == before
    assert not (machine.folder / "ran").exists()


def test_a_folder_of_other_files_is_refused_and_an_empty_one_is_used(machine):
    (machine.folder / "empty").mkdir()
    machine.call("run", "-o", "empty", "--json", "empty/result.json", "true")
    assert machine.report("empty")["complete"]
    assert "other files" in machine.call("run", "-o", ".", "true", status=125).stderr


def test_of_runs_that_race_for_a_folder_one_wins(machine):
    racers = [machine.start("run", "-o", "out", "true") for _ in range(12)]
    assert sorted(process.wait() for process in racers) == [0] + [125] * 11


@pytest.mark.real_clock
def test_64_ranks_leave_64_intact_runs_and_count_the_gpu_once(machine):
    machine.gpus = [Gpu(watts=300)]
    ranks = []
    for rank in range(64):
        machine.variables = {"SLURM_JOB_ID": "42", "SLURM_PROCID": str(rank)}
        ranks.append(
            machine.start(
                "run", "-o", "out", "--label", f"n={rank}", "--label", "job=x", "sleep", "2"
            )
        )
    assert [process.wait() for process in ranks] == [0] * 64
    result = machine.report("out")
    assert sorted(run["rank"] for run in result["runs"] if run["finished"]) == list(range(64))
    assert result.watts("gpu:0") == near(300, 10)
    assert result["labels"] == {"job": "x"}


@pytest.mark.parametrize("limit", [0, 100, 4000])
@pytest.mark.real_clock
def test_a_file_size_limit_warns_and_leaves_the_totals_right(machine, limit):
    machine.gpus = [Gpu(watts=300), Gpu()]
    done = machine.call(
        *["run", "-o", "out", "--interval", "2ms", "--json", "-", "sh", "-c", "sleep 1.2; exit 5"],
        status=5,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    result = Result(done.stdout)
    assert "recording-failed" in result.codes
    assert result.watts("gpu:0") == near(300, 3)


@pytest.mark.slow
def test_a_disk_that_fills_warns_and_keeps_what_was_written(machine):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode != 0:
        pytest.skip("mounting a small disk needs namespaces")
    # Readings that always change outgrow the page that the log already owns on the full disk.
    machine.gpus = [Gpu(watts=300, period=0.001, noise=20) for _ in range(4)]
    command = "sleep 1.1; cat /dev/zero > disk/filler; sleep 2; echo done; exit 5"
    script = f"""mkdir disk; mount -t tmpfs -o size=256k none disk
        {EXECUTABLE} run -o disk/out --interval 1ms -- sh -c '{command}'; echo $?
        cp -r disk/out kept; {EXECUTABLE} run -o disk/late -- echo late"""
    done = machine.call("-rm", "sh", "-c", script, program="unshare")
    assert done.stdout.split() == ["done", "5", "late"]
    assert "recording stops early" in done.stderr
    assert "Nothing was recorded" in done.stderr
    kept = machine.report("kept")
    assert kept["seconds"] > 0.4
    assert not kept["complete"]


def test_an_unusable_temporary_folder_does_not_stop_the_command(machine):
    machine.variables["TMPDIR"] = "/no/such/folder"
    assert "Set TMPDIR" in machine.run(script="exit 3", status=3).text


@pytest.mark.parametrize("manifest", ["", '{"format": "joulem'])
def test_a_damaged_manifest_does_not_lose_the_run(machine, manifest):
    joules = machine.run("-o", "out")["joules"]
    (machine.folder / "out/manifest.json").write_text(manifest)
    result = machine.report("out")
    assert result["joules"] == joules
    assert "recording-damaged" in result.codes


def test_a_newer_format_is_refused_with_the_remedy(machine):
    machine.call("run", "-o", "out", "true")
    (machine.folder / "out/manifest.json").write_text('{"format":"joulemark","version":3,"job":""}')
    assert "Upgrade" in machine.call("report", "out", status=1).stderr


def test_a_live_recording_can_be_reported(machine):
    process = machine.start("run", "-o", "out", "cat", stdin=subprocess.PIPE)
    wait_for(
        lambda: list(machine.folder.glob("out/*/samples")) and machine.report("out")["seconds"] > 0
    )
    assert not machine.report("out")["complete"]
    process.communicate("")


def test_the_log_is_laid_out_as_the_specification_says(machine):
    machine.call("run", "-o", "out", "true")
    (log,) = machine.folder.glob("out/run-*/samples")
    data, frames = log.read_bytes(), []
    assert data[:8] == b"JOULEMK\x02"
    offset = 8
    while offset < len(data):
        size, checksum = struct.unpack_from("<II", data, offset)
        frames.append(data[offset + 8 : offset + 9 + size])
        assert zlib.crc32(frames[-1]) == checksum
        offset += 9 + size
    assert (frames[0][0], frames[-1]) == (1, b"\x05")
    assert json.loads(frames[0][1:])["command"] == ["true"]


@pytest.mark.parametrize("version", ["v1", "v2", "v2-marks"])
def test_a_golden_recording_opens_whole(machine, version):
    expected = json.loads((ROOT / f"tests/golden/{version}.json").read_text())
    result = machine.report(ROOT / "tests/golden" / version)
    assert result["complete"] == (version != "v2-marks")
    if version == "v2-marks":
        assert "left-running" in result.codes
        assert result.regions["step/forward"]["joules"] == pytest.approx(240, rel=0.05)
    assert result["labels"] == expected["labels"]
    assert {path: [r["count"], r["work"]] for path, r in result.regions.items()} == expected[
        "regions"
    ]
    assert {name: result.joules(name) for name in result.devices} == pytest.approx(
        expected["devices"], rel=0.01
    )


def test_json_never_replaces_a_part_of_a_recording(machine):
    machine.call("run", "-o", "out", "true")
    for target in [*machine.folder.glob("out/*/samples"), "out/manifest.json"]:
        assert "would replace" in machine.call("run", "--json", target, "true", status=125).stderr


def test_a_failed_launch_of_one_job_leaves_the_folder_free_for_the_next(machine):
    machine.call("run", "-o", "out", "--job", "4", "nope", status=127)
    machine.call("run", "-o", "out", "--job", "5", "true")
