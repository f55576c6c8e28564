import shutil
import sys


class Progress:
    """A bar on standard error, if that is a terminal or a notebook, or if `shown` says so."""

    def __init__(self, title: str, count: int, shown: bool | None) -> None:
        self._title = title
        self._count = max(count, 1)
        self._shown = (
            (sys.stderr.isatty() or "ipykernel" in sys.modules) if shown is None else shown
        )
        self._width = shutil.get_terminal_size().columns - 1

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._write("")

    def show(self, done: int, name: str) -> None:
        bar = "#" * (20 * done // self._count)
        self._write(f"{self._title} [{bar:.<20}] {done}/{self._count} {name!r}")

    def _write(self, line: str) -> None:
        if self._shown:
            print(f"\r{line[: self._width]:{self._width}}\r", end="", file=sys.stderr, flush=True)
