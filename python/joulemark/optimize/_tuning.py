"""What the optimizers that hold a GPU's settings have in common."""

import atexit
import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from joulemark import _core
from joulemark._messages import tell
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

    def __init__(self, ordinal: int | None = None, *, named: bool = False) -> None:
        self.named = named  # Whether the user has chosen the GPUs.
        self.speaks = distributed.is_first()
        self._ordinal = ordinal

    def gather(self, message: bytes) -> list[bytes]:
        return distributed.gather(message, self._ordinal)

    def warn(self, code: str, message: str) -> None:
        if self.speaks or code == "restore-failed":
            tell(message)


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


Tuner = TypeVar("Tuner", _core.SettingTuner, _core.PipelineTuner)
Report = TypeVar("Report", bound=TuningReport)


class TuningOptimizer(Callback, Generic[Tuner, Report]):
    """Has a tuner from a training's first step to its end."""

    def __init__(self, make_report: type[Report], no_step: str, quiet: bool) -> None:
        self._make_report = make_report
        self._no_step = f"the optimizer has seen no step. {no_step}."
        self._quiet = quiet
        self._ranks = Ranks()
        self._tuner: Tuner | None = None
        self._report: Report | None = None
        self._guard = Guard()

    def on_evaluate_begin(self) -> None:
        if self._tuner:
            self._tuner.pause()

    on_epoch_end = on_evaluate_begin

    def on_train_end(self) -> None:
        """Put the GPUs' settings back. It is also called at exit."""
        self._guard.when_free(self._finish)

    def report(self) -> Report:
        """Of the training so far, or of the last one."""
        with self._guard.lock:
            if self._tuner:
                return self._make_report(*self._tuner.report())
        if not self._report:
            raise _core.Error(self._no_step)
        return self._report

    def _advance(self, step: Callable[[], object]) -> None:
        try:
            step()
        except BaseException:  # From a selector, another rank's death, or Ctrl-C.
            if self._tuner:
                self._tuner.finish()
            raise

    def _finish(self) -> None:
        if running.pop(self, None) != os.getpid() or not self._tuner:
            return
        self._tuner.finish()
        self._report, self._tuner = self.report(), None
        if self._ranks.speaks and not self._quiet:
            print(self._report._text, end="", file=sys.stderr, flush=True)
