"""What a study has spent and saved."""

import collections
import dataclasses

from joulemark._server.bodies import JobDefinition, JobSummary, SizeSummary
from joulemark._trials.store import Store


@dataclasses.dataclass
class _Sum:
    trials: int = 0
    reached: int = 0
    joules: float = 0
    cost: float = 0


def summary_of(store: Store, job: str) -> JobSummary:
    """Runs that missed the target count against the saving. Crashes are nobody's choice."""
    definition = store.definition(job)
    sums: dict[int, _Sum] = collections.defaultdict(_Sum)
    whole, estimated = _Sum(), False
    for size, state, trials, joules, seconds, estimates in store.totals(job):
        estimated |= estimates > 0
        for tally in (sums[size], whole):
            tally.trials += trials
            tally.reached += trials * (state == "reached")
            if state in ("reached", "missed", "out_of_memory"):
                tally.joules += joules
                tally.cost += definition.cost(joules, seconds)
    sizes = [
        SizeSummary(
            batch_size=size,
            trials=tally.trials,
            reached=tally.reached,
            mean_joules=tally.joules / tally.reached if tally.reached else None,
            mean_cost=tally.cost / tally.reached if tally.reached else None,
        )
        for size, tally in sorted(sums.items())
    ]
    default = sums[definition.default]
    times = whole.reached / default.reached if default.reached else 0
    saved = 100 * (1 - whole.cost / (times * default.cost)) if times * default.cost else None
    return JobSummary(
        name=job,
        definition=JobDefinition.model_construct(**dataclasses.asdict(definition)),
        best=store.best(job, definition),
        trials=whole.trials,
        reached=whole.reached,
        joules=whole.joules,
        estimated=estimated,
        saved_joules=times * default.joules - whole.joules if times else None,
        saved_cost_percent=saved,
        sizes=sizes,
    )
