"""`joulemark metrics`, and what deploy/ has for it."""

import json
import re
import socket
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path
from unittest import mock

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from fakes.gpus import Gpu, uuid_of
from fakes.sysfs import INTEL_RANGE
from harness import ROOT, near, needs_program, wait_for
from servers import address_told

DAEMON_SET = ROOT / "deploy/kubernetes/metrics.yaml"


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=20) as reply:
        return reply.read().decode()


def serve(machine, *options):
    return address_told(machine.start("metrics", "--listen", 0, *options))


def values(text):
    return {
        (sample.name.removeprefix("joulemark_"), sample.labels.get("device")): sample
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def scrape(address):
    return {key: sample.value for key, sample in values(fetch(f"http://{address}/metrics")).items()}


@pytest.mark.real_clock
def test_counters_follow_the_true_power_and_keep_estimates_and_parts_apart(machine, sysfs):
    machine.gpus = [Gpu(watts=300)]
    sysfs.rapl("intel-rapl:0", "package-0", watts=80, start=INTEL_RANGE - 250_000_000)
    sysfs.rapl("intel-rapl:0:0", "core", watts=50)
    address = serve(machine)
    assert address.startswith("127.0.0.1:")
    time.sleep(0.5)
    first = scrape(address)
    time.sleep(4)
    growth = {key: value - first.get(key, 0) for key, value in scrape(address).items()}
    seconds = growth["updated_timestamp_seconds", None]
    assert {key: joules / seconds for key, joules in growth.items() if "joules" in key[0]} == {
        ("measured_joules_total", "gpu:0"): near(300, 6),
        ("measured_joules_total", "cpu:0"): near(80, 6),
        ("overlapping_joules_total", "cpu:0/core"): near(50, 6),
        ("estimated_joules_total", "ram:0"): mock.ANY,
    }


@pytest.mark.real_clock
def test_a_driver_that_is_not_ready_at_the_start_is_found_later(machine, sysfs):
    machine.gpus = [Gpu(watts=300, ready_at=4)]
    sysfs.rapl("intel-rapl:0", "package-0", watts=80)
    address = serve(machine)
    assert 'backend_up{backend="nvml"} 0' in fetch(f"http://{address}/metrics")
    time.sleep(0.5)
    first = scrape(address)
    wait_for(lambda: scrape(address).get(("measured_joules_total", "gpu:0"), 0) > 300)
    assert 'backend_up{backend="nvml"} 1' in fetch(f"http://{address}/metrics")
    growth = {key: value - first.get(key, 0) for key, value in scrape(address).items()}
    seconds = growth["updated_timestamp_seconds", None]
    assert growth["measured_joules_total", "cpu:0"] == near(80 * seconds, 6)


@pytest.mark.real_clock
def test_counters_never_fall_and_no_series_is_added_when_a_gpu_misbehaves(machine):
    machine.gpus = [Gpu(reset_at=3), Gpu(lost=(3, 4), lacks="counter"), Gpu(spike=(3, 3.3))]
    address = serve(machine, "--devices", "gpu")
    scrapes = []
    for _ in range(100):
        scrapes.append({key: value for key, value in scrape(address).items() if "total" in key[0]})
        time.sleep(0.05)
    assert len(scrapes[-1]) == 6
    for key in scrapes[-1]:
        series = [one.get(key, 0) for one in scrapes]
        assert series == sorted(series)
    assert scrapes[-1]["measured_joules_total", "gpu:2"] == near(
        scrapes[-1]["measured_joules_total", "gpu:0"], 10
    )


def test_a_text_file_is_replaced_whole_and_labels_stay_text(machine):
    machine.gpus = [Gpu(name='A "quoted" \\ card')]
    text = 'x"} 1\nforged 1'
    path = machine.folder / "energy.prom"
    process = machine.start(
        "metrics", "--textfile", path, "--every", "100ms", "--label", f"team={text}"
    )
    key = ("measured_joules_total", "gpu:0")
    wait_for(lambda: path.exists() and key in values(path.read_text()))
    assert values(path.read_text())[key].labels == {
        "device": "gpu:0",
        "kind": "gpu",
        "name": machine.gpus[0].name,
        "uuid": uuid_of(0),
        "team": text,
    }
    process.terminate()
    assert process.wait() == 0


def test_a_stalled_client_holds_up_no_scrape(machine):
    address = serve(machine)
    with socket.create_connection(("127.0.0.1", int(address.split(":")[1]))) as stalled:
        stalled.sendall(b"GET /met")
        assert ("updated_timestamp_seconds", None) in scrape(address)
        assert "--listen" in machine.refusal("metrics", "--listen", address)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--listen", "::1:9"], "[::1]:9877"),
        (["--label", "uuid=1"], "are taken"),
        (["--interval", "1ms"], "at least 100ms"),
        (["--every", "1s"], "--textfile"),
    ],
)
def test_bad_options_are_refused_with_the_remedy(machine, options, message):
    assert message in machine.refusal("metrics", *options, status=2)


@needs_program("prometheus")
def test_a_real_prometheus_scrapes_it_and_answers_the_dashboard(machine):
    machine.gpus = [Gpu(watts=300)]
    address = serve(machine)
    scrape_config = {"job_name": "energy", "static_configs": [{"targets": [address]}]}
    config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [scrape_config]}
    machine.write("prometheus.yml", yaml.dump(config))
    server = machine.start(
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
        program="prometheus",
    )
    listening = re.compile(r'Listening on" address=(\S+)')
    api = next(found[1] for line in server.stderr if (found := listening.search(line)))
    assert any("Server is ready" in line for line in server.stderr)

    def query(expression):
        reply = fetch(f"http://{api}/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
        return [float(series["value"][1]) for series in json.loads(reply)["data"]["result"]]

    wait_for(lambda: query("count_over_time(joulemark_measured_joules_total[1m]) > 10"), 60)
    answers = {}
    for panel in json.loads((ROOT / "deploy/grafana.json").read_text())["panels"]:
        for target in panel["targets"]:
            filled = re.sub(r"\$__\w+", "4s", target["expr"]).replace("$instance", ".*")
            answers[panel["title"]] = query(filled)
            assert answers[panel["title"]], filled
    assert answers["Measured power"] == [near(300, 10)]
    assert answers["Measured energy"] == [near(4 * 300 / 3.6e6, 10)]
    machine.call("check", "metrics", input=fetch(f"http://{address}/metrics"), program="promtool")


def test_the_daemon_set_is_valid_and_its_command_serves(machine):
    validate = Path(sys.executable).with_name("kubernetes-validate")
    assert "passed for resource" in machine.call("--strict", DAEMON_SET, program=validate).stdout
    (container,) = yaml.safe_load(DAEMON_SET.read_text())["spec"]["template"]["spec"]["containers"]
    machine.gpus = [Gpu()]
    arguments = " ".join(container["args"]).replace("$(POD_IP)]:9877", "127.0.0.1]:0")
    address = address_told(machine.start(*arguments.replace("$(NODE)", "north").split()))
    assert 'node="north"' in fetch(f"http://{address}/metrics")


def test_a_counter_that_its_power_readings_contradict_is_flagged(machine):
    machine.gpus = [Gpu(watts=200, counter_gain=2), Gpu()]
    address = serve(machine)
    wait_for(lambda: scrape(address).get(("sensors_disagree", "gpu:0")))
    assert scrape(address)["sensors_disagree", "gpu:1"] == 0
