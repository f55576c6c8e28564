"""Reads a request's times and tokens from OpenAI's protocol. It keeps none of its text."""

import json
import re
from collections.abc import Callable
from typing import Any

from joulemark import _core

LONGEST_EVENT = 16 << 20

_LAST_EVENTS = ("response.completed", "response.incomplete", "message_stop")
_FAILURES = ("error", "response.failed")
_USAGE = b'{"include_usage":true}'
_EVENT_END = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")
_DATA = re.compile(rb"^data: ?(.*?)\r?$", re.MULTILINE)
# Within the answer's text, quotes are escaped, and so match nothing.
_TELLING = re.compile(
    rb'"(?:usage|error)"\s*:\s*[{"]|"finish_reason"\s*:\s*"|"type"\s*:|"stop"\s*:\s*true'
)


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
    if "choices" not in event:
        return any(event.get(key) for key in ("delta", "content", "token"))
    return any(
        choice.get("text") or any(v for key, v in _inner(choice, "delta").items() if key != "role")
        for choice in _choices_in(event)
    )


def _asking_for_usage(body: bytes, asked: dict[str, Any]) -> bytes:
    """It changes no other byte. Where it is unclear which to change, the body stays as it is."""
    options = asked.get("stream_options")
    if "stream_options" not in asked:
        return body.rstrip()[:-1] + b',"stream_options":' + _USAGE + b"}"
    if not options:
        pattern, words = rb'("stream_options"\s*:\s*)(?:null|\{\s*\})', _USAGE
    elif "include_usage" in _inner(asked, "stream_options"):
        pattern, words = rb'("include_usage"\s*:\s*)(?:false|null)', b"true"
    else:
        pattern, words = rb'("stream_options"\s*:\s*)\{', _USAGE[:-1] + b","
    changed, count = re.subn(pattern, rb"\1" + words, body)
    return changed if count == 1 else body


def _counts_in(usage: dict[str, Any]) -> tuple[int | None, int | None, int]:
    """Input, output and cached tokens."""
    given = _count_in(usage, "prompt_tokens", "input_tokens")
    made = _count_in(usage, "completion_tokens", "output_tokens")
    if given is None:
        return None, made, 0
    details = _inner(usage, "prompt_tokens_details") or _inner(usage, "input_tokens_details")
    apart = _count_in(usage, "cache_read_input_tokens") or 0
    # An embedding has no output.
    return (
        given + apart,
        made or 0,
        min(_count_in(details, "cached_tokens") or apart, given + apart),
    )


def _choices_in(event: dict[str, Any]) -> list[dict[str, Any]]:
    choices = event.get("choices")
    return [c for c in choices if isinstance(c, dict)] if isinstance(choices, list) else []


def _finishes(event: dict[str, Any]) -> bool:
    return any(choice.get("finish_reason") for choice in _choices_in(event))


class Exchange:
    """One request, from its arrival until `end`."""

    def __init__(self, path: str, body: bytes, tuner: _core.LatencyTuner | None) -> None:
        self._request = _core.Request(b"", b"", (None, None, 0))
        self._key = self._request.key()
        asked = _object_in(body) or {}
        self._ends_plainly = path.endswith(("/completions", "/responses", "/messages"))
        self.streams = asked.get("stream") is True
        wanted = _inner(asked, "stream_options").get("include_usage")
        adds = path.endswith("/completions") and self.streams and not wanted
        self.body = _asking_for_usage(body, asked) if adds else body  # What to send.
        self.adds_usage = self.body != body
        # llama.cpp counts each of several answers apart.
        prompt = asked.get("prompt")
        self._prompts = isinstance(prompt, list) and not all(type(p) is int for p in prompt)
        self._several = self._prompts or asked.get("n") not in (None, 1)
        self._counts: dict[object, tuple[int | None, int | None, int]] = {}

        self.failed = False
        self.finished = False  # The server has said that the answer is whole.
        self._id = self._model = b""
        self._held = b""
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
            events.append(self._passed_for(event))
        del self._pending[:start]
        if len(self._pending) > LONGEST_EVENT:
            raise NonsenseError
        return b"".join(events)

    def rest(self) -> bytes:
        """What is left when the stream has ended."""
        if not self._has_token and self._pending.lstrip().startswith(b"{"):  # It did not stream.
            self.take_whole(bytes(self._pending))
        last = self._passed_for(bytes(self._pending)) + self._held
        if self._ends_plainly and not self.finished and not self.failed:
            raise NonsenseError
        return last

    def _passed_for(self, event: bytes) -> bytes:
        held, self._held = self._held, b""
        data = b"\n".join(_DATA.findall(event)).strip()
        self.finished |= data == b"[DONE]"
        self.failed |= event.lstrip().startswith(b"error:")  # As llama.cpp did until late 2025.
        if data in (b"", b"[DONE]"):
            return held + event
        # Most events are a further token, and are not parsed.
        if not self._has_token or data[:1] + data[-1:] != b"{}" or _TELLING.search(data):
            if (content := _object_in(data)) is None and self._ends_plainly:
                raise NonsenseError
            content = content or {}
            self._note(content)
            if not _has_token(content):
                return self._without_usage(held, event, content)
            self._has_token = True
            self._request.first_token()
        if self._tuner:
            self._tuner.token(self._key)
        return held + event

    def _without_usage(self, held: bytes, event: bytes, content: dict[str, Any]) -> bytes:
        """llama.cpp puts its `timings` in the last chunk, which without usage is the one before."""
        if not self.adds_usage or self.failed:
            return held + event
        if _finishes(content):
            self._held = event
            return held
        if not content.get("usage") or any(c.get("delta") for c in _choices_in(content)):
            return held + event
        if not held or "timings" not in content:
            return held
        start, _, end = held.rpartition(b"}")
        timings = json.dumps(content["timings"], separators=(",", ":")).encode()
        return start + b',"timings":' + timings + b"}" + end

    def _note(self, content: dict[str, Any]) -> None:
        self.failed |= bool(content.get("error")) or content.get("type") in _FAILURES
        self.finished |= _finishes(content) or content.get("type") in _LAST_EVENTS
        # The events of the Responses and Messages APIs hold the answer within them.
        answer = _inner(content, "response") or _inner(content, "message") or content
        # The server's names are used, since a client may write anything.
        if isinstance(name := answer.get("id"), str):
            self._id = self._id or name.encode(errors="replace")
        if isinstance(name := answer.get("model"), str):
            self._model = self._model or name.encode(errors="replace")
        usage = _inner(answer, "usage")
        if content.get("stop") is True:  # The end of an answer in llama.cpp's own protocol.
            self.finished = True
            counts = map(content.get, ("tokens_evaluated", "tokens_predicted"))
            usage = usage or dict(zip(("input_tokens", "output_tokens"), counts, strict=True))
        if not usage:
            return
        given, made, cached = _counts_in(usage)
        # A stream's chunk for one choice has that choice's counts, until one for all follows.
        choices = _choices_in(content) if self.streams else []
        part: object = str(choices[0].get("index")) if choices and self._several else None
        if self._several and not choices:
            self._counts = {key: of for key, of in self._counts.items() if type(key) is int}
            part = len(self._counts)
        before = self._counts.get(part, (None, None, 0))
        self._counts[part] = (
            (given, made, cached) if given is not None else (before[0], made, before[2])
        )

    def _tokens(self) -> tuple[int | None, int | None, int]:
        def total(place: int, combine: Callable[[list[int]], int]) -> int | None:
            known = [n for counts in self._counts.values() if (n := counts[place]) is not None]
            return min(combine(known), _core.most_tokens) if known else None

        prompts: Callable[[list[int]], int] = sum if self._prompts else max
        return total(0, prompts), total(1, sum), total(2, sum if self._prompts else min) or 0

    def end(self, *, hung_up: bool) -> None:
        states = _core.RequestState
        # Clients close the connection as soon as they have read the end of an answer.
        state = states.cancelled if hung_up and not self.finished else states.done
        if self.failed:
            state = states.failed
        given, made, cached = self._tokens()
        # A stream that broke off may have told only the count at its start.
        made = made if self.finished or state == states.done else None
        self._request.end(state, self._id, self._model, (given, made, cached))
        if self._tuner:
            self._tuner.end(self._key, made if state == states.done else None)
