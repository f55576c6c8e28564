import base64
import contextlib
import math
import sqlite3
import sys
from pathlib import Path

import psycopg
import pytest

from fakes.postgres import postgres, programs
from harness import ROOT
from servers import JOB, RESULT, Server

TOKEN = "0123456789abcdef"
TRIAL = "/v1/jobs/j/trials/t"


def stored(machine):
    with contextlib.closing(sqlite3.connect(machine.folder / "joulemark.db")) as database:
        return list(database.iterdump())


def change(machine, statement):
    with contextlib.closing(sqlite3.connect(machine.folder / "joulemark.db")) as database, database:
        database.execute(statement)


@pytest.fixture
def server(machine):
    machine.variables["JOULEMARK_TOKEN"] = TOKEN
    server = Server(machine)
    server.headers = {"Authorization": f"Bearer {TOKEN}"}
    server.ok("/v1/jobs/j", JOB)
    assert server.ok(TRIAL, {})["batch_size"] == 32
    return server


def test_each_mistake_gets_a_clear_refusal_and_changes_nothing(machine, server):
    before = stored(machine)
    progress = f"{TRIAL}/progress"
    for path, body, headers, status, words in [
        (progress, RESULT, {"Authorization": "Bearer wrong"}, 401, "token"),
        ("/", None, {"Authorization": ""}, 401, "token"),
        ("/v1/jobs/j", JOB | {"eta": 1}, {}, 409, "eta 0.5, not 1"),
        ("/v1/jobs/k", JOB | {"default": 7}, {}, 422, "not one of the sizes"),
        ("/v1/jobs/%3Cb%3E", JOB, {}, 422, "path.job"),
        (progress, RESULT | {"joules": math.nan}, {}, 422, "joules"),
        (progress, RESULT | {"metric": math.inf}, {}, 422, "metric"),
        (progress, RESULT | {"seconds": -1}, {}, 422, "seconds"),
        (progress, RESULT | {"epochs": 0}, {}, 422, "in no epoch"),
        (progress, RESULT | {"\ud800": 1}, {}, 422, "body"),
        (progress, "[" * 60_000, {}, 400, "body"),
        (progress, " " * 70_000, {}, 413, "65536"),
        (progress, iter([b" " * 40_000] * 2), {}, 413, "65536"),
        ("/v1/jobs/j/trials/other/progress", RESULT, {}, 404, "no trial 'other'"),
        ("/v1/jobs/other/trials/t", {}, {}, 404, "no job 'other'"),
        ("/v1/jobs/j/trials/u", {"batch_size": 7}, {}, 422, "not a size"),
    ]:
        answer = server.call(path, body, **headers)
        assert (answer[0], words in answer[1]["error"], "remedy" in answer[1]) == (
            status,
            True,
            True,
        ), answer
    assert stored(machine) == before
    assert [
        server.call(path, Authorization="")[0] for path in ("/healthz", "/readyz", "/docs")
    ] == [200] * 3


def test_requests_that_come_twice_or_late_change_nothing(machine, server):
    later, earlier = ({"epochs": n, "joules": 100 * n, "seconds": n} for n in (2, 1))
    server.ok(f"{TRIAL}/progress", later)
    assert server.ok(f"{TRIAL}/progress", earlier)["epochs"] == 2
    assert server.ok(f"{TRIAL}/progress", RESULT)["best"] == 32
    before = stored(machine)
    for path, body in [
        ("/v1/jobs/j", JOB),
        (TRIAL, {}),
        *((f"{TRIAL}/progress", told) for told in (RESULT, later)),
    ]:
        server.ok(path, body)
    assert server.call(f"{TRIAL}/progress", RESULT | {"joules": 1})[0] == 409
    assert stored(machine) == before


def test_a_lease_expires_and_a_late_result_still_counts(machine, server):
    change(machine, "UPDATE trials SET lease_end = lease_end - 181")
    assert server.ok("/v1/jobs/j/trials")[0]["state"] == "expired"
    assert server.ok("/v1/jobs/j/trials/next", {})["batch_size"] == 32
    server.ok(f"{TRIAL}/progress", RESULT)
    summary = server.ok("/v1/jobs/j")
    assert (summary["trials"], summary["reached"], summary["best"]) == (2, 1, 32)


def test_the_pages_show_trials_and_what_was_saved_less_what_was_wasted(server):
    server.ok(f"{TRIAL}/progress", RESULT)
    for name, size, changes in [
        ("a", 64, {"joules": 200, "seconds": 2}),
        ("b", 16, {"state": "missed", "joules": 100, "seconds": 1}),
    ]:
        server.ok(f"/v1/jobs/j/trials/{name}", {"batch_size": size})
        server.ok(f"/v1/jobs/j/trials/{name}/progress", RESULT | changes)
    server.ok("/v1/jobs/j/trials/crash", {"batch_size": 32})
    server.ok("/v1/jobs/j/trials/crash/progress", RESULT | {"state": "failed"})
    summary = server.ok("/v1/jobs/j")
    assert (summary["saved_joules"], summary["saved_cost_percent"]) == (200, pytest.approx(20))
    server.headers = {"Authorization": f"Basic {base64.b64encode(f':{TOKEN}'.encode()).decode()}"}
    assert 'href="jobs/j"' in server.ok("/")
    page = server.ok("/jobs/j")
    assert all(words in page for words in ("<b>200 J</b>", "20.0%", "<b>64</b>", "missed"))


def test_without_a_token_it_is_for_loopback_alone_and_makes_a_private_one(machine):
    assert "JOULEMARK_TOKEN" in machine.refusal("server", "--listen", "0.0.0.0:0")
    assert "16 or more" in machine.refusal(
        "server", "--token-file", machine.write("token", "short")
    )
    server = Server(machine)
    assert server.address.startswith("127.0.0.1:")
    assert server.token_file.stat().st_mode & 0o777 == 0o600
    assert server.call("/v1/jobs/j", JOB, Authorization="")[0] == 401
    assert server.ok("/v1/jobs") == []
    assert "PUT '/v1/jobs/j' 401" in server.process.stderr.readline()
    server.process.kill()
    server.process.wait()
    port = server.address.split(":")[1]
    again = Server(machine, port=port)
    assert again.headers == server.headers
    again.process.kill()
    again.process.wait()
    server.token_file.chmod(0o644)
    assert Server(machine, port=port).headers != server.headers


def test_a_false_result_is_logged_and_can_be_deleted_and_so_can_its_job(machine):
    server = Server(machine)
    server.ok("/v1/jobs/j", JOB)
    for trial, size, told in [("a", 64, RESULT), ("false", 16, {"state": "out_of_memory"})]:
        server.ok(f"/v1/jobs/j/trials/{trial}", {"batch_size": size})
        server.ok(f"/v1/jobs/j/trials/{trial}/progress", told)
    statuses = [server.call("/v1/jobs/j/trials/false", method="DELETE")[0] for _ in range(2)]
    assert statuses == [204, 404]
    assert [trial["id"] for trial in server.ok("/v1/jobs/j/trials")] == ["a"]
    assert server.ok("/v1/jobs/j/trials/next", {})["best"] == 64
    assert server.call("/v1/jobs/j", method="DELETE")[0] == 204
    assert server.ok("/v1/jobs") == []
    log = [server.process.stderr.readline() for _ in range(9)]
    assert "127.0.0.1 PUT '/v1/jobs/j/trials/false/progress' 200" in log[4]
    assert "DELETE '/v1/jobs/j' 204" in log[8]


def test_the_golden_database_of_version_1_opens_whole_and_a_newer_one_is_refused(machine):
    with contextlib.closing(sqlite3.connect(machine.folder / "joulemark.db")) as database:
        database.executescript((ROOT / "tests/golden/jobs-v1.sql").read_text())
    server = Server(machine)
    states = [trial["state"] for trial in server.ok("/v1/jobs/j/trials")]
    assert states == ["expired", "out_of_memory", "missed", "reached"]
    assert server.ok("/v1/jobs/j/trials/new", {})["number"] == 5
    server.ok("/v1/jobs/j", JOB)
    change(machine, "UPDATE alembic_version SET version_num = '9999'")
    assert "newer joulemark" in machine.refusal("server", "--listen", 0)


@pytest.mark.skipif(not programs(), reason="PostgreSQL is not installed")
def test_other_programs_may_have_tables_in_the_database(machine):
    with postgres() as url, psycopg.connect(url, autocommit=True) as database:
        database.execute("CREATE TABLE guests (name TEXT)")
        Server(machine, "--database", url).ok("/v1/jobs/j", JOB)
        assert Server(machine, "--database", url).ok("/v1/jobs") == ["j"]


def test_a_database_that_cannot_be_used_is_named_without_its_password(machine):
    told = machine.refusal(
        "server", "--listen", 0, "--database", f"postgresql://me:secret@/x?host={machine.folder}"
    )
    assert "Check --database" in told
    assert "secret" not in told


@pytest.mark.skipif(not programs(), reason="PostgreSQL is not installed")
def test_schemathesis_finds_no_server_error(machine):
    with postgres() as url:
        server = Server(machine, "--database", url)
        server.ok("/v1/jobs/0", JOB)  # The names that it tries first.
        server.ok("/v1/jobs/0/trials/0", {})
        checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
        process = machine.start(
            *(
                "run",
                f"{server.url}/openapi.json",
                "--checks",
                checks,
                "--seed",
                1,
                "--max-examples",
                25,
            ),
            *("--phases", "examples,coverage,fuzzing"),
            program=Path(sys.executable).with_name("schemathesis"),
        )
        out, _ = process.communicate(timeout=240)
        assert process.returncode == 0, out
