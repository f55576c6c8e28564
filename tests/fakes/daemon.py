"""The real joulemarkd, on a fake machine."""

import os
from pathlib import Path

import pytest

from harness import EXECUTABLE

DAEMON = str(Path(EXECUTABLE).with_name("joulemarkd"))
GROUP = 64_123 if os.geteuid() == 0 else os.getegid()

needs_no_real_gpu = pytest.mark.skipif(
    Path("/dev/nvidiactl").exists(), reason="the fake GPUs would be given real device files"
)


def start_daemon(machine, *options):
    daemon = machine.start("--socket", machine.socket, "--group", GROUP, *options, program=DAEMON)
    assert any("serving" in line for line in daemon.stderr)
    return daemon
