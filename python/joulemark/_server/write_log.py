"""A line on standard error for each request that would change something."""

import contextlib
import os
import queue
import threading
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send


class WriteLog:
    """A thread writes the lines, so that a log which nobody reads cannot stop the server."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._lines: queue.Queue[str] = queue.Queue(100_000)
        threading.Thread(target=self._write, daemon=True).start()

    def _write(self) -> None:
        while line := self._lines.get():
            with contextlib.suppress(OSError):
                os.write(2, line.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method", "GET") in ("GET", "HEAD"):
            return await self._app(scope, receive, send)

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                moment = time.strftime("%Y-%m-%dT%H:%M:%S%z")
                client = (scope.get("client") or "?")[0]
                request = f"{scope['method']} {scope['path'][:400]!a}"
                with contextlib.suppress(queue.Full):
                    self._lines.put_nowait(
                        f"joulemark: {moment} {client} {request} {message['status']}\n"
                    )
            await send(message)

        await self._app(scope, receive, noting)
