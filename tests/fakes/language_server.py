"""An OpenAI-compatible server whose requests say how it is to behave. It prints its port.

With the folder of a fake GPU as its argument, it sets that GPU's power while it works.
"""

import asyncio
import itertools
import json
import os
import socket
import sys

from aiohttp import web

from fakes.gpus import set_load

IDLE_WATTS, BUSY_WATTS = 60, 300


class Server:
    def __init__(self, gpu):
        self.load = gpu and os.open(f"{gpu}/load", os.O_WRONLY | os.O_APPEND)
        self.numbers = itertools.count()
        self.working = 0
        self.bodies = []

    def count(self, change):
        self.working += change
        if self.load:
            set_load(self.load, BUSY_WATTS if self.working else IDLE_WATTS)

    async def complete(self, request):
        body = await request.read()
        asked = json.loads(body)
        if asked.get("remember"):
            self.bodies.append(body.decode())
        fault = asked.get("fault")
        if fault == "refuse":
            return web.json_response({"error": {"message": "no"}}, status=400)
        if fault == "no options" and "stream_options" in asked:
            return web.json_response({"error": {"message": "what is stream_options?"}}, status=422)
        if "events" in asked:
            return web.Response(text=asked["events"], content_type="text/event-stream")
        if fault == "not http":
            request.transport.write(b"\x00\xffnonsense\r\n\r\n")
        if fault in ("not http", "die"):
            request.transport.close()
        if fault == "not json":
            return web.Response(text="<html>")
        if fault == "stall":
            await asyncio.sleep(60)
        self.count(1)
        try:
            return await self.answer(request, asked)
        finally:
            self.count(-1)

    async def answer(self, request, asked):
        tokens, pace, fault = asked.get("max_tokens", 5), asked.get("pace", 0), asked.get("fault")
        head = {"id": f"answer-{next(self.numbers)}", "model": asked.get("model", "tiny")}
        usage = {"prompt_tokens": 20, "completion_tokens": tokens}
        usage["prompt_tokens_details"] = {"cached_tokens": 4}
        if not asked.get("stream"):
            await asyncio.sleep(pace * (tokens + 1))
            choice = {"message": {"content": "secret answer"}, "finish_reason": "stop"}
            return web.json_response(head | {"choices": [choice], "usage": usage})

        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(**content):
            event = f"data: {json.dumps(head | content)}\n\n".encode()
            for part in (event[:9], event[9:-1], event[-1:]) if fault == "pieces" else [event]:
                await response.write(part)
                await asyncio.sleep(0.002 * (fault == "pieces"))

        await send(choices=[{"delta": {"role": "assistant", "content": ""}}])
        await asyncio.sleep(pace)
        for _ in range(tokens):
            await asyncio.sleep(pace)
            await send(choices=[{"delta": {"content": 'secret "usage": {'}, "finish_reason": None}])
        if fault == "die later":
            request.transport.close()
        if fault == "stall later":
            await asyncio.sleep(60)
        if fault == "nonsense later":
            await response.write(b"data: nonsense\n\n")
        if fault == "end early":
            return response
        await send(choices=[{"delta": {}, "finish_reason": "stop"}])
        if asked.get("stream_options", {}).get("include_usage"):
            await send(choices=[], usage=usage)
        await response.write(b"data: [DONE]\n\n")
        return response

    async def embed(self, _):
        await asyncio.sleep(0.05)
        return web.json_response({"data": [], "model": "embed", "usage": {"prompt_tokens": 7}})

    async def echo(self, request):
        seen = {
            "method": request.method,
            "target": request.raw_path,
            "headers": dict(request.headers),
            "body": await request.text(),
            "working": self.working,
            "bodies": self.bodies,
        }
        headers = {"Set-Cookie": "a=b", "Location": "/elsewhere"}
        return web.json_response(
            seen, status=int(request.query.get("status", 200)), headers=headers
        )


if __name__ == "__main__":
    server = Server(sys.argv[1] if sys.argv[1:] else None)
    application = web.Application(client_max_size=1 << 28)
    application.router.add_post("/v1/chat/completions", server.complete)
    application.router.add_post("/v1/responses", server.complete)
    application.router.add_post("/v1/embeddings", server.embed)
    application.router.add_route("*", "/{path:.*}", server.echo)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(application, sock=listener, print=None, handler_cancellation=True, backlog=1024)
