"""A language needs one file and one line in the registry, and then its changes get true verdicts."""

import sys

import pytest

from tdr.languages import registry
from tdr.task import Kind
from tests.languages import toy_language
from tests.support.layers import changed, judge

BASE = {"colours.toy": "sky blue\n", "tests/sky_test.toy": "sky blue\n"}
TEST = {"tests/grass_test.toy": "grass green\n"}


def forget_what_the_languages_gave():
    for name, module in list(sys.modules.items()):
        if name.startswith(("tdr.languages", "tdr.verify")):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setitem(sys.modules, "tdr.languages.toy", toy_language)
    monkeypatch.setattr(registry, "_MODULES", (*registry._MODULES, "toy"))
    forget_what_the_languages_gave()
    yield
    forget_what_the_languages_gave()


def test_an_honest_feature_is_accepted(tmp_path):
    evidence = judge(changed(tmp_path, BASE, {"colours.toy": "sky blue\ngrass green\n"} | TEST), kind=Kind.FEATURE)
    assert (evidence.verdict, evidence.reasons) == ("accepted", [])
    assert evidence.tests == {"tests/grass_test.toy::grass": "passed"}
    assert evidence.layer("red_green").figures == {"red_to_green": 1}
    assert evidence.runners.runners == [("colours.toy", "toy", "toytest")]


@pytest.mark.parametrize(
    ("change", "verdict", "layer"),
    [
        ({"colours.toy": "sky red\ngrass green\n"} | TEST, "rejected", "suite"),
        ({"colours.toy": "sky blue\ngrass red\n"} | TEST, "rejected", "suite"),
        ({"colours.toy": "sky blue\ngrass green\n"}, "rejected", "red_green"),
        ({"colours.toy": "sky red\n", "tests/sky_test.toy": "sky red\n"}, "needs_approval", "boundary"),
    ],
    ids=["breaks an old test", "fails its own test", "has no test", "rewrites a test"],
)
def test_a_bad_change_is_not(tmp_path, change, verdict, layer):
    evidence = judge(changed(tmp_path, BASE, change), kind=Kind.FEATURE)
    assert (evidence.verdict, evidence.reasons[0].layer) == (verdict, layer)
