import re
import tempfile

import pytest

from tests.support.rig import PASS, SPEC, cli, files

TOTAL = "def total(prices):\n    return sum(prices)\n"


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_the_demo_uses_the_homes_models_and_shows_a_failure_as_one(rig):
    rig.server.script("spec", SPEC).script("audit", PASS)
    rig.server.script("code", files({"prices.py": TOTAL}), "BLOCKED: too hard for me")
    ran = rig.cli("demo")
    assert (ran.status, "1 of 2 tasks were accepted" in ran.out, "too hard for me" in ran.out) == (1, True, True)
    assert "+    return sum(prices)" in ran.out
    assert not list(rig.home.tasks.iterdir())


@pytest.mark.real_model
def test_with_no_key_the_embedded_model_writes_both_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("tdr.models.detect.AGENTS", ())
    ran = cli("--home", tmp_path / "none", "demo")
    assert (ran.status, len(re.findall("# Verdict: accepted", ran.out))) == (0, 2), ran.text
    assert "SmolLM2" in ran.out
