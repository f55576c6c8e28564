import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fakes.gpus import Gpu
from harness import EXECUTABLE, Result, needs_program, wait_for


def is_running(process_id):
    stat = Path(f"/proc/{process_id}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


def read_id(path):
    wait_for(lambda: path.exists() and path.read_text().endswith("\n"))
    return int(path.read_text())


def test_input_and_output_pass_through_and_json_comes_last(machine):
    done = machine.call("run", "--json", "-", "--", "cat", input="one\ntwo\n")
    assert done.stdout.startswith("one\ntwo\n{")
    assert Result(done.stdout[8:])["runs"][0]["command"] == ["cat"]
    assert "joulemark:" in done.stderr


def test_options_after_the_command_are_its_own(machine):
    assert machine.call("run", "echo", "--json", "-o", "$HOME", "").stdout == "--json -o $HOME \n"


def test_an_output_option_that_went_to_the_command_is_pointed_out(machine):
    assert "goes to it" in machine.call("run", "true", "-o", "out").stderr
    for words in (["--", "true", "-o", "out"], ["-o", "kept", "true", "-o", "out"]):
        assert "goes to it" not in machine.call("run", *words).stderr


def test_a_script_in_this_folder_gets_its_own_remedy(machine):
    assert "put ./" in machine.refusal("run", machine.write("train.py", ""), status=127)


def test_exit_in_a_script_writes_the_report_and_passes_the_status_on(machine):
    result = machine.run(script=f"exec {sys.executable} -c 'exit(3)'", status=3)
    assert result["complete"]
    assert result["runs"][0]["exit_status"] == 3


def test_a_fatal_signal_gives_128_plus_its_number(machine):
    assert machine.run(script="kill -KILL $$", status=137)["complete"]


def test_launch_failures_have_the_shells_statuses_and_leave_no_recording(machine):
    (machine.folder / "plain").write_text("true")
    assert "cannot run 'nope'" in machine.call("run", "-o", "out", "nope", status=127).stderr
    machine.call("run", "-o", "out", "./plain", status=126)
    assert not (machine.folder / "out").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--interval", "fast"], "20ms"),
        (["--interval", "0.01ms"], "1ms to 1h"),
        (["--devices", "tpu"], "gpu, cpu"),
        (["--devices", "gpu:3"], "no device 'gpu:3'"),
        (["--sensors", "rapl"], "powercap"),
        (["--unit", "cal"], "J, Wh or kWh"),
        (["--label", "x"], "KEY=VALUE"),
        (["--json", "missing/result.json"], "cannot write"),
        (["--config", "missing.json"], "cannot read"),
        (["--frobnicate"], "no option"),
        (["--dev", "cpu"], "Write --devices"),
        (["-o", "/proc/nowhere"], "cannot record"),
    ],
)
def test_its_own_failures_come_before_launch_and_exit_125(machine, options, words):
    assert words in machine.call("run", *options, "--", "touch", "ran", status=125).stderr
    assert not (machine.folder / "ran").exists()


def test_after_launch_the_commands_status_wins(machine):
    (machine.folder / "gone").mkdir()
    done = machine.call("run", "--json", "gone/a.json", "sh", "-c", "rmdir gone; exit 7", status=7)
    assert "cannot write" in done.stderr


def test_the_command_sees_the_same_files_signals_and_group_as_without_it(machine):
    machine.gpus = [Gpu()]
    look = "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; cut -d' ' -f5 /proc/$$/stat"

    def unusual_parent():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        os.close(0)

    bare = machine.call("-c", look, program="bash", preexec_fn=unusual_parent)
    wrapped = machine.call("run", "-o", "out", "bash", "-c", look, preexec_fn=unusual_parent)
    assert wrapped.stdout == bare.stdout


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1", "USR2"])
def test_signals_are_forwarded(machine, name):
    script = f"trap 'exit 9' {name}; echo $$ > id; while :; do sleep 0.02; done"
    process = machine.start(
        "run",
        "sh",
        "-c",
        script,
        preexec_fn=lambda: signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL),
    )
    read_id(machine.folder / "id")
    process.send_signal(signal.Signals[f"SIG{name}"])
    assert process.wait(20) == 9


def test_ctrl_c_reaches_the_command_once(machine):
    counter = (
        "import signal, pathlib; signal.pthread_sigmask(signal.SIG_BLOCK, [2]);"
        "pathlib.Path('id').write_text('1\\n'); signal.sigwait([2]);"
        "exit(1 if signal.sigtimedwait([2], 0.5) else 5)"
    )
    master, terminal = pty.openpty()
    machine.prefix = ["setsid", "--ctty"]
    process = machine.start("run", sys.executable, "-c", counter, stdin=terminal)
    read_id(machine.folder / "id")
    os.write(master, b"\x03")
    assert process.wait(20) == 5


@pytest.mark.asan
@pytest.mark.tsan
def test_sigterm_leaves_a_readable_recording_and_no_process(machine):
    process = machine.start(
        "run", "-o", "out", "sh", "-c", "sh -c 'sleep 60 & echo $! > id; wait' & wait"
    )
    grandchild = read_id(machine.folder / "id")
    process.terminate()
    assert process.wait(20) == 143
    assert not is_running(grandchild)
    assert machine.report("out")["complete"]


def test_what_the_command_leaves_running_on_purpose_stays(machine):
    machine.run(script="sleep 60 > /dev/null 2>&1 & echo $! > id")
    daemon = read_id(machine.folder / "id")
    assert is_running(daemon)
    os.kill(daemon, signal.SIGKILL)


def test_a_closed_pipe_does_not_change_the_status(machine):
    reader, writer = os.pipe()
    os.close(reader)
    machine.call("run", "--json", "-", "sh", "-c", "exit 6", status=6, stdout=writer, stderr=writer)
    os.close(writer)


@needs_program("strace")
def test_nothing_touches_the_network_and_there_is_no_carbon_figure(machine):
    machine.gpus = [Gpu()]
    machine.variables["ASAN_OPTIONS"] = "detect_leaks=0"  # That check cannot run under ptrace.
    machine.prefix = [
        "strace",
        "-fqq",
        "-o",
        "calls",
        "-e",
        "trace=%network,execve",
        "-e",
        "signal=none",
    ]
    done = machine.call("run", "--json", "-", "/bin/true")
    calls = (machine.folder / "calls").read_text()
    assert "execve" in calls
    assert "socket" not in calls
    assert not any("carbon" in key or "co2" in key for key in json.loads(done.stdout))


def test_color_is_for_terminals_and_honors_no_color(machine):
    def on_terminal():
        master, terminal = pty.openpty()
        machine.call("run", "true", stderr=terminal)
        return os.read(master, 65536)

    assert b"\x1b[" in on_terminal()
    assert "\x1b" not in machine.call("run", "--label", "a=\x1b[2J", "true").stderr
    machine.variables["NO_COLOR"] = "1"
    assert b"\x1b" not in on_terminal()


def test_arguments_that_are_not_utf8_still_give_valid_json(machine):
    arguments = [EXECUTABLE, "run", "--json", "-", "true", b"\xff\xfe"]
    done = subprocess.run(arguments, env=machine.environment(), capture_output=True, check=True)
    assert Result(done.stdout)["runs"][0]["command"] == ["true", "\ufffd\ufffd"]
