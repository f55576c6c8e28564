"""What src/figures/figure_data.cpp writes. Energies are in `unit`, and None is unknown."""

from typing import TypedDict


class Bins(TypedDict):
    """A value for each bin of time, with None in a gap."""

    mean: list[float | None]
    low: list[float | None]
    high: list[float | None]


class Device(TypedDict):
    id: str
    estimated: bool
    energy: float
    gapped: bool
    idle: float | None
    band: list[float] | None
    watts: Bins | None
    memory: Bins | None  # In GiB.
    utilization: Bins | None


class Region(TypedDict):
    path: str
    depth: int
    count: int
    resolved: bool
    measured: float | None
    estimated: float | None
    error: float | None
    blurred: bool  # Its calls are too short for the sensor to tell one from the next.
    open: list[float] | None  # For the costliest: the part of each bin for which it was open.
    calls: list[float]  # A random sample.


class LayerPart(TypedDict):
    phase: str
    energy: float
    resolved: bool
    isolated: bool


class Layer(TypedDict):
    """Its own energy, without the modules within it."""

    name: str
    type: str
    parts: list[LayerPart]


class Run(TypedDict):
    """Of the measured devices, or of the estimates if nothing was measured."""

    energy: float | None
    seconds: float | None
    mean_watts: float | None
    complete: bool
    failed: bool
    bin_seconds: float
    watts: list[float | None]
    peak_watts: list[float | None]  # The sum of each device's highest in the bin.


class Level(TypedDict):
    """The requests that ran at about one concurrency. Latencies are in seconds."""

    concurrency: float
    count: int
    energy: float  # For each output token, with the prefill.
    throughput: float
    token_latency: float | None
    first_token: float | None


class Table(TypedDict):
    title: str
    rows: list[list[str]]
    alignment: str
    headed: bool


class Frame(TypedDict):
    parent: int
    name: str
    place: str
    energy: float  # With those within it.
    watts: float | None


class Flame(TypedDict):
    unit: str
    estimated: bool
    frames: list[Frame]  # The root is first, and each parent is before its children.


class Portion(TypedDict):
    name: str
    energy: float
    percent: str


class Answer(TypedDict):
    figures: list[tuple[str, str]]  # Each with what it is. The first is the total.
    parts: list[Portion]
    neighbors: str
    complete: bool


class Advice(TypedDict):
    finding: str
    action: str


class Subject(TypedDict):
    """All but `runs` is about the run with the median energy."""

    name: str
    headline: str
    measured: bool
    runs: list[Run]
    shown_run: int
    devices: list[Device]
    devices_left_out: bool
    regions: list[Region]
    region_count: int
    regions_left_out: bool
    concurrency: list[Level]
    layers: list[Layer]
    function_note: str
    function_flame: Flame | None
    region_flame: Flame | None
    answer: Answer
    advice: list[Advice]
    unmarked: float | None
    tables: dict[str, Table]
    warnings: list[str]


class ComparedRegion(TypedDict):
    """The lists have an entry for each subject."""

    path: str
    energies: list[float | None]
    resolved: list[bool]


class Point(TypedDict):
    """The lists have the mean, the lowest and the highest."""

    energy: list[float]
    seconds: list[float]
    trade_off: bool


class Ranking(TypedDict):
    points: list[Point]  # One for each subject.
    best: int
    whole: bool  # Whether it goes by the devices' energy in whole runs.
    energy_words: str
    time_words: str
    table: Table


class Gallery(TypedDict):
    unit: str
    subjects: list[Subject]
    verdict: str
    is_sweep: bool
    ranking: Ranking | None
    comparison: Table
    compared_regions: list[ComparedRegion]
    remarks: list[str]
    warnings: list[str]
