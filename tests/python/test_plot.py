import csv
import io
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import joulemark as jm
import samples
from harness import near, needs_program

NAMES = ["<script>alert(1)</script>", "=1+1", r"$\frac{$", "_{{ 7 * 7 }}&amp;"]


@pytest.fixture
def log(machine):
    """Returns report's arguments. Calls of a second alternate between 150 and 350 W."""
    lines = ["timestamp,power.draw,utilization.gpu,memory.used"]
    for step in range(241):
        second = (step - 1) // 10
        watts = 50 if second < 4 else (150, 350)[second // 4 % 2]
        lines.append(f"{step / 10},{watts},{90 * (watts > 50)},1024")
    regions = io.StringIO()
    rows = [(NAMES[second % 4], second, second + 1) for second in range(4, 24)]
    csv.writer(regions).writerows([("name", "start", "end"), *rows])
    machine.write("regions.csv", regions.getvalue())
    return [machine.write("log.csv", "\n".join(lines) + "\n"), "--regions", "regions.csv"]


@pytest.fixture
def report(machine, log):
    return jm.load(machine.folder / "log.csv", regions=machine.folder / "regions.csv")


def labelled(figure, words):
    return next(a for a in figure.axes if words in (a.get_ylabel(), a.get_xlabel()))


def test_the_figure_has_every_panel_and_can_be_edited(report):
    figure = report.plot()
    titles = [part.texts[0].get_text() for part in figure.subfigs]
    assert titles == ["Power over time", "Energy by device", "Energy by region", "Energy per call"]
    assert np.nanmax(labelled(figure, "Memory (GiB)").lines[0].get_ydata()) == near(1)
    before = figure._repr_png_()
    labelled(figure, "Power (W)").set_ylim(0, 1000)
    assert figure._repr_png_() != before


def test_bars_have_the_reports_figures_in_the_unit(report):
    bars = labelled(report.plot(figure="regions", unit="Wh"), "Energy (Wh)").patches
    result = report.to_dict()
    joules = [*(region["joules"] for region in result["regions"]), result["unmarked_joules"]]
    assert [bar.get_width() * 3600 for bar in bars] == pytest.approx(joules)


def test_violins_show_each_calls_own_energy(report):
    calls = report.plot(figure="calls").axes[1].lines[0].get_ydata()
    assert list(calls) == [near(joules, 8) for joules in (350, 150, 350, 150, 350)]


def test_a_long_recording_keeps_its_peaks_and_gaps(machine):
    watts = {40_000: 700, 60_000: 3} | dict.fromkeys(range(10_000, 12_000), "N/A")
    rows = "".join(f"{second},{watts.get(second, 100)}\n" for second in range(86_400))
    path = machine.folder / machine.write("day.csv", "timestamp,power.draw\n" + rows)
    axes = labelled(jm.load(path).plot(figure="timeline"), "Power (W)")
    band = np.concatenate([path.vertices for path in axes.collections[0].get_paths()])
    assert (band[:, 1].min(), band[:, 1].max()) == (3, 700)
    assert band[band[:, 1].argmax(), 0] == near(40_000 / 3600)
    hours, line = axes.lines[0].get_data()
    assert len(line) < 5000
    assert np.isnan(line[np.searchsorted(hours, 11_000 / 3600)])


def test_reports_side_by_side(machine, report):
    other = jm.load(machine.folder / machine.write("dmon.log", samples.DMON))
    axes = labelled(jm.plot({"a": report, "_b": [other, other]}), "Energy (J)")
    assert [bar.get_width() for bar in axes.patches] == near([report.to_dict()["joules"], 1400])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "_b"]


def test_show_opens_a_window(report, monkeypatch):
    from matplotlib import pyplot

    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gcf()))
    assert [report.plot(show=True, figure="devices")] == shown
    pyplot.close("all")


def test_a_notebook_shows_the_figure_inline(report):
    from IPython.core.formatters import DisplayFormatter

    assert "image/png" in DisplayFormatter().format(report.plot(figure="devices"))[0]


def test_what_cannot_be_drawn_says_why(machine, report):
    totals = jm.load(machine.folder / machine.write("ga.csv", samples.GATORCH))
    with pytest.raises(jm.Error, match="no samples over time"):
        totals.plot(figure="timeline")
    with pytest.raises(ValueError, match=r"\.html"):
        report.plot("a.bmp")
    assert len(totals.plot().subfigs) == 3


def test_options_and_rates_in_python(machine):
    path = machine.folder / machine.write("e.csv", samples.EA2P)
    grid = machine.folder / machine.write("grid.csv", samples.GRID)
    report = jm.load(path, log_unit="Wh", utc_offset="0")
    footprint = report.with_footprint(carbon_intensity=grid, pue=2).to_dict()["footprint"]
    assert footprint["co2e_grams"] == pytest.approx(2 * 400 * 334.8 / 3.6e6)
    assert "footprint" not in report.to_dict()


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
@pytest.mark.slow
def test_the_command_writes_each_format(machine, log, kind, start):
    machine.write("random.py", "raise SystemExit('imported from the current folder')")
    assert not machine.call("plot", *log, "--figure", "regions", "-o", f"a.{kind}").stdout
    content = (machine.folder / f"a.{kind}").read_bytes()
    assert content.startswith(start)
    if kind == "svg":
        assert not [e for e in ElementTree.fromstring(content).iter() if "script" in e.tag]


def test_bad_usage_draws_nothing(machine, log):
    assert "-o FILE" in machine.refusal("plot", *log, status=2)
    assert "--figure" in machine.refusal(
        "plot", *log, "-o", "a.html", "--figure", "calls", status=2
    )
    assert "no regions" in machine.refusal("plot", "log.csv", "-o", "a.png", "--figure", "regions")
    assert not list(machine.folder.glob("a.*"))


def test_a_missing_extra_gets_one_line_with_the_remedy(machine, log):
    machine.write("blocked/matplotlib.py", "raise ModuleNotFoundError(name='matplotlib')")
    machine.variables["PYTHONPATH"] = str(machine.folder / "blocked")
    (line,) = machine.refusal("plot", *log, "-o", "a.png").splitlines()
    assert "pip install '.[plot]'" in line
    done = machine.call("bench", "-r", 1, "-o", "out", "sleep 0.1")
    assert "no plots were drawn" in done.stderr


def test_names_stay_text_in_csv(machine, log):
    table = machine.call("report", *log, "--by", "region").stdout
    assert [row["name"] for row in csv.DictReader(table.splitlines())][:2] == [NAMES[0], "'=1+1"]


@needs_program("chromium")
@pytest.mark.slow
def test_the_report_in_a_browser(machine, log):
    from playwright.sync_api import sync_playwright

    machine.call("plot", *log, "--label", f"{NAMES[0]}=<img src=x>", "--price", 1, "-o", "r.html")
    address = (machine.folder / "r.html").as_uri()
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        page.on("request", lambda r: r.url.startswith((address, "data:")) or trouble.append(r.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        widths = {}
        for width in (1200, 375):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(address)
            assert page.evaluate("document.documentElement.scrollHeight") < 2 * 800
            assert page.get_by_text("What to try").bounding_box()["y"] < 600
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            cells = "[...document.querySelectorAll('td')]"
            assert page.evaluate(f"{cells}.every(cell => cell.scrollWidth <= cell.clientWidth + 1)")
            widths[width] = page.evaluate("[...document.images].map(i => i.naturalWidth)")
        text = page.inner_text("body")
        assert page.locator("script").count() == 0
        browser.close()
    assert trouble == []
    assert len(widths[375]) == 4
    assert 0 < min(widths[375]) <= max(widths[375]) <= 375 < min(widths[1200])
    assert all(name in text for name in [*NAMES, "<img src=x>", "Carbon and cost"])
    assert "Energy spent idle" in text
    assert "gpu:0\t200.0 J\t4%\t4 s" in text


@pytest.mark.slow
def test_a_missing_device_is_not_shown_as_a_saving(machine):
    machine.write("both.log", samples.DMON)
    machine.write("one.log", samples.DMON.replace("1    100", "1      -"))
    machine.call("plot", "both.log", "one.log", "-o", "r.html")
    assert "not like for like" in (machine.folder / "r.html").read_text()
