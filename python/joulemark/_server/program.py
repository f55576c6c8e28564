"""What `joulemark server` starts."""

import contextlib
import gc
import json
import os
import secrets
from pathlib import Path
from typing import Any

import uvicorn

from joulemark._core import Error
from joulemark._listening import listen
from joulemark._messages import tell
from joulemark._server.app import make_app
from joulemark._server.database import Database
from joulemark._trials.definition import DEFAULT_DATABASE
from joulemark._trials.own_token import is_loopback, token_file

_SHORTEST_TOKEN = 16


def _token(file: str | None) -> str | None:
    try:
        token = Path(file).read_text() if file else os.environ.get("JOULEMARK_TOKEN")
    except (OSError, ValueError) as error:
        raise Error(f"cannot read the token: {error}. Check --token-file.") from None
    if token is None:
        return None
    if len(token := token.strip()) < _SHORTEST_TOKEN or not (
        token.isascii() and token.isprintable()
    ):
        raise Error(
            f"the token must be {_SHORTEST_TOKEN} or more ASCII characters. "
            "Make one with `openssl rand -hex 16`."
        )
    return token


def _own_token(file: Path) -> str:
    """The one from the last start on this port, unless others could have read it."""
    with contextlib.suppress(OSError, Error):
        status = file.lstat()
        private = status.st_uid == os.geteuid() and not status.st_mode & 0o077
        if private and (token := _token(str(file))):
            return token
    token = secrets.token_hex(16)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        with os.fdopen(
            os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w"
        ) as private_file:
            private_file.write(f"{token}\n")
    except OSError as error:
        raise Error(
            f"cannot store a token: {error}. Set JOULEMARK_TOKEN, or give --token-file."
        ) from None
    return token


def main(arguments: list[str]) -> int:
    """The one argument is the JSON that apps/cli/server.cpp makes."""
    plan: dict[str, Any] = json.loads(arguments[0])
    host, port = plan["address"]
    try:
        token = _token(plan["token_file"])
        if not token and not is_loopback(host):
            raise Error(
                f"clients that reach {host} from other machines need a token that you give them. "
                "Set JOULEMARK_TOKEN, or give --token-file."
            )
        listener = listen(host, port)
        database = Database(
            plan["database"] or os.environ.get("JOULEMARK_DATABASE") or DEFAULT_DATABASE
        )
        if not token:
            token = _own_token(file := token_file(listener.getsockname()[1]))
            tell(f"the token is in {file}, where your own clients on this machine find it")
    except Error as error:
        tell(error)
        return 1
    config = uvicorn.Config(
        make_app(database, token),
        log_level="warning",
        proxy_headers=False,
        timeout_graceful_shutdown=10,
    )
    shown = f"[{host}]" if ":" in host else host
    tell(f"serving http://{shown}:{listener.getsockname()[1]}/")
    gc.freeze()  # Or a collection would now and then take 50 ms over all that was imported.
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
    return 0
