"""Two servers on one PostgreSQL, while processes are killed."""

import json
import os
import random
import signal
import sys

import psycopg
import pytest

from fakes.postgres import postgres, programs
from harness import wait_for
from servers import JOB, RESULT, Server, address_told

# Each client takes a server at random for each try, as a load balancer would, and notes what was
# answered. It ends when the file "stop" appears.
CLIENTS = f"""
import itertools, random
from joulemark._trials.remote import Connection, Unreachable
def put(path, body):
    while True:
        try:
            return Connection(random.choice(sys.argv[1:]), None, 0).put("/v1/jobs/j" + path, body)
        except Unreachable:
            pass
for client in range(50):
    if child := os.fork():
        say(child)
        continue
    put("", {JOB})
    with open(f"notes-{{client}}", "a", buffering=1) as notes:
        for turn in itertools.takewhile(lambda _: not os.path.exists("stop"), itertools.count()):
            path = f"/trials/{{client}}-{{turn}}"
            print(json.dumps(put(path, {{}})), file=notes)
            result = {RESULT} | {{"joules": turn + 1}}
            print(json.dumps(put(path + "/progress", result)), file=notes)
    os._exit(0)
say([os.waitstatus_to_exitcode(os.wait()[1]) for _ in range(50)])
"""


@pytest.mark.skipif(not programs(), reason="PostgreSQL is not installed")
def test_no_trial_is_lost_or_doubled_while_clients_and_a_server_are_killed(machine):
    with postgres() as url, psycopg.connect(url, autocommit=True) as database:
        servers = [machine.start("server", "--listen", 0, "--database", url) for _ in range(2)]
        urls = [f"http://{address_told(server)}" for server in servers]
        parent = machine.start(machine.script(CLIENTS), *urls, program=sys.executable)
        clients = [int(parent.stdout.readline()) for _ in range(50)]

        def after_more_trials():
            (before,) = database.execute("SELECT COUNT(*) FROM trials").fetchone()
            wait_for(
                lambda: database.execute("SELECT COUNT(*) FROM trials").fetchone()[0] > before + 15,
                60,
            )

        try:
            for turn, victim in enumerate(random.Random(1).sample(clients, 15)):
                after_more_trials()
                os.kill(victim, signal.SIGKILL)
                if turn == 7:
                    servers[0].kill()
        finally:
            machine.write("stop", "")
        assert sorted(json.loads(parent.stdout.readline())) == [-9] * 15 + [0] * 35
        rows = database.execute(
            "SELECT id, number, batch_size, state, joules, ended FROM trials"
        ).fetchall()
        counts = database.execute("SELECT asked, ended, reached FROM jobs").fetchone()

    trials = {row[0]: row for row in rows}
    answers = [
        json.loads(line)
        for notes in machine.folder.glob("notes-*")
        for line in notes.read_text().splitlines()
    ]
    for answer in answers:
        _, number, size, state, joules, _ = trials[answer["id"]]
        assert (number, size) == (answer["number"], answer["batch_size"])
        assert answer["state"] == "running" or (state, joules) == ("reached", answer["joules"])
    ended = sorted(row[5] for row in rows if row[3] == "reached")
    assert sorted(row[1] for row in rows) == list(range(1, len(rows) + 1))
    assert ended == list(range(1, len(ended) + 1))
    assert counts == (len(rows), len(ended), len(ended))
    assert len(rows) - 15 <= len(
        {answer["id"] for answer in answers if answer["state"] == "reached"}
    )


@pytest.mark.skipif(not programs(), reason="PostgreSQL is not installed")
def test_the_search_path_in_the_url_is_honored(machine):
    with postgres() as url, psycopg.connect(url, autocommit=True) as link:
        link.execute("CREATE SCHEMA energy")
        Server(machine, "--database", f"{url}&options=-csearch_path%3Denergy").ok("/v1/jobs/j", JOB)
        assert link.execute("SELECT name FROM energy.jobs").fetchall() == [("j",)]
