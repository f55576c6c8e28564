"""What requests and answers hold."""

from typing import Annotated, Literal

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field

from joulemark._trials.definition import LONGEST_WINDOW, NAME_PATTERN, Reported

Name = Annotated[str, Path(pattern=NAME_PATTERN)]
After = Annotated[str, Query(pattern=NAME_PATTERN)]
Before = Annotated[int, Query(ge=1, le=2**53)]
Limit = Annotated[int, Query(ge=1, le=1000)]
_Count = Annotated[int, Field(ge=1, lt=2**31)]
_Amount = Annotated[float, Field(ge=0, le=1e18)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class JobDefinition(_Request):
    sizes: Annotated[list[_Count], Field(min_length=1, max_length=128, examples=[[32, 64, 128]])]
    default: Annotated[_Count, Field(examples=[64], description="One of the sizes.")]
    max_watts: Annotated[float, Field(gt=0, le=1e12)]
    target: float
    max_epochs: _Count
    higher_is_better: bool = True
    eta: Annotated[float, Field(ge=0, le=1)] = 0.5
    expected_runs: _Count = 50
    window: Annotated[int, Field(ge=3, le=LONGEST_WINDOW)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0


class TrialStart(_Request):
    batch_size: _Count | None = Field(None, description="Only for a run that chose without us.")


class TrialProgress(_Request):
    """All figures are since the trial began."""

    state: Reported = "running"
    epochs: Annotated[int, Field(ge=0, lt=2**31)] = 0
    joules: _Amount = 0
    seconds: _Amount = 0
    metric: float | None = None
    estimated: bool = Field(False, description="The joules come from a model.")


class Trial(BaseModel):
    id: str
    number: int
    batch_size: int
    max_cost: float | None = Field(description="Stop before the epoch that would cross it.")
    state: Reported | Literal["expired"]
    started: float = Field(description="As Unix time.")
    epochs: int
    joules: float
    seconds: float
    metric: float | None
    estimated: bool


class TrialAnswer(Trial):
    best: int | None = Field(description="The size to fall back on; null while a trial goes on.")


class SizeSummary(BaseModel):
    batch_size: int
    trials: int
    reached: int
    mean_joules: float | None = Field(
        description="Of all with a result, for each that reached the target."
    )
    mean_cost: float | None


class JobSummary(BaseModel):
    name: str
    definition: JobDefinition
    best: int | None
    trials: int
    reached: int
    joules: float = Field(description="Of all trials that have a result.")
    estimated: bool = Field(description="Some of the joules come from a model.")
    saved_joules: float | None = Field(description="Against the default size's mean each time.")
    saved_cost_percent: float | None
    sizes: list[SizeSummary]


class Problem(BaseModel):
    error: str
    remedy: str
