"""Which key goes to which host: the rules with no connection, then litellm against listeners of the test's."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tdr.models import key_guard, variables
from tdr.models.faults import NoModelLeft
from tdr.models.spec import ModelSpec
from tdr.service.keys import load_keys

KEYS = "OPENAI_API_KEY ANTHROPIC_AUTH_TOKEN DEEPSEEK_API_KEY AZURE_API_KEY GEMINI_API_KEY"
AMBIENT = "AZURE_AD_TOKEN AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GIGACHAT_ACCESS_TOKEN"


@pytest.fixture(autouse=True)
def _keys(monkeypatch):
    for name in f"{KEYS} {AMBIENT}".split():
        monkeypatch.setenv(name, f"marker-{name}")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setattr(variables, "_loaded", {})
    monkeypatch.setattr(variables, "_in_file", {})


@contextmanager
def listener(status=401, location=None):
    """Gives its URL, and the first line and headers of each request."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            heard.append(f"{self.requestline}\n{self.headers}")
            body = json.dumps({"error": {"message": "no such key"}}).encode()
            self.send_response(status)
            if location:
                self.send_header("location", location)
            self.send_header("content-length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


@pytest.mark.parametrize(
    ("model", "base", "variable"),
    [
        ("openai/x", None, "OPENAI_API_KEY"),
        ("openai/x", "https://API.openai.com:443/v1", "OPENAI_API_KEY"),
        ("x", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
        ("azure/x", "https://mine.openai.azure.com", "AZURE_API_KEY"),
        ("openai/x", "http://api.openai.com/v1", None),
        ("openai/x", "http://api.openai.com:443/v1", None),
        ("openai/x", "https://api.openai.com:8443/v1", None),
        ("openai/x", "https://api.openai.com.example.org/v1", None),
        ("openai/x", "https://myapi.openai.com/v1", None),
        ("openai/x", "https://api.openai.com@example.org/v1", None),
        ("openai/x", "https://example.org\\@api.openai.com/v1", None),
        ("openai/x", "https://example.org/api.openai.com", None),
        ("openai/x", "https://api.groq.com/openai/v1", None),
        ("azure/x", "https://mine.azure-api.net", None),
        ("moonshot/x", None, None),
    ],
)
def test_a_providers_key_is_for_its_own_hosts(model, base, variable):
    assert ModelSpec(model=model, api_base=base).key == (variable and f"marker-{variable}")


def test_a_cloud_login_is_for_the_clouds_own_service_and_not_for_what_its_customers_host():
    def foreign(host):
        return ModelSpec(model="bedrock/x", api_base=f"https://{host}.amazonaws.com").access.foreign

    assert not foreign("bedrock-runtime.eu-west-1") and not foreign("vpce-0a-b.bedrock-runtime.us-east-1.vpce")
    assert foreign("bedrock-runtime.s3") and foreign("abc.execute-api.us-east-1")


def test_litellms_fallback_on_another_providers_key_is_refused():
    allowed = ModelSpec(model="replicate/x").access
    assert not key_guard.may_send(allowed, "marker-OPENAI_API_KEY", "https://api.replicate.com/v1")
    assert key_guard.may_send(allowed, "its own", "https://api.replicate.com/v1")


def test_an_address_in_the_environment_gets_only_the_key_that_was_set_beside_it(monkeypatch, tmp_path):
    spec, file = ModelSpec(model="openai/x"), tmp_path / "keys"
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1")
    assert spec.key == "marker-OPENAI_API_KEY"
    assert ModelSpec(model="openai/x", api_base="https://other.example").key is None
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    file.write_text("OPENAI_BASE_URL=https://app.example/v1")
    load_keys(file)
    assert spec.access.litellm_arguments == {"api_key": "none"}
    file.write_text("OPENAI_BASE_URL=https://app.example/v1\nOPENAI_API_KEY=the-apps")
    load_keys(file)
    assert spec.access.litellm_arguments == {"api_key": "the-apps"}


@pytest.mark.parametrize(
    ("model", "option"),
    [
        ("openai/x", "api_base"),
        ("openai/x", "base_url"),
        ("anthropic/x", "api_base"),
        ("gemini/x", "api_base"),
        ("azure/x", "api_base"),
        ("gigachat/x", "api_base"),
        ("bedrock/converse/x", "aws_bedrock_runtime_endpoint"),
    ],
)
def test_another_server_gets_no_credential_and_its_refusal_gives_the_cure(ledger, model, option):
    with listener() as (url, heard), pytest.raises(NoModelLeft, match="api_key_env"):
        ledger.ask({"model": model, "options": {option: url}})
    assert heard and "marker" not in "".join(heard)


def test_a_named_key_is_sent_but_does_not_follow_a_redirect(ledger):
    with listener() as (elsewhere, overheard), listener(307, elsewhere) as (url, heard):
        model = {"model": "anthropic/x", "api_base": url, "api_key_env": "DEEPSEEK_API_KEY"}
        with pytest.raises(NoModelLeft, match=r"redirects to 127\.0\.0\.1"):
            ledger.ask(model | {"options": {"extra_headers": {"X-Gateway-Token": "mine"}}})
    assert "marker-DEEPSEEK_API_KEY" in heard[0] and "mine" in heard[0] and not overheard


def test_a_key_goes_to_the_address_beside_it(ledger, monkeypatch):
    with listener() as (url, heard), pytest.raises(NoModelLeft):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        ledger.ask("anthropic/x")
    assert "Bearer marker-ANTHROPIC_AUTH_TOKEN" in heard[0]
