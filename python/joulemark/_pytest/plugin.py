"""The hooks and the options. pytest loads this in every project, so it does nothing unasked."""

import dataclasses
import statistics
from pathlib import Path

import pytest

from joulemark import _core
from joulemark._pytest import baseline
from joulemark._pytest.fixture import EnergyFixture, Plan


@dataclasses.dataclass
class _State:
    target: Path | None = None
    earlier: dict[str, baseline.Rounds] | None = None
    limit: float | None = None
    disabled: bool = False
    fixtures: dict[str, EnergyFixture] = dataclasses.field(default_factory=dict)
    failed: set[str] = dataclasses.field(default_factory=set)
    closing: str = ""


_STATE = pytest.StashKey[_State]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("energy", "energy of tests (joulemark)").addoption
    add("--energy-save", metavar="FILE", help="keep the figures there, as a baseline")
    add("--energy-compare", metavar="FILE", help="compare with that baseline")
    add("--energy-fail-above", metavar="PERCENT", help="fail a test that rose by more, such as 5%%")
    add("--energy-devices", metavar="LIST", help="measure only these, such as gpu:0")
    add("--energy-disable", action="store_true", help="call each function once, unmeasured")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "energy(rounds=5, seconds=1, warmup=1, devices=None): how `energy` measures"
    )
    save, compare, limit = (
        config.getoption(f"energy_{name}") for name in ("save", "compare", "fail_above")
    )
    parallel = hasattr(config, "workerinput") or config.getoption("dist", "no") != "no"
    state = config.stash[_STATE] = _State(disabled=parallel or config.getoption("energy_disable"))
    if state.disabled and (save or compare):
        raise pytest.UsageError(
            "tests that run side by side would count each other's energy. Add -n 0."
            if parallel
            else "--energy-disable leaves nothing to save or compare. Leave it out."
        )
    if limit and not compare:
        raise pytest.UsageError("--energy-fail-above needs a baseline. Add --energy-compare FILE.")
    state.earlier = baseline.read(Path(compare)) if compare else None
    try:
        state.limit = _core.parse_percentage(limit, "--energy-fail-above") if limit else None
        if save:
            state.target = Path(save).absolute()  # A test may change the folder.
            state.target.parent.mkdir(parents=True, exist_ok=True)
            baseline.update(state.target, {})  # So that it fails before any test is run.
    except (_core.Error, OSError) as error:
        raise pytest.UsageError(str(error)) from None


@pytest.fixture
def energy(request: pytest.FixtureRequest) -> EnergyFixture:
    """Measures the energy of a function: `result = energy(function, *args, **kwargs)`."""
    state, name = request.config.stash[_STATE], request.node.nodeid
    marker = request.node.get_closest_marker("energy")
    given = {"devices": request.config.getoption("energy_devices")}
    try:
        plan = Plan(**given | dict(marker.kwargs if marker else {}))
    except (TypeError, ValueError) as error:
        pytest.fail(f"the marker `energy` is wrong: {error}", pytrace=False)
    earlier = baseline.reports_of((state.earlier or {}).get(name, []))
    fixture = EnergyFixture(None if state.disabled else plan, earlier, state.limit)
    state.fixtures[name] = fixture
    return fixture


def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if call.excinfo:
        item.config.stash[_STATE].failed.add(item.nodeid)


def pytest_sessionfinish(session: pytest.Session) -> None:
    state = session.config.stash[_STATE]
    ran = {name: fixture for name, fixture in state.fixtures.items() if fixture.reports}
    if state.target:
        passed = {
            name: [report.to_dict() for report in fixture.reports]
            for name, fixture in ran.items()
            if name not in state.failed
        }
        baseline.update(state.target, passed)
        state.closing = f"Saved the {len(passed)} that passed to {state.target}."
    if state.limit is not None and not ran.keys() & (state.earlier or {}).keys():
        state.closing = "The gate has failed, because no test that ran is in the baseline."
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def _row(name: str, fixture: EnergyFixture, compared: bool) -> list[str]:
    figures = fixture._joules_by_round()
    words = "unknown"
    if len(figures) > 1:
        mean, deviation = statistics.fmean(figures), statistics.stdev(figures)
        words = f"{'' if fixture.measured else '~'}{mean:.4g} ± {deviation:.2g} J"
    change = "new" if compared and not fixture._baseline else ""
    if fixture.comparison:
        found = fixture.comparison["energy"]
        if found["low"] is not None:
            change = f"{found['change']:+.1%} ({found['low']:+.1%} to {found['high']:+.1%})"
        if fixture.comparison["compared"] == "job_joules":
            words += f" (its share: ~{found['new']['mean']:.4g} J)"
            change = f"{change or 'none known'} in its share"
    return [name, words, f"{fixture.seconds:.4g} s", change]


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    state = terminalreporter.config.stash[_STATE]
    ran = {name: fixture for name, fixture in state.fixtures.items() if fixture.reports}
    if not (ran or state.closing):
        return
    compared = state.earlier is not None
    rows = [["test", "energy per call", "time", "change (95% interval)" * compared]]
    rows += [_row(name, fixture, compared) for name, fixture in ran.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    terminalreporter.section("energy")
    for row in rows if ran else []:
        terminalreporter.line("  ".join(map(str.ljust, row, widths)).rstrip())
    warnings = {
        warning["code"]: warning["message"]
        for fixture in ran.values()
        for warning in fixture.reports[0].to_dict()["warnings"]
    }
    for line in [f"warning: {message}" for message in warnings.values()] + [state.closing]:
        if line:
            terminalreporter.line(line)
