"""What a request must pass before any of it is parsed."""

import asyncio
import base64
import contextlib
import hmac

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from joulemark._trials.definition import Refusal

_LARGEST_BODY = 65536
_BODY_SECONDS = 10
_OPEN_PATHS = ("/healthz", "/readyz", "/docs", "/openapi.json")


def answer_to(refusal: Refusal) -> JSONResponse:
    # It may quote a request, with characters that UTF-8 lacks.
    cause = refusal.cause.encode(errors="backslashreplace").decode()[:2000]
    headers = {"WWW-Authenticate": 'Basic realm="joulemark"'} if refusal.status == 401 else {}
    return JSONResponse({"error": cause, "remedy": refusal.remedy}, refusal.status, headers)


def _token_in(headers: Headers) -> bytes:
    """A browser gives it as the password."""
    scheme, _, given = headers.get("authorization", "").encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    return given if scheme.lower() == b"bearer" else b""


async def _body_of(receive: Receive, headers: Headers) -> bytes:
    body = b""
    # The HTTP server has refused a length that is no number.
    while max(len(body), int(headers.get("content-length", 0))) <= _LARGEST_BODY:
        message = await receive()
        body += bytes(message.get("body", b""))
        if not message.get("more_body") and len(body) <= _LARGEST_BODY:
            return body
    raise Refusal(
        413, f"the request is over {_LARGEST_BODY} bytes", "Send only the documented keys"
    )


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    def _admit(self, headers: Headers) -> None:
        if not hmac.compare_digest(_token_in(headers), self._token.encode()):
            raise Refusal(
                401, "the token is missing or wrong", "Set JOULEMARK_TOKEN to the server's"
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            headers = Headers(scope=scope)
            if scope["path"] not in _OPEN_PATHS:
                self._admit(headers)
            body = await asyncio.wait_for(_body_of(receive, headers), _BODY_SECONDS)
        except Refusal as refusal:
            return await answer_to(refusal)(scope, receive, send)
        except asyncio.TimeoutError:
            late = Refusal(408, "the request came too slowly", "Send it again")
            return await answer_to(late)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)
