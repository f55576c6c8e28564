import csv
import json
import os
import pty
import signal
import sys

import pytest

from fakes.gpus import Gpu
from harness import ROOT, near, wait_for

LOAD = f"{sys.executable} -IS {ROOT / 'tests/fakes/bin/fake-load'}"
QUICK = ["--settle-timeout", "0"]


@pytest.fixture
def bench(machine):
    """On a GPU that rests at 100 W, and whose memory and heat are files in the folder."""
    machine.variables["FAKE_GPU_LOAD"] = load = str(machine.folder / machine.write("load", ""))
    machine.gpus = [Gpu(watts=100, load=load, noise=1, utilization=0, live=str(machine.folder))]

    def call(*arguments, status=0):
        done = machine.call("bench", "--json", "bench.json", *arguments, status=status)
        result = json.loads((machine.folder / "bench.json").read_text())
        result["codes"] = [warning["code"] for warning in result["warnings"]]
        return result | {"text": " ".join(done.stdout.split()), "messages": done.stderr}

    return call


@pytest.mark.real_clock
def test_a_true_tenth_is_found(bench):
    result = bench(
        "--runs", 6, "--idle-watts", 100, "-n", "a", "-n", "b", f"{LOAD} 300 1", f"{LOAD} 330 1"
    )
    (comparison,) = result["comparisons"]
    assert comparison["energy"]["detectable"]
    assert comparison["energy"]["change"] == pytest.approx(0.1, abs=0.04)
    assert "more energy than 'a' (95% confidence interval: +" in result["text"]
    first = result["commands"][0]
    assert first["above_idle_joules"]["mean"] == near(200, 8)
    assert first["peak_watts"]["mean"] == near(300, 2)
    assert first["mean_watts"]["mean"] == near(290, 8)
    assert (
        first["peak_gpu_memory_bytes"]["mean"]
        == first["mean_gpu_memory_bytes"]["max"]
        == near(2**31)
    )
    assert (first["seconds"]["count"], len(first["runs"])) == (6, 6)


def test_commands_take_turns_after_their_warm_ups(bench, machine):
    result = bench(*QUICK, "-r", 2, "-w", 1, "printf a >> order; echo noise", "printf b >> order")
    assert (machine.folder / "order").read_text() == "baabba"
    assert [len(command["runs"]) for command in result["commands"]] == [2, 2]
    assert "short-run" in result["codes"]
    assert "noise\n" not in result["messages"]
    assert result["commands"][0]["above_idle_joules"] is None


@pytest.mark.real_clock
def test_idle_is_measured_and_the_tail_is_kept_apart(bench):
    # The GPU stays at 250 W for a second after the command has ended.
    result = bench("--runs", 1, "--calculate-idle", f"{LOAD} 250 1.6 & sleep 0.6")
    assert result["idle_watts"] == near(100, 4)
    (run,) = result["commands"][0]["runs"]
    assert run["measured_joules"] < 250 * run["seconds"] * 1.02
    assert run["above_idle_joules"] + run["tail_joules"] == near(150 * 1.6, 10)
    assert run["tail_seconds"] == pytest.approx(1.1, abs=0.35)
    assert run["settled"]


@pytest.mark.real_clock
def test_it_ends_on_a_gpu_that_never_goes_idle(bench):
    result = bench("--runs", 3, "--idle-watts", 20, "--settle-timeout", "1.2s", "true")
    assert [run["settled"] for run in result["commands"][0]["runs"]] == [False] * 3
    assert "against 20.00 W at rest; going on, and waiting only 1 s" in result["messages"]
    assert "not-settled" in result["codes"]


@pytest.mark.real_clock
def test_an_idle_figure_taken_beside_other_work_is_flagged(bench, machine):
    machine.write("utilization", "80")
    assert "idle-busy" in bench(*QUICK, "--runs", 1, "--calculate-idle", "true")["codes"]


def test_a_script_that_is_named_without_its_interpreter_gets_that_remedy(machine):
    done = machine.call("bench", machine.write("script.py", ""), status=1)
    assert "an interpreter such as python" in " ".join(done.stderr.split())


@pytest.mark.asan
def test_a_failing_command_ends_it_and_keeps_the_finished_runs(bench, machine):
    result = bench(*QUICK, "echo >> count; test $(wc -l < count) -lt 3 || exit 7", status=1)
    assert (len(result["commands"][0]["runs"]), result["complete"]) == (2, False)
    assert "status 7. If that is expected" in result["messages"]
    assert "not found" in bench(*QUICK, "--show-output", "no-such-program", status=1)["messages"]


@pytest.mark.parametrize("guard", ["", "trap '' INT;"])
@pytest.mark.real_clock
def test_ctrl_c_ends_it_and_keeps_the_finished_runs(machine, guard):
    machine.gpus = [Gpu()]
    script = f"{guard} echo >> n; [ $(wc -l < n) -lt 3 ] || {{ sleep 600 & echo $! > slow; wait; }}"
    process = machine.start("bench", *QUICK, "-o", "out", script, start_new_session=True)
    slow = machine.folder / "slow"
    wait_for(lambda: slow.exists() and slow.read_text())
    os.killpg(process.pid, signal.SIGINT)
    out, _ = process.communicate(timeout=20)
    assert (process.returncode, "Stopped early: interrupted" in out) == (1, True)
    summary = json.loads((machine.folder / "out/summary.json").read_text())
    assert len(summary["commands"][0]["runs"]) == 2
    with pytest.raises(ProcessLookupError):
        os.kill(int(slow.read_text()), 0)


@pytest.mark.real_clock
def test_it_warns_of_outliers_heat_and_throttling(bench, machine):
    machine.write("clock_events", "32")
    script = "echo >> n; n=$(wc -l < n); echo $((50 + 3 * n)) > celsius; sleep 0.2"
    script += "; [ $n != 3 ] || sleep 1.5"
    result = bench(*QUICK, "--runs", 6, script)
    assert {"outliers", "thermal-drift", "throttled"} <= set(result["codes"])


@pytest.mark.real_clock
def test_the_folder_keeps_everything(bench, machine):
    result = bench(
        *QUICK, "-r", 2, "-o", "out", "--markdown", "b.md", "-n", "<b>|*", "sleep 0.2", "sleep 0.3"
    )
    out = machine.folder / "out"
    run = result["commands"][1]["runs"][1]
    assert machine.report(out / run["recording"])["joules"] == pytest.approx(run["joules"])
    rows = csv.DictReader((out / f"{run['recording']}.csv").read_text().splitlines())
    assert sum(float(row["joules"]) for row in rows) == pytest.approx(run["joules"])
    assert (out / "summary.md").read_text() == (machine.folder / "b.md").read_text()
    assert r"| \<b\>\|\* | sleep 0.3 |" in (out / "summary.md").read_text()
    assert "Power of each run" in (out / "report.html").read_text()
    assert (out / "report.png").read_bytes().startswith(b"\x89PNG")
    assert "never overwritten" in machine.refusal("bench", "-o", "out", "true")
    assert "command-1/001" in machine.refusal("report", "out")
    diff = machine.call("diff", "out", "bench.json", "--json", "-").stdout
    assert [c["energy"]["detectable"] for c in json.loads(diff)["comparisons"]] == [False, False]
    # Two noisy runs may not decide a gate, but the folder must get the verdict that its JSON gets.
    gates = [
        machine.start("diff", before, "bench.json", "--fail-above", "1%")
        for before in ("out", "bench.json")
    ]
    of_folder, of_json = [(gate.communicate()[1], gate.returncode) for gate in gates]
    assert of_folder == of_json


@pytest.mark.real_clock
def test_without_sensors_the_verdict_is_about_estimates(machine):
    text = machine.call("bench", "-r", 3, "sleep 0.05", "sleep 0.6").stdout
    assert "estimated energy" in " ".join(text.split())
    assert "measured" not in text


@pytest.mark.real_clock
def test_other_programs_on_the_cpu_are_pointed_out(machine):
    machine.start("-c", "while :; do :; done", program="sh")
    bench = ["bench", "-r1", "--devices=cpu", "sleep 1"]
    assert "Other programs" in machine.call(*bench, "--compare=total").stdout
    assert "job's share" in machine.call(*bench).stdout
    assert "Other programs" not in machine.call(*bench, "--compare=share").stdout


def test_a_terminal_gets_a_progress_bar(machine):
    screen, terminal = pty.openpty()
    machine.variables["TERM"] = "xterm"
    machine.call("bench", "-r", 2, "true", stderr=terminal)
    assert b"[############............] 1/2" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--runs", "0"],
        ["--idle-watts", "x"],
        ["--idle-watts", "5", "--calculate-idle"],
        ["-n", "a", "-n", "b"],
        [""],
    ],
)
def test_bad_usage_runs_nothing(machine, arguments):
    machine.call("bench", *arguments, "touch ran", status=2)
    assert not (machine.folder / "ran").exists()


@pytest.mark.real_clock
def test_the_peak_is_not_lost_in_slow_readings(bench, machine):
    machine.gpus[0].lacks = "instant"
    (run,) = bench(*QUICK, "-r", 1, f"{LOAD} 400 0.95")["commands"][0]["runs"]
    assert run["peak_watts"] == near(400, 6)


def test_a_resting_power_that_was_too_high_is_noticed(bench):
    assert "rest-too-high" in bench("-r", 1, "--idle-watts", 500, "true")["codes"]


@pytest.mark.real_clock
def test_declared_work_is_in_the_verdict(bench):
    def steps(seconds, samples):
        end = f"joulemark mark end step --work samples={samples}"
        return f"joulemark mark begin step; sleep {seconds}; {end}"

    commands = [*QUICK, "-r", 3, "-n", "a", "-n", "b", steps(0.5, 10), steps(1, 40)]
    result = bench(*commands)
    (comparison,) = result["comparisons"]
    assert comparison["energy"]["change"] > 0.7
    assert comparison["work"]["change"] == pytest.approx(-0.5, abs=0.08)
    assert "Energy in 'step' per sample: -" in result["text"]
    assert "by region: step per sample" in result["text"]
    assert (
        "less energy in 'step' per sample than 'a'" in bench("--region", "step", *commands)["text"]
    )


def test_a_region_that_is_not_there_costs_no_results(bench):
    result = bench(*QUICK, "-r", 2, "--region", "stpe", "true", "true")
    assert "has no region 'stpe'" in result["text"]
    assert len(result["commands"][1]["runs"]) == 2
