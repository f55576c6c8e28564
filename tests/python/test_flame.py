"""The flame graph in a browser, and the exports in their own viewers."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import joulemark as jm
from fakes.stack_runs import write_recording
from harness import needs_program

HOSTILE = "</script><script>alert(1)</script>"


@pytest.fixture
def run(machine):
    stays = [
        (4, ["main", "train", "forward"], 250),
        (2, ["main", "train", HOSTILE], 300),
        (8, ["main", "load"], 50),
    ]
    return [write_recording(machine.folder / "run", stays), "--devices", "gpu"]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        for event in ("pageerror", "dialog"):
            page.on(event, trouble.append)
        yield page
        browser.close()
    assert trouble == []


@pytest.mark.slow
def test_it_zooms_and_searches_and_names_stay_text(machine, run, page):
    machine.call("plot", *run, "-o", "r.html")
    page.goto((machine.folder / "r.html").as_uri())

    def frame(name):
        return page.locator(".frames").get_by_role("button", name=name, exact=True)

    def part(name):
        return pytest.approx(
            frame(name).bounding_box()["width"] / frame("all").bounding_box()["width"], abs=0.02
        )

    def green(name):
        return int(re.findall(r"\d+", frame(name).evaluate("e => e.style.background"))[1])

    assert (part("forward"), part(HOSTILE), part("load")) == (0.5, 0.3, 0.2)
    assert green(HOSTILE) < green("forward") < green("load")
    frame("train").click()
    assert (part("train"), part("forward"), frame("load").count()) == (1, 0.625, 0)
    page.get_by_role("button", name="Show all").click()
    page.get_by_role("searchbox").fill("<SCRIPT>")
    assert page.locator(".match").all_inner_texts() == [HOSTILE]
    assert re.fullmatch(r"Found: (59|60)\d\S* J \((29|30)\.\d%\)", page.inner_text("output"))
    page.set_viewport_size({"width": 375, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.slow
def test_nested_regions_and_layers_have_the_same_view(machine, page):
    machine.write("log.csv", "time,power_w\n" + "".join(f"{second},100\n" for second in range(11)))
    machine.write("regions.csv", "name,start,end\nmodel,0,8\nblock,1,5\n")
    machine.call("plot", "log.csv", "--regions", "regions.csv", "-o", "r.html")
    page.goto((machine.folder / "r.html").as_uri())
    page.locator("summary", has_text="Regions").click()
    page.get_by_role("button", name="block").click()
    assert page.inner_text(".details") == "block: 400 J (40.0%), at 100 W"


def test_the_export_for_speedscope_is_a_sampled_profile_from_the_outside_in(machine, run):
    file = json.loads(machine.call("report", *run, "--format", "speedscope").stdout)
    assert file["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    (profile,) = file["profiles"]
    names = [frame["name"] for frame in file["shared"]["frames"]]
    stacks = [tuple(names[index] for index in sample) for sample in profile["samples"]]
    weights = dict(zip(stacks, profile["weights"], strict=True))
    assert weights["main", "train", "forward"] == pytest.approx(1000, rel=0.02)
    assert (profile["type"], profile["unit"], profile["endValue"]) == (
        "sampled",
        "none",
        pytest.approx(sum(weights.values())),
    )


@needs_program("go")
def test_pprof_opens_its_export(machine, run):
    with Path(machine.folder, "energy.pb").open("wb") as file:
        assert machine.start("report", *run, "--format", "pprof", stdout=file).wait() == 0
    top = subprocess.check_output(
        ["go", "tool", "pprof", "-top", "-symbolize=none", file.name], text=True
    )
    rows = {words[-1]: words for words in map(str.split, top.splitlines()[4:])}
    assert float(rows["forward"][1].rstrip("%")) == pytest.approx(50, abs=1)
    assert float(rows["train"][4].rstrip("%")) == pytest.approx(80, abs=1)


def test_functions_as_a_data_frame(run):
    frame = jm.load(run[0]).to_pandas(by="function")
    assert list(frame["name"][:2]) == ["main", "train"]
