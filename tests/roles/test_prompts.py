"""What a prompt says of a language comes from that language."""

import pytest

from tdr.languages.guidance import all_guidance, guidance_for_project
from tdr.roles.assignment import Brief
from tdr.roles.prompts import Prompts


def render(template, paths=(), **variables):
    known = vars(Brief(task="Add it", kind="feature")) | {"files": {}, "outline": "", "feedback": "", "tier": 3}
    known |= {"language": guidance_for_project(paths), "languages": all_guidance(), "own_tests": [], "target": ""}
    return Prompts({}, {}).render(template, **known | variables)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("brief", "use Python; pytest is there."),
        ("spec", "only if needed; npm:NAME for one from npm"),
        ("tests", "Source code, conftest.py and other configuration"),
        ("tests", "with Hypothesis; it is installed.\n"),
    ],
)
def test_a_template_names_the_languages_tools(template, words):
    assert words in render(template)


def test_a_project_in_another_language_is_not_told_of_the_defaults_tools():
    prompt = render("tests", ["a.go"], outline="a.go")
    assert "tdr_holdout_test.go" in prompt
    assert "TestRejectsEmptyInput" in prompt
    assert not any(word in prompt for word in ("conftest", "Hypothesis", "pytest"))


def test_a_small_model_is_asked_for_tests_in_the_projects_framework():
    for paths, framework in ((["a.py"], "pytest"), (["package.json"], "node:test"), (["a.go"], "Go")):
        prompt = Prompts({}, {}).render(
            "small", template="tests", task="Add it", scenarios=[], feedback="", language=guidance_for_project(paths)
        )
        assert f"Write only these {framework} test functions, in one code block." in prompt


def test_the_executor_is_told_of_a_property_library_only_if_it_is_shown_one():
    variables = {"tests": [], "allow": [], "subtasks": [], "changed": []}
    advice = "If the tests import Hypothesis or fast-check"
    assert advice in render("code", files={"test_a.py": "import hypothesis"}, **variables)
    assert advice not in render("code", files={"test_a.py": "import os"}, **variables)
