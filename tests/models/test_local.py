import asyncio
import json
import subprocess
import sys

import httpx
import psutil
import pytest

from tdr.errors import EnvironmentFault, InputError
from tdr.models import local
from tdr.models.faults import NoModelLeft
from tdr.roles.tools import tool_definition

pytest.importorskip("xllamacpp")


def test_a_caller_never_downloads(ledger, monkeypatch, tmp_path):
    monkeypatch.setenv("TDR_CACHE", str(tmp_path))
    with pytest.raises(NoModelLeft, match=r"not downloaded yet.*tdr doctor"):
        ledger.ask(local.DEFAULT)
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_no_model_is_named(ledger, tmp_path):
    (file := tmp_path / "broken.gguf").write_text("not a model")
    with pytest.raises(NoModelLeft, match=r"cannot load .*broken\.gguf"):
        ledger.ask(f"local/{file}")


def test_a_failed_fetch_leaves_no_model(monkeypatch, tmp_path):
    from tdr.models.local import download

    def half(repository, parts):
        parts.mkdir()
        (parts / "converted.gguf").write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setenv("TDR_CACHE", str(tmp_path))
    monkeypatch.setattr(download, "_obtain", half)
    with pytest.raises(EnvironmentFault, match="No space left"):
        local.fetch_model()
    with pytest.raises(InputError, match="neither"):
        local.fetch_model("local/../up")
    assert not local.is_ready()


@pytest.mark.real_model
def test_the_model_answers_within_a_schema_for_nothing_and_only_with_the_key(ledger):
    local.fetch_model()
    schema = {"type": "object", "properties": {"city": {"enum": ["Rome", "Paris"]}}, "required": ["city"]}
    question = [{"role": "user", "content": "What is the capital of France? Answer in JSON."}]
    for _ in range(2):
        assert json.loads(ledger.ask(local.DEFAULT, question, schema=schema, seconds=300))["city"] == "Paris"
    assert ledger.settled == [0, 0] and ledger.calls[1].cached_tokens > 0
    assert httpx.post(f"{asyncio.run(local.serve_model()).url}/chat/completions", json={}).status_code == 401


@pytest.mark.real_model
def test_the_server_dies_with_a_killed_parent():
    local.fetch_model()
    program = """if True:
        import asyncio, os
        from tdr.models import local
        print(asyncio.run(local.serve_model()).process.pid, flush=True)
        input()
    """
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    assert all(left.status() == psutil.STATUS_ZOMBIE for left in psutil.wait_procs([child], timeout=5)[1])


@pytest.mark.real_model
def test_a_real_server_takes_tools_and_a_history_that_others_wrote(ledger):
    """The model's own chat template has no tools, so it answers in words. test_real_ollama.py has it make a call."""
    local.fetch_model()
    broken = {"id": "toolu.1", "type": "function", "function": {"name": "read", "arguments": "{oops"}}
    messages = [
        {"role": "user", "content": "Read the file calc.py."},
        {"role": "assistant", "content": None, "tool_calls": [broken], "thinking_blocks": [{"type": "thinking"}]},
        {"role": "tool", "tool_call_id": "toolu.1", "content": "Error: the arguments are not valid JSON."},
    ]
    model = {"model": local.DEFAULT, "style": "tools", "max_tokens": 200}
    assert ledger.ask(model, messages, tools=[tool_definition("read")], seconds=300)
    assert not ledger.named("model_failed") and ledger.calls[0].output_tokens
