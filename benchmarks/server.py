"""The server's requests per second, and how long it takes for a job with 10,000 trials.

Run it in an environment that has joulemark with its `server` extra. It starts its own PostgreSQL.
"""

import http.client
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from joulemark._server.database import Database
from joulemark._trials.definition import Definition, Progress

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from fakes.postgres import postgres

SIZES = [2**n for n in range(3, 15)]
CLIENTS = 8


def seconds_at(size: int) -> float:
    return (1 + 64 / size) * (1 + size / 1024) * random.uniform(90, 110)


class Client:
    def __init__(self, address: str) -> None:
        self._link = http.client.HTTPConnection(address)
        self.seconds: dict[str, list[float]] = {}

    def call(self, kind: str, path: str, body: object = None) -> bytes:
        start = time.perf_counter()
        content = None if body is None else json.dumps(body)
        self._link.request(
            "PUT" if content else "GET", path, content, {"Content-Type": "application/json"}
        )
        reply = self._link.getresponse()
        answer = reply.read()
        if reply.status != 200:
            raise SystemExit(f"{path} gave {reply.status}: {answer!r}")
        self.seconds.setdefault(kind, []).append(time.perf_counter() - start)
        return answer

    def run_trials(self, count: int) -> None:
        for _ in range(count):
            path = f"/v1/jobs/j/trials/{random.getrandbits(64):x}"
            size = json.loads(self.call("begin", path, {}))["batch_size"]
            seconds = seconds_at(size)
            result = {"state": "reached", "epochs": 9, "joules": 200 * seconds, "seconds": seconds}
            self.call("report", f"{path}/progress", result)


def fill(database: str, count: int) -> None:
    opened = Database(database)
    for hundred in range(count // 100):
        with opened.store() as store:
            store.define("j", Definition(SIZES, 64, max_watts=300, target=1, max_epochs=99))
            for trial in (f"{hundred}-{number}" for number in range(100)):
                seconds = seconds_at(store.begin("j", trial, random.choice(SIZES))["batch_size"])
                store.report("j", trial, Progress("reached", 9, 200 * seconds, seconds))


def measure(name: str, database: str) -> None:
    command = ["joulemark", "server", "--listen", "0", "--database", database]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            address = server.stderr.readline().split("/")[2]
            fill(database, 10_000)
            start = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                list(pool.map(lambda _: Client(address).run_trials(100), range(CLIENTS)))
            rate = 2 * 100 * CLIENTS / (time.perf_counter() - start)
            print(f"{name}: {rate:.0f} requests a second from {CLIENTS} clients")
            client = Client(address)
            for _ in range(200):
                client.run_trials(1)
                client.call("page", "/jobs/j")
                client.call("health", "/healthz")
            for kind, times in client.seconds.items():
                cuts = [1e3 * cut for cut in statistics.quantiles(times, n=100)]
                print(f"  {kind:<7} median {cuts[49]:5.1f} ms, 99% within {cuts[98]:5.1f} ms")
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure("SQLite", f"{folder}/jobs.db")
    with postgres() as url:
        measure("PostgreSQL", url)
