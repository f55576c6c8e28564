"""The plug-in, in a sample project on a fake GPU."""

import importlib.metadata
import json
import sys

import pytest

from fakes.gpus import Gpu
from harness import ROOT, near

PROJECT = """
import os, time
import pytest
from fakes.gpus import set_load

pytestmark = pytest.mark.energy(rounds=3, seconds=0.6, devices="gpu")

def infer(answer, *, watts):
    load = os.open("load", os.O_WRONLY | os.O_APPEND)
    set_load(load, watts)
    os.close(load)
    time.sleep(0.2)
    return answer

def test_model(energy):
    assert energy(infer, 42, watts=int(os.environ.get("WATTS", 200))) == 42

def test_wrong(energy):
    assert energy(infer, 1, watts=200) == 2

def test_lazy(energy):
    energy(lambda: (x for x in "ab"))

def test_plain():
    pass
"""


@pytest.fixture
def run(machine):
    machine.gpus = [Gpu(watts=200, load=str(machine.folder / machine.write("load", "")))]
    machine.write("test_sample.py", PROJECT)
    machine.variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def call(*arguments, status=0):
        words = ["-m", "pytest", "-p", "joulemark._pytest", "--strict-markers", *arguments]
        process = machine.start(*words, program=sys.executable)
        said = "".join(process.communicate(timeout=120))
        assert process.returncode == status, said
        return said

    return call


@pytest.mark.real_clock
def test_the_gate_catches_a_planted_regression_and_passes_equal_code(run, machine):
    assert "Saved the 1 that passed" in run("--energy-save", "new/base.json", status=1)
    run("--energy-save", "new/base.json", "-k", "plain")
    saved = json.loads((machine.folder / "new/base.json").read_text())["tests"]
    assert list(saved) == ["test_sample.py::test_model"]
    gate = ["-k", "model", "--energy-compare", "new/base.json", "--energy-fail-above", "15%"]
    row = next(line for line in run(*gate).splitlines() if "::test_model" in line)
    assert float(row.split()[1]) == near(200 * 0.2, 15)
    machine.variables["WATTS"] = "290"
    assert "energy rose by more than 15%" in run(*gate, status=1)


def test_the_golden_baseline_of_version_1_opens_and_is_held_to(run, machine):
    machine.variables["WATTS"] = "400"
    golden = ROOT / "tests/golden/energy-baseline-v1.json"
    gate = ["--energy-compare", golden, "--energy-fail-above", "5%"]
    assert "energy rose by more than 5%" in run("-k", "model", *gate, status=1)
    assert "no test that ran is in the baseline" in run("-k", "plain", *gate, status=1)


def test_disabled_or_side_by_side_it_only_calls(run):
    assert "energy" not in run("-k", "model", "--energy-disable", "-q")
    assert "energy" not in run("-k", "model", "-p", "xdist", "-n1", "-q")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["-k", "lazy"], 1, "whose work has not begun"),
        (["--energy-fail-above", "5%"], 4, "Add --energy-compare"),
        (["--energy-compare", "none.json"], 4, "Make one with --energy-save"),
        (["--energy-save", "load"], 4, "not an energy baseline"),
        (["--energy-save", "b.json", "-p", "xdist", "-n1"], 4, "Add -n 0"),
    ],
)
def test_misuse_names_its_remedy(run, arguments, status, words):
    assert words in run(*arguments, status=status)


def test_installing_the_wheel_is_enough(request):
    if not list(importlib.metadata.distributions(name="joulemark")):
        pytest.skip("the wheel is not installed")
    assert request.getfixturevalue("energy").reports == []
