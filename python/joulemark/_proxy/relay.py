"""Passes requests to the one upstream server, and its answers back."""

import asyncio
import json
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from joulemark import _core
from joulemark._proxy.exchange import Exchange, NonsenseError

LARGEST_BODY = 256 << 20

# The last parts of the paths at which a POST makes a model work. The first answer in JSON.
_IN_JSON = {"completions", "embeddings", "responses", "messages"}
_WORKING = _IN_JSON | {
    *("completion", "infill", "chat", "generate", "generate_stream", "embed", "embedding"),
    *("rerank", "score", "classify", "transcriptions", "translations", "speech", "generations"),
}
_OF_ONE_HOP = {
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
    *("te", "trailer", "transfer-encoding", "upgrade", "expect"),
}
_UPSTREAM_FAULTS = (aiohttp.ClientError, asyncio.TimeoutError, NonsenseError)


class _HangUpError(Exception):
    """The client has gone."""


def _passed_on(headers: CIMultiDictProxy[str], *also_dropped: str) -> CIMultiDict[str]:
    named = headers.get("Connection", "").lower().replace(" ", "").split(",")
    dropped = _OF_ONE_HOP.union(named, also_dropped)
    return CIMultiDict([pair for pair in headers.items() if pair[0].lower() not in dropped])


def _error(message: str, status: int) -> str:
    return json.dumps(
        {"error": {"message": f"joulemark proxy: {message}", "type": "proxy_error", "code": status}}
    )


class _Reply:
    """Its head waits for its first bytes, so that an early failure still gets its own status."""

    def __init__(self, request: web.Request) -> None:
        self._request = request
        self.response = web.StreamResponse()
        self.has_events = False

    async def write(self, data: bytes) -> None:
        try:
            if not self.response.prepared:
                await self.response.prepare(self._request)
            await self.response.write(data)
        except ConnectionError:
            raise _HangUpError from None

    async def fail(self, message: str, status: int) -> web.StreamResponse:
        if not self.response.prepared:
            return web.json_response(text=_error(message, status), status=status)
        if self.has_events:
            await self.write(f"data: {_error(message, status)}\n\n".encode())
        # Without its last chunk, no client can take it for a whole answer.
        if self._request.transport:
            self._request.transport.close()
        return self.response


class Relay:
    def __init__(
        self, upstream: URL, local: bool, timeout: float, tuner: _core.LatencyTuner | None
    ) -> None:
        self._upstream = upstream
        self._timeout = timeout
        self._tuner = tuner
        self._open: set[asyncio.Task[object]] = set()
        self._stopping = False
        plain = upstream.scheme == "http"
        # A local server may check the client's Host, as a guard against web pages.
        self._dropped = () if local and plain else ("host",)
        self._session = aiohttp.ClientSession(
            # A server may close a kept connection just as it is used, and a POST is never repeated.
            connector=aiohttp.TCPConnector(limit=0, force_close=True)
            if plain
            else aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            timeout=aiohttp.ClientTimeout(sock_connect=min(timeout, 30), sock_read=timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_line_size=1 << 16,
            max_field_size=1 << 16,
        )

    async def finish(self, seconds: float) -> None:
        """Gives the open requests that long, and then ends them with an error."""
        if self._open:
            await asyncio.wait(self._open, timeout=seconds)
        self._stopping = True
        for task in self._open:
            task.cancel()
        if self._open:
            await asyncio.wait(self._open, timeout=1)
        await self._session.close()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        reply, exchange, hung_up = _Reply(request), None, True
        path = request.path.rstrip("/")
        if task := asyncio.current_task():
            self._open.add(task)
            task.add_done_callback(self._open.discard)
        try:
            try:
                if request.method == "POST" and path.rpartition("/")[2] in _WORKING:
                    body = await request.read()
                    exchange = Exchange(path, body, self._tuner)
                    await self._relay_work(request, body, exchange, reply)
                else:
                    await self._relay_other(request, reply)
                hung_up = False
                return reply.response
            except web.HTTPRequestEntityTooLarge:
                return await reply.fail(f"the request is larger than {LARGEST_BODY >> 20} MiB", 413)
            except (*_UPSTREAM_FAULTS, asyncio.CancelledError) as fault:
                if isinstance(fault, asyncio.CancelledError) and not self._stopping:
                    raise
                if exchange:
                    exchange.failed = True
                return await reply.fail(*self._explain(fault))
        except (_HangUpError, ConnectionError):
            return reply.response
        finally:
            if exchange:
                exchange.end(hung_up=hung_up)

    def _explain(self, fault: BaseException) -> tuple[str, int]:
        if self._stopping:
            return "it was stopped. Try again.", 503
        if isinstance(fault, aiohttp.ClientConnectorError):
            return "the server cannot be reached. Check that it runs at --upstream.", 502
        if isinstance(fault, asyncio.TimeoutError):
            return f"the server has been silent for {self._timeout:g} s, the --timeout.", 504
        return "the server broke off its answer, or sent one that is not valid.", 502

    async def _send(
        self, request: web.Request, headers: CIMultiDict[str], body: object
    ) -> aiohttp.ClientResponse:
        base, path = self._upstream.raw_path.rstrip("/"), request.rel_url.raw_path
        # People give "/v1" both to the proxy and to its clients.
        if not f"{path}/".startswith(f"{base}/"):
            path = base + path
        url = URL.build(
            scheme=self._upstream.scheme,
            authority=self._upstream.raw_authority,
            path=path,
            query_string=request.rel_url.raw_query_string,
            encoded=True,
        )
        # The session's own limit does not cover a server that stops reading.
        sending = self._session.request(
            request.method, url, headers=headers, data=body, allow_redirects=False
        )
        return await asyncio.wait_for(sending, self._timeout if isinstance(body, bytes) else None)

    async def _relay_other(self, request: web.Request, reply: _Reply) -> None:
        headers = _passed_on(request.headers, *self._dropped)
        body = request.content if request.body_exists else None
        async with await self._send(request, headers, body) as answer:
            await _pass_on(answer, answer.content.iter_any(), reply)

    async def _relay_work(
        self, request: web.Request, body: bytes, exchange: Exchange, reply: _Reply
    ) -> None:
        headers = _passed_on(request.headers, "content-length", *self._dropped)
        headers["Accept-Encoding"] = "identity"  # Or the counts of tokens could not be read.
        answer = await self._send(request, headers, exchange.body)
        if exchange.adds_usage and answer.status in (400, 422):
            async with answer:
                refusal = await answer.read()
            if b"stream_options" not in refusal and b"include_usage" not in refusal:
                exchange.failed = True
                _copy_head(answer, reply)
                await reply.write(refusal)
                return
            exchange.adds_usage = False
            answer = await self._send(request, headers, body)
        async with answer:
            exchange.failed = answer.status >= 300
            in_json = request.path.rstrip("/").rpartition("/")[2] in _IN_JSON
            readable = (
                answer.status == 200
                and answer.headers.get("Content-Encoding", "identity") == "identity"
            )
            reply.has_events = readable and (
                answer.content_type == "text/event-stream" or (in_json and exchange.streams)
            )
            if reply.has_events:
                await _pass_on(answer, _events(answer, exchange), reply, "content-length")
            elif readable and (in_json or answer.content_type == "application/json"):
                await _pass_on(answer, _whole(answer, exchange, in_json), reply)
            else:
                await _pass_on(answer, answer.content.iter_any(), reply)


def _copy_head(answer: aiohttp.ClientResponse, reply: _Reply, *dropped: str) -> None:
    reply.response.set_status(answer.status, answer.reason)
    reply.response.headers.extend(_passed_on(answer.headers, *dropped))


async def _pass_on(
    answer: aiohttp.ClientResponse, parts: AsyncIterator[bytes], reply: _Reply, *dropped: str
) -> None:
    _copy_head(answer, reply, *dropped)
    async for part in parts:
        if part:
            await reply.write(part)


async def _events(answer: aiohttp.ClientResponse, exchange: Exchange) -> AsyncIterator[bytes]:
    async for data in answer.content.iter_any():
        yield exchange.take(data)
    yield exchange.rest()


async def _whole(
    answer: aiohttp.ClientResponse, exchange: Exchange, must_be_object: bool
) -> AsyncIterator[bytes]:
    content = bytearray()
    async for data in answer.content.iter_any():
        content += data
        if len(content) > LARGEST_BODY:
            raise NonsenseError
    try:
        exchange.take_whole(bytes(content))
    except NonsenseError:
        if must_be_object and not content.lstrip().startswith(b"["):
            raise
    yield bytes(content)
