import sys

import pytest

from fakes.gpus import Gpu
from harness import Result, near


def test_an_unguarded_script_runs_once_and_leaves_nothing(machine):
    assert machine.python("say('ran')\nwith jm.measure('x') as m: pass\nm.joules") == ["ran"]
    assert list(machine.temporary.iterdir()) == []
    assert sorted(path.name for path in machine.folder.iterdir()) == ["script.py"]


def test_importing_loads_no_heavy_module(machine):
    source = (
        "import sys; before = set(sys.modules); import joulemark; print(*set(sys.modules) - before)"
    )
    loaded = machine.call("-c", source, program=sys.executable).stdout.split()
    assert not {"typing", "inspect", "json", "asyncio", "pandas", "threading"} & set(loaded)


def test_it_starts_from_any_thread_and_installs_no_handler(machine):
    before, after, joules = machine.python("""
        import threading
        from pathlib import Path
        def handlers(): return Path("/proc/self/status").read_text().split("SigCgt:")[1].split()[0]
        def work():
            say(handlers())
            with jm.measure("x") as m: sleep(0.05)
            say(handlers()); say(m.joules)
        thread = threading.Thread(target=work); thread.start(); thread.join()
    """)
    assert before == after
    assert joules > 0


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.real_clock
def test_eight_workers_measure_for_themselves_and_for_the_parent(machine, method):
    machine.gpus = [Gpu(watts=300)]
    watts, report = machine.python(f"""
        import multiprocessing
        def work(_):
            with jm.measure("worker", "gpu") as m: sleep(0.3)
            return m.joules / m.seconds
        if __name__ == "__main__":
            with jm.measure("main"), multiprocessing.get_context("{method}").Pool(8) as pool:
                say(pool.map(work, range(8), chunksize=1))
            say(jm.report().to_dict())
    """)
    assert watts == near([300] * 8, 15)
    assert {path: region["count"] for path, region in Result(report).regions.items()} == {
        "main": 1,
        "worker": 8,
    }
    assert list(machine.temporary.iterdir()) == []


@pytest.mark.parametrize("output", [None, "out"])
@pytest.mark.real_clock
def test_a_forked_childs_exit_neither_stops_the_parent_nor_repeats_it(machine, output):
    machine.gpus = [Gpu(watts=300)]
    complaint, report = machine.python(f"""
        meter = jm.Meter("gpu", output={output!r}, window_log="w.csv")
        with meter, meter.measure("parent"):
            if (child := os.fork()) == 0:
                try: meter.power()
                except jm.Error as error: say(str(error))
                sys.exit(0)
            assert os.waitpid(child, 0)[1] == 0
            sleep(1)
        say(meter.report().to_dict())
    """)
    result = Result(report)
    assert "forked" in complaint
    assert (len(result["runs"]), result["complete"], result.regions["parent"]["count"]) == (
        1,
        True,
        1,
    )
    assert result.watts("gpu:0") == near(300, 3)
    assert len((machine.folder / "w.csv").read_text().splitlines()) == 2


def test_children_mark_for_the_meter_only_while_it_runs(machine):
    report, variable = machine.python("""
        import subprocess
        with jm.Meter() as meter:
            for edge in ("begin", "end"):
                subprocess.run(["joulemark", "mark", edge, "x"], env=dict(os.environ), check=True)
        say(meter.report().to_dict()); say(os.environ.get("JOULEMARK_DIR"))
    """)
    assert (list(Result(report).regions), variable) == (["x"], None)


def test_a_meter_that_is_never_stopped_still_finishes_its_recording(machine):
    machine.python(
        "meter = jm.Meter(output='out'); meter.start(); meter.begin('x'); exit(3)", status=3
    )
    assert machine.report("out")["complete"]


def test_edges_wait_only_for_frameworks_that_are_in_use(machine):
    calls = machine.python("""
        from types import SimpleNamespace as N
        state = N(started=False)
        cuda = N(is_initialized=lambda: state.started, device_count=lambda: 3,
                 current_device=lambda: 1, is_current_stream_capturing=lambda: False,
                 synchronize=lambda index: say(f"torch {index}"))
        sys.modules["torch"] = N(cuda=cuda, _C=N(_cuda_hasPrimaryContext=lambda index: index == 1))
        with jm.measure("unused"): pass
        state.started = True
        with jm.measure("off", sync=False), jm.region("never"): pass
        array = N(is_deleted=lambda: False, block_until_ready=lambda: say("jax"))
        sys.modules["jax"] = N(live_arrays=lambda: [array])
        sys.modules["cupy"] = N(cuda=N(driver=N(ctxGetCurrent=lambda: 7),
                                       runtime=N(deviceSynchronize=lambda: say("cupy")),
                                       get_current_stream=lambda: N(is_capturing=lambda: False)))
        sys.modules["torch.xpu"] = N(is_initialized=lambda: True, synchronize=lambda: say("xpu"))
        with jm.measure("on"): say("work")
    """)
    edge = ["torch 1", "xpu", "jax", "cupy"]
    assert calls == [*edge, "work", *edge]


def test_a_daemon_thread_that_is_reporting_does_not_abort_the_exit(machine):
    assert machine.python("""
        import threading
        with jm.Meter() as meter, meter.measure("x"): sleep(0.1)
        def log():
            while True: meter.report()
        threading.Thread(target=log, daemon=True).start()
        sleep(0.2); say("done")
    """) == ["done"]


def test_a_child_can_use_a_name_that_a_thread_was_importing_at_the_fork(machine):
    source = """
        import signal, threading
        threading.Thread(target=lambda: jm.steps).start()
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(sum(jm.steps([1, 2])))
        say(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert machine.python(source) == [3]


def test_a_report_just_after_the_temporary_folder_is_removed_has_its_regions(machine):
    machine.gpus = [Gpu(watts=200)]
    (report,) = machine.python("""
        import shutil
        with jm.Meter("gpu") as meter:
            with jm.region("work"): sleep(1)
            sleep(2)
            shutil.rmtree(os.environ["JOULEMARK_DIR"], ignore_errors=True)
            say(meter.report().to_dict())
    """)
    (region,) = report["regions"]
    assert region["joules"] == pytest.approx(200 * region["seconds"], rel=0.05)
    assert "folder-removed" in [warning["code"] for warning in report["warnings"]]
