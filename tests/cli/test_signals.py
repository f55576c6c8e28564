"""A signal reaches the command once, however it was sent."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import wait_for

# It tells how many came before a real-time signal, which is passed on after them.
COUNTER = r"""
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
int main(int count, char** words) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  sigaddset(&set, SIGRTMIN);
  sigprocmask(SIG_BLOCK, &set, 0);
  if (count > 1) setpgid(0, 0);
  puts("ready");
  fflush(stdout);
  int terms = 0;
  for (int number = 0; sigwait(&set, &number) == 0 && number == SIGTERM;) ++terms;
  return terms;
}
"""


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    path = tmp_path_factory.mktemp("signals") / "counter"
    subprocess.run(["cc", "-xc", "-", "-o", path], input=COUNTER, text=True, check=True)
    return path


def family_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [process.pid, *map(int, children)]


def to_joulemark(process, _):
    process.terminate()


def to_group(process, _):
    os.killpg(process.pid, signal.SIGTERM)


def to_each(process, turn):
    for member in family_of(process)[:: -1 if turn % 2 else 1]:
        os.kill(member, signal.SIGTERM)


@pytest.mark.slow
@pytest.mark.parametrize("send", [to_joulemark, to_group, to_each])
@pytest.mark.parametrize(("own_group", "tries"), [([], 200), (["apart"], 20)])
def test_sigterm_reaches_the_command_exactly_once(machine, counter, send, own_group, tries):
    counts = []
    while len(counts) < tries:
        runs = [
            machine.start("run", counter, *own_group, start_new_session=True) for _ in range(20)
        ]
        for run in runs:
            assert run.stdout.readline() == "ready\n"
        for turn, run in enumerate(runs):
            send(run, turn)
        for run in runs:
            run.send_signal(signal.SIGRTMIN)
        counts += [run.wait(30) for run in runs]
        machine.stop_all()
    assert counts == [1] * tries


@pytest.mark.asan
@pytest.mark.tsan
def test_a_second_signal_is_not_taken_for_the_first(machine, counter):
    run = machine.start("run", counter, start_new_session=True)
    run.stdout.readline()
    for send in (to_group, to_joulemark, to_joulemark):
        send(run, 0)
        time.sleep(0.7)
    run.send_signal(signal.SIGRTMIN)
    assert run.wait(30) == 3


def test_its_witnesses_do_not_bear_its_name_and_die_with_it(machine):
    run = machine.start("run", "sh", "-c", "echo; exec sleep 30")
    run.stdout.readline()
    _, *witnesses, command = family_of(run)
    assert len(witnesses) == 2

    def shown():
        with contextlib.suppress(OSError):
            return [Path(f"/proc/{member}/cmdline").read_text()[:15] for member in witnesses]
        return ["", ""]

    wait_for(lambda: shown() == ["(signals) sh -c"] * 2)
    run.kill()
    wait_for(lambda: shown() == ["", ""])
    os.kill(command, signal.SIGKILL)


@pytest.mark.asan
def test_a_child_that_outlives_the_command_is_warned_of(machine):
    script = "sleep 30 > /dev/null 2>&1 & echo $! > child"
    results = machine.run("-o", "out", script=script), machine.report("out")
    os.kill(int((machine.folder / "child").read_text()), signal.SIGKILL)
    for result in results:
        assert "left-running" in result.codes
        assert "'sleep'" in result.text
        assert not result["complete"]
    assert "left-running" not in machine.run(script="sleep 0.1 & wait").codes
