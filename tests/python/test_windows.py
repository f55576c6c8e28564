import statistics

import pytest

from fakes.gpus import Gpu, square_wave
from harness import Result, near


@pytest.mark.parametrize(("length", "count", "limit"), [(0.01, 2000, 0.15), (0.2, 400, 0.035)])
@pytest.mark.real_clock
@pytest.mark.usefixtures("favored")
def test_windows_at_random_times_on_a_square_wave(machine, length, count, limit):
    machine.gpus = [gpu := square_wave()]
    (windows,) = machine.python(f"""
        import random
        from concurrent.futures import ThreadPoolExecutor
        from fakes.gpus import boot_time
        random.seed(1)
        def one(pause):
            sleep(pause)
            with jm.measure("window", "gpu") as window:
                start = boot_time()
                sleep({length})
            return start, window.seconds, window.whole_joules
        with ThreadPoolExecutor(20) as pool:
            say(list(pool.map(one, [random.uniform(0, 0.1) for _ in range({count})])))
    """)
    assert all(joules > 0 for _, _, joules in windows)
    errors = [
        abs(joules / gpu.wave_joules(start, start + seconds) - 1)
        for start, seconds, joules in windows
    ]
    print(f"mean error {statistics.mean(errors):.1%}")
    assert statistics.mean(errors) <= limit


@pytest.mark.parametrize("length", [0.001, 0.01, 0.2])
@pytest.mark.real_clock
def test_back_to_back_windows_sum_to_the_total(machine, length):
    machine.gpus = [square_wave()]
    ((parts, slivers, whole),) = machine.python(f"""
        from time import monotonic
        with jm.Meter("gpu") as meter:
            windows, end = [], monotonic() + 4
            with meter.measure("whole") as whole:
                while monotonic() < end:
                    meter.begin("part"); sleep({length}); windows.append(meter.end("part"))
            slivers = 1 - sum(w.seconds for w in windows) / whole.seconds
            say([[w.joules for w in windows], slivers, whole.joules])
    """)
    assert min(parts) > 0
    assert sum(parts) == near(whole * (1 - slivers), 0.5)


@pytest.mark.real_clock
def test_a_window_below_the_resolution_is_about_right_and_says_so(machine):
    machine.gpus = [Gpu(watts=300)]
    ((joules, seconds, resolved, codes), report) = machine.python("""
        with jm.measure("blink", "gpu") as m: sleep(0.01)
        say([m.joules, m.seconds, m.resolved, [w["code"] for w in m.warnings]])
        say(jm.report().to_dict())
    """)
    assert joules == near(300 * seconds, 10)
    assert (resolved, codes) == (False, ["region-too-short"])
    assert not Result(report).regions["blink"]["resolved"]
    assert "region-too-short" in Result(report).codes


def test_a_window_shorter_than_the_sensors_average_is_warned_of(machine):
    machine.gpus = [Gpu(watts=300, lacks="counter instant")]
    codes, report = machine.python("""
        with jm.measure("brief", "gpu") as m: sleep(0.3)
        say([w["code"] for w in m.warnings]); say(jm.report().to_dict())
    """)
    assert "region-averaged" in codes
    assert "region-averaged" in Result(report).codes
    assert Result(report).devices["gpu:0"]["sensor_window_seconds"] == 1


def test_an_estimate_is_called_one_and_a_report_has_its_totals(machine):
    codes, totals, result = machine.python("""
        with jm.Meter() as meter, meter.measure("a") as m:
            sleep(0.3)
        report = meter.report()
        say([w["code"] for w in m.warnings])
        keys = "joules", "measured_joules", "estimated_joules", "seconds"
        say({key: getattr(report, key) for key in keys}); say(report.to_dict())
    """)
    assert "cpu-estimated" in codes
    assert totals["joules"] > 0
    assert totals.items() <= result.items()


@pytest.mark.real_clock
def test_interleaved_regions_are_told_apart_through_the_real_sampler(machine):
    (machine.folder / "load").touch()
    load = str(machine.folder / "load")
    machine.gpus = [Gpu(watts=100, most_watts=450, load=load, noise=2, lacks="counter")]
    result = machine.run_python(
        """
        import random
        from fakes.gpus import set_load
        random.seed(2)
        load = os.open("load", os.O_WRONLY | os.O_APPEND)
        kinds = [("hot", 400, 0.003), ("cool", 100, 0.007)]
        for name, watts, seconds in random.choices(kinds, k=2000):
            with jm.region(name):
                set_load(load, watts); sleep(seconds)
        set_load(load, 100)
    """,
        "--devices",
        "gpu",
    )
    for name, watts in {"hot": 400, "cool": 100}.items():
        region = result.regions[name]
        assert region["joules"] == near(watts * region["seconds"], 5)
        assert region["resolved"]


@pytest.mark.real_clock
def test_windows_overlap_choose_devices_and_stay_fixed(machine, sysfs):
    machine.gpus = [Gpu(watts=100), Gpu(watts=200)]
    sysfs.rapl("intel-rapl:0", "package-0", watts=50)
    first, second, power, report = machine.python("""
        with jm.Meter(interval=0.02, output="out", labels={"n": 1}) as meter:
            meter.begin("a"); sleep(0.3)
            meter.begin("b", ["cuda:1", "cpu"]); meter.begin("dropped"); sleep(0.3)
            a = meter.end("a"); meter.cancel("dropped"); early = a.joules; sleep(0.3)
            b = meter.end("b")
            power = meter.power()
        assert a.joules == early == a.measured_joules + a.estimated_joules
        assert "estimated" in repr(a)
        for w in (a, b): say({id: joules / w.seconds for id, joules in w.devices.items()})
        say(power); say(meter.report().to_dict())
    """)
    assert (first["gpu:0"], first["gpu:1"]) == (near(100, 5), near(200, 5))
    assert second == near({"gpu:1": 200, "cpu:0": 50}, 8)
    assert power["gpu:1"] == near(200, 30)
    assert list(Result(report).regions) == ["a", "b"]
    assert machine.report("out") == report


@pytest.mark.real_clock
def test_leaving_a_window_never_waits_and_reading_it_gives_up(machine):
    machine.gpus = [Gpu(hung=(1.5, 1e9))]
    assert machine.python("""
        from time import monotonic
        with jm.Meter("gpu") as meter:
            sleep(2); meter.begin("x"); start = monotonic(); window = meter.end("x"); window.seconds
            left = monotonic()
            say([window.joules, window.resolved, left - start < (monotonic() - left) / 10])
    """) == [[None, False, True]]


@pytest.mark.real_clock
def test_an_exception_closes_the_window_and_a_pause_is_not_counted(machine):
    machine.gpus = [Gpu(watts=300)]
    (report,) = machine.python("""
        meter = jm.Meter("gpu")
        for _ in range(2):
            try:
                with meter, meter.measure("on"):
                    sleep(1); raise KeyError
            except KeyError: sleep(1)
        say(meter.report().to_dict())
    """)
    result = Result(report)
    assert (result.regions["on"]["count"], result.codes) == (2, [])
    assert result["seconds"] < 2.9
    assert result.regions["on"]["joules"] == near(300 * result.regions["on"]["seconds"], 2)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("with jm.measure('x') as m: m.joules", "still open"),
        ("with jm.measure('x') as m: m.seconds", "still open"),
        ("with jm.measure('x') as m: pass\n m.add_work(n=1)", "has ended"),
        ("jm.region('x')(print)", "use joulemark.measure"),
        ("jm.Meter().begin('x')", "Call start()"),
        ("with jm.Meter() as m: m.end('x')", "no open window 'x'"),
        ("with jm.Meter() as m: m.begin('x'); m.begin('x')", "already open"),
        ("with jm.Meter() as m: m.begin('x', 'gpu:3')", "Choose from cpu:0"),
        ("with jm.measure('x', 'gpu'): pass", "no 'gpu'"),
        ("jm.Meter(devices=[0])", "TypeError: name devices"),
        ("jm.Meter(devices=[])", "names no device"),
        ("jm.Meter(interval=-1)", "not a usable duration"),
        ("jm.Meter(require='gpu').start()", "not met"),
        ("jm.report()", "nothing has been measured"),
        ("jm.load('nowhere')", "No such file"),
        ("jm.region(3)", "must be a str"),
        ("jm.region('')", "must not be empty"),
        ("jm.region('x', work=5)", "map units"),
        ("jm.region('x', work={'n': float('nan')})", "finite"),
        ("jm.region('x', wrk={})", "TypeError"),
    ],
)
def test_misuse_says_what_is_wrong(machine, source, words):
    said = machine.python(
        f"try:\n {source}\nexcept Exception as e: say(f'{{type(e).__name__}}: {{e}}')"
    )
    assert words in said[0]
    assert list(machine.temporary.iterdir()) == []
