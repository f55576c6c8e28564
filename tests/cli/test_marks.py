import csv
import io
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fakes.gpus import Gpu
from harness import EXECUTABLE, ROOT, Result, near


def counts(result):
    return {path: region["count"] for path, region in result.regions.items()}


@pytest.mark.asan
@pytest.mark.real_clock
def test_a_shell_script_gets_a_tree_with_the_unmarked_rest(machine):
    machine.gpus = [Gpu(watts=300)]
    script = """joulemark mark begin build
        for i in 1 2 3; do
          joulemark mark begin 'one file' --work lines=50; sleep 0.2
          joulemark mark end 'one file' --work bytes=7 --work lines=50
        done
        (joulemark mark end build; true); sleep 0.3"""
    result = machine.run("-o", "out", "--devices", "gpu", script=script)
    assert counts(result) == {"build": 1, "build/one file": 3}
    inner = result.regions["build/one file"]
    assert inner["joules"] == near(300 * inner["seconds"], 3)
    assert inner["work"] == {"lines": 300, "bytes": 21}
    assert inner["joules_per_unit"]["lines"] == pytest.approx(inner["joules"] / 300)
    assert result["unmarked_joules"] > 85
    assert "region count time energy error per call build 1" in result.text
    assert "J/lines" in result.text
    assert "(unmarked)" in result.text
    assert machine.report("out") == result
    rows = list(csv.DictReader(io.StringIO(machine.call("report", "out", "--by", "region").stdout)))
    assert [float(row["joules.gpu:0"]) for row in rows] == near(
        [r["joules"] for r in result["regions"]]
    )


def test_marking_does_nothing_when_nothing_records(machine):
    assert machine.call("mark", "begin", "x").stderr == ""
    machine.variables["JOULEMARK_DIR"] = "/no/such/run"
    machine.call("mark", "end", "x")
    assert machine.python("with jm.region('x', work={'n': 1}): say(list(jm.steps([1])))") == [[1]]
    assert list(machine.temporary.iterdir()) == []
    for words in (["start", "x"], ["begin"], ["begin", "x", "--work", "many"]):
        machine.call("mark", *words, status=2)


def test_a_c_program_links_the_installed_library(machine):
    prefix = Path(sys.prefix)
    if not (prefix / "lib/libjoulemark_mark.so").exists():
        pytest.skip("the wheel is not installed")
    flags = [
        f"-I{prefix}/include",
        f"-L{prefix}/lib",
        f"-Wl,-rpath,{prefix}/lib",
        "-ljoulemark_mark",
    ]
    subprocess.run(
        ["cc", ROOT / "examples/marks.c", "-o", machine.folder / "a", *flags], check=True
    )
    result = machine.run(script="./a")
    assert counts(result) == {"primes": 1, "primes/block": 20}
    assert result.regions["primes/block"]["work"]["numbers"] > 0


def test_threads_and_overlaps_keep_their_own_paths(machine):
    result = machine.run_python("""
        import threading
        def work():
            for _ in range(1000):
                with jm.region("outer"), jm.region("inner"): pass
        threads = [threading.Thread(target=work) for _ in range(8)]
        with jm.region("main"):
            for thread in threads: thread.start()
            for thread in threads: thread.join()
        a, b = jm.region("a"), jm.region("b")
        a.__enter__(); b.__enter__(); a.__exit__(); b.__exit__()
    """)
    assert counts(result) == {"main": 1, "outer": 8000, "outer/inner": 8000, "a": 1, "b": 1}


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_eight_workers_each_count_once(machine, method):
    result = machine.run_python(f"""
        import multiprocessing
        def work():
            with jm.region("worker"): sleep(0.01)
        if __name__ == "__main__":
            with jm.region("main"):
                context = multiprocessing.get_context("{method}")
                workers = [context.Process(target=work) for _ in range(8)]
                for worker in workers: worker.start()
                for worker in workers: worker.join()
    """)
    assert counts(result) == {"main": 1, "worker": 8}
    assert "region-open" not in result.codes


def test_a_forked_child_does_not_end_its_parents_region(machine):
    result = machine.run_python("""
        with jm.region("parent"):
            if child := os.fork():
                os.waitpid(child, 0)
                sleep(0.3)
    """)
    assert result.regions["parent"]["seconds"] > 0.3
    assert "mark-unmatched" not in result.codes


@pytest.mark.real_clock
def test_marks_survive_sigkill(machine):
    source = """
        for _ in range(5000):
            with jm.region("done"): pass
        with jm.region("cut"):
            sleep(0.2)
            os.kill(os.getpid(), 9)
    """
    result = machine.run_python(source, status=137)
    assert counts(result) == {"done": 5000, "cut": 1}
    assert result.regions["cut"]["seconds"] > 0.2
    assert not result.regions["cut"]["resolved"]
    assert "region-open" in result.codes
    machine.python(
        "\n        meter = jm.Meter(output='out'); meter.start(); sleep(0.05)" + source, status=-9
    )
    assert counts(machine.report("out")) == {"done": 5000, "cut": 1}


def test_nested_recorders_all_get_the_marks_and_a_shared_folder_counts_them_once(machine):
    marks = "joulemark mark begin x; joulemark mark end x; true"
    inner = f"joulemark run -o out --job 1 --json inner.json sh -c '{marks}'"
    assert counts(machine.run("-o", "out", "--job", "1", script=inner)) == {"x": 1}
    assert counts(Result((machine.folder / "inner.json").read_text())) == {"x": 1}
    assert counts(machine.report("out")) == {"x": 1}


MANY_MARKS = """
    with jm.region("all"):
        for _ in range(100_000):
            with jm.region("step"): pass
    say("done")
"""


def test_a_file_size_limit_loses_marks_aloud_and_spares_the_program(machine):
    script = machine.script(
        "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\nif True:" + MANY_MARKS
    )
    done = machine.call(
        *["run", "--json", "result.json", sys.executable, script],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    result = Result((machine.folder / "result.json").read_text())
    assert "done" in done.stdout
    assert 0 < result.regions["step"]["count"] < 100_000
    assert "marks-lost" in result.codes
    assert not result["complete"]


@pytest.mark.parametrize(("disk", "whole"), [("tmpfs -o size=256k", False), ("ramfs", True)])
def test_a_full_disk_spares_the_program_and_an_unusual_one_gets_a_copy(machine, disk, whole):
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "-rm", "true"], check=False).returncode
    ):
        pytest.skip("mounting a disk needs namespaces")
    program = machine.script(MANY_MARKS + "    say(os.environ['JOULEMARK_DIR'])")
    script = f"""mkdir disk; mount -t {disk} none disk
        {EXECUTABLE} run -o disk/out {sys.executable} {program} && cp -r disk/out kept"""
    done = machine.call("-rm", "sh", "-c", script, program="unshare")
    assert ("/disk/" not in done.stdout) == whole
    assert ("no space for some marks" not in done.stderr) == whole
    if whole:
        assert counts(machine.report("kept")) == {"all": 1, "all/step": 100_000}


def test_names_stay_text(machine):
    names = ["=1+1", 'a,"b"\nc', "\x1b[2J", "é/ü"]
    result = machine.run_python(f"for name in {names!r}:\n with jm.region(name): pass", "-o", "out")
    assert [region["name"] for region in result["regions"]] == names
    assert "\x1b" not in result.text
    rows = csv.DictReader(io.StringIO(machine.call("report", "out", "--by", "region").stdout))
    assert [row["name"] for row in rows] == ["'=1+1", *names[1:]]
