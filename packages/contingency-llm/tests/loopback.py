"""A server that speaks both providers' protocols, with a fixed answer per prompt."""

import hashlib
import json
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def fixed_answer(prompt):
    return "12"[hashlib.sha256(prompt.encode()).digest()[0] % 2]


def prompt_of(body):
    contents = [message["content"] for message in body["messages"]]
    return "".join(
        content if isinstance(content, str) else "".join(b.get("text", "") for b in content)
        for content in contents
    )


def error(status, message="failed", code=None, **headers):
    detail = {"type": "error", "message": message, "code": code, "details": {"error_code": code}}
    return status, {"type": "error", "error": detail}, headers


def message(text, stop_reason="end_turn", **usage):
    return {
        "type": "message",
        "model": "claude-served-1",
        "content": [{"type": "thinking", "thinking": "1 or 2?"}, {"type": "text", "text": text}],
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": None}
        | usage,
    }


def completion(text, finish_reason="stop", logprobs=None, prompt_tokens=100):
    choice = {"message": {"content": text}, "finish_reason": finish_reason, "logprobs": logprobs}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 10}
    return {"model": "served-1", "choices": [choice], "usage": usage}


def model_info(model):
    yes, no = {"supported": True}, {"supported": False}
    off = yes if "haiku" in model else no
    kinds = {"adaptive": yes, "enabled": no, "disabled": off, "between_tools": no}
    capabilities = {
        "structured_outputs": yes,
        "thinking": yes | {"types": kinds},
        "effort": yes | {"low": yes, "max": no},
    }
    limits = {"max_input_tokens": 2000, "max_tokens": 64_000}
    return {"id": model, "lifecycle": "active", "capabilities": capabilities, **limits}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        model = self.path.rpartition("/")[2]
        self.server.headers.append(self.headers)
        if model == "models":
            return self.send(200, {"data": [{"id": self.server.loaded}]}, {})
        if model == "claude-elsewhere":
            return self.send(*error(404, "File Not Found"))
        self.send(
            *(error(404, f"model: {model}") if "typo" in model else (200, model_info(model), {}))
        )

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        prompt = prompt_of(body)
        if self.path.endswith("count_tokens"):
            return self.send(200, {"input_tokens": len(prompt) // 3}, {})
        with server.lock:
            server.bodies.append(body)
            server.headers.append(self.headers)
            server.times_s.append(time.monotonic())
            failure = (
                server.random.randrange(7) if server.random.random() < server.failing else None
            )
            server.n_in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.n_in_flight)
        time.sleep(server.delay_s)
        with server.lock:
            server.n_in_flight -= 1
        if failure is not None:
            return self.fail(failure)
        reply = server.script(body)
        if reply is None or isinstance(reply, str):
            text = json.dumps({"answer": fixed_answer(prompt)}) if reply is None else reply
            reply = message(text) if self.path == "/v1/messages" else completion(text)
        if isinstance(reply, dict):
            server.answered.append(prompt)
        self.send(*(reply if isinstance(reply, tuple) else (200, reply, {})))

    def fail(self, kind):
        if kind < 5:
            self.send(*error((429, 529, 500, 503, 408)[kind], **{"retry-after-ms": "1"}))
        elif kind == 5:
            self.send(200, {"unexpected": "body"}, {})
        else:
            self.close_connection = True

    def send(self, status, body, headers):
        data = json.dumps(body).encode()
        fields = {"content-type": "application/json", "content-length": len(data), **headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.wfile.write(f"HTTP/1.1 {status} -\r\n{head}\r\n".encode() + data)


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, delay_s=0.0, failing=0.0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.loaded = "first.gguf"
        self.delay_s, self.failing = delay_s, failing
        self.script = lambda body: None  # Text, a whole reply, an error, or None for the fixed one.
        self.bodies, self.headers, self.answered, self.times_s = [], [], [], []
        self.n_in_flight = self.most_in_flight = 0
        self.lock, self.random = threading.Lock(), random.Random(0)

    def handle_error(self, request, address):
        pass  # Killed clients leave broken connections.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
