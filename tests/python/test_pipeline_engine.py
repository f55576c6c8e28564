"""PipelineOptimizer's begin and end calls, with all stages on one GPU."""

import signal
import sys
import textwrap

import pytest

from fakes.curves import clock_of
from fakes.daemon import needs_no_real_gpu, start_daemon
from fakes.stages import HIGHEST, add_clocked_gpus, made_up_profile
from harness import wait_for
from joulemark import Error
from joulemark.optimize import PipelineOptimizer

pytestmark = needs_no_real_gpu

ENGINE = """
from fakes.curves import clock_of
from fakes.stages import StageGpu
from joulemark.optimize import PipelineOptimizer
gpu = StageGpu("gpu0")
tuner = PipelineOptimizer(probed_clocks=2, quiet=True)
order = [(0, "forward"), (1, "forward"), (1, "backward"), (0, "backward")]
def step(microbatches=2):
    tuner.on_step_begin()
    for stage, instruction in microbatches * order:
        tuner.begin(instruction, stage)
        gpu.work(stage, instruction)
        tuner.end()
    tuner.on_step_end()
    return tuner.report().to_dict()
def until(condition, microbatches=2):
    return next(report for _ in range(300) if condition(report := step(microbatches)))
def planned(report):
    return report["state"] == "planned"
"""


@pytest.fixture
def folder(machine):
    machine.write("profile.csv", made_up_profile([0.02, 0.02]))
    return add_clocked_gpus(machine, 1)[0]


def engine(machine, source):
    return machine.start(machine.script(ENGINE + textwrap.dedent(source)), program=sys.executable)


def said_by(machine, source):
    process = engine(machine, source)
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    return out.split(), err


@pytest.mark.real_clock
@pytest.mark.usefixtures("favored")
def test_a_plan_that_turns_out_slow_gives_way_to_the_highest_clock(machine, folder):
    start_daemon(machine, "--clocks", "900-2000")
    (state, clock, lowest), said = said_by(
        machine,
        """
        tuner.set_straggler(1.2)
        lowest = min(row["frequency"] for row in until(planned)["profile"])
        gpu.slowdown = lambda clock: 1.3 if clock < 1410 else 1
        until(lambda report: report["warnings"])
        print(step()["state"], clock_of("gpu0"), lowest)
    """,
    )
    assert (state, int(clock), int(lowest)) == ("highest-clocks", HIGHEST, 900)
    assert "longer than planned" in said
    assert clock_of(folder) == 0


@pytest.mark.real_clock
def test_a_new_number_of_microbatches_is_planned_without_a_new_profile(machine, folder):
    out, said = said_by(
        machine,
        """
        first = until(planned)
        second = until(lambda report: report["plans"] > first["plans"] and planned(report), 3)
        print(len(second["predicted"]["plan"]["operations"]), first["profile"] == second["profile"])
    """,
    )
    assert (out, said) == (["12", "True"], "")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.real_clock
def test_the_clock_is_released_however_the_job_ends(machine, folder, ending):
    process = engine(machine, "until(lambda _: False)")
    wait_for(lambda: 0 < clock_of(folder) < HIGHEST)
    process.send_signal(ending)
    process.wait()
    wait_for(lambda: clock_of(folder) == 0)


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("privilege", "It takes root"),
        ("no permission", "with JOULEMARK_CLOCKS=855-1410"),
        ("locked", "it is left as it is"),
        ("no clocks", "allow them with --clocks"),
        ("low clocks", "highest, 1410 MHz"),
        ("two GPUs", "it sees 2 GPUs"),
        ("no operations", "call begin() and end()"),
        ("no backward", "the order lacks the backward"),
    ],
)
@pytest.mark.real_clock
def test_training_goes_on_after_one_message_if_it_cannot_be_tuned(machine, folder, trouble, words):
    both = "for kind in ('forward', 'backward'): tuner.begin(kind, 0); tuner.end()"
    work = {"no operations": "pass", "no backward": "tuner.begin('forward', 0); tuner.end()"}
    if trouble == "privilege":
        machine.gpus[0].lacks = "privilege"
    elif trouble == "two GPUs":
        add_clocked_gpus(machine, 1)
    elif trouble == "no permission":
        machine.variables.clear()
    elif trouble == "locked":
        (folder / "locked_mhz").write_text("1005")
    elif trouble.endswith("clocks"):
        machine.variables.clear()
        start_daemon(machine, *["--clocks", "500-1200"] * (trouble == "low clocks"))
    out, said = said_by(
        machine,
        f"""
        for _ in tuner.steps(range(5)):
            {work.get(trouble, both)}
        print(step()["state"], clock_of("gpu0"))
    """,
    )
    assert out == ["off", "1005" if trouble == "locked" else "0"]
    assert said.count("joulemark:") == 1
    assert words in said


@pytest.mark.real_clock
@pytest.mark.usefixtures("favored")
def test_a_pause_spoils_no_figure_and_a_stragglers_plan_has_its_own(machine, folder):
    (usual, stretched, remedy), _ = said_by(
        machine,
        """
        def held(report):
            return planned(report) and report["held"]
        until(lambda report: report["state"] == "highest-clocks")
        sleep(0.5)
        report = until(held)
        print(report["held"]["time_change_percent"])
        tuner.set_straggler(1.3)
        later = until(lambda latest: latest["plans"] > report["plans"] and held(latest))
        print(later["held"]["time_change_percent"])
        assert "set_straggler(None)" in str(tuner.report())
        try:
            tuner.set_straggler(1.3, replica=7)
        except jm.Error as error:
            print("one of 0," in str(error))
    """,
    )
    assert abs(float(usual)) < 4
    assert 15 < float(stretched) < 35
    assert remedy == "True"


@pytest.mark.parametrize("then", ["pass", "sys.exit(0)"])
def test_a_signal_handler_may_end_it_while_the_ranks_talk(machine, folder, then):
    out, said = said_by(
        machine,
        f"""
        import atexit, signal
        def handle(*_):
            tuner.on_train_end(); {then}
        signal.signal(signal.SIGUSR1, handle)
        step()
        from joulemark._training import distributed
        distributed.gather = lambda value, _: signal.raise_signal(signal.SIGUSR1) or [value]
        atexit.register(lambda: print(clock_of("gpu0")))
        step()
    """,
    )
    assert (out, said) == (["0"], "")


def test_calls_out_of_turn_are_refused(machine, folder):
    _, said = said_by(
        machine,
        """
        tuner.on_step_begin()
        for stage in (None, -1, 0, 0):
            try:
                tuner.end() if stage is None else tuner.begin("forward", stage)
            except jm.Error as error:
                print(error, file=sys.stderr)
    """,
    )
    assert [line.split(".")[0] for line in said.splitlines()] == [
        "no operation has begun",
        "the stage is -1",
        "an operation has begun already",
    ]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: PipelineOptimizer(object()), "no schedule of torch.distributed.pipelining"),
        (lambda: PipelineOptimizer(probed_clocks=1), "probed_clocks"),
        (lambda: PipelineOptimizer(wait_steps=0), "wait_steps"),
        (lambda: PipelineOptimizer().set_straggler(float("nan")), "from 1 to 100"),
        (lambda: PipelineOptimizer().begin("weights", 0), "'forward' or 'backward'"),
        (lambda: PipelineOptimizer().report(), "has seen no step"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises((Error, TypeError), match=words):
        call()


@pytest.mark.parametrize(("devices", "contexts"), [("cuda:1", [0, 1]), (None, [1])])
def test_a_rank_waits_and_gathers_on_its_own_gpu_though_another_is_current(
    machine, devices, contexts
):
    add_clocked_gpus(machine, 2)
    (used,) = machine.python(f"""
        import contextlib
        from types import SimpleNamespace as N
        current, used = [0], set()
        @contextlib.contextmanager
        def device(ordinal):
            current.append(ordinal); yield; current.pop()
        def gather(into, value):
            used.add(f"gather {{current[-1]}}")
        cuda = N(is_initialized=lambda: True, device_count=lambda: 2, device=device,
                 current_device=lambda: current[-1], is_current_stream_capturing=lambda: False,
                 current_stream=lambda: N(synchronize=lambda: used.add(f"wait {{current[-1]}}")))
        sys.modules["torch"] = N(cuda=cuda, _C=N(_cuda_hasPrimaryContext={contexts}.__contains__))
        sys.modules["torch.distributed"] = N(
            is_available=lambda: True, is_initialized=lambda: True, get_rank=lambda: 0,
            get_world_size=lambda: 1, all_gather_object=gather)
        from joulemark.optimize import PipelineOptimizer
        with PipelineOptimizer(devices={devices!r}, quiet=True) as tuner:
            for _ in tuner.steps(range(1)):
                tuner.begin("forward", 0); tuner.end()
            say(sorted(used))
    """)
    assert used == ["gather 1", "wait 1"]
