"""Real `joulemark server` and `joulemark proxy` processes, on loopback."""

import http.client
import json
import re

from harness import Result

JOB = {"sizes": [16, 32, 64, 128], "default": 32, "max_watts": 100, "target": 0.9, "max_epochs": 9}
RESULT = {"state": "reached", "epochs": 3, "joules": 500, "seconds": 5, "metric": 0.95}


def address_told(process):
    said = []
    for line in process.stderr:
        if found := re.search("http://(.*)/", line):
            return found[1]
        said.append(line)
    raise AssertionError("".join(said))


class Server:
    def __init__(self, machine, *options, port=0):
        self.process = machine.start("server", "--listen", port, *options)
        self.address = address_told(self.process)
        self.url = f"http://{self.address}"
        own = list(machine.folder.glob(f"state/joulemark/token-*-{self.address.split(':')[1]}"))
        self.token_file = own[0] if own else None
        self.headers = {"Authorization": f"Bearer {own[0].read_text().strip()}"} if own else {}

    def call(self, path, body=None, method=None, **headers):
        """PUT with a body, and otherwise GET. Returns the status and the answer."""
        link = http.client.HTTPConnection(self.address, timeout=30)
        content = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Content-Type": "application/json", **self.headers, **headers}
        link.request(method or ("GET" if body is None else "PUT"), path, content, headers)
        reply = link.getresponse()
        answer = reply.read().decode()
        link.close()
        return reply.status, json.loads(answer) if answer and "json" in reply.headers[
            "Content-Type"
        ] else answer

    def ok(self, path, body=None):
        status, answer = self.call(path, body)
        assert status == 200, answer
        return answer


class Proxy:
    def __init__(self, machine, upstream, *options):
        self.machine = machine
        self.process = machine.start(
            "proxy", "--upstream", upstream, "--listen=0", "--json=proxy.json", *options
        )
        self.address = address_told(self.process)

    def stop(self):
        self.process.terminate()
        said = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, said
        return Result((self.machine.folder / "proxy.json").read_text(), said)
