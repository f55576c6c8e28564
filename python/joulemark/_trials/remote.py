"""A study on a server, which may be away for a while."""

import contextlib
import dataclasses
import hashlib
import http.client
import json
import os
import random
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from joulemark._core import Error, UsageError
from joulemark._messages import tell
from joulemark._trials import own_token
from joulemark._trials.definition import Definition, Progress, Refusal

_LONGEST_REPLY = 2**20


class Unreachable(Error):
    pass


class Connection:
    """Every request may be repeated, so one that fails is, for `timeout` seconds."""

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        parts = urllib.parse.urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise UsageError(
                "the URL is not a server's. Write it as http://HOST:PORT, and give the token apart."
            )
        self.url = url.rstrip("/")
        self._token = (token or "").strip()
        self._timeout = timeout
        try:
            self._address = parts.hostname, parts.port or 80
        except ValueError:
            raise UsageError("the URL's port is not valid. Write it as http://HOST:PORT.") from None

    def put(self, path: str, body: object) -> Any:
        deadline, pause = time.monotonic() + self._timeout, 0.05
        while True:
            try:
                return self._put_once(path, body, max(deadline - time.monotonic(), 1))
            except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
                if time.monotonic() + pause > deadline:
                    raise Unreachable(f"{self.url} cannot be reached: {error}") from None
            time.sleep(pause * random.SystemRandom().uniform(0.5, 1))
            pause = min(2 * pause, 2)

    def _put_once(self, path: str, body: object, timeout: float) -> Any:
        content = json.dumps(body, allow_nan=False).encode()
        request = urllib.request.Request(
            self.url + path, content, {"Content-Type": "application/json"}, method="PUT"
        )
        if token := self._token or own_token.token_for(*self._address):
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        # A proxy would see the token, and could not reach this machine's loopback anyway.
        proxies = urllib.request.ProxyHandler(
            {} if own_token.is_loopback(self._address[0]) else None
        )
        try:
            with urllib.request.build_opener(proxies).open(request, timeout=timeout) as reply:
                return json.loads(reply.read(_LONGEST_REPLY))
        except urllib.error.HTTPError as error:
            with error:
                # A server that was just starting has made its token meanwhile.
                early = error.code == 401 and not token and own_token.token_for(*self._address)
                if early or error.code >= 500 or error.code in (408, 429):
                    raise
                try:
                    told = json.loads(error.read(_LONGEST_REPLY))
                    refusal = Refusal(error.code, told["error"], told["remedy"])
                except (ValueError, TypeError, KeyError):
                    refusal = Refusal(
                        error.code, f"{self.url} answered {error.code}", "Check the URL"
                    )
            raise refusal from None


class RemoteStudy:
    """A folder holds the last known size, and each result until the server has it."""

    def __init__(
        self, connection: Connection, name: str, definition: Definition, any_max_watts: bool
    ) -> None:
        self._query = "?any_max_watts=true" if any_max_watts else ""
        self._connection = connection
        self._path = f"/v1/jobs/{name}"
        self._definition = definition
        key = json.dumps(
            [connection.url, name, dataclasses.asdict(definition) | {"max_watts": 0}]
        ).encode()
        self._folder = own_token.state_folder() / f"{name}-{hashlib.sha256(key).hexdigest()[:12]}"
        self.batch_size = definition.default
        self.best: int | None = None
        self._registered = False

    def begin(self, trial: str) -> tuple[int, float | None, float]:
        try:
            stored = self._define()
            self._send_kept()
            answer = self._connection.put(f"{self._path}/trials/{trial}", {})
        except Unreachable as error:
            with contextlib.suppress(OSError, ValueError):
                if (size := int((self._folder / "size").read_text())) in self._definition.sizes:
                    self.batch_size = size
            tell(f"{error}. Training goes on with the batch size {self.batch_size}.")
            return self.batch_size, None, self._definition.max_watts
        self.batch_size, self._registered = answer["batch_size"], True
        self._note_best(answer)
        return self.batch_size, answer["max_cost"], stored["max_watts"]

    def report(self, trial: str, progress: Progress) -> None:
        told = {"batch_size": self.batch_size, "progress": dataclasses.asdict(progress)}
        if progress.state == "running":
            if self._registered:
                self._connection.put(f"{self._path}/trials/{trial}/progress", told["progress"])
            return
        kept = self._keep(f"{trial}.json", json.dumps(told))
        try:
            if not self._registered:
                self._define()
            self._send(trial, told)
        except Unreachable as error:
            fate = (
                "is sent with the next run"
                if kept
                else f"is lost, as {self._folder} cannot be written"
            )
            tell(f"{error}. The result {fate}.")

    def _define(self) -> Any:
        return self._connection.put(self._path + self._query, dataclasses.asdict(self._definition))

    def _send(self, trial: str, told: dict[str, Any]) -> None:
        path = f"{self._path}/trials/{trial}"
        # The answer to `begin` may have been lost, and the trial then ran with another size.
        if (
            self._connection.put(path, {"batch_size": told["batch_size"]})["batch_size"]
            != told["batch_size"]
        ):
            self._connection.put(f"{path}/progress", {"state": "failed"})
            self._connection.put(path := f"{path}-own", {"batch_size": told["batch_size"]})
        self._note_best(self._connection.put(f"{path}/progress", told["progress"]))
        with contextlib.suppress(OSError):
            (self._folder / f"{trial}.json").unlink()

    def _send_kept(self) -> None:
        for file in sorted(self._folder.glob("*.json")):
            try:
                self._send(file.stem, json.loads(file.read_text()))
            except FileNotFoundError:
                pass  # Another run has just sent it.
            except (Refusal, OSError, ValueError, TypeError, KeyError) as error:
                tell(f"the result in {file} cannot be sent, and is set aside: {error}")
                with contextlib.suppress(OSError):
                    file.rename(file.with_suffix(".unsent"))

    def _note_best(self, answer: dict[str, Any]) -> None:
        if answer.get("best"):
            self.best = answer["best"]
            self._keep("size", str(self.best))

    def _keep(self, name: str, content: str) -> bool:
        draft = self._folder / f".draft-{os.urandom(8).hex()}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.write_text(content)
            draft.replace(self._folder / name)
        except OSError:
            return False
        return True
