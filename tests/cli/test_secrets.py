"""Secrets on a command line are stored and printed nowhere."""

import json

import pytest

pytestmark = pytest.mark.asan

SECRET = "s3cr3tv4lue"
MASKED = [
    ["--hf-token={}"],
    ["--wandb-key", "{}"],
    ["--Password={}"],
    ["-apiKey", "{}"],
    ["HF_TOKEN_WRITE={}", "SECRET_KEY_BASE={}"],
    ["--api-keys", "{}", "{}"],
    ["--user", "me:{}", "me:{}@tcp(host)/name"],
    ["-c", 'wandb login {}; train "--token" "{}"'],
    ["AWS_SECRET_ACCESS_KEY={}"],
    ["+logger.api_key={}"],
    ["--db=postgresql://me:{}@host:5432/name"],
    ["https://host/data?token={}&part=2"],
    ["-H", "Authorization: Bearer {}"],
    ["--config", '{{"api_key": "{}", "epochs": 3}}'],
    ["-c", "HF_TOKEN={} python train.py --secret '{}' --epochs 3"],
    ["-c", "login(token='{}'); train()"],
]
KEPT = [
    *["--no-auth", "train.py", "--sort-key", "loss", "image:tag@sha256:12ab"],
    *["--max-tokens", "512", "--tokenizer=gpt2", "--token-file", "path", "--use-auth-token"],
    *["--num_key_value_heads", "8", "ssh://git@host:22/a@b", "http://host:80/a@b", "hf_model"],
]


def command_of(machine, words):
    machine.call("run", "--json", "r.json", "--", "true", *words)
    return json.loads((machine.folder / "r.json").read_text())["runs"][0]["command"][1:]


def test_only_the_secrets_are_masked(machine):
    words = [word for group in MASKED for word in group]
    given = [word.format(SECRET, SECRET) for word in words]
    assert command_of(machine, given + KEPT) == [word.format("***", "***") for word in words] + KEPT


def test_awkward_values_are_masked_whole(machine):
    words = ["--token=a b;c&d", "redis://:p@ss@host", "db://me:a/b@host", "hf_" + "aB3" * 11]
    masked = ["--token=***", "redis://:***@host", "db://me:***@host", "***"]
    assert command_of(machine, words) == masked


def test_no_file_and_no_message_has_them(machine):
    command = f"true --hf-token={SECRET}"
    said = [
        machine.call("run", "-o", "out", "--json", "r.json", "--", *command.split()),
        machine.call("report", "out", "--format", "trace"),
        machine.call(
            *["bench", "-r", 2, "--json", "b.json", "--markdown", "b.md", command, command]
        ),
        machine.call("bench", f"false --hf-token={SECRET}", status=1),
        machine.call("run", f"--hf-token={SECRET}", "true", status=125),
        machine.call("run", f"HF_TOKEN={SECRET}", "true", status=127),
    ]
    assert not any(SECRET in done.stdout + done.stderr for done in said)
    files = [path for path in machine.folder.rglob("*") if path.is_file()]
    assert len(files) > 4
    assert not any(SECRET.encode() in path.read_bytes() for path in files)
