"""The proxy's counters, for Prometheus."""

import asyncio
import json
from collections.abc import Iterator
from typing import Any

import prometheus_client
from aiohttp import web
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from joulemark import _core
from joulemark._messages import tell

_REFRESH_SECONDS = 3


class Metrics:
    def __init__(self, meter: _core.ProxyMeter, labels: dict[str, str]) -> None:
        self._meter = meter
        self._labels = labels
        self._counters: dict[str, Any] = {}
        self._failing = False

    async def keep_up(self) -> None:
        """Charges the requests as they end, which is also what keeps the memory flat."""
        while True:
            try:
                self._counters = json.loads(await asyncio.to_thread(self._meter.counters))
                self._failing = False
            except Exception as error:
                if not self._failing:
                    tell(f"measuring has failed, and serving goes on: {error}")
                self._failing = True
            await asyncio.sleep(_REFRESH_SECONDS)

    async def handle(self, _: web.Request) -> web.Response:
        registry = prometheus_client.CollectorRegistry()
        registry.register(self)
        return web.Response(
            body=prometheus_client.generate_latest(registry),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
        )

    def _family(
        self, name: str, about: str, labels: list[str], values: dict[tuple[str, ...], float]
    ) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"joulemark_serving_{name}", about, labels=[*labels, *self._labels])
        for keys, value in values.items():
            family.add_metric([*keys, *self._labels.values()], value)
        return family

    def collect(self) -> Iterator[Metric]:
        counters = self._counters
        measures = bool(counters.get("measures"))
        has_sensor = measures and counters["estimated_part"] < 1
        up = has_sensor and counters["resolved"] and not self._failing
        yield self._family("up", "1 while a sensor's readings follow the requests.", [], {(): up})
        if not counters:
            return

        def by_model(**keys: str) -> dict[tuple[str, ...], float]:
            return {
                (model, kind): totals[key]
                for model, totals in counters["models"].items()
                for kind, key in keys.items()
            }

        tokens = by_model(input="input_tokens", cached="cached_tokens", output="output_tokens")
        yield self._family(
            "tokens_total", "Tokens. Cached ones are also input.", ["model", "kind"], tokens
        )
        states: dict[tuple[str, ...], float] = {
            (state,): count for state, count in counters["states"].items()
        }
        yield self._family("requests_total", "Requests that have ended.", ["state"], states)
        if clock := counters["clock"]:
            yield self._family(
                "missed_total", "Requests that missed a latency target.", [], {(): clock["missed"]}
            )
        if not measures:
            return
        joules = by_model(input="input_joules", output="output_joules", other="other_joules")
        yield self._family(
            "joules_total", "Energy attributed to prefill and decoding.", ["model", "kind"], joules
        )
        errors = by_model(input="input_error", output="output_error")
        yield self._family(
            "error_joules_total", "How far joules_total may be off.", ["model", "kind"], errors
        )
        for name, about, key in (
            ("idle_joules_total", "Energy with no request in flight.", "idle_joules"),
            ("estimated_ratio", "The part of the energy that no sensor saw.", "estimated_part"),
        ):
            yield self._family(name, about, [], {(): counters[key]})
