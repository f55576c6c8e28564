import dataclasses
from collections.abc import Iterable

from joulemark import _core
from joulemark._arguments import whole
from joulemark._trials.definition import search_options


@dataclasses.dataclass(frozen=True)
class Trial:
    """One attempt. Stop it before the epoch that would cross `max_cost`, which may be infinite."""

    id: int
    batch_size: int
    max_cost: float


class BatchSizeSearch:
    """Finds the batch size with which a recurring job reaches its target at the least cost.

    Cost is eta * joules + (1 - eta) * max_watts * seconds. The more `expected_runs`, the more it
    explores. Only the latest `window` results count, at most 1,000; lower it if the data drifts.
    """

    def __init__(
        self,
        sizes: Iterable[int],
        default: int,
        max_watts: float,
        eta: float = 0.5,
        expected_runs: int = 50,
        *,
        window: int | None = None,
        seed: int = 0,
    ) -> None:
        self._core = _core.BatchSizeSearch(
            search_options(list(sizes), default, max_watts, eta, expected_runs, window, seed)
        )

    def ask(self) -> Trial:
        """Several trials may run at once."""
        return Trial(*self._core.ask())

    def tell(
        self,
        trial: Trial,
        joules: float = 0,
        seconds: float = 0,
        epochs: int = 0,
        reached: bool = False,
        *,
        out_of_memory: bool = False,
    ) -> None:
        """What the trial took until it reached the target, or was stopped."""
        self._core.tell(
            trial.id,
            float(joules),
            float(seconds),
            whole(epochs, "epochs"),
            bool(reached),
            bool(out_of_memory),
        )

    def cancel(self, trial: Trial) -> None:
        """Forget a trial that will have no result."""
        self._core.cancel(trial.id)

    @property
    def best(self) -> int | None:
        """Of the sizes that have reached the target, the one that is expected to cost least."""
        return self._core.best()
