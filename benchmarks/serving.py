"""What the proxy costs, and how the analysis of requests scales.

usage: python benchmarks/serving.py [latency] [memory] [scaling]
It uses the `joulemark` on the PATH, and the tests' fake server.
"""

import asyncio
import contextlib
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import aiohttp

from measuring import cpu_seconds, resident_bytes, time_and_memory

TESTS = Path(__file__).resolve().parents[1] / "tests"


@contextlib.contextmanager
def servers() -> Iterator[tuple[str, str, int]]:
    """The addresses of the fake server and of a proxy in front of it, and the proxy's process."""
    command = [sys.executable, "-m", "fakes.language_server"]
    with subprocess.Popen(command, cwd=TESTS, stdout=subprocess.PIPE, text=True) as server:
        direct = f"http://127.0.0.1:{int(server.stdout.readline())}"
        command = ["joulemark", "proxy", "--upstream", direct, "--listen=0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
            try:
                address = next(filter(None, (re.search("http.*(?=/)", s) for s in proxy.stderr)))
                yield direct, address[0], proxy.pid
            finally:
                proxy.terminate()
                proxy.communicate()
                server.terminate()


async def first_token(session: aiohttp.ClientSession, url: str, tokens: int, pace: float) -> float:
    """Reads the whole answer, and returns the seconds to its first token."""
    start, first = time.perf_counter(), 0.0
    asked = {"stream": True, "max_tokens": tokens, "pace": pace, "messages": "word " * 400}
    async with session.post(f"{url}/v1/chat/completions", json=asked) as answer:
        async for data in answer.content.iter_any():
            if not first and b"secret" in data:
                first = time.perf_counter() - start
    return first


async def latency(direct: str, proxied: str, proxy: int) -> None:
    waits: dict[str, list[float]] = {direct: [], proxied: []}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def client(url: str) -> None:
            await asyncio.sleep(2 * random.random())
            for _ in range(4):
                waits[url].append(await first_token(session, url, random.randint(50, 150), 0.025))

        start, worked = time.perf_counter(), cpu_seconds(proxy)
        for url in [direct, proxied] * 2:
            await asyncio.gather(*(client(url) for _ in range(64)))
        load = (cpu_seconds(proxy) - worked) / (time.perf_counter() - start) * 2
    without, through = (1e3 * statistics.median(waits[url]) for url in (direct, proxied))
    print(
        f"64 streams of 40 tokens/s: the first after {without:.1f} ms, or {through:.1f} ms through "
        f"the proxy ({through - without:+.1f} ms), which takes {load:.0%} of a core"
    )


async def memory(proxied: str, proxy: int) -> None:
    async with aiohttp.ClientSession() as session:

        async def client() -> None:
            for _ in range(1250):
                await first_token(session, proxied, 2, 0)

        for done in range(20_000, 120_000, 20_000):
            await asyncio.gather(*(client() for _ in range(16)))
            print(f"{done} requests: {resident_bytes(proxy) / 1e6:.0f} MB")


def scaling() -> None:
    """Bursts of 50 requests a second, each for a minute, with ten idle seconds between them."""
    for count in (100_000, 1_000_000):
        starts = [index / 50 + 10 * (1 + index // 3000) for index in range(count)]
        with Path("requests.csv").open("w") as file:
            file.write("id,start,first_token,end,input_tokens,output_tokens\n")
            for index, start in enumerate(starts):
                tokens = random.randint(20, 60)
                times = f"{start:.3f},{start + 0.01:.3f},{start + 0.01 + tokens / 50:.3f}"
                file.write(f"{index},{times},{random.randint(50, 500)},{tokens}\n")
        with Path("log.csv").open("w") as file:
            file.write("time,gpu_power_W\n")
            for tenth in range(int(10 * starts[-1]) + 50):
                file.write(f"{tenth / 10},{60 if 10 < tenth % 700 < 100 else 300}\n")
        del starts
        seconds, peak = time_and_memory("joulemark", "report", "log.csv", "--requests=requests.csv")
        print(f"{count} requests: {seconds:.1f} s, {peak / 1e6:.0f} MB")


def main() -> None:
    parts = sys.argv[1:] or ["latency", "memory", "scaling"]
    random.seed(1)
    if "latency" in parts:
        with servers() as (direct, proxied, proxy):
            asyncio.run(latency(direct, proxied, proxy))
    if "memory" in parts:
        with servers() as (_, proxied, proxy):
            asyncio.run(memory(proxied, proxy))
    if "scaling" in parts:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            scaling()


if __name__ == "__main__":
    main()
