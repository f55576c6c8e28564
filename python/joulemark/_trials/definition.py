"""What a study is, and what is said of its trials."""

import dataclasses
import math
import re
from typing import Literal, Protocol, TypedDict

from joulemark import _core
from joulemark._arguments import whole

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
LONGEST_WINDOW = 1000
DEFAULT_DATABASE = "joulemark.db"

Reported = Literal["running", "reached", "missed", "out_of_memory", "failed"]


class Refusal(_core.Error):
    """A request that changed nothing, with the HTTP status for it."""

    def __init__(self, status: int, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}.")
        self.status, self.cause, self.remedy = status, cause, remedy

    def __reduce__(self) -> tuple[type, tuple[int, str, str]]:
        return Refusal, (self.status, self.cause, self.remedy)


def check_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise _core.UsageError(
            f"the job's name is {name!r}. Use up to 128 letters, digits and . _ -"
        )


def search_options(
    sizes: list[int],
    default: int,
    max_watts: float,
    eta: float,
    expected_runs: int,
    window: int | None,
    seed: int,
) -> _core.BatchSizeOptions:
    return _core.BatchSizeOptions(
        [whole(size, "a size") for size in sizes],
        whole(default, "default"),
        float(max_watts),
        float(eta),
        whole(expected_runs, "expected_runs"),
        LONGEST_WINDOW if window is None else whole(window, "window"),
        whole(seed % 2**31, "seed"),
    )


@dataclasses.dataclass
class Definition:
    sizes: list[int]
    default: int
    max_watts: float
    target: float
    max_epochs: int
    higher_is_better: bool = True
    eta: float = 0.5
    expected_runs: int = 50
    window: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self.options()
        self.sizes = sorted({int(size) for size in self.sizes})
        if not math.isfinite(self.target):
            raise _core.UsageError(f"target is {self.target}. Give a finite number.")

    def options(self) -> _core.BatchSizeOptions:
        return search_options(
            self.sizes,
            self.default,
            self.max_watts,
            self.eta,
            self.expected_runs,
            self.window,
            self.seed,
        )

    def cost(self, joules: float, seconds: float) -> float:
        return _core.cost(self.eta, self.max_watts, joules, seconds)


@dataclasses.dataclass(frozen=True)
class Progress:
    """Since the trial began, so that telling it twice changes nothing."""

    state: Reported = "running"
    epochs: int = 0
    joules: float = 0
    seconds: float = 0
    metric: float | None = None
    estimated: bool = False


class TrialRow(TypedDict):
    id: str
    number: int
    batch_size: int
    max_cost: float | None
    state: str
    started: float
    epochs: int
    joules: float
    seconds: float
    metric: float | None
    estimated: bool


class Study(Protocol):
    """A training that recurs, with its trials, as its training script sees it."""

    best: int | None  # As of the latest trial that it began or ended.

    def begin(self, trial: str) -> tuple[int, float | None, float]:
        """Returns the size, the bound on the cost, and the study's max_watts."""

    def report(self, trial: str, progress: Progress) -> None: ...
