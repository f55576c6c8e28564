"""The manual's examples run as they are written, and its links lead somewhere."""

import contextlib
import os
import re
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from fakes.daemon import needs_no_real_gpu
from fakes.stages import add_clocked_gpus, made_up_profile
from harness import EXECUTABLE
from manual import PAGES, ROOT, blocks

TUTORIAL = ROOT / "docs/tutorial.md"
NOT_RUN = {
    "installs, or changes the system": r"^(sudo|pip|python3 -m venv|cmake|# or: apt)|/var/lib",
    "needs a cluster or a container engine": r"\b(docker|kubectl|srun|mpirun|torchrun)\b|^# ",
    "needs a GPU, or would listen beyond loopback": r"^nvidia-smi|check-gpu|0\.0\.0\.0|^export",
    "is tested in that shell, or is these tests": r"fish|^scripts/(test|check-release|fuzz)",
    "needs a language-model server": r"^(vllm|curl)|examples/serving",
    "is a benchmark": r"benchmarks/|/soak",
}
UNTIL_STOPPED = {
    "joulemark watch": "gpu:0",
    "joulemark metrics": "http",
    "joulemark server": "http",
    "joulemark proxy": "http",
}

# It also leaves a profiler's trace of itself.
TRAIN = """#!/bin/sh
now=$(date +%s%N)
echo '{"baseTimeNanoseconds": '$now', "traceEvents": [{"ph": "X", "cat": "kernel", "name": "gemm",
  "pid": 0, "tid": 7, "ts": 1000, "dur": 50000}]}' | gzip > trace.json.gz
joulemark mark begin step; sleep 0.1; joulemark mark end step
"""


def name_of(page):
    return str(page.relative_to(ROOT))


def commands_in(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line]
    return [line for line in lines if not re.search("|".join(NOT_RUN.values()), line)]


def prepare(machine, commands):
    add_clocked_gpus(machine, 1)
    for name in ("bin/python", "old", "new", "train"):
        (machine.folder / machine.write(name, TRAIN)).chmod(0o755)
    machine.variables["PATH"] = f"{machine.folder}/bin:{machine.environment()['PATH']}"
    (machine.folder / "scripts").symlink_to(ROOT / "scripts")
    rows = "".join(f"2026/01/01 10:00:{second:02}.000, 0, 200 W\n" for second in range(9))
    machine.write("log.csv", f"timestamp, index, power.draw [W]\n{rows}")
    machine.write("regions.csv", "name,start,end\nload,1,5\n")
    machine.write("requests.csv", "start,first_token,end,input_tokens,output_tokens\n1,2,5,90,30\n")
    machine.write("profile.csv", made_up_profile([0.04, 0.05]))
    machine.call("run", "-o", "runs/b", "--json", "branch.json", "sleep", "0.02")
    if not any("run -o runs/a" in line for line in commands):
        machine.call("run", "-o", "runs/a", "./train")


@needs_no_real_gpu
@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands_in(p) and p != TUTORIAL], ids=name_of
)
def test_the_commands_run(machine, page):
    commands = commands_in(page)
    prepare(machine, commands)
    for line in commands:
        if sign := UNTIL_STOPPED.get(re.split("#|--upstream", line)[0].strip()):
            process = machine.start("-c", f"exec 2>&1; exec {line}", program="bash")
            assert any(sign in said for said in process.stdout), line
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=30)
        else:
            machine.call("-c", line, program="bash")


@needs_no_real_gpu
@pytest.mark.real_clock
def test_the_tutorial_works_without_sensors(machine):
    (machine.folder / "examples").symlink_to(ROOT / "examples")
    machine.variables["PATH"] = (
        f"{Path(EXECUTABLE).parent}:{Path(sys.executable).parent}:{os.defpath}"
    )
    done = [machine.call("-c", line, program="bash") for line in commands_in(TUTORIAL)]
    said = " ".join(" ".join(step.stdout + step.stderr for step in done).split())
    assert "measured nothing" in said
    assert re.search(r"Where it went: [^.]*distinct_by_list \d+%", said)
    assert "distinct_by_list" in (machine.folder / "report.html").read_text()
    assert "'set'" in done[-1].stdout


def test_the_references_are_what_the_script_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/write-reference", tmp_path], check=True)
    written = sorted(tmp_path.iterdir())
    assert [path.name for path in written] == ["command-reference.md", "python-reference.md"]
    for path in written:
        assert path.read_text() == (ROOT / "docs" / path.name).read_text(), "run the script again"


@needs_no_real_gpu
def test_the_python_examples_run(machine):
    add_clocked_gpus(machine, 1)
    machine.variables |= {"MPLBACKEND": "agg", "GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}
    process = machine.start(Path(__file__).with_name("python_examples.py"), program=sys.executable)
    out, said = process.communicate(timeout=300)
    assert process.returncode == 0, said
    assert re.findall("^ran (.*)", out, re.MULTILINE) == [
        page.name for page in PAGES if blocks(page, "python")
    ]
    assert "not tuned" not in said
    with contextlib.closing(sqlite3.connect(machine.folder / "batch-size/joulemark.db")) as stored:
        assert (
            stored.execute("SELECT batch_size, state FROM trials").fetchall()
            == [(64, "reached")] * 2
        )


def anchors_of(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors_of(linked), f"{target}#{anchor}"
    assert page == PAGES[0] or f"({os.path.relpath(page, ROOT)})" in PAGES[0].read_text()
