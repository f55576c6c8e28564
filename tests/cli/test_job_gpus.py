"""The total is that of the job's own GPUs."""

import json
import sys

import pytest

from fakes.gpus import Gpu
from harness import near, needs_host_ids

pytestmark = [pytest.mark.real_clock, needs_host_ids]

USE = """
def use(gpu):
    with open(f"gpu{gpu}/draft", "w") as file:
        print(os.getpid(), 90, file=file)
    os.rename(f"gpu{gpu}/draft", f"gpu{gpu}/processes")
    os.remove(f"gpu{gpu}/utilization")
"""


@pytest.fixture(autouse=True)
def _four_gpus(machine):
    """The job will use the second, and a neighbor uses the last."""
    for index, watts in enumerate([60, 300, 60, 250]):
        machine.write(f"gpu{index}/processes", "1 95\n" if index == 3 else "")
        machine.write(f"gpu{index}/utilization", "95" if index == 3 else "0")
        machine.gpus.append(Gpu(watts=watts, live=str(machine.folder / f"gpu{index}")))


def using(gpu, seconds=1.5):
    return f"echo $$ 90 > d{gpu}; mv d{gpu} gpu{gpu}/processes; sleep {seconds}; true"


def counted(result):
    return [name for name, gpu in result.devices.items() if gpu["in_total"] and "gpu" in name]


def test_gpus_that_the_job_never_used_are_listed_apart(machine):
    options = ["-o", "out", "--no-estimates", "--carbon-intensity", 3600]
    script = f"joulemark mark begin a; {using(1)}; joulemark mark end a"
    live = machine.run(*options, script=script)
    for result in live, machine.report("out"):
        assert counted(result) == ["gpu:1"]
        assert [gpu["used"] for gpu in result["devices"]] == [False, True, False, False]
        assert result["joules"] / result["seconds"] == near(300, 3)
        assert result.regions["a"]["joules"] / result.regions["a"]["seconds"] == near(300, 3)
        assert result.watts("gpu:3") == near(250, 3)
        assert "gpus-assumed" not in result.codes
    assert live["footprint"]["co2e_grams"] == pytest.approx(live["joules"] / 1000)
    assert live.text.index("measured") < live.text.index("unused by this job")
    assert counted(machine.report("out", "--devices", "gpu:0,gpu:1")) == ["gpu:0", "gpu:1"]


@pytest.mark.parametrize("devices", ["gpu", "gpu:0,gpu:1,gpu:2,gpu:3"])
def test_named_gpus_always_count(machine, devices):
    machine.run("-o", "out", "--devices", devices, script=using(1))
    assert len(counted(machine.report("out"))) == 4


@pytest.mark.parametrize(
    ("script", "lacks", "words"),
    [
        ("sleep 1.2", "", "the job used no GPU"),
        (using(1), "processes", "not known who used them"),
        (using(1, 0.1), "", "too short"),
    ],
)
def test_without_evidence_all_stay_in_and_the_summary_says_so(machine, script, lacks, words):
    for gpu in machine.gpus:
        gpu.lacks = lacks
    result = machine.run(script=script)
    assert len(counted(result)) == 4
    assert "all 4 visible GPUs" in result.text
    assert words in result.text


def test_windows_and_a_budget_count_only_the_jobs_gpu(machine):
    source = """
from joulemark.optimize import EarlyStop
use(1)
stop, epochs = EarlyStop(max_joules=1500), 0
with jm.measure("all") as window:
    while not stop.should_stop:
        stop.on_epoch_begin()
        sleep(1.1)
        stop.on_epoch_end()
        epochs += 1
with jm.measure("named", devices="gpu:0") as named:
    sleep(0.5)
rows = {row["name"]: row for row in jm.report().to_dict()["regions"]}
say([epochs, window.measured_joules / window.seconds, named.joules / named.seconds])
say([rows["named"]["joules"] / named.seconds, list(rows["named"]["devices"])])
"""
    (epochs, watts, named), (row, devices) = machine.python(USE + source)
    assert epochs == 4
    assert [watts, named, row] == near([300, 60, 60], 5)
    assert devices == ["gpu:0"]


def test_the_first_windows_and_a_worker_in_the_background_are_the_jobs_too(machine):
    source = """
use(1)
os.system("sh -c 'echo $$ 90 > d; mv d gpu2/processes; sleep 3' > /dev/null 2>&1 &")
sleep(0.2)
with jm.measure() as window:
    sleep(0.3)
say(window.measured_joules / window.seconds)
"""
    done = machine.call(
        machine.script(USE + source), program=sys.executable, start_new_session=True
    )
    assert float(done.stdout) == near(360, 8)


def test_ranks_that_deal_out_the_gpus_count_those_that_any_of_them_used(machine):
    source = """
import time, torch
from joulemark._training.ledger import Ledger
rank = int(sys.argv[1])
store = "file://" + os.path.abspath("store")
torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
use(1 + rank)
ledger, start = Ledger(None, dict, 0, {}), time.monotonic()
sleep(2)
say(ledger.figures(1, final=True)["measured_joules"] / (time.monotonic() - start))
torch.distributed.destroy_process_group()
"""
    machine.variables["GLOO_SOCKET_IFNAME"] = "lo"
    script = machine.script(USE + source)
    ranks = [machine.start(script, rank, program=sys.executable) for rank in range(2)]
    assert [json.loads(rank.communicate(timeout=120)[0]) for rank in ranks] == near([360] * 2, 12)


def test_a_bench_compares_like_with_like(machine):
    work = f"{using(1)}; : > gpu1/processes"
    options = ["-r", 1, "--calculate-idle", "--no-estimates", "--json", "-"]
    bench = json.loads(machine.call("bench", *options, "sleep 0.5", work).stdout)
    assert bench["idle_watts"] == near(300, 3)
    for command in bench["commands"]:
        assert command["mean_watts"]["mean"] == near(300, 5)
        assert abs(command["above_idle_joules"]["mean"]) < 20
