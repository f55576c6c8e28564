"""Where a server that was given no token keeps its own, for the same user's clients to find."""

import contextlib
import ipaddress
import os
import socket
from pathlib import Path


def state_folder() -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(home, "joulemark")


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def token_file(port: int) -> Path:
    """One for each server, so that no other program on another port is ever sent it."""
    return state_folder() / f"token-{socket.gethostname()}-{port}"


def token_for(host: str, port: int) -> str:
    """Empty unless this user has run a server there."""
    with contextlib.suppress(OSError, ValueError):
        return token_file(port).read_text().strip() if is_loopback(host) else ""
    return ""
