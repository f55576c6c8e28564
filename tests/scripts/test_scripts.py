import json
import re
import shutil
import sys

import pytest

from fakes.gpus import Gpu
from harness import EXECUTABLE, ROOT, Result, near


@pytest.mark.real_clock
def test_one_command_starts_the_fakes(machine):
    arguments = ["--watts", "250", "joulemark", "run", "--json", "-", "sleep", "2.5"]
    result = Result(
        machine.call(ROOT / "scripts/with-fakes", *arguments, program=sys.executable).stdout
    )
    watts = {name: result.watts(name) for name in result.devices}
    assert watts == near({"gpu:0": 250, "gpu:1": 250, "cpu:0": 80, "ram:0": 10}, 3)


@pytest.mark.parametrize(
    ("driver", "status", "kept"),
    [({}, 0, 100), ({"counter_gain": 0.7}, 1, 100), ({"read_loss": 0.01, "reads": "reads"}, 0, 50)],
)
@pytest.mark.real_clock
@pytest.mark.usefixtures("favored")
def test_check_gpu_passes_a_sound_gpu_and_fails_a_wrong_counter(machine, driver, status, kept):
    load = machine.folder / "load"
    load.touch()
    machine.gpus = [Gpu(watts=100, high_watts=400, load=str(load), noise=1, **driver)]
    machine.variables["PATH"] = f"{ROOT / 'tests/fakes/bin'}:{machine.environment()['PATH']}"
    arguments = ["--joulemark", EXECUTABLE, "--seconds", "3", "-o", "out"]
    out = machine.call(
        ROOT / "scripts/check-gpu", *arguments, program=sys.executable, status=status
    ).stdout
    assert "updates every" in out
    assert "a read takes" in out
    assert out.split()[-1] == ("FAILED" if status else "passed")
    assert int(re.search(r"(\d+)% with counter read 50", out)[1]) == pytest.approx(kept, abs=15)
    shutil.unpack_archive(machine.folder / "out.zip", machine.folder / "out")
    assert machine.report("out/recording")["joules"] > 800
    assert len(json.loads((machine.folder / "out/experiments.json").read_text())["polling"]) == 12


@pytest.mark.real_clock
def test_the_check_of_layers_fails_a_device_that_makes_the_host_wait(machine):
    script = ROOT / "scripts/gpu_layers.py"
    out = machine.call(script, "cpu", 256, program=sys.executable, status=1).stdout
    assert int(out.split("took ")[1].split("%")[0]) >= 50
    assert "The long layer's time differs by" in out
    assert "isolated" in out


def test_the_load_for_beacons_times_its_steps(machine):
    script = ROOT / "scripts/gpu_launches.py"
    pauses = 2 * 2 * 300 * 5e-5
    assert float(machine.call(script, "cpu", 16, 2, program=sys.executable).stdout) > pauses


@pytest.mark.parametrize(
    ("path", "line", "words"),
    [
        ("src/base/a.h", '#include "report/a.h"', "may not include from report/"),
        ("src/base/a.h", "\nnamespace joulemark::detail {", "inline base_folder"),
        ("src/CMakeLists.txt", "joulemark_folder(a b)\njoulemark_folder(b a)", "each other"),
        ("cmake/features.ld", "*(.text.*gone_folder*)", "names gone"),
        ("python/joulemark/_a.py", "def late():\n  from joulemark._b.c import name", "each other"),
        ("python/joulemark/_a.py", "import joulemark._b.d", "joulemark._b"),
    ],
)
def test_check_layers_finds_a_dependency_that_points_back(machine, path, line, words):
    machine.write("src/CMakeLists.txt", "joulemark_folder(base)\njoulemark_folder(report base)")
    machine.write("cmake/features.ld", "*(.text.*report_folder*)")
    machine.write("src/report/a.h", '#include "base/a.h"')
    machine.write("python/joulemark/_b/c.py", "from joulemark import _a")
    for name in ("_a", "_b/d"):
        machine.write(f"python/joulemark/{name}.py", "")
    check = ROOT / "scripts/check-layers", "."
    machine.call(*check, program=sys.executable)
    machine.write(path, line)
    assert words in machine.call(*check, program=sys.executable, status=1).stderr
