"""What the optimizers that hold a GPU's settings have in common."""

import atexit
import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from joulemark import _core
from joulemark._training import distributed
from joulemark.optimize._callback import Callback

running: dict[Callback, int] = {}  # With the process that started each.


@atexit.register
def _end_all() -> None:
    for optimizer, process in list(running.items()):
        if process == os.getpid():
            optimizer.on_train_end()


class Guard:
    """Held while C++ takes a step, in which other threads and signal handlers can run."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._held = False
        self._deferred: Callable[[], None] | None = None

    def __enter__(self) -> None:
        self.lock.acquire()
        self._held = True

    def __exit__(self, *_: object) -> None:
        try:
            self._held = False
            deferred, self._deferred = self._deferred, None
            if deferred:
                deferred()
        finally:
            self.lock.release()

    def when_free(self, action: Callable[[], None]) -> None:
        """A signal handler cannot wait for the step that it interrupts, so its action follows."""
        with self.lock:
            if self._held:
                self._deferred = action
            else:
                action()


class Ranks:
    """How C++ reaches the other ranks, the user and a guardian."""

    guardian = os.fsencode(Path(_core.__file__).with_name("_guardian"))

    def __init__(self, ordinal: int | None = None) -> None:
        self.speaks = distributed.is_first()
        self._ordinal = ordinal

    def gather(self, message: bytes) -> list[bytes]:
        return distributed.gather(message, self._ordinal)

    def warn(self, code: str, message: str) -> None:
        if self.speaks or code == "restore-failed":
            print(f"joulemark: {message}", file=sys.stderr, flush=True)


class TuningReport:
    def __init__(self, content: str, text: str) -> None:
        self._content = content
        self._text = text

    def to_dict(self) -> dict[str, Any]:
        """All of it, as plain data."""
        result: dict[str, Any] = json.loads(self._content)
        return result

    def __repr__(self) -> str:
        warnings = [warning["message"] for warning in self.to_dict()["warnings"]]
        return "\n".join([*self._text.splitlines(), *warnings])
