from __future__ import annotations

from joulemark._core import Error


class extra:
    """Around an import: turns a missing package into the command that installs it."""

    def __init__(self, user: str, name: str) -> None:
        self._user = user
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ModuleNotFoundError):
            raise Error(
                f"{self._user} needs {error.name}. "
                f"In joulemark's folder, run: pip install '.[{self._name}]', "
                "with a wheel's name in place of the dot if you have one"
            ) from None
