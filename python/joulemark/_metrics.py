"""What `joulemark metrics` starts."""

import dataclasses
import json
import signal
import socket
import time
from collections.abc import Iterator
from typing import Any

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from joulemark._core import Error, Monitor
from joulemark._messages import tell

_DEVICE_LABELS = ("device", "kind", "name", "uuid")
_STALLED_CLIENT_SECONDS = 10


@dataclasses.dataclass(frozen=True)
class _Series:
    name: str
    key: str
    help: str
    scale: float = 1


_SERIES = (
    _Series("measured_joules_total", "measured_joules", "Measured energy. These add up."),
    _Series("estimated_joules_total", "estimated_joules", "Modelled energy, for lack of a sensor."),
    _Series("overlapping_joules_total", "overlapping_joules", "Energy that overlaps another's."),
    _Series("gap_seconds_total", "gap_seconds", "Time in which readings were missing or late."),
    _Series("sensors_disagree", "disagrees", "1 if power readings contradict the counter."),
    _Series("utilization_ratio", "utilization", "How busy the device is.", 0.01),
    _Series("memory_used_bytes", "memory", "Memory in use."),
    _Series("temperature_celsius", "temperature", "The device's temperature."),
    _Series("clock_hertz", "clock", "The processor's clock.", 1e6),
    _Series("throttled", "throttle", "1 while the device is slowed for power or heat."),
)


class _Devices(Collector):
    def __init__(self, monitor: Monitor, labels: dict[str, str]) -> None:
        self._monitor = monitor
        self._labels = labels

    def collect(self) -> Iterator[Metric]:
        state = _state_of(self._monitor)
        devices = state["devices"]
        for series in _SERIES:
            kind = CounterMetricFamily if series.name.endswith("_total") else GaugeMetricFamily
            family = kind(
                f"joulemark_{series.name}", series.help, labels=[*_DEVICE_LABELS, *self._labels]
            )
            for device in devices:
                if (value := device.get(series.key)) is not None:
                    labels = [*(device[key] for key in _DEVICE_LABELS), *self._labels.values()]
                    family.add_metric(labels, value * series.scale)
            if family.samples:
                yield family
        backends = GaugeMetricFamily(
            "joulemark_backend_up",
            "1 if this back end has found a sensor. The others are tried again.",
            labels=["backend", *self._labels],
        )
        for name, up in state["backends"].items():
            backends.add_metric([name, *self._labels.values()], up)
        yield backends
        written = GaugeMetricFamily(
            "joulemark_updated_timestamp_seconds",
            "When these figures were taken. A text file outlives its writer.",
            labels=list(self._labels),
        )
        written.add_metric(list(self._labels.values()), time.time())
        yield written


def _state_of(monitor: Monitor) -> Any:
    state = json.loads(monitor.state())
    for warning in state["warnings"]:
        tell(warning["message"])
    return state


def _serve(registry: prometheus_client.CollectorRegistry, host: str, port: int) -> None:
    socket.setdefaulttimeout(_STALLED_CLIENT_SECONDS)
    shown = f"[{host}]" if ":" in host else host
    try:
        server, _ = prometheus_client.start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        raise Error(f"cannot listen on {shown}:{port}: {error}. Choose another --listen.") from None
    tell(f"serving http://{shown}:{server.server_port}/metrics")
    while True:
        signal.pause()


def _write(registry: prometheus_client.CollectorRegistry, path: str, every: float) -> None:
    """A disk that is full for a while must not lose the counts."""
    failing = False
    while True:
        try:
            prometheus_client.write_to_textfile(path, registry)
            failing = False
        except OSError as error:
            if not failing:
                tell(f"cannot write {path!r}: {error.strerror}. Counting goes on.")
            failing = True
        time.sleep(every)


def main(arguments: list[str]) -> int:
    """The one argument is the JSON that apps/cli/metrics.cpp makes."""
    plan: dict[str, Any] = json.loads(arguments[0])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        monitor = Monitor(plan["options"])
        _state_of(monitor)
        registry = prometheus_client.CollectorRegistry()
        registry.register(_Devices(monitor, plan["labels"]))
        if plan["textfile"]:
            _write(registry, plan["textfile"], plan["every"])
        else:
            _serve(registry, *plan["address"])
    except Error as error:
        tell(error)
        return 1
    except KeyboardInterrupt:
        pass
    return 0
