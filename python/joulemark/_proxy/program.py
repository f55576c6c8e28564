"""What `joulemark proxy` starts."""

import asyncio
import contextlib
import gc
import json
import logging
import resource
import signal
import socket
import sys
from typing import Any

from aiohttp import web
from yarl import URL

from joulemark import _core
from joulemark._arguments import path_bytes
from joulemark._listening import listen
from joulemark._messages import tell
from joulemark._proxy.metrics import Metrics
from joulemark._proxy.relay import LARGEST_BODY, Relay
from joulemark.optimize._tuning import Ranks

_DEFAULT_TIMEOUT = 600
_SECONDS_TO_FINISH = 5


def _upstream_from(given: str) -> URL:
    if given.isdecimal():
        given = f"127.0.0.1:{given}"
    try:
        url = URL(given if "://" in given else f"http://{given}")
        if url.scheme in ("http", "https") and url.host and url.port and not url.query_string:
            if not url.user and not url.password:
                return url
            raise _core.Error("--upstream holds credentials. Have the clients send them instead.")
    except ValueError:
        pass
    raise _core.Error("--upstream is no address of a server. Write it as http://127.0.0.1:8000.")


def _is_local(upstream: URL) -> bool:
    """Only an address of this machine can be bound."""
    with contextlib.suppress(OSError, UnicodeError):
        for family, kind, _, _, address in socket.getaddrinfo(
            upstream.host, 0, type=socket.SOCK_STREAM
        ):
            with contextlib.suppress(OSError), socket.socket(family, kind) as trial:
                trial.bind(address)
                return True
    return False


async def _serve(listener: socket.socket, relay: Relay, metrics: Metrics) -> None:
    application = web.Application(client_max_size=LARGEST_BODY)
    application.router.add_get("/joulemark/metrics", metrics.handle)
    application.router.add_route("*", "/{path:(?s:.*)}", relay.handle)
    runner = web.AppRunner(
        application,
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,  # So that the server stops working for a client that has gone.
        max_line_size=1 << 16,
        max_field_size=1 << 16,
        shutdown_timeout=0.2,
    )
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    await runner.setup()
    site = web.SockSite(runner, listener, backlog=4096)
    await site.start()
    keeping_up = asyncio.create_task(metrics.keep_up())
    gc.freeze()  # A full collection would hold up every stream.
    host, port = listener.getsockname()[:2]
    tell(f"serving {URL.build(scheme='http', host=host, port=port)}/")
    await stopping.wait()
    await site.stop()
    await relay.finish(_SECONDS_TO_FINISH)
    await runner.cleanup()
    keeping_up.cancel()


def _run(plan: dict[str, Any]) -> None:
    options, upstream = plan["options"], _upstream_from(plan["upstream"])
    local = _is_local(upstream)
    if not local and "devices" not in options:
        raise _core.Error(
            f"{upstream.host!r} is not this machine, whose energy would be measured. Run the proxy "
            "on the server's machine; if the server is in a container here, name its --devices."
        )
    listener = listen(*plan["address"])
    if local and listener.getsockname()[1] == upstream.port:
        raise _core.Error("--upstream has the proxy's own port. Give the server's.")
    meter = _core.ProxyMeter(
        options, plan["labels"], upstream.port or 0, tuple(plan["targets"]), Ranks()
    )

    async def serve() -> None:
        relay = Relay(upstream, local, plan["timeout"] or _DEFAULT_TIMEOUT, meter.tuner())
        await _serve(listener, relay, Metrics(meter, plan["labels"]))

    try:
        asyncio.run(serve())
    finally:
        summary, result = meter.finish()
    if options.get("json") == "-":
        sys.stdout.write(result)
    elif result:
        try:
            _core.replace_file(path_bytes(options["json"]), result)
        except _core.Error as error:
            tell(error)
    sys.stderr.write("\n" + summary)


def main(arguments: list[str]) -> int:
    """The one argument is the JSON that apps/cli/proxy.cpp makes."""
    logging.disable()  # aiohttp would quote the headers of a malformed request.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        _run(json.loads(arguments[0]))
    except _core.Error as error:
        tell(error)
        return 1
    except KeyboardInterrupt:
        return 1
    return 0
