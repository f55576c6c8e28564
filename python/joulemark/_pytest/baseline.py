"""The file of --energy-save: for each test, the JSON result of each round."""

import json
from pathlib import Path
from typing import Any

import pytest

from joulemark import _core

Rounds = list[dict[str, Any]]


def read(path: Path) -> dict[str, Rounds]:
    try:
        content = json.loads(path.read_bytes())
        if content["schema"] != 1:
            raise pytest.UsageError(f"{path} is from a later joulemark. Upgrade joulemark.")
        tests: dict[str, Rounds] = content["tests"]
        if not all(reports_of(rounds) for rounds in tests.values()):
            raise ValueError("a test has no rounds")
    except OSError as error:
        raise pytest.UsageError(
            f"cannot read the baseline {path}: {error.strerror}. Make one with --energy-save."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        raise pytest.UsageError(
            f"{path} is not an energy baseline. Name a file that --energy-save wrote, or a new one."
        ) from None
    return tests


def reports_of(rounds: Rounds) -> list[_core.Report]:
    return [_core.result_from_json(json.dumps(result)) for result in rounds]


def update(path: Path, tests: dict[str, Rounds]) -> None:
    """Tests that did not run this time keep their figures."""
    kept = read(path) if path.exists() else {}
    content = json.dumps({"schema": 1, "tests": dict(sorted((kept | tests).items()))})
    _core.replace_file(bytes(path), content + "\n")
