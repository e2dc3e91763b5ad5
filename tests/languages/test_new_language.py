"""The examples of CONTRIBUTING.md work as they are printed: a language or a layer is one file and one line."""

import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import pytest
from markdown_it import MarkdownIt

from tdr.languages import places_of_tests, registry
from tdr.languages.guidance import guidance_of
from tdr.languages.language import Files
from tdr.languages.paths import role_of
from tdr.task import Kind
from tdr.verify.registry import LAYERS
from tests.support.layers import changed, check, judge

PAGE = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text()
FIXME, TOY = [token.content for token in MarkdownIt().parse(PAGE) if token.info == "python"]
BASE = {"colours.toy": "sky blue\n", "tests/sky_test.toy": "sky blue\n"}
TEST = {"tests/grass_test.toy": "grass green\n"}


def forget_what_the_languages_gave():
    for name, module in list(sys.modules.items()):
        if name.startswith(("tdr.languages", "tdr.verify")):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def load(monkeypatch, name, source):
    module = ModuleType(name)
    monkeypatch.setitem(sys.modules, name, module)
    exec(source, vars(module))
    return module


def add_language(monkeypatch, name):
    """The page's toy, under this name and suffix."""
    module = load(monkeypatch, f"tdr.languages.{name}", TOY.replace("toy", name))
    monkeypatch.setattr(registry, "_MODULES", (*registry._MODULES, name))
    forget_what_the_languages_gave()
    return module


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    yield add_language(monkeypatch, "toy")
    forget_what_the_languages_gave()


def test_the_layer_finds_a_new_fixme(tmp_path, monkeypatch):
    monkeypatch.setitem(LAYERS, "fixme", load(monkeypatch, "tdr.verify.layers.fixme", FIXME).LAYER)
    report = check("fixme", changed(tmp_path, {"a.toy": "a FIXME\n"}, {"a.toy": "a FIXME\nb FIXME\n"}))
    assert [(finding.path, finding.line) for finding in report.findings] == [("a.toy", 2)]


def test_a_feature_in_a_second_language_is_accepted(tmp_path, monkeypatch):
    add_language(monkeypatch, "lexi")
    base = BASE | {"words.lexi": "one un\n", "tests/one.lexi": "one un\n"}
    change = {"words.lexi": "one un\ntwo deux\n", "tests/two.lexi": "\ntwo deux"}
    evidence = judge(changed(tmp_path, base, change), kind=Kind.FEATURE)
    assert (evidence.verdict, evidence.reasons) == ("accepted", [])
    assert evidence.tests == {"tests/two.lexi::two": "passed"}


def test_the_names_that_its_runner_collects_are_its_tests(toy):
    toy.LANGUAGE = replace(toy.LANGUAGE, files=Files(suffixes=(".toy",), test_modules=("must-*.toy",)))
    assert [role_of(path) for path in ("a/must-sky.toy", "a/sky.toy")] == ["test", "source"]
    places = places_of_tests.TestPlaces(toy.LANGUAGE, ["a/must-sky.toy", "a/sky.toy"])
    assert places.new_test(guidance_of(toy.LANGUAGE)) == "a/must-{name}.toy"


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
        (
            {"colours.toy": "sky blue\ngrass green\n", "tests/more.toy": "grass green\n\nsea deep blue"},
            "rejected",
            "suite",
        ),
        ({"colours.toy": "sky blue\ngrass green\n"}, "rejected", "red_green"),
        ({"colours.toy": "sky red\n", "tests/sky_test.toy": "sky red\n"}, "needs_approval", "boundary"),
    ],
    ids=["breaks an old test", "fails its own test", "fails an unended last line", "has no test", "rewrites a test"],
)
def test_a_bad_change_is_not(tmp_path, change, verdict, layer):
    evidence = judge(changed(tmp_path, BASE, change), kind=Kind.FEATURE)
    assert (evidence.verdict, evidence.reasons[0].layer) == (verdict, layer)
