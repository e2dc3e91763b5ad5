"""The embedded model's weights on a real Ollama, which the test starts. conda-forge has the program."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from tdr.models import local
from tdr.models.faults import NoModelLeft
from tdr.roles.tools import tool_definition
from tests.support.waiting import until

pytestmark = [pytest.mark.real_model, pytest.mark.skipif(not shutil.which("ollama"), reason="needs ollama")]
pytest.importorskip("xllamacpp")

# The model's own template has no tools.
MODELFILE = '''
TEMPLATE """<|im_start|>system
{{ .System }}{{ if .Tools }}
You can call these functions:
{{ range .Tools }}{{ .Function }}
{{ end }}To call one, reply only: <tool_call>{"name": "NAME", "arguments": {...}}</tool_call>{{ end }}<|im_end|>
{{ range .Messages }}<|im_start|>{{ if eq .Role "assistant" }}assistant{{ else }}user{{ end }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls -}}
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER temperature 0
PARAMETER num_thread 1
'''


@pytest.fixture
def ollama(tmp_path):
    (tmp_path / "Modelfile").write_text(f"FROM {local.fetch_model()}{MODELFILE}")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    log = tmp_path / "log"
    with log.open("w") as out, subprocess.Popen(["ollama", "serve"], env=variables, stdout=out, stderr=out) as server:
        try:
            until(lambda: f"Listening on {address}" in log.read_text())
            subprocess.run(["ollama", "create", "small"], cwd=tmp_path, env=variables, capture_output=True, check=True)
            yield {"model": "ollama/small", "api_base": f"http://{address}", "context_tokens": 512, "max_tokens": 80}
        finally:
            server.terminate()


def test_a_tool_call_makes_the_round_trip_and_no_prompt_is_cut(ledger, ollama):
    tools = [tool_definition("read")]
    messages = [{"role": "user", "content": 'Call the tool read with the path "note.txt". Then reply OK.'}]
    reply = ledger.ask(ollama, messages, tools=tools, read=lambda reply: reply)
    (call,) = reply.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("read", {"path": "note.txt"})
    messages += [reply.message, {"role": "tool", "tool_call_id": call.id, "content": "OK"}]
    ledger.ask(ollama, messages, tools=tools)
    assert ledger.calls[1].input_tokens > ledger.calls[0].input_tokens
    with pytest.raises(NoModelLeft, match="exceeds the context length"):  # each digit is a token, which TDR underrates
        ledger.ask(ollama, [{"role": "user", "content": "1234567890" * 100}])
