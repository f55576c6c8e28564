"""Runs the real executable on a machine whose sensors are all fake."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from fakes.gpus import gpu_environment

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("JOULEMARK_TEST_DATA", ROOT.parent / "shared" / "data"))
EXECUTABLE = os.environ.get("JOULEMARK_EXECUTABLE") or shutil.which(
    "joulemark", path=f"{Path(sys.executable).parent}:{ROOT / 'build/dev/bin'}"
)

PRELUDE = """
import json, os, sys, warnings
from time import sleep
import joulemark as jm
warnings.filterwarnings("ignore", ".*fork.*", DeprecationWarning)
def say(value):
    print(json.dumps(value), flush=True)
"""

# A prefix for commands that must keep time while other tests run.
FAVORED = ["nice", "--adjustment=-15"] if os.geteuid() == 0 else []

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"no real recordings in {DATA}")
needs_host_ids = pytest.mark.skipif(
    str(Path("/proc/self/ns/pid").readlink()) != "pid:[4026531836]",
    reason="in a container, a GPU's processes cannot be told",
)
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not installed")


def near(value, percent=1):
    return pytest.approx(value, rel=percent / 100)


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def writes(*changes):
    """A shell command that replaces files, given (path, content) pairs."""
    steps = []
    for path, content in changes:
        target = shlex.quote(str(path))
        steps.append(f"echo {content} > {target}.new; mv {target}.new {target}")
    return "; ".join(steps)


class Result(dict):
    """The JSON result, which must add up, with the summary in `text`."""

    def __init__(self, content, text=""):
        super().__init__(json.loads(content) if isinstance(content, str | bytes) else content)
        self.text = " ".join(text.split())
        self.devices = {device["id"]: device for device in self["devices"]}
        self.regions = {region["path"]: region for region in self["regions"]}
        self.functions = {entry["name"]: entry for entry in reversed(self.get("functions", []))}
        self.codes = [warning["code"] for warning in self["warnings"]]
        counted = [
            d["joules"] for d in self["devices"] if d["in_total"] and d["joules"] is not None
        ]
        for device in self["devices"]:
            if share := device["share"]:
                parts = [value or 0 for key, value in share.items() if key.endswith("_joules")]
                assert min(parts) >= 0
                assert sum(parts) == pytest.approx(device["joules"])
        if counted:
            assert self["joules"] == pytest.approx(sum(counted))
            assert self["joules"] == pytest.approx(
                self["measured_joules"] + self["estimated_joules"]
            )
            if (serving := self.get("serving")) and "requests-unlisted" not in self.codes:
                served = sum(request["joules"] or 0 for request in self["requests"])
                assert self["joules"] == pytest.approx(served + serving["idle_joules"], rel=1e-3)
            if functions := self.get("functions"):
                inside = sum(function["self_joules"] for function in functions)
                assert self["joules"] == pytest.approx(inside + self["outside_functions_joules"])
            marked = sum(region["self_joules"] or 0 for region in self["regions"])
            assert self["joules"] == pytest.approx(marked + self["unmarked_joules"])

    def joules(self, device):
        return self.devices[device]["joules"]

    @property
    def counted(self):
        return {name: entry["joules"] for name, entry in self.devices.items() if entry["in_total"]}

    def share(self, device, part="job"):
        return self.devices[device]["share"][f"{part}_joules"]

    def watts(self, device):
        """Over the whole run, so that a gap lowers it."""
        return self.joules(device) / self["seconds"]


class Machine:
    def __init__(self, sysfs, folder, temporary):
        self.sysfs = sysfs
        self.folder = folder
        self.temporary = temporary
        self.socket = sysfs.root / "run/socket"  # A socket's path must be short.
        self.gpus = []
        self.variables = {}
        self.prefix = []
        self._started = []

    def environment(self):
        kept = {
            key: value
            for key, value in os.environ.items()
            if key in ("HOME", "LANG", "OMP_NUM_THREADS") or key.endswith("SAN_OPTIONS")
        }
        return {
            **kept,
            "PATH": f"{Path(EXECUTABLE).parent}:{os.environ['PATH']}",
            "PYTHONPATH": f"{ROOT}/tests:{os.environ.get('PYTHONPATH', '')}".rstrip(":"),
            "TMPDIR": str(self.temporary),
            "XDG_STATE_HOME": str(self.folder / "state"),
            "JOULEMARK_SYSFS_ROOT": str(self.sysfs.root),
            "JOULEMARK_SOCKET": str(self.socket),
            **gpu_environment(self.gpus),
            **self.variables,
        }

    def start(self, *arguments, program=EXECUTABLE, **options):
        defaults = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "stdin": subprocess.DEVNULL,
        }
        process = subprocess.Popen(
            [*self.prefix, program, *map(str, arguments)],
            env=self.environment(),
            cwd=self.folder,
            text=True,
            errors="replace",
            **defaults | options,
        )
        self._started.append(process)
        return process

    def stop_all(self):
        for process in self._started:
            with process:
                process.kill()

    def call(self, *arguments, status=0, input=None, **options):
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*arguments, **options)
        out, err = process.communicate(input, timeout=120)
        assert process.returncode == status, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def run(self, *options, script="sleep 0.6", status=0):
        done = self.call(
            "run", "--json", "result.json", *options, "--", "sh", "-c", script, status=status
        )
        return Result((self.folder / "result.json").read_text(), done.stderr)

    def script(self, source):
        path = self.folder / "script.py"
        path.write_text(PRELUDE + textwrap.dedent(source))
        return path

    def python(self, source, status=0):
        """Runs a script in which `jm`, `sleep` and `say` are defined. Returns what it said."""
        done = self.call("-W", "error", self.script(source), program=sys.executable, status=status)
        assert status or not done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def run_python(self, source, *options, status=0):
        return self.run(
            *options, script=f"exec {sys.executable} {self.script(source)}", status=status
        )

    def report(self, *arguments):
        done = self.call("report", "--json", "-", *arguments)
        return Result(done.stdout, done.stderr)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def refusal(self, *arguments, status=1):
        return self.call(*arguments, status=status).stderr

    def doctor(self):
        done = self.call("doctor", "--json", "-")
        sensors = {entry["sensor"]: entry for entry in json.loads(done.stdout)["sensors"]}
        return sensors, " ".join(done.stderr.split())

    def cap(self):
        """From now on, programs get 512 MB and 20 s of a core. Sanitizers need more."""
        if not re.search("/[at]san/", EXECUTABLE):
            self.prefix = ["prlimit", "--data=512000000", "--cpu=20", *self.prefix]

    def deny(self, path):
        """Makes a file unreadable, as a root-only counter is to an ordinary user."""
        path.chmod(0)
        if os.geteuid() == 0:
            self.prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
