"""Reads a request's times and tokens from OpenAI's protocol. It keeps none of its text."""

import json
import re
from typing import Any

from joulemark import _core

LONGEST_EVENT = 16 << 20

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_DATA = re.compile(rb"^data: ?(.*?)\r?$", re.MULTILINE)
# Within the answer's text, quotes are escaped, and so match nothing.
_TELLING = re.compile(rb'"(?:usage|error)"\s*:\s*[{"]|"finish_reason"\s*:\s*"')


class NonsenseError(Exception):
    """What the server sent is no answer."""


def _object_in(content: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _inner(value: dict[str, Any], key: str) -> dict[str, Any]:
    inner = value.get(key)
    return inner if isinstance(inner, dict) else {}


def _count_in(usage: dict[str, Any], *keys: str) -> int | None:
    counts = (usage.get(key) for key in keys)
    return next((n for n in counts if type(n) is int and 0 <= n <= _core.most_tokens), None)


def _has_token(event: dict[str, Any]) -> bool:
    """A first chunk may hold only a role."""
    choices = event.get("choices")
    if not isinstance(choices, list):
        return any(event.get(key) for key in ("delta", "content", "token"))
    return any(
        choice.get("text") or any(v for key, v in _inner(choice, "delta").items() if key != "role")
        for choice in choices
        if isinstance(choice, dict)
    )


class Exchange:
    """One request, from its arrival until `end`."""

    def __init__(self, path: str, body: bytes, tuner: _core.LatencyTuner | None) -> None:
        self._request = _core.Request(b"", b"", (None, None, 0))
        self._key = self._request.key()
        asked = _object_in(body) or {}
        self._completes = path.endswith("/completions")
        self.streams = asked.get("stream") is True
        self.body = body  # What to send.
        self.adds_usage = (
            self._completes
            and self.streams
            and not _inner(asked, "stream_options").get("include_usage")
        )
        if self.adds_usage and "stream_options" not in asked:
            self.body = body.rstrip()[:-1] + b',"stream_options":{"include_usage":true}}'
        elif self.adds_usage:
            options = _inner(asked, "stream_options") | {"include_usage": True}
            self.body = json.dumps(asked | {"stream_options": options}).encode()

        self.failed = False
        self.finished = False  # The server has said that the answer is whole.
        self._id = self._model = b""
        self._input: int | None = None
        self._output: int | None = None
        self._cached = 0
        self._has_token = False
        self._pending = bytearray()
        self._tuner = tuner
        if tuner:
            tuner.begin(self._key, self.streams, len(body))

    def take_whole(self, content: bytes) -> None:
        """Of an answer that is not streamed."""
        if (answer := _object_in(content)) is None:
            raise NonsenseError
        self._note(answer)
        self.finished = True

    def take(self, data: bytes) -> bytes:
        """Of a stream. Returns the whole events that the client is to get."""
        searched = max(len(self._pending) - 3, 0)
        self._pending += data
        events, start = [], 0
        for found in _EVENT_END.finditer(self._pending, searched):
            event, start = bytes(self._pending[start : found.end()]), found.end()
            if self._passes(event):
                events.append(event)
        del self._pending[:start]
        if len(self._pending) > LONGEST_EVENT:
            raise NonsenseError
        return b"".join(events)

    def rest(self) -> bytes:
        """What is left when the stream has ended."""
        event = bytes(self._pending)
        passes = self._passes(event)
        if self._completes and not self.finished and not self.failed:
            raise NonsenseError
        return event if passes else b""

    def _passes(self, event: bytes) -> bool:
        data = b"\n".join(_DATA.findall(event)).strip()
        if data == b"[DONE]":
            self.finished = True
        if data in (b"", b"[DONE]"):
            return True
        # Most events are a further token, and are not parsed.
        is_plain = self._has_token and data[:1] + data[-1:] == b"{}" and not _TELLING.search(data)
        if not is_plain:
            if (content := _object_in(data)) is None:
                if self._completes:
                    raise NonsenseError
                return True
            self._note(content)
            if not _has_token(content):
                only_usage = content.get("usage") and not content.get("choices")
                return not (self.adds_usage and only_usage and not self.failed)
            self._has_token = True
            self._request.first_token()
        if self._tuner:
            self._tuner.token(self._key)
        return True

    def _note(self, content: dict[str, Any]) -> None:
        self.failed = self.failed or bool(content.get("error"))
        choices = content.get("choices")
        if isinstance(choices, list):
            self.finished |= any(isinstance(c, dict) and c.get("finish_reason") for c in choices)
        # The events of the Responses and Messages APIs hold the answer within them.
        answer = _inner(content, "response") or _inner(content, "message") or content
        # The server's names are used, since a client may write anything.
        if isinstance(name := answer.get("id"), str):
            self._id = self._id or name.encode(errors="replace")
        if isinstance(name := answer.get("model"), str):
            self._model = self._model or name.encode(errors="replace")
        usage = _inner(answer, "usage")
        if (count := _count_in(usage, "prompt_tokens", "input_tokens")) is not None:
            details = _inner(usage, "prompt_tokens_details") or _inner(
                usage, "input_tokens_details"
            )
            apart = _count_in(usage, "cache_read_input_tokens") or 0
            self._input = min(count + apart, _core.most_tokens)
            self._cached = min(_count_in(details, "cached_tokens") or apart, self._input)
            self._output = 0  # An embedding has none.
        if (count := _count_in(usage, "completion_tokens", "output_tokens")) is not None:
            self._output = count

    def end(self, *, hung_up: bool) -> None:
        states = _core.RequestState
        # Clients close the connection as soon as they have read the end of an answer.
        state = states.cancelled if hung_up and not self.finished else states.done
        if self.failed:
            state = states.failed
        self._request.end(state, self._id, self._model, (self._input, self._output, self._cached))
        if self._tuner:
            self._tuner.end(self._key, self._output if state == states.done else None)
