"""Real clients, through the proxy, to llama.cpp with a small real model."""

import concurrent.futures
import json
import os
import socket
import subprocess
import sys
import urllib.request

import openai
import pytest

from harness import ROOT, needs_program, wait_for
from servers import Proxy
from small_model import write_gguf

PROMPTS = ["Name a color.", "Count to ten.", "What is a joule?", "Say hello in French."]


def start_server(machine):
    model = machine.folder / "model.gguf"
    write_gguf(model)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    options = "--host 127.0.0.1 --offline --no-ui --metrics --parallel 4 --threads 1 -c 2048"
    machine.start(
        *("-m", model, "--port", port, "--alias", "smol", *options.split()),
        program="llama-server",
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    address = f"127.0.0.1:{port}"
    ready = ["curl", "--silent", "--fail", f"http://{address}/health"]
    wait_for(lambda: subprocess.run(ready, capture_output=True).returncode == 0, 180)
    model.unlink()
    return address


def asked(prompt, **more):
    messages = [{"role": "user", "content": prompt}]
    return {"model": "smol", "messages": messages, "temperature": 0, "max_tokens": 8} | more


def by_openai(address, prompt, stream, **more):
    client = openai.OpenAI(base_url=f"http://{address}/v1", api_key="none", max_retries=0)
    # With a cached prompt, the same question may get another answer.
    extra = {"cache_prompt": False} | more
    answer = client.chat.completions.create(**asked(prompt, stream=stream), extra_body=extra)
    if not stream:
        return answer.id, answer.choices[0].message.content, answer.usage
    chunks = list(answer)
    return chunks[0].id, "".join(chunk.choices[0].delta.content or "" for chunk in chunks), None


def curl(address, prompt, **more):
    body = json.dumps(asked(prompt, cache_prompt=False, **more))
    url = f"http://{address}/v1/chat/completions"
    command = ["curl", "--silent", "--fail", "--no-buffer", "--json", body, url]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def by_curl(address, prompt, stream):
    process = curl(address, prompt, stream=stream)
    out = process.communicate()[0]
    assert process.returncode == 0
    if not stream:
        answer = json.loads(out)
        return answer["id"], answer["choices"], None
    *events, last = [event.removeprefix("data: ") for event in out.split("\n\n") if event]
    assert last == "[DONE]"
    chunks = [json.loads(event) for event in events]
    return chunks[0]["id"], [(chunk["choices"], list(chunk)) for chunk in chunks], None


def counter(address, name):
    with urllib.request.urlopen(f"http://{address}/metrics") as reply:
        lines = reply.read().decode().splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"llamacpp:{name} "))


@needs_program("llama-server")
@needs_program("curl")
def test_real_clients_get_the_same_answers_and_the_tokens_are_the_servers(machine):
    server = start_server(machine)
    proxy = Proxy(machine, f"http://{server}")
    usage = by_openai(server, PROMPTS[0], False)[2]
    ids = []
    for client in (by_openai, by_curl):
        for stream in (False, True):
            name, answer, _ = client(proxy.address, PROMPTS[0], stream)
            assert answer
            assert answer == client(server, PROMPTS[0], stream)[1]
            ids.append(name)

    names = "prompt_tokens_total", "tokens_predicted_total"
    before = [counter(proxy.address, name) for name in names]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        ask = lambda prompt: by_openai(proxy.address, prompt, True, ignore_eos=True)[0]  # noqa: E731
        batch = list(pool.map(ask, PROMPTS))
    counted = [counter(server, name) - old for name, old in zip(names, before, strict=True)]
    assert counter(server, "n_busy_slots_per_decode") > 1

    with curl(proxy.address, "Tell a story.", stream=True, max_tokens=400, ignore_eos=True) as left:
        assert any('"content":"' in line for line in left.stdout)
        left.kill()
    wait_for(lambda: counter(server, "requests_processing") == 0, 60)

    result = proxy.stop()
    requests = {request["id"]: request for request in result["requests"]}
    tokens = {name: [row["input_tokens"], row["output_tokens"]] for name, row in requests.items()}
    assert [tokens[name] for name in ids] == [[usage.prompt_tokens, usage.completion_tokens]] * 4
    assert [sum(tokens[name][kind] for name in batch) for kind in (0, 1)] == counted
    assert result["serving"]["states"] == {"done": 8, "cancelled": 1}
    assert all(request["joules"] > 0 for request in requests.values())


@pytest.mark.slow
def test_the_example_runs(machine):
    machine.variables |= {
        name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))
    }
    process = machine.start(ROOT / "examples/serving.py", "2", program=sys.executable)
    out, said = process.communicate(timeout=600)
    assert process.returncode == 0, said
    assert "per output token" in out
