"""`joulemark proxy`, in front of a fake server that misbehaves on request."""

import concurrent.futures
import http.client
import json
import shutil
import sys
import time

import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fakes.curves import add_limited_gpu, clock_of, run_on
from fakes.daemon import needs_no_real_gpu
from harness import near, needs_host_ids, wait_for
from servers import Proxy

CHAT = "/v1/chat/completions"


class Upstream:
    def __init__(self, machine):
        self.gpu = add_limited_gpu(machine, cap=350)
        self.process = machine.start(
            "-m", "fakes.language_server", self.gpu, program=sys.executable
        )
        self.address = f"127.0.0.1:{int(self.process.stdout.readline())}"


@pytest.fixture
def upstream(machine):
    return Upstream(machine)


@pytest.fixture
def proxy(machine, upstream):
    return Proxy(machine, f"http://{upstream.address}", "--devices=gpu", "-o", "recording")


def send(server, path=CHAT, body=None, method="POST", **headers):
    link = http.client.HTTPConnection(server.address, timeout=30)
    link.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
    return link


def call(server, path=CHAT, body=None, method="POST", **headers):
    link = send(server, path, body, method, **headers)
    reply = link.getresponse()
    content = reply.read().decode()
    link.close()
    return reply.status, content


def seen_by(upstream):
    return json.loads(call(upstream, "/seen", method="GET")[1])


def metrics_of(proxy):
    families = text_string_to_metric_families(call(proxy, "/joulemark/metrics", method="GET")[1])
    return {
        (sample.name.removeprefix("joulemark_serving_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"stream": True},
        {"stream": True, "fault": "pieces"},
        {"stream": True, "stream_options": {"include_usage": True}},
        {"stream": True, "stream_options": {"include_usage": False, "other": 1}},
    ],
    ids=str,
)
def test_the_client_gets_the_same_bytes_and_the_tokens_are_counted(upstream, proxy, asked):
    status, direct = call(upstream, body=asked)
    assert call(proxy, body=asked) == (status, direct.replace("answer-0", "answer-1"))
    (request,) = proxy.stop()["requests"]
    counts = [request[f"{kind}_tokens"] for kind in ("input", "cached", "output")]
    assert (request["id"], request["model"], request["state"]) == ("answer-1", "tiny", "done")
    assert counts == [20, 4, 5]
    assert (request["first_token_seconds"] is not None) == ("stream" in asked)


def test_a_request_changes_only_by_asking_for_usage(upstream, proxy):
    whole = '{"remember":  true, "seed": 1e0, "text": "\\u00e9"}'
    streamed = whole[:-1] + ', "stream": true }\n'
    for body in (whole, streamed):
        call(proxy, body=body)
    usage = ',"stream_options":{"include_usage":true}}'
    assert seen_by(upstream)["bodies"] == [whole, streamed[:-2] + usage]


def test_other_options_of_a_stream_keep_their_bytes(upstream, proxy):
    body = '{"remember":true,"stream":true,"top_p":1e999,"stream_options": %s}'
    for options in ("null", '{"include_usage" : false}', '{"other":1}'):
        call(proxy, body=body % options)
    call(proxy, body={"remember": True, "stream": True, "fault": "refuse"})
    *changed, _ = seen_by(upstream)["bodies"]  # The refused one is sent only once.
    usage = '{"include_usage":true', '{"include_usage" : true}'
    assert changed == [body % new for new in (usage[0] + "}", usage[1], usage[0] + ',"other":1}')]


def events(*contents):
    return "".join(f"data: {json.dumps(content)}\n\r\n" for content in contents)


TOKEN = {"choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]}
USAGE = {"choices": [], "usage": {"prompt_tokens": 6, "completion_tokens": 4}}
DELTA = {"type": "response.output_text.delta", "delta": "a"}
ANSWER = {"usage": {"input_tokens": 6, "output_tokens": 4}}


@pytest.mark.parametrize(
    ("path", "asked", "expected"),
    [
        (CHAT, {"n": 3, "events": events(TOKEN, USAGE, USAGE, USAGE)}, ["done", 6, 12]),
        (CHAT, {"n": 3, "events": events(TOKEN, USAGE)}, ["done", 6, 4]),
        (CHAT, {"events": events(TOKEN, USAGE, USAGE)}, ["done", 6, 4]),
        (CHAT, {"events": json.dumps(TOKEN | {"usage": USAGE["usage"]})}, ["done", 6, 4]),
        (
            "/v1/responses",
            {"events": events(DELTA, {"type": "response.completed", "response": ANSWER})},
            ["done", 6, 4],
        ),
        (
            "/v1/responses",
            {"events": events(DELTA, {"type": "response.failed", "response": ANSWER})},
            ["failed", 6, None],
        ),
    ],
)
def test_other_servers_ways_of_counting(proxy, path, asked, expected):
    assert call(proxy, path, {"stream": True} | asked)[0] == 200
    (request,) = proxy.stop()["requests"]
    assert [request[key] for key in ("state", "input_tokens", "output_tokens")] == expected


def test_stopping_ends_open_requests_with_an_error(upstream, proxy):
    links = [
        send(proxy, body={"stream": how, "pace": 0.1, "max_tokens": 999}) for how in (False, True)
    ]
    wait_for(lambda: seen_by(upstream)["working"] == 2)
    assert proxy.stop()["serving"]["states"] == {"failed": 2}
    assert links[0].getresponse().status == 503
    with pytest.raises(http.client.IncompleteRead) as cut:
        links[1].getresponse().read()
    assert b"it was stopped" in cut.value.partial


def test_a_server_that_knows_no_usage_still_answers(proxy):
    status, content = call(proxy, body={"stream": True, "fault": "no options"})
    assert (status, content.endswith("[DONE]\n\n")) == (200, True)
    (request,) = proxy.stop()["requests"]
    assert (request["state"], request["output_tokens"]) == ("done", None)


@pytest.mark.parametrize("target", ["/a%2Fb/../c?x=%20+&status=307", "//other/x", "/metrics"])
def test_other_requests_pass_untouched_to_the_one_upstream(upstream, proxy, target):
    for _ in range(2):  # It keeps no cookie.
        headers = {"Host": "localhost", "Authorization": "Bearer key", "X-Own": "1"}
        direct, passed = (call(to, target, "text", "PUT", **headers) for to in (upstream, proxy))
        seen = json.loads(passed[1])
        del seen["headers"]["Connection"]
        assert (passed[0], seen) == (direct[0], json.loads(direct[1]))
    assert "serving" not in proxy.stop()


def test_the_upstream_may_be_given_with_its_v1(machine, upstream):
    proxy = Proxy(machine, f"{upstream.address}/v1/")
    for path in (CHAT, "/chat/completions"):
        assert "secret answer" in call(proxy, path, {})[1]


def test_an_embedding_is_all_prefill(proxy):
    call(proxy, "/v1/embeddings", {})
    (request,) = proxy.stop()["requests"]
    assert (request["input_tokens"], request["output_tokens"]) == (7, 0)
    assert request["prefill_joules"] == request["joules"] > 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fault", "status"),
    [("die", 502), ("not http", 502), ("not json", 502), ("stall", 504), ("refuse", 400)],
)
def test_a_failure_before_the_answer_has_its_status(machine, upstream, stream, fault, status):
    proxy = Proxy(machine, upstream.address, *["--timeout=1s"] * (fault == "stall"))
    got, content = call(proxy, body={"fault": fault, "stream": stream})
    assert (got, bool(json.loads(content)["error"]["message"])) == (status, True)
    assert proxy.stop()["serving"]["states"] == {"failed": 1}


@pytest.mark.parametrize("fault", ["die later", "stall later", "nonsense later", "end early"])
def test_a_stream_that_breaks_off_is_an_error_for_any_client(machine, upstream, fault):
    proxy = Proxy(machine, upstream.address, *["--timeout=3s"] * ("stall" in fault))
    client = openai.OpenAI(base_url=f"http://{proxy.address}/v1", api_key="k", max_retries=0)
    asked = {"fault": fault, "pace": 0.01}
    with pytest.raises(openai.APIError, match="joulemark proxy"):
        list(client.chat.completions.create(model="m", messages=[], stream=True, extra_body=asked))
    assert proxy.stop()["serving"]["states"] == {"failed": 1}


def test_an_upstream_that_is_gone_is_a_bad_gateway(upstream, proxy):
    upstream.process.kill()
    upstream.process.wait()
    status, content = call(proxy, body={})
    assert (status, "cannot be reached" in content) == (502, True)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_stops_the_servers_work(upstream, proxy, stream):
    link = send(proxy, body={"stream": stream, "pace": 0.05, "max_tokens": 2000})
    wait_for(lambda: seen_by(upstream)["working"] == 1)
    link.close()
    wait_for(lambda: seen_by(upstream)["working"] == 0)
    assert proxy.stop()["serving"]["states"] == {"cancelled": 1}


def test_no_prompt_answer_or_key_is_stored_or_shown(machine, proxy):
    for asked in ({}, {"stream": True}, {"fault": "refuse", "model": "secret"}):
        call(proxy, f"{CHAT}?key=secret", asked | {"messages": "secret"}, Authorization="secret")
    call(proxy, body={}, Authorization="secret\x01")
    assert "secret" not in str(metrics_of(proxy)) + proxy.stop().text
    files = [*machine.folder.rglob("*"), *machine.temporary.rglob("*")]
    assert not [file for file in files if file.is_file() and b"secret" in file.read_bytes()]


@pytest.mark.real_clock
def test_joules_go_to_the_requests_in_the_report_the_recording_and_the_metrics(machine, proxy):
    def ask(model):
        call(proxy, body={"stream": True, "pace": 0.05, "max_tokens": 38, "model": model})

    time.sleep(1)
    ask("alone")
    time.sleep(1)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, ['four "at" once'] * 4))
    wait_for(lambda: metrics_of(proxy).get(("requests_total", "done")) == 5)
    metrics = metrics_of(proxy)
    live = proxy.stop()
    for result in (live, machine.report("recording")):
        alone, *together = result["requests"]
        assert alone["joules"] == near(300 * (alone["end_seconds"] - alone["start_seconds"]), 6)
        assert [request["joules"] for request in together] == [near(alone["joules"] / 4, 12)] * 4
        assert [round(level["concurrency"]) for level in result["serving"]["by_concurrency"]] == [
            1,
            4,
        ]
    totals = live["serving"]["models"]['four "at" once']
    assert metrics["joules_total", "output", 'four "at" once'] == near(totals["decode_joules"])
    assert metrics["tokens_total", "input", "alone"] == 20
    assert (metrics["up",], metrics["estimated_ratio",]) == (1, 0)
    assert "per output token" in live.text
    error = metrics["error_joules_total", "output", 'four "at" once']
    assert 0 < error < totals["decode_joules"] / 2


def test_without_any_sensor_the_proxy_says_so_and_is_not_up(machine, upstream):
    machine.gpus.clear()
    proxy = Proxy(machine, upstream.address.rpartition(":")[2])
    assert call(proxy, body={"stream": True})[0] == 200
    wait_for(lambda: metrics_of(proxy).get(("estimated_ratio",)) == 1)
    assert metrics_of(proxy)["up",] == 0


def test_serving_goes_on_when_measuring_fails(machine, upstream):
    machine.gpus[0].init_error = 9
    proxy = Proxy(machine, upstream.address, "--no-estimates", "-o", "recording")
    assert call(proxy, body={})[0] == 200
    shutil.rmtree(machine.folder / "recording")
    assert call(proxy, body={"stream": True})[0] == 200
    assert metrics_of(proxy)["up",] == 0
    assert proxy.stop()["joules"] is None


@needs_host_ids
def test_of_several_gpus_only_the_servers_count(machine, upstream):
    run_on(add_limited_gpu(machine), 1)
    run_on(upstream.gpu, upstream.process.pid)
    devices = Proxy(machine, upstream.address).stop().devices
    assert [name for name in devices if name.startswith("gpu")] == ["gpu:0"]


@needs_no_real_gpu
def test_several_gpus_that_do_not_show_the_server_must_be_named(machine, upstream):
    run_on(add_limited_gpu(machine), 1)
    refusal = machine.refusal("proxy", "--listen=0", f"--upstream={upstream.address}", status=1)
    assert "which of the 2 GPUs" in refusal
    assert "--devices" in refusal
    assert list(Proxy(machine, upstream.address, "--devices=gpu:0").stop().devices) == ["gpu:0"]


@pytest.mark.parametrize(
    ("options", "words", "status"),
    [
        ([], "needs --upstream", 2),
        (["--upstream=ftp://127.0.0.1"], "no address of a server", 1),
        (["--upstream=http://a:secret@127.0.0.1"], "holds credentials", 1),
        (["--upstream=127.0.0.1:1", "--max-token-latency=50"], "as in 50ms", 2),
        (["--upstream=127.0.0.1:1", "--label=model=a"], "are taken", 2),
    ],
)
def test_bad_options_are_refused(machine, options, words, status):
    assert words in machine.refusal("proxy", "--listen=0", *options, status=status)


def keep_asking(proxy, until, pace=0.01):
    wait_for(lambda: call(proxy, body={"stream": True, "pace": pace, "max_tokens": 8}) and until())


@needs_no_real_gpu
@pytest.mark.real_clock
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_the_clock_falls_while_targets_hold_and_always_goes_back(machine, upstream, ending):
    machine.variables["JOULEMARK_CLOCKS"] = "500-1410"
    proxy = Proxy(machine, upstream.address, "--max-token-latency=50ms", "--max-first-token=1s")
    keep_asking(proxy, lambda: 0 < clock_of(upstream.gpu) < 1300)
    slow = send(proxy, body={"stream": True, "pace": 0.9, "max_tokens": 100})
    wait_for(lambda: clock_of(upstream.gpu) == 0, 4)
    slow.close()
    keep_asking(proxy, lambda: clock_of(upstream.gpu) > 0)
    if ending == "kill":
        proxy.process.kill()
    else:
        result = proxy.stop()
        assert result["clock"]["mean_clock_mhz"] < result["clock"]["highest_clock_mhz"] == 1410
    wait_for(lambda: clock_of(upstream.gpu) == 0)


@needs_no_real_gpu
def test_without_the_right_to_set_clocks_it_only_measures(machine, upstream):
    machine.gpus[0].lacks = "privilege"
    proxy = Proxy(machine, upstream.address, "--max-token-latency=50ms")
    assert call(proxy, body={})[0] == 200
    assert ("clock" in proxy.stop(), clock_of(upstream.gpu)) == (False, 0)
