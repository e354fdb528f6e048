"""A strict, scripted stand-in for the Messages API, on loopback. It is no model: it plays the turns that it is given.

    script = [tool("Bash", command="ls"), [thinking(), tool("Read", file_path="/a")], "All done."]
    with Provider(script, key=machine.model_key) as provider:
        manifest["components"]["llm"]["upstream"] = provider.url
        ...
    provider.requests       # each with .method, .target, .path, .headers, .body (bytes) and .json()
    provider.tool_results   # the text of each tool call's result, in order
    provider.rejections     # why requests were rejected; a test should find it empty

A turn is a text, a block, a list of those, or a function from the Request to one of those. A request gets the turn
whose number is that of the assistant messages in it, so a retry or a restart gets the same one. Past the script's
end, and for a request that lacks the tools which the script calls (an agent's side questions), the answer is "Done.".
For faults, set `provider.respond = lambda request, wire: ...` and write the reply with `wire`, a Wire.

As the real API does, it rejects a thinking block unless all that precedes it is as it was when the block was signed.
"""

import contextlib
import hashlib
import hmac
import json
import os
import select
import socket
import threading
from dataclasses import dataclass
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 30, "output_tokens": 40}


def tool(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def thinking(text="Let me think."):
    return {"type": "thinking", "thinking": text}


def blocks_of(content):
    parts = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": part} if isinstance(part, str) else dict(part) for part in parts]


def events_of(message):
    """The server-sent events of a whole message, as dicts."""
    opening = message | {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            fields = ["thinking", "signature"] if block["type"] == "thinking" else ["text"]
            empty, deltas = dict.fromkeys(fields, ""), [{"type": f"{name}_delta", name: block[name]} for name in fields]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": message["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}


def event_bytes(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def _uncached(blocks):
    """Clients move cache marks, and turn a text into a block to carry one. Neither changes what the model reads."""
    return [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks_of(blocks)]


@dataclass
class Request:
    method: str
    target: str
    headers: HTTPMessage
    body: bytes
    connection: int  # the client's port, which tells one connection from another

    @property
    def path(self):
        return self.target.partition("?")[0]

    def json(self):
        return json.loads(self.body)


class Wire(BaseHTTPRequestHandler):
    """One connection, and the ways to answer on it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def whole(self, status, body, headers=None):
        """`body` is bytes, or a value to send as JSON."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.head(status, {"Content-Type": "application/json", "Content-Length": len(body)} | (headers or {}))
        self.wfile.write(body)

    def head(self, status, headers):
        self.send_response(status)
        for name, value in ({"request-id": "req_scripted"} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def start_stream(self, headers=None):
        self.head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"} | (headers or {}))

    def chunk(self, data):
        """An empty chunk ends the reply."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def event(self, event):
        self.chunk(event_bytes(event))

    def drop(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def tunnel_to(self, port):
        """Answers a CONNECT as a company proxy would, whatever host it names."""
        self.head(200, {})
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", port)) as far:
            other = {self.connection: far, far: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.provider.requests.append(request)
        self.server.provider.respond(request, self)

    do_GET = do_POST = do_PUT = do_DELETE = do_CONNECT = serve

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class Provider:
    """With `key`, a request must carry exactly that credential. `tls` is a server's ssl.SSLContext for localhost."""

    def __init__(self, script=(), key=None, tls=None, usage=USAGE):
        self.script, self.key, self.usage = list(script), key, usage
        self.requests, self.rejections, self._results = [], [], {}
        self._signing_key = os.urandom(16)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Wire)
        self._server.socket.listen(256)
        self._server.provider = self
        self.port = self._server.server_port
        self.url = f"https://localhost:{self.port}" if tls else f"http://127.0.0.1:{self.port}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def tool_results(self):
        return list(self._results.values())

    def saw(self, text):
        """Whether the text was in the body or the target of any request."""
        return any(text.encode() in request.body or text in request.target for request in self.requests)

    def respond(self, request, wire):
        self.answer(request, wire)

    def answer(self, request, wire):
        """The scripted reply."""
        if problem := self._credential_problem(request):
            return self._reject(wire, 401, "authentication_error", problem)
        if request.path.endswith("/v1/models"):
            return wire.whole(200, {"data": [{"type": "model", "id": "claude-scripted"}], "has_more": False})
        if request.path.endswith("/v1/messages/count_tokens"):
            return wire.whole(200, {"input_tokens": len(request.body) // 4})
        if not request.path.endswith("/v1/messages"):
            return self._reject(wire, 404, "not_found_error", f"no route {request.path}")
        try:
            body = request.json()
            problem = self._history_problem(body)
        except (ValueError, KeyError, TypeError) as error:
            problem = f"malformed request: {error!r}"
        if problem:
            return self._reject(wire, 400, "invalid_request_error", problem)
        message = self.message(request)
        if not body.get("stream"):
            return wire.whole(200, message)
        wire.start_stream()
        for event in events_of(message):
            wire.event(event)
        return wire.chunk(b"")

    def message(self, request):
        body = request.json()
        number = sum(message["role"] == "assistant" for message in body["messages"])
        turn = self.script[number] if number < len(self.script) and self._is_main(body) else "Done."
        content = blocks_of(turn(request) if callable(turn) else turn)
        for index, block in enumerate(content):
            if block["type"] == "tool_use":
                block.setdefault("id", f"toolu_{number:03}_{index}")
            if block["type"] == "thinking":
                block["signature"] = self._sign(body, len(body["messages"]), block)
        return {
            "id": f"msg_{number:03}_{len(self.requests)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if content[-1]["type"] == "tool_use" else "end_turn",
            "stop_sequence": None,
            "usage": self.usage,
        }

    def _is_main(self, body):
        turns = (blocks_of(turn) for turn in self.script if not callable(turn))
        called = {block["name"] for turn in turns for block in turn if block["type"] == "tool_use"}
        return not called or not called.isdisjoint(offered.get("name") for offered in body.get("tools") or [])

    def _reject(self, wire, status, kind, message):
        self.rejections.append(message)
        wire.whole(status, {"type": "error", "error": {"type": kind, "message": message}}, {"x-should-retry": "false"})

    def _credential_problem(self, request):
        keys, tokens = (request.headers.get_all(name, []) for name in ("x-api-key", "authorization"))
        if self.key is None:
            return None
        if self.key.startswith("sk-ant-oat") and (
            keys or "oauth-2025-04-20" not in request.headers.get("anthropic-beta", "")
        ):
            return "a subscription token needs the Authorization header and the oauth beta"
        return None if (keys, tokens) in (([self.key], []), ([], [f"Bearer {self.key}"])) else "wrong credentials"

    def _sign(self, body, before, block):
        history = [[message["role"], _uncached(message["content"])] for message in body["messages"][:before]]
        bound = [_uncached(body.get("system", [])), _uncached(body.get("tools", [])), history, block["thinking"]]
        return hmac.new(self._signing_key, json.dumps(bound, sort_keys=True).encode(), hashlib.sha256).hexdigest()

    def _history_problem(self, body):
        if not body["model"] or not body["max_tokens"] or not body["messages"]:
            return "model, max_tokens and messages are required"
        for index, message in enumerate(body["messages"]):
            for block in blocks_of(message["content"]):
                if block["type"] == "thinking" and block["signature"] != self._sign(body, index, block):
                    return f"messages.{index}: invalid signature in thinking block: the history before it has changed"
                if block["type"] == "tool_result":
                    texts = (part.get("text", "") for part in blocks_of(block.get("content", "")))
                    self._results.setdefault(block["tool_use_id"], "".join(texts))
        return None
