import json

import pytest

from tdr.home import Home
from tdr.service.working_home import WorkingHome

FIRST, SECOND = "anthropic/claude-sonnet-5-5", "openai/gpt-6.2-sol"
WRITTEN = {
    "roles": {role: {"primary": FIRST, "fallback": [SECOND]} for role in ("reviewer", "executor", "auditor")},
    "advanced": {"auditor": {"primary": "anthropic/claude-opus-5-5", "fallback": ["openai/gpt-6.2-astra"]}},
}
SAID = f"Using {FIRST}, and anthropic/claude-opus-5-5 for advanced reviews, because ANTHROPIC_API_KEY is set."


def providers_after_writing(home):
    home.models_file.write_text(json.dumps(WRITTEN))
    return {spec.name.split("/")[0] for chain in WorkingHome(home).models().chains.values() for spec in chain}


@pytest.fixture
def home(repo):
    project = WorkingHome(Home(repo / ".tdr"))
    project.set()
    return project.home


def test_fallbacks_that_detection_wrote_are_removed_once(home):
    WorkingHome(home).store.emit("models_chosen", reason=f"{SAID} The fallback is {SECOND}.")
    assert providers_after_writing(home) == {"anthropic"}
    assert "openai" not in home.models_file.read_text()
    assert providers_after_writing(home) == {"anthropic", "openai"}


def test_fallbacks_that_the_user_listed_stay(home):
    WorkingHome(home).store.emit("models_chosen", reason=SAID)
    assert providers_after_writing(home) == {"anthropic", "openai"}


def test_a_fallback_at_the_detected_provider_stays(home):
    WorkingHome(home).store.emit("models_chosen", reason=SAID)
    written = json.dumps({"roles": {"executor": {"primary": "anthropic/claude-opus-5-5", "fallback": [FIRST]}}})
    home.models_file.write_text(written)
    assert FIRST in [spec.name for spec in WorkingHome(home).models().chain("executor")]
    assert home.models_file.read_text() == written
