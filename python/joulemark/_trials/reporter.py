import contextlib
import threading
import time

from joulemark._core import Error
from joulemark._trials.definition import Progress, Study
from joulemark._trials.store import LEASE_SECONDS


class Reporter:
    """Keeps a trial's lease alive and its progress current, without ever holding up training."""

    def __init__(self, study: Study, trial: str) -> None:
        self._study = study
        self._trial = trial
        self._progress: Progress | None = Progress()
        self._changed = threading.Event()
        threading.Thread(target=self._report_regularly, name="joulemark", daemon=True).start()

    def update(self, progress: Progress | None) -> None:
        """None stops it."""
        self._progress = progress
        self._changed.set()

    def _report_regularly(self) -> None:
        while self._progress:
            self._changed.wait(LEASE_SECONDS / 4)
            self._changed.clear()
            if progress := self._progress:
                with contextlib.suppress(Error):  # The result says all that this does.
                    self._study.report(self._trial, progress)
            time.sleep(1)
