import sys

import pytest

from fakes.gpus import Gpu
from harness import ROOT, Result, near


def regions_of(machine, source):
    *said, report = machine.python(source + "\n        say(jm.report().to_dict())")
    return said, Result(report).regions


def test_a_decorated_function_keeps_its_value_its_name_and_its_errors(machine):
    said, regions = regions_of(
        machine,
        """
        @jm.measure
        def double(x): "Doubles."; return 2 * x
        @jm.measure("named", work={"items": 4})
        def fail(): raise KeyError
        class Model:
            @jm.measure()
            def step(self): return double(2)
        try: fail()
        except KeyError: say([double(1), Model().step(), double.__name__, double.__doc__])""",
    )
    assert said == [[2, 4, "double", "Doubles."]]
    assert list(regions) == ["named", "double", "step", "step/double"]
    assert regions["named"]["work"] == {"items": 4}


def test_concurrent_coroutines_do_not_nest_in_each_other(machine):
    said, regions = regions_of(
        machine,
        """
        import asyncio, inspect
        @jm.measure("request")
        async def request(n):
            with jm.region("backend"): await asyncio.sleep(0.3 - n / 100)
            return n
        async def main(): return await asyncio.gather(*map(request, range(20)))
        with jm.measure("serve"):
            say([inspect.iscoroutinefunction(request), sum(asyncio.run(main()))])""",
    )
    assert said == [[True, 190]]
    assert {path: r["count"] for path, r in regions.items()} == {
        "serve": 1,
        "serve/request": 20,
        "serve/request/backend": 20,
    }
    assert regions["serve/request"]["seconds"] >= 0.29


def test_a_generator_counts_once_and_only_while_it_runs(machine):
    said, regions = regions_of(
        machine,
        """
        import asyncio
        @jm.measure("plain")
        def plain():
            sleep(0.1)
            try: yield (yield 1)
            except KeyError: sleep(0.1); yield "caught"
            return "done"
        @jm.measure("async")
        async def later():
            try:
                while True: await asyncio.sleep(0.1); yield 1
            finally: say("closed")
        async def main():
            items = later()
            await anext(items); await asyncio.sleep(0.6); await anext(items); await items.aclose()
        items = plain()
        say([next(items), items.send(2), sleep(0.6), items.throw(KeyError())])
        try: next(items)
        except StopIteration as stop: say(stop.value)
        asyncio.run(main())""",
    )
    assert said == [[1, 2, None, "caught"], "done", "closed"]
    for region in regions.values():
        assert region["count"] == 1
        assert 0.19 < region["seconds"] < 0.7


@pytest.mark.real_clock
def test_steps_keep_waiting_apart_and_give_joules_per_unit(machine):
    machine.gpus = [Gpu(watts=300)]
    result = machine.run_python(
        """
        class Loader:
            def __len__(self): return 5
            def __iter__(self):
                for n in range(5): sleep(0.02); yield [0] * n
        batches = jm.steps(Loader(), work=lambda batch: {"samples": len(batch)})
        for epoch in range(2):
            assert len(batches) == 5
            for batch in batches:
                with jm.region("forward") as forward: sleep(0.1); forward.add_work(tokens=8)
        for _ in jm.steps(iter(range(9)), "broken off"): break
    """,
        "--devices",
        "gpu",
    )
    counts = {path: region["count"] for path, region in result.regions.items()}
    assert counts == {"wait": 11, "step": 10, "step/forward": 10, "broken off": 1}
    assert 0.2 < result.regions["wait"]["seconds"] < 1 < result.regions["step"]["seconds"]
    step = result.regions["step"]
    assert step["joules_per_call"] == near(30 * step["seconds"], 5)
    assert (step["work"], result.regions["step/forward"]["work"]) == (
        {"samples": 20},
        {"tokens": 80},
    )
    assert "region-open" not in result.codes


@pytest.mark.real_clock
def test_a_report_gives_tables_and_a_timeline_after_its_meter_is_gone(machine):
    machine.gpus = [Gpu(watts=300)]
    regions, devices, joules, timeline, text = machine.python("""
        with jm.Meter("gpu") as meter, meter.measure("x", work={"n": 2}): sleep(0.6)
        report = meter.report()
        del meter
        say(report.to_pandas().to_dict("records")); say(list(report.to_pandas("device")["id"]))
        samples = report.to_pandas("sample")
        say([(samples.watts * samples.seconds).sum(), report.to_dict()["joules"]])
        say(report.timeline()); say(str(report))
    """)
    assert regions[0]["joules.gpu:0"] == pytest.approx(2 * regions[0]["joules_per_unit.n"])
    assert devices == ["gpu:0"]
    assert joules[0] == pytest.approx(joules[1])
    assert timeline["gpu:0"][2] == [pytest.approx(0.15, abs=0.1), near(300, 30)]
    assert "(unmarked)" in text


def test_the_cell_magic_prints_a_summary_even_for_a_failed_cell(machine):
    source = r"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_line_magic("load_ext", "joulemark")
        assert not shell.run_cell("%%energy\nraise KeyError").success
        assert shell.run_cell("%%energy --to report --unit Wh fit\nx = 20\nx + 1").result == 21
        assert shell.user_ns["report"].to_dict()["regions"][0]["name"] == "fit"
    """
    machine.variables["IPYTHONDIR"] = str(machine.folder / "ipython")
    out = machine.call(machine.script(source), program=sys.executable).stdout
    assert out.count("\n  (unmarked)") == 2
    assert " Wh" in out


@pytest.mark.slow
def test_the_example_runs(machine):
    result = machine.run(script=f"{sys.executable} {ROOT / 'examples/regions.py'}")
    assert result.regions["train/step"]["joules_per_unit"]["samples"] > 0
    assert "±" not in result.text, "it is all an estimate"


def test_work_and_windows_stay_with_their_owner_across_tasks_and_threads(machine):
    said, regions = regions_of(
        machine,
        """
        import asyncio
        shared = jm.measure("shared")
        async def use(delay, seconds):
            await asyncio.sleep(delay)
            with shared as window: await asyncio.sleep(seconds)
            return window.seconds
        async def add(region): region.add_work(tokens=9)
        async def main():
            say(await asyncio.gather(use(0, 0.3), use(0.1, 0.8)))
            with jm.region("batch") as region:
                await asyncio.gather(add(region), asyncio.to_thread(region.add_work, tokens=1))
        asyncio.run(main())""",
    )
    assert 0.3 <= said[0][0] < 0.8 <= said[0][1]
    assert regions["batch"]["work"] == {"tokens": 10}


def test_cancel_drops_its_own_window_of_two_with_one_name(machine):
    ((seconds, report),) = machine.python("""
        with jm.Meter() as meter:
            meter.begin("a"); sleep(0.2)
            with meter.measure("a") as kept: meter.cancel("a")
        say([kept.seconds, meter.report().to_dict()])
    """)
    assert Result(report).regions["a"]["seconds"] == pytest.approx(seconds)
