"""Servers on the loopback interface: a scripted one, and real ones in processes of their own."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx


@dataclass
class Raw:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    seconds_per_byte: float = 0


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    time: float


def chat_reply(content, finish_reason="stop", *, logprobs=None, prompt_tokens=5, **message):
    choice = {
        "message": {"content": content, **message},
        "finish_reason": finish_reason,
        "logprobs": logprobs,
    }
    return {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 3}}


@contextmanager
def scripted_server(script):
    """Yields `(url, requests)`. `script(body)` gives an answer, a reply, a `Raw`, or None to hang up."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(Request(self.path, dict(self.headers), body, time.monotonic()))
            reply = script(body)
            if isinstance(reply, str):
                reply = chat_reply(reply) if "messages" in body else {"choices": [{"text": reply}]}
            if reply is not None:
                with suppress(ConnectionError):
                    self.send(reply if isinstance(reply, Raw) else Raw(body=json.dumps(reply).encode()))

        def send(self, reply):
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            step = 1 if reply.seconds_per_byte else len(reply.body) + 1
            for start in range(0, len(reply.body), step):
                time.sleep(reply.seconds_per_byte)
                self.wfile.write(reply.body[start : start + step])

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()


@contextmanager
def real_server(program, *arguments, log, **variables):
    """Runs one of this environment's programs on a free port, and yields its base URL once it is healthy."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name(program),
        *arguments,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | variables, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 500
        while not _healthy(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _healthy(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health").is_success
    return False
