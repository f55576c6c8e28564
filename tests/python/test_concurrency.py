"""Windows and regions that are open at once, in a service that runs for long."""

import json

import pytest

from fakes.gpus import Gpu, square_wave
from harness import Result, near

pytestmark = pytest.mark.real_clock


@pytest.mark.parametrize("seed", range(3))
def test_windows_of_one_name_add_up_to_their_region_for_any_threads_and_tasks(machine, seed):
    machine.gpus = [square_wave()]
    source = """
        import asyncio, random, threading
        chance, windows = random.Random(SEED), []
        async def request(wait, length):
            await asyncio.sleep(wait)
            with jm.measure("request", devices="gpu") as window:
                await asyncio.sleep(length)
            windows.append(await window)
        async def serve(plans):
            await asyncio.gather(*(request(*plan) for plan in plans))
        plans = [[(chance.uniform(0.3, 2), chance.random()) for _ in range(n)] for n in (1, 3, 8)]
        threads = [threading.Thread(target=asyncio.run, args=[serve(each)]) for each in plans]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        (region,) = jm.report().to_dict()["regions"]
        say([sum(w.joules for w in windows), sum(w.whole_joules for w in windows), region])
    """
    ((shared, whole, region),) = machine.python(source.replace("SEED", str(seed)))
    assert shared == near(region["joules"], 4)
    assert whole > 1.5 * shared
    assert list(region["devices"]) == ["gpu:0"]


def test_a_window_within_its_namesake_takes_nothing_from_it(machine):
    machine.gpus = [Gpu(watts=200)]
    (shares,) = machine.python("""
        with jm.measure() as outer, jm.measure() as inner:
            sleep(0.3)
        say([window.joules / window.whole_joules for window in (outer, inner)])
    """)
    assert shares == pytest.approx([1, 1])


def test_generators_that_take_turns_on_one_thread_share_too(machine):
    machine.gpus = [Gpu(watts=200)]
    ((shared, rows),) = machine.python("""
        windows = []
        def request(turns):
            with jm.measure("request", devices="gpu") as window:
                yield from range(turns)
            windows.append(window)
        with jm.measure("serve", devices="gpu"):
            active = [request(turns) for turns in (9, 3, 7, 10, 5, 2)]
            while active := [each for each in active if next(each, None) is not None]:
                sleep(0.1)
        rows = {row["path"]: row["joules"] for row in jm.report().to_dict()["regions"]}
        say([sum(window.joules for window in windows), rows])
    """)
    assert list(rows) == ["serve", "serve/request"]
    assert shared == near(rows["serve/request"], 3)


def test_awaiting_a_window_lets_other_tasks_run(machine):
    machine.gpus = [Gpu(watts=200)]
    ((turns, same),) = machine.python("""
        import asyncio
        async def read():
            for _ in range(3):
                with jm.measure() as window: pass
                same = await window is window
            return same
        async def main():
            task, turns = asyncio.create_task(read()), 0
            while not task.done():
                turns += 1
                await asyncio.sleep(0.001)
            say([turns, task.result()])
        asyncio.run(main())
    """)
    assert turns > 30
    assert same


def test_concurrent_children_do_not_seem_to_exceed_their_parent(machine):
    machine.gpus = [Gpu(watts=200)]
    source = """
        import asyncio
        async def child(name):
            with jm.region(name):
                await asyncio.sleep(1)
        async def main():
            await asyncio.gather(*map(child, "abcd"))
        with jm.region("serve"):
            asyncio.run(main())
    """
    result = machine.run_python(source, "--devices", "gpu")
    rows = [result.text.split(f" {name} 1 ")[1].split() for name in ("serve", *"abcd")]
    parent, *children = (float(row[2]) for row in rows)
    assert children == near([50] * 4, 10)
    assert sum(children) <= parent + 0.1
    assert result.regions["serve/a"]["joules"] == near(200, 10)


def test_thousands_of_names_that_are_open_at_once_all_get_their_rows(machine):
    machine.gpus = [Gpu(watts=200)]
    source = """
        import asyncio
        async def task(number):
            for turn in range(12):
                with jm.region(f"{number}-{turn}"):
                    await asyncio.sleep(0.05)
        async def main():
            await asyncio.gather(*map(task, range(1000)))
        sleep(0.3)
        asyncio.run(main())
        sleep(0.3)
    """
    result = machine.run_python(source, "--devices", "gpu")
    assert len(result.regions) == 12_000
    assert result["complete"]
    joules, seconds = (sum(row[key] for row in result["regions"]) for key in ("joules", "seconds"))
    assert joules / seconds == near(200, 5)


def test_a_broken_driver_leaves_windows_and_regions_unresolved(machine, sysfs):
    sysfs.rapl("intel-rapl:0", "package-0", watts=800)
    machine.gpus = [Gpu(init_error=18)]
    (whole, cpu, rows) = machine.python("""
        with jm.measure("whole") as whole, jm.measure("cpu", devices="cpu") as cpu:
            sleep(1)
        for window in whole, cpu:
            say([window.resolved, [warning["code"] for warning in window.warnings]])
        say([row["resolved"] for row in jm.report().to_dict()["regions"]])
    """)
    assert [whole[0], cpu[0]] == rows == [False, True]
    assert "gpu-unavailable" in whole[1]


def test_a_figure_that_is_mostly_an_estimate_is_not_resolved(machine):
    (window, row) = machine.python("""
        with jm.measure() as window:
            sleep(1)
        say([window.resolved, [warning["code"] for warning in window.warnings]])
        say(jm.report().to_dict()["regions"][0]["resolved"])
    """)
    assert window[0] is row is False
    assert "region-estimated" in window[1]


def test_a_thread_for_each_request_takes_little_disk(machine):
    ((size, count),) = machine.python("""
        import pathlib, threading
        def request():
            with jm.region("request"): pass
        with jm.Meter() as meter:
            for _ in range(5000):
                thread = threading.Thread(target=request)
                thread.start()
                thread.join()
            files = pathlib.Path(os.environ["JOULEMARK_DIR"], "marks").iterdir()
            size = sum(file.stat().st_size for file in files)
        say([size, meter.report().to_dict()["regions"][0]["count"]])
    """)
    assert count == 5000
    assert size / count < 100


FOLDING = """
    import pathlib, threading
    def disk():
        files = pathlib.Path(os.environ["TMPDIR"]).rglob("*")
        return sum(os.path.getsize(file) for file in files if file.is_file())
    def burst(calls):
        for _ in range(calls):
            with jm.region("call", work={"items": 2}): pass
    def background():
        for _ in jm.steps(range(20), "tick"):
            sleep(0.1)
    meter = jm.Meter(devices="gpu")
    meter._core.keep_up_to(500_000)
"""


def test_folding_the_old_into_totals_changes_no_figure_and_frees_the_disk(machine):
    machine.gpus = [square_wave()]
    source = """
    with meter, jm.region("all") as everything:
        thread = threading.Thread(target=background)
        thread.start()
        for turn in range(20):
            everything.add_work(turns=1)
            with jm.region("burst"):
                burst(20_000)
            with jm.region("pause"):
                sleep(0.25)
            if turn == 9:
                early = meter.report()
        thread.join()
    spent = [sum(watts * (later[0] - time) for (time, watts), later in zip(line, line[1:]))
             for line in (report.timeline()["gpu:0"] for report in (early, meter.report()))]
    with open("inner.json", "w") as file:
        json.dump([meter.report().to_dict(), disk(), spent, early.joules], file)
    """
    whole = machine.run_python(FOLDING + source, "-o", "out", "--devices", "gpu")
    inner, disk, spent, early = json.loads((machine.folder / "inner.json").read_text())
    folded = Result(json.dumps(inner))
    assert disk < 8e6  # Of 26 MB.
    assert spent == near([early, folded["joules"]], 8)
    assert folded["complete"]
    assert set(folded.regions) == set(whole.regions)
    for path, row in whole.regions.items():
        assert folded.regions[path]["count"] == row["count"]
        assert folded.regions[path]["work"] == row["work"]
        assert folded.regions[path]["seconds"] == pytest.approx(row["seconds"], rel=1e-3, abs=1e-3)
        if row["seconds"] > 1.5:
            assert folded.regions[path]["joules"] == near(row["joules"], 6)


def test_reports_while_files_are_folded_count_each_call_once(machine):
    machine.gpus = [Gpu(watts=200)]
    source = """
    import subprocess, sys
    worker = '''if True:
        import os, joulemark as jm
        for _ in range(600):
            if not os.fork():
                for _ in range(200):
                    with jm.region("call"): pass
                os._exit(0)
            os.wait()
    '''
    with meter:
        marks = pathlib.Path(os.environ["JOULEMARK_DIR"], "marks")
        child = subprocess.Popen([sys.executable, "-c", worker])
        while child.poll() is None:
            some = list(marks.iterdir())[:3]
            while some and all(map(os.path.exists, some)) and child.poll() is None:
                sleep(0.0001)
            meter.report()  # Just as the files begin to go.
    say(meter.report().to_dict())
    """
    (report,) = machine.python(FOLDING + source)
    assert {row["path"]: row["count"] for row in report["regions"]} == {"call": 120_000}
    assert report["complete"]


def test_many_short_runs_of_one_meter_are_folded_too(machine):
    machine.gpus = [Gpu(watts=200)]
    source = """
    for _ in range(12):
        with meter:
            burst(6000)
    report = meter.report()
    say([disk(), report.to_dict()["regions"][0]["count"], len(report.timeline()["gpu:0"])])
    """
    ((disk, count, stretches),) = machine.python(FOLDING + source)
    assert disk < 2e6
    assert count == 72_000
    assert stretches >= 12
