"""What real machines' drivers answered."""

import pytest

from fakes.captures import cards_in, gpus_of
from harness import DATA, near, needs_data

pytestmark = needs_data
MACHINES = DATA / "machines"


@pytest.mark.parametrize(("name", "watts"), [("a100", 49.68), ("t4", 33.51), ("gb200", 920)])
@pytest.mark.real_clock
def test_an_nvidia_machine_gives_the_watts_in_its_capture(machine, name, watts):
    machine.gpus = gpus_of(MACHINES / f"qx-{name}.xml")
    result = machine.run(script="sleep 1.5")
    assert result["measured_joules"] / result["seconds"] == near(watts, 2)
    assert result["complete"]


@pytest.mark.real_clock
def test_each_of_eight_cards_gives_its_own_watts(machine):
    machine.gpus = gpus_of(MACHINES / "qx-h100.xml")
    result = machine.run("--devices", "gpu", script="sleep 1.5")
    watts = [device["mean_watts"] for device in result["devices"]]
    assert watts == near([gpu.watts for gpu in machine.gpus], 2)


@pytest.mark.real_clock
def test_an_amd_or_intel_card_gives_the_watts_in_its_files_or_the_reason_why_not(machine, sysfs):
    machines = cards_in(MACHINES / "amd-intel-sysfs.tar.gz")
    assert len(machines) == 25
    for name, files in machines.items():
        for path, content in files.items():
            sysfs.write(f"{name}/class/drm/{path}", content)
        machine.variables["JOULEMARK_SYSFS_ROOT"] = str(sysfs.root / name)
        result = machine.run("--devices", "gpu", script="sleep 0.1")
        by_name = {path.rpartition("/")[2]: files[path] for path in sorted(files, reverse=True)}
        if power := by_name.get("power1_input") or by_name.get("power1_average"):
            assert result.watts("gpu:0") == near(int(power.split()[0]) / 1e6), name
        elif "power1_label" in by_name and b"amdgpu" in by_name["name"]:
            assert "has no power file" in result.devices["gpu:0"]["error"], name
        elif by_name.keys() & {"energy1_input", "energy2_input"}:
            assert "counter is frozen" in result.devices["gpu:0"]["error"], name
        else:
            reason = "radeon driver" if "name" in by_name else "no discrete Intel GPU"
            assert reason in result.text, name
