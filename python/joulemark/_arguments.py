"""Python's ways of giving an option, as the words that the command line would take."""

from __future__ import annotations

import os

from joulemark._core import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import SupportsFloat, SupportsIndex, TypeAlias

    Devices: TypeAlias = str | Iterable[str] | None
    Duration: TypeAlias = float | str | None
    FilePath: TypeAlias = str | os.PathLike[str]
    Work: TypeAlias = Mapping[str, SupportsFloat]


def listed(names: Devices) -> str:
    if names is None:
        return ""
    try:
        # An empty list must not mean "all", so it becomes one empty name, which is refused.
        return (names if isinstance(names, str) else ",".join(names)) or ","
    except TypeError:
        raise TypeError(
            f"name devices as in 'gpu:0,cpu' or ['gpu:0', 'cpu'], not {names!r}"
        ) from None


def duration(value: Duration) -> str:
    return "" if value is None else str(value)


def path_bytes(path: FilePath | None) -> bytes:
    return b"" if path is None else os.fsencode(path)


def options(**given: FilePath | float | None) -> dict[str, bytes]:
    """Those that are set, by their names on the command line."""
    return {
        name.replace("_", "-"): os.fsencode(value if isinstance(value, os.PathLike) else str(value))
        for name, value in given.items()
        if value is not None
    }


def check_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a window's name must be a str, not {type(name).__name__}")


def whole(value: SupportsIndex, name: str) -> int:
    """One that C++ can take as an int."""
    try:
        number = value.__index__()
    except AttributeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if abs(number) >= 2**31:
        raise UsageError(f"{name} is {number}. Give a number below 2**31.")
    return number
