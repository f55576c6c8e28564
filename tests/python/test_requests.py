"""`jm.request`, in a server's own process."""

import pytest

from fakes.curves import add_limited_gpu
from harness import Result, near

pytestmark = pytest.mark.usefixtures("gpu")

SERVE = """
from fakes.curves import Work
work = Work()
def serve(name):
    with jm.request(input_tokens=100, id=name, model="m") as request:
        work.other(0.5, 300)
        request.first_token()
        work.other(1, 200)
        request.output_tokens = 51
    work.other(0.5, 60)
"""


@pytest.fixture
def gpu(machine):
    return add_limited_gpu(machine)


@pytest.mark.real_clock
def test_requests_are_in_the_result_and_the_recording(machine):
    live = machine.run_python(SERVE + "serve('a'); serve('b')", "--devices=gpu", "-o", "out")
    for result in (live, machine.report("out")):
        assert [request["id"] for request in result["requests"]] == ["a", "b"]
        assert result["serving"]["joules_per_input_token"] == near(1.5, 12)
        assert result["serving"]["joules_per_output_token"] == near(200 / 51, 8)


def test_a_meter_keeps_requests_across_its_stops_and_gives_them_to_pandas(machine):
    (result, table) = machine.python(f"""{SERVE}
serve("unseen")
meter = jm.Meter("gpu")
for name in "ab":
    with meter:
        serve(name)
say(meter.report().to_dict())
say(list(meter.report().to_pandas()["id"]))""")
    first, second = Result(result)["requests"]
    assert first["end_seconds"] < second["start_seconds"]
    assert table == ["a", "b"]


def test_a_request_counts_once_across_a_stop_and_a_start(machine):
    (result,) = machine.python("""
        meter = jm.Meter("gpu")
        meter.start()
        with jm.request(100, 5):
            sleep(0.3); meter.stop(); meter.start(); sleep(0.3)
        meter.stop()
        say(meter.report().to_dict())
    """)
    (request,) = Result(result)["requests"]
    assert (request["state"], request["joules"] > 0.5 * 60) == ("done", True)


def test_how_a_request_ends_is_its_state_even_if_its_process_dies(machine):
    result = machine.run_python(
        """
        import asyncio, contextlib
        for ending in (KeyError, asyncio.CancelledError, GeneratorExit):
            with contextlib.suppress(ending), jm.request(5):
                raise ending
        with jm.request(5) as request:
            request.first_token()
            os.kill(os.getpid(), 9)
        """,
        status=137,
    )
    states = [request["state"] for request in result["requests"]]
    assert states == ["failed", "cancelled", "cancelled", "unfinished"]


def test_threads_and_children_mark_requests(machine):
    result = machine.run_python("""
        import threading
        def serve():
            for _ in range(200):
                with jm.request(3, 2):
                    sleep(0.001)
        child = os.fork()
        threads = [threading.Thread(target=serve) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        child and os.wait()
    """)
    assert (result["serving"]["count"], result["serving"]["output_tokens"]) == (1600, 3200)


def test_a_long_service_keeps_its_totals_and_lists_its_latest_requests(machine):
    (result,) = machine.python("""
        meter = jm.Meter("gpu")
        meter._core.keep_up_to(100_000)
        with meter:
            for _ in range(12_000):
                with jm.request(3, 2):
                    sleep(0.0001)
            while len(meter.report().to_dict()["requests"]) == 12_000:
                for _ in range(1000):
                    with jm.region("other"): pass
                sleep(0.3)
        say(meter.report().to_dict())
    """)
    assert (result["serving"]["count"], result["serving"]["input_tokens"]) == (12_000, 36_000)
    assert "requests-unlisted" in [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [("-1", "ValueError"), ("2.5", "TypeError"), ("5, cached_tokens=6", "ValueError")],
)
def test_impossible_counts_are_refused(machine, arguments, error):
    assert machine.python(f"""
        try:
            with jm.request({arguments}): pass
        except {error} as error:
            say("tokens" in str(error))
    """) == [True]


def test_requests_that_nothing_measured_have_no_joules(machine):
    machine.gpus[0].init_error = 9
    (serving, summary) = machine.python("""
import time
with jm.Meter(estimates=False) as meter:
    for name in "ab":
        with jm.request(input_tokens=5, model=name) as request:
            time.sleep(0.05)
            request.output_tokens = 3
say(meter.report().to_dict()["serving"])
say(str(meter.report()))""")
    for totals in (serving, serving["models"]["a"]):
        assert (totals["prefill_joules"], totals["decode_joules"]) == (None, None)
    assert "0 J" not in summary
