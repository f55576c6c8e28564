import re

import pytest

from harness import ROOT, needs_program

COMMANDS = [
    "run",
    "bench",
    "report",
    "plot",
    "diff",
    "watch",
    "metrics",
    "plan",
    "server",
    "tune",
    "restore",
    "mark",
    "proxy",
    "doctor",
    "completion",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_examples(machine, command):
    assert command in machine.call("--help").stdout
    text = machine.call(command, "--help").stdout
    assert "Examples:" in text
    assert not re.search(r"^  (-\w,|   ) --[\w-]+ [A-Z]+[a-z]", text, re.MULTILINE)


def test_the_version_is_the_packages(machine):
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    assert machine.call("--version").stdout == f"joulemark {version[1]}\n"


def test_a_missing_or_unknown_command_is_bad_usage(machine):
    assert "Usage" in machine.call(status=2).stderr
    assert "joulemark run --" in machine.call("python", "train.py", status=2).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("wa", ["watch"]),
        ("run --un", ["--unit"]),
        ("run --unit k", ["kWh"]),
        ("report r", ["runs"]),
    ],
)
def test_bash_completes(machine, typed, offered):
    (machine.folder / "runs").mkdir()
    script = f"""source <(joulemark completion bash); COMP_WORDS=(joulemark {typed})
        COMP_CWORD={len(typed.split())}; _joulemark; echo "${{COMPREPLY[@]}}" """
    assert machine.call("-c", script, program="bash").stdout.split() == offered


@needs_program("fish")
def test_fish_completes(machine):
    script = "joulemark completion fish | source; complete -C 'joulemark report --format j'"
    assert machine.call("--no-config", "-c", script, program="fish").stdout.split()[0] == "json"


@needs_program("zsh")
def test_zsh_completes(machine):
    script = """zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'autoload compinit; compinit -uD; source <(joulemark completion zsh)'
        zpty -w shell $'joulemark rep\\t--form\\tj\\t--he\\t'
        zpty -r -m shell seen '*Examples*'; print -r $seen"""
    machine.variables["TERM"] = "vt100"
    assert "joulemark report: analyze" in machine.call("-fc", script, program="zsh").stdout
