"""The embedded model: `local/<hub repository or GGUF path>`, served by llama.cpp from a child of this process."""

import asyncio
import atexit
import contextlib
import json
import secrets
import subprocess
import sys
import tempfile
import threading
import weakref
from dataclasses import dataclass, field
from pathlib import Path

from tdr import extras
from tdr.documents import Json
from tdr.encoding import decode
from tdr.home import cache_dir
from tdr.models.faults import ModelFailed

DEFAULT = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
CONTEXT_TOKENS = 4096
REPLY_TOKENS = 768


@dataclass(frozen=True)
class LocalServer:
    """`url` is an OpenAI-style base on loopback."""

    url: str
    key: str = field(repr=False)
    process: "subprocess.Popen[bytes]" = field(repr=False)


_servers: dict[tuple[Path, int], LocalServer] = {}
_starting = threading.Lock()
_turns: "weakref.WeakKeyDictionary[object, asyncio.Lock]" = weakref.WeakKeyDictionary()


def is_file(name: str) -> bool:
    return name.lower().endswith(".gguf")


def model_file(name: str) -> Path:
    """The GGUF file, which may not be there yet."""
    where = name.removeprefix("local/")
    if not is_file(name):
        return cache_dir() / "models" / f"{where.replace('/', '--')}.v1.gguf"
    given = Path(where).expanduser()
    rooted = Path("/", where)  # "local/srv/a.gguf" may mean /srv/a.gguf
    if rooted.is_file() and not given.is_file():
        return rooted
    return given.absolute()


def is_ready(name: str = DEFAULT) -> bool:
    return model_file(name).is_file()


def why_model_unusable(name: str) -> str | None:
    if not extras.installed("local"):
        return f'({name}) needs the "local" extra. Install it with: {extras.install_command("local")}'
    if is_ready(name):
        return None
    if is_file(name):
        return f"names {model_file(name)}, which is not there. Give the path of a GGUF file."
    command = "tdr doctor (or tdr demo)" if name == DEFAULT else "tdr doctor"
    return f"({name}) is not downloaded yet. Fetch it with: {command}"


def fetch_model(name: str = DEFAULT) -> Path:
    """Download and convert the model unless it is there, with progress bars on standard error. Blocks for minutes."""
    extras.require("local")
    if not is_ready(name):
        from tdr.models.local.download import download

        download(name, model_file(name))
    return model_file(name)


async def serve_model(name: str = DEFAULT, context_tokens: int = CONTEXT_TOKENS) -> LocalServer:
    """This process's server for a fetched model, started if need be. It ends when this process does."""
    return await asyncio.to_thread(_serve, model_file(name), context_tokens)


def _serve(file: Path, context_tokens: int) -> LocalServer:
    with _starting:
        server = _servers.get((file, context_tokens))
        if not server or server.process.poll() is not None:
            server = _servers[file, context_tokens] = _start(file, context_tokens)
        return server


def _start(file: Path, context_tokens: int) -> LocalServer:
    key = secrets.token_urlsafe(32)
    pipe = subprocess.PIPE
    argv = [sys.executable, "-P", str(Path(__file__).with_name("child.py"))]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True)
        atexit.register(_stop, process)
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps([str(file), key, context_tokens]).encode() + b"\n")
        url = process.stdout.readline().decode().strip()
        if url:
            return LocalServer(f"{url}/v1", key, process)
        log.seek(0)
        raise ModelFailed("unavailable", f"llama.cpp cannot load {file}: {decode(log.read())[-600:]}")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with process:
        process.kill()


def turn(needed: bool) -> contextlib.AbstractAsyncContextManager[None]:
    """The server answers one call at a time; waiting here keeps the queue out of each call's deadline."""
    if not needed:
        return contextlib.nullcontext()
    return _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())


def sampling(retries: int, temperature: float | None, schema: Json | None) -> Json:
    """Nearly greedy at first, and warmer on each retry so that the reply is another one."""
    if temperature is None:
        temperature = 0.1
    request: Json = {"temperature": min(1.0, temperature + 0.3 * retries)}
    if schema:
        request["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    return request
