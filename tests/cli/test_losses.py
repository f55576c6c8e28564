"""Totals survive a failed analysis, and no mark is lost without a word."""

import csv
import io
import json
import re
import signal
import sys

import pytest

from fakes.gpus import Gpu
from harness import Result

MANY = """
    for name in range(2_000_000):
        with jm.region(str(name % 5000)): pass
"""


def kept_recording(machine, result):
    assert not result["complete"]
    assert result.joules("gpu:0") > 0
    assert result["regions"] == []
    (warning,) = (entry for entry in result["warnings"] if entry["code"] == "regions-missing")
    machine.call("run", "true")  # It clears away what other runs have left.
    return machine.report(warning["message"].rpartition(" in ")[2])


@pytest.mark.slow
def test_without_memory_for_the_regions_the_totals_and_the_recording_stay(machine):
    machine.gpus = [Gpu()]
    source = """
    import resource
    size = int(open(f"/proc/{os.getppid()}/statm").read().split()[5]) * 4096
    resource.prlimit(os.getppid(), resource.RLIMIT_DATA, (size + 20_000_000,) * 2)
    """
    result = machine.run_python(source + MANY)
    assert "not enough memory" in result.text
    assert sum(row["count"] for row in kept_recording(machine, result)["regions"]) == 2_000_000


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_totals_are_safe_before_the_analysis_which_can_be_interrupted(machine, number):
    machine.gpus = [Gpu()] * 16
    script = machine.script(MANY + "    sys.exit(7)")
    run = machine.start("run", "-o", "out", "--json", "r.json", sys.executable, script)
    assert re.search(r"\d J in .* Working out the regions", run.stderr.readline())
    run.send_signal(number)
    assert run.wait(30) == (-number if number == signal.SIGKILL else 7)
    result = Result((machine.folder / "r.json").read_text())
    assert result.joules("gpu:0") > 0
    assert "regions-missing" in result.codes


def test_marking_resumes_when_descriptors_are_free_again_and_the_loss_is_counted(machine):
    result = machine.run_python("""
        import resource, threading
        def calls(count):
            for _ in range(count):
                with jm.region("call"): pass
        def starved():
            limits = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
            calls(30)
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
            calls(270)
        calls(100)
        thread = threading.Thread(target=starved)
        thread.start()
        thread.join()
    """)
    assert result.regions["call"]["count"] == 370
    assert "about 30 calls of regions, are missing: Too many open files" in result.text
    assert "no space" not in result.text
    assert not result["complete"]


@pytest.mark.real_clock
def test_removing_the_temporary_folder_loses_nothing(machine):
    machine.gpus = [Gpu(watts=200)]
    result = machine.run_python("""
        import shutil
        with jm.region("all"):
            for call in range(4000):
                with jm.region("call"): pass
                if call == 20:
                    sleep(1)
                    shutil.rmtree(os.path.dirname(os.environ["JOULEMARK_DIR"]), ignore_errors=True)
                    sleep(1)
    """)
    assert result.regions["all/call"]["count"] == 4000
    assert result.regions["all"]["devices"]["gpu:0"] == pytest.approx(400, rel=0.15)
    assert result["complete"]
    assert not list(machine.temporary.iterdir())


@pytest.mark.real_clock
def test_marks_that_go_with_the_folder_before_they_are_noticed_are_not_lost_silently(machine):
    result = machine.run_python("""
        import shutil
        sleep(1)
        with jm.region("call"): pass
        shutil.rmtree(os.path.dirname(os.environ["JOULEMARK_DIR"]), ignore_errors=True)
        sleep(1)
    """)
    assert "call" in result.regions or "was removed during the run" in result.text
    assert result["complete"] == ("call" in result.regions)


def test_a_removal_is_told_of_even_if_the_process_that_marked_has_ended(machine):
    remove = 'rm -r "$(dirname "$JOULEMARK_DIR")"; true'  # It may be put back meanwhile.
    result = machine.run(script=f"joulemark mark begin a; joulemark mark end a; {remove}")
    assert "was removed during the run" in result.text


def test_removing_the_users_folder_is_named_as_the_cause(machine):
    result = machine.run("-o", "out", script="sleep 0.2; joulemark mark begin a; rm -r out")
    assert "was removed during the run" in result.text
    assert not result["complete"]


def test_any_name_is_marked_and_comes_back_as_safe_text(machine):
    source = """
        for name in ["a" + "é" * 600, "\\udcff", "x\\u202ey"]:
            with jm.region(name, work={name: 1}): pass
        with jm.measure("\\udcfe", work={"\\udcfe": 1}): pass
    """
    assert machine.python(source) == []
    result = machine.run_python(source, "-o", "out")
    names = ["a" + "é" * 499, "\\udcff", "x\u202ey", "\\udcfe"]
    assert list(result.regions) == names
    assert "\u202e" not in result.text
    rows = csv.DictReader(io.StringIO(machine.call("report", "out", "--by", "region").stdout))
    assert [row["name"] for row in rows] == names


@pytest.mark.slow
def test_a_json_file_that_would_not_fit_in_memory_is_refused_and_a_long_one_is_read(machine):
    result = machine.run(script="joulemark mark begin a; joulemark mark end a")
    rows = [result["regions"][0] | {"name": str(n), "path": str(n)} for n in range(50_000)]
    long = machine.write("long.json", json.dumps(result | {"regions": rows}))
    wide = machine.write("wide.json", json.dumps(result)[:-1] + ', "x": [' + "{}," * 10**7 + "0]}")
    machine.cap()
    assert "too many values" in machine.refusal("diff", wide, wide)
    machine.call("diff", long, long)


@pytest.mark.slow
def test_what_is_left_of_a_temporary_recording_does_not_pass_for_the_whole(machine):
    source = """
    import shutil, time
    deadline = time.monotonic() + 60
    first = None
    while first is None or (os.path.exists(first) and time.monotonic() < deadline):
        for _ in range(50_000):
            with jm.region("call"): pass
        first = first or next(os.scandir(os.environ["JOULEMARK_DIR"] + "/marks")).path
        sleep(0.1)
    sleep(0.5)
    shutil.copytree(os.environ["JOULEMARK_DIR"], "copy")
    """
    assert machine.run_python(source)["complete"]
    assert "recording-partial" in machine.report("copy").codes
