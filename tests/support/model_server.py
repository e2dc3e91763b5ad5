"""A scripted model server on loopback, in the OpenAI chat format and the Anthropic messages format.

    with ModelServer() as server:
        server.script("spec", {"verdict": "approve"})                  # a dict is sent as JSON text
        server.script("code", tool("write", path="a.py", content=""), "Done.")   # in turn; the last one repeats
        server.script("code", Say(status=429, headers={"retry-after": "60"}), task="task-002")
        server.script("audit", lambda request: "..." if "x" in request.text else Say(status=500))
        models = server.models(style="tools")                          # a whole models.json; .model() is one MODEL
        ...
        assert "why" in server.asked("code")[-1].text

A step with no script answers 400, naming the step. The step "*" matches any request.
"""

import contextlib
import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass(frozen=True)
class Say:
    """One reply. With an error `status`, `text` is the error's message."""

    text: str | None = ""
    tools: tuple | list = ()  # (name, arguments) pairs; arguments given as a string are sent as they are
    input_tokens: int = 100  # includes the cached ones
    output_tokens: int = 20
    cached_tokens: int = 0
    truncated: bool = False
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0  # seconds before the first byte
    drip: float = 0  # seconds of white space, a byte at a time, before the body
    drop: bool = False  # close the connection with no answer
    raw: bytes | None = None  # the whole body


def tool(tool_name, /, **arguments):
    return Say(tools=[(tool_name, arguments)])


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict  # names in lower case
    body: dict

    step = property(lambda self: self.headers.get("x-tdr-step"))
    task = property(lambda self: self.headers.get("x-tdr-task"))
    model = property(lambda self: self.body.get("model"))
    messages = property(lambda self: self.body.get("messages", []))
    text = property(lambda self: _text([self.body.get("system"), self.messages]), doc="All that the model was told.")
    last = property(lambda self: _text(self.messages[-1:]), doc="The text of the last message.")


def _text(part):
    if isinstance(part, list):
        return "\n".join(filter(None, map(_text, part)))
    return _text(part.get("content") or part.get("text")) if isinstance(part, dict) else part or ""


class ModelServer:
    def __init__(self):
        self.requests = []
        self.closing = threading.Event()
        self._scripts = {}
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def script(self, step, *replies, task=None, model=None):
        """Set a step's replies, each a Say, a text, a dict or a function of the Request. The narrowest script wins."""
        flat = [one for reply in replies for one in (reply if isinstance(reply, list) else [reply])]
        self._scripts[step, task, model] = flat
        return self

    def model(self, name="scripted", *, wire="openai", **keys):
        """A MODEL object for models.json. Keys such as `style` and `price` are passed on."""
        return {"model": f"{wire}/{name}", "api_base": self.url + ("/v1" if wire == "openai" else ""), **keys}

    def models(self, **keys):
        """A models.json with this server in the three roles."""
        return {"roles": {role: self.model(**keys) for role in ("reviewer", "executor", "auditor")}}

    def asked(self, step, task=None):
        return [request for request in self.requests if request.step == step and task in (None, request.task)]

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            keys = itertools.product((request.step, "*"), (request.task, None), (request.model, None))
            script = next((self._scripts[key] for key in keys if self._scripts.get(key)), None)
            if script is None:
                return Say(f"no script for step {request.step} of task {request.task}", status=400)
            reply = script.pop(0) if len(script) > 1 else script[0]
        reply = reply(request) if callable(reply) else reply
        return reply if isinstance(reply, Say) else Say(json.dumps(reply) if isinstance(reply, dict) else reply)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        owner = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        say = owner.answer(request)
        if owner.closing.wait(say.delay) or say.drop:
            return
        kind, content = _encode(say, request)
        padding = int(say.drip / 0.05)
        with contextlib.suppress(ConnectionError):
            self.send_response(say.status)
            for name, value in ({"content-type": kind, "content-length": padding + len(content)} | say.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            for _ in range(padding):
                self.wfile.write(b" ")
                owner.closing.wait(0.05)
            self.wfile.write(content)


def _encode(say, request):
    if say.raw is not None:
        return "application/json", say.raw
    anthropic = "/messages" in request.path
    if say.status != 200:
        reply = {"type": "error", "error": {"type": "api_error", "message": say.text or f"scripted {say.status}"}}
    else:
        reply = (_anthropic if anthropic else _openai)(say, request.model)
        if anthropic and request.body.get("stream"):
            events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _stream(reply))
            return "text/event-stream", "".join(events).encode()
    return "application/json", json.dumps(reply).encode()


def _openai(say, model):
    message = {"role": "assistant", "content": say.text or None if say.tools else say.text}
    for name, arguments in say.tools:
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        call = {"id": f"call_{next(_ids)}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    finish = "length" if say.truncated else "tool_calls" if say.tools else "stop"
    usage = {
        "prompt_tokens": say.input_tokens,
        "completion_tokens": say.output_tokens,
        "total_tokens": say.input_tokens + say.output_tokens,
        "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
    }
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    head = {"id": f"chat_{next(_ids)}", "object": "chat.completion", "created": 1, "model": model}
    return head | {"choices": choices, "usage": usage}


def _anthropic(say, model):
    content = [{"type": "text", "text": say.text}] if say.text else []
    content += [{"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": n, "input": a} for n, a in say.tools]
    return {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "max_tokens" if say.truncated else "tool_use" if say.tools else "end_turn",
        "usage": {
            "input_tokens": say.input_tokens - say.cached_tokens,
            "output_tokens": say.output_tokens,
            "cache_read_input_tokens": say.cached_tokens,
        },
    }


def _stream(message):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}
