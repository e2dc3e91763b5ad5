import asyncio
import json
import subprocess
import sys

import pytest

from tdr import extras
from tdr.errors import EnvironmentFault, InputError
from tdr.models import detect, limits, prices, providers
from tdr.models.choices import CHOICES
from tdr.models.config import Models
from tdr.models.reply import Usage

ROLES = ("reviewer", "executor", "auditor")


def names(models, role, flow):
    return [spec.name for spec in models.chain(role, flow)]


def one(model):
    return Models.parse({"roles": {"executor": model}}).chain("executor")[0]


def test_a_flow_overrides_the_roles_and_the_default_comes_last():
    models = Models.parse(
        {
            "description": "ignored",
            "roles": {"reviewer": {"primary": "a/1", "fallback": ["a/2", {"model": "a/3"}]}, "coordinator": " a/4 "},
            "advanced": {"reviewer": "a/5", "executor": {"command": "bin/agent --fast"}, "description": "ignored"},
            "executorDefault": "a/6",
            "timeouts": {"auditor": "20", "description": "seconds"},
            "enforceAudit": "false",
        }
    )
    assert [names(models, role, "full") for role in (*ROLES, "planner")] == [
        ["a/1", "a/2", "a/3"],
        ["a/6"],
        [],
        ["a/4"],
    ]
    assert [names(models, role, "advanced") for role in ROLES] == [["a/5"], ["command/agent"], []]
    assert [models.timeout(role) for role in (*ROLES, "agent")] == [300, 300, 20, 1800]
    assert [models.timeout(role, one("local/a/b")) for role in ROLES] == [900, 900, 20]
    assert not models.enforce_audit and not models.warnings
    assert Models.parse(json.loads(json.dumps(models.data))) == models


@pytest.mark.parametrize(
    ("executor", "message"),
    [
        (None, 'Fill in "roles.executor"'),
        ({"primary": "模型名稱", "description": "x"}, '"roles.executor.primary" is "模型名稱", which is not a model'),
        (["ollama/any", "<your model>"], '"roles.executor.1" is "<your model>"'),
        ("openai/", "not a model"),
        ("openai/any", "Set OPENAI_API_KEY"),
        ("claude-haiku-4-5", "Set ANTHROPIC_API_KEY"),
        ({"model": "x", "api_base": "http://127.0.0.1:1", "api_key_env": "UNSET_NAME"}, "Set UNSET_NAME"),
        ({"model": "openai/x", "api_key_env": "sk-pasted"}, "not the key"),
        ({"model": "openai/x", "api_key": "sk-pasted"}, "holds a key"),
        ({"model": "x", "api_base": "localhost:1"}, "not a URL"),
        ({"modle": "openai/x"}, 'Did you mean "roles.executor.model"'),
        ({"model": "openai/x", "base_url": "http://127.0.0.1:1"}, 'Did you mean "roles.executor.api_base"'),
        ({"style": "tools"}, "names no model"),
        ({"model": "openai/x", "price": {"input": -1, "output": 1}}, '"roles.executor.price.input" is wrong'),
        (7, '"roles.executor" is wrong'),
        ("agent/other", "Choose one of agent/claude"),
        ({"model": "agent/mini", "program": "/not/there"}, "install it: uv tool install"),
        ({"command": ["no-such-agent"]}, "was not found"),
        ({"command": "a 'b"}, "open quote"),
        ({"command": "sh", "hosts": ["https://example.com/v1"]}, 'Write "example.com:443"'),
        ("deepinfra/any", "Set DEEPINFRA_API_KEY"),
        ("hosted_vllm/any", 'Give it as "api_base"'),
    ],
)
def test_a_model_that_cannot_run_gives_one_message_with_the_key(executor, message):
    with pytest.raises(InputError) as raised:
        Models.parse({"roles": {"executor": executor}}, "m.json").check(["executor"], "full")
    text = str(raised.value)
    assert text.startswith("m.json: ") and message in text and "sk-pasted" not in text


def test_a_misspelt_key_starts_no_work():
    with pytest.raises(InputError, match=r'Did you mean "roles\.executor\.fallback"'):
        Models.parse({"roles": {"executor": {"primary": "a/b", "fallbak": "a/c"}}})


def style_of(spec):
    return asyncio.run(limits.limits_of(spec)).style


def test_style_and_price_come_from_the_file_or_else_from_litellms_list():
    known, unknown = one("anthropic/claude-haiku-4-5"), one("openai/unheard-of")
    assert (style_of(known), prices.known(known).cost(Usage(10**5, 10**5))) == ("tools", pytest.approx(0.6))
    assert (style_of(unknown), prices.known(unknown)) == ("files", None)
    assert style_of(one({"model": known.model, "style": "Files"})) == "files"


@pytest.mark.parametrize("provider", CHOICES)
def test_each_providers_key_gives_models_that_litellm_knows(monkeypatch, provider):
    monkeypatch.setattr(detect, "_today", lambda: "2026-01-01")
    monkeypatch.setenv(variable := providers.named(provider).keys[0], "some-key")
    data, sentence = detect.detect()
    models = Models.parse(data)
    models.check(ROLES, "advanced")
    (usual,), (strong,) = models.chain("executor", "advanced"), models.chain("auditor", "advanced")
    assert variable in sentence and usual.name in sentence and strong.name.startswith(provider)
    assert style_of(usual) == "tools"
    assert prices.known(strong).tier_for(0).output >= prices.known(usual).tier_for(0).output


def test_a_second_key_is_no_fallback_and_with_none_an_agent_is_chosen(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert detect.detect() is None
    (tmp_path / "codex").touch(0o755)
    assert names(Models.parse(detect.detect()[0]), "auditor", "full") == ["agent/codex"]
    monkeypatch.setenv("OPENAI_API_KEY", "a")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "b")
    data, sentence = detect.detect()
    assert {spec.name.split("/")[0] for chain in Models.parse(data).chains.values() for spec in chain} == {"anthropic"}
    assert "ANTHROPIC_API_KEY is set" in sentence and '"fallback"' in sentence


def test_choosing_checking_and_pricing_do_not_import_litellm():
    program = """if True:
        import os, sys
        from tdr.models import caller, config, detect, prices, spec
        os.environ["ANTHROPIC_API_KEY"] = "some-key"
        models = config.Models.parse(detect.detect()[0] | {"full": {"auditor": "ollama/any"}})
        models.check(["executor", "auditor"], "full")
        assert spec.ModelSpec(model="agent/claude").key is None
        print(bool(prices.known(models.chain("executor")[0])), "litellm" in sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "True False\n"


@pytest.mark.parametrize(
    ("origin", "ending"),
    [
        ({"url": "file:///my%20code/tdr", "dir_info": {"editable": True}}, " -e '/my code/tdr[web]'"),
        ({"url": "file:///w/tdr.whl", "archive_info": {}}, " '/w/tdr.whl[web]'"),
        ({"url": "file:///r", "vcs_info": {"vcs": "git", "commit_id": "abc"}}, " 'tdr[web] @ git+file:///r@abc'"),
    ],
)
def test_a_missing_extra_is_installed_from_where_tdr_came(monkeypatch, tmp_path, origin, ending):
    (info := tmp_path / "tdr-9.dist-info").mkdir()
    (info / "METADATA").write_text("Name: tdr\nVersion: 9\n")
    (info / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(extras.MODULES, "web", ("not_installed",))
    with pytest.raises(EnvironmentFault) as raised:
        extras.require("web")
    assert str(raised.value).endswith(ending)
