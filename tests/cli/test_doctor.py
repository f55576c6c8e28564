import re

import pytest

from fakes.gpus import Gpu
from harness import near


@pytest.mark.asan
@pytest.mark.tsan
@pytest.mark.real_clock
def test_it_measures_each_sensors_update_period(machine):
    machine.gpus = [Gpu(noise=2), Gpu(period=0.02, latency=0.003, lacks="instant average power")]
    sensors, text = machine.doctor()
    counter, power, _, fast = sensors["nvml"]["channels"]
    assert counter["update_seconds"] == near(0.1, 15)
    assert power["update_seconds"] == near(0.1, 15)
    assert fast["update_seconds"] == near(0.02, 30)
    assert fast["read_seconds"] >= 0.003
    assert "gpu:1 counter Fake A40 (cuda:1)" in text


def test_every_back_end_that_does_not_work_has_a_reason_and_a_remedy(machine):
    sensors, text = machine.doctor()
    assert len(sensors) == 12
    for sensor in sensors.values():
        assert sensor["state"] == "absent"
        assert sensor["reason"]
        assert sensor["remedy"]
    assert "cpu:0 estimate" in text
    assert "not met" in machine.call("doctor", "--require", "gpu", status=1).stderr


def test_it_never_advises_opening_rapl_to_everyone(machine, sysfs):
    machine.deny(sysfs.rapl("intel-rapl:0", "package-0"))
    sensors, text = machine.doctor()
    assert sensors["powercap"]["state"] == "denied"
    assert "group" in sensors["powercap"]["remedy"]
    assert not re.search(r"[ao]\+r|chmod \+r|\b0?[46][46][4-7]\b(?![.\d])(?! [mu]s)|paranoid", text)
