"""A scripted model server on loopback, which speaks OpenAI's, llama-server's or Ollama's form."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Scripted:
    pieces: list[str]
    finish: str | None = "stop"
    prompt_tokens: int | None = None
    status: int = 200
    body: object = None
    """Sent whole, in place of a stream."""
    headers: dict = field(default_factory=dict)
    events: list = field(default_factory=list)
    """Raw stream events that come first."""
    hold: threading.Event | None = None
    """The stream pauses after its first piece until this is set."""


def code(text, label="python"):
    return f"```{label}\n{text}```"


class Loopback(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up when they cancel."""

    def stop(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_json(self, body, status=200, headers=None):
        self.begin(status, {"Content-Type": "application/json", **(headers or {})})
        self.wfile.write(json.dumps(body).encode())


class ModelServer(Loopback):
    """Gives its replies in order, and the last one from then on."""

    def __init__(self):
        super().__init__(_ModelHandler)
        self.url = f"{self.root}/v1"
        self.pages = {"/v1/models": {"data": [{"id": "scripted"}]}}
        self.is_loading = False
        self.replies = []
        self.requests = []
        self.tools = []
        """The tools to choose, in order. Those requests go to `routings`, not `requests`."""
        self.routings = []
        self.seen = []
        """The path and headers of every request, probes included."""
        self.asked = threading.Event()
        self.embeds = threading.Event()
        """While this is clear, requests for embeddings hang."""
        self.embeds.set()

    def say(self, *replies):
        self.replies = [Scripted([r]) if isinstance(r, str) else r for r in replies]

    def be_ollama(self, *models, loaded=None, capabilities=("completion", "thinking", "vision")):
        running = [{"name": models[0], "context_length": loaded}] if loaded else []
        self.pages = {
            "/v1/models": {"data": [{"id": name} for name in models]},
            "/api/version": {"version": "0.24.0"},
            "/api/tags": {"models": [{"name": name} for name in models]},
            "/api/ps": {"models": running},
            "/api/show": {"capabilities": capabilities},
        }

    @property
    def prompts(self):
        return [
            "\n".join(m["content"] for m in r["messages"]) for r in self.requests if "messages" in r
        ]


class _ModelHandler(Handler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        if self.server.is_loading:
            return self.send_json({"error": {"message": "Loading model", "code": 503}}, 503)
        page = self.server.pages.get(self.path)
        return self.send_json(page or {"error": "not found"}, 200 if page else 404)

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.seen.append((self.path, self.headers))
        if self.path == "/api/show":
            return self.send_json(server.pages[self.path])
        if '"const": "search"' in (
            schema := json.dumps(request.get("response_format") or request.get("format"))
        ):
            return self._route(request, schema)
        server.requests.append(request)
        server.asked.set()
        if self.path.endswith("/embeddings"):
            server.embeds.wait(60)
            rows = [{"index": i, "embedding": _vector(t)} for i, t in enumerate(request["input"])]
            return self.send_json({"data": rows})
        reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        reply = reply(request) if callable(reply) else reply
        reply = Scripted([reply]) if isinstance(reply, str) else reply
        if reply.body is not None:
            return self.send_json(reply.body, reply.status, reply.headers)
        return self._chat(request, reply) if "messages" in request else self._complete(reply)

    def _route(self, request, schema):
        """Unless told otherwise, it searches once for a first question and then has enough."""
        self.server.routings.append(request)
        asked = re.findall(r"Question: ([^\n\\]{1,200})", str(request["messages"][-1]["content"]))
        usual = {"tool": "search", "query": "".join(asked[-1:]) or "more"}
        usual = {"tool": "none"} if '"const": "none"' in schema else usual
        call = self.server.tools.pop(0) if self.server.tools else usual
        return self._chat(request, Scripted([call if isinstance(call, str) else json.dumps(call)]))

    def _chat(self, request, reply):
        native = self.path == "/api/chat"
        self.begin(200, {"Content-Type": "application/x-ndjson" if native else "text/event-stream"})
        prompt_tokens = reply.prompt_tokens or len(json.dumps(request["messages"])) // 3
        events = _native(reply, prompt_tokens) if native else _openai(reply, prompt_tokens)
        for event in [*reply.events, *events]:
            self.wfile.write(
                (
                    f"{json.dumps(event)}\n"
                    if native
                    else f": ping\n\ndata: {json.dumps(event)}\n\n"
                ).encode()
            )
            if reply.hold:
                reply.hold.wait(60)

    def _complete(self, reply):
        if reply.hold:
            reply.hold.wait(60)
        text = "".join(reply.pieces)
        forms = {
            "/infill": {"content": text},
            "/api/generate": {"response": text, "done_reason": reply.finish},
            "/v1/completions": {"choices": [{"text": text, "finish_reason": reply.finish}]},
        }
        self.send_json(forms[self.path])


def _openai(reply, prompt_tokens):
    yield from ({"choices": [{"delta": {"content": piece}}]} for piece in reply.pieces)
    if reply.finish:
        yield {"choices": [{"delta": {}, "finish_reason": reply.finish}]}
        yield {"choices": [], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 7}}


def _native(reply, prompt_tokens):
    yield from ({"message": {"content": piece}, "done": False} for piece in reply.pieces)
    if reply.finish:
        yield {"done": True, "done_reason": reply.finish, "prompt_eval_count": prompt_tokens}


def _vector(text):
    """Money and time are the only two things this embedder understands."""
    topics = (("price", "money", "cost"), ("clock", "time", "hour"))
    return [sum(word in text for word in topic) for topic in topics] + [0.1]
