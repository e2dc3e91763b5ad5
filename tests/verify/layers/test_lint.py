import pytest

from tdr.verify.context import NotApplicable, Unavailable
from tests.support.layers import changed, check, messages
from tests.support.repos import CALC

OLD = "import os\n\n\ndef old():\n    return missing\n"
NODE = {"a.js": "exports.a = 1;\n", "a.test.js": "require('./a');\n"}


def test_with_no_linter_only_new_real_errors_count(tmp_path):
    change = {
        "old.py": None,
        "moved 旧.py": f"import sys\r\n{OLD}\ndef new( ):\n    return missing + 1\n",
        "broken.py": "a = = 1\n",
        "tests/fixtures/sample.py": "def f(:\n",
    }
    report = check("lint", changed(tmp_path, CALC | {"old.py": OLD}, change))
    assert {message.split(": ")[0] for message in messages(report)} == {"broken.py:1", "moved 旧.py:9"}
    assert report.figures["old"] == 1


def test_the_repositorys_own_rules_and_formatter_apply(tmp_path):
    settings = '[tool.ruff]\nexclude = ["gen.py"]\nlint.select = ["F401"]\n[tool.ruff.format]\nquote-style = "single"\n'
    base = CALC | {"pyproject.toml": settings, "old.py": f'{OLD}x = "a"\n'}
    change = {"old.py": f'import re\n{OLD}x = "b"\n', "new.py": "a = 'a'\nb = \"b\"\n", "gen.py": "import  re\n"}
    assert messages(check("lint", changed(tmp_path, base, change))) == [
        "old.py:1: ruff: F401 `re` imported but unused",
        "new.py:2: ruff format: the file is not formatted. Run: ruff format",
    ]


def test_a_linter_that_cannot_start_is_not_a_pass(tmp_path):
    with pytest.raises(Unavailable, match=r"ruff could not run(?s:.*)ruff\.toml"):
        check("lint", changed(tmp_path, CALC | {"ruff.toml": "nonsense = 1\n"}, {"new.py": "a = 1\n"}))


@pytest.mark.slow
@pytest.mark.parametrize(("rev", "faults"), [("v0.4.0", 0), ("12ab  # frozen: v0.4.0", 0), ("v0.0.100", 1)])
def test_a_supplied_linter_has_pre_commits_version_if_that_runs(tmp_path, rev, faults):
    hooks = f"repos:\n- repo: https://example.org/ruff-pre-commit\n  rev: {rev}\n  hooks:\n  - id: ruff\n"
    base = CALC | {".pre-commit-config.yaml": hooks, "ruff.toml": 'lint.select = ["RUF"]\n'}
    unsorted = '__all__ = ["b", "a"]\na = b = 1\n'  # a rule that came later
    assert len(check("lint", changed(tmp_path, base, {"new.py": unsorted})).findings) == faults


def test_prose_is_not_linted(tmp_path):
    with pytest.raises(NotApplicable):
        check("lint", changed(tmp_path, CALC, {"README.md": "Hello\n"}))


def test_javascript_must_parse(tmp_path):
    [message] = messages(check("lint", changed(tmp_path, NODE, {"b.js": "\nlet = = 1;\n", "c.js": "let c;\n"})))
    assert message.startswith("b.js:2: node --check: SyntaxError")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "change", "start"),
    [
        (
            CALC | {".flake8": "[flake8]\nmax-line-length = 60\n"},
            {"n.py": f"\na = '{'a' * 60}'\n"},
            "n.py:2: flake8: E501",
        ),
        (CALC | {"pyproject.toml": "[tool.black]\n"}, {"n.py": "a = 1\nb=2\n"}, "n.py:2: black"),
        (NODE | {".prettierrc": "{}"}, {"n.js": "let  a\n"}, "n.js:1: prettier"),
        (
            NODE | {"eslint.config.mjs": "export default [{rules: {'no-var': 2}}]"},
            {"n.js": "\nvar a\n"},
            "n.js:2: eslint",
        ),
    ],
)
def test_other_linters_are_supplied_and_read(tmp_path, setup, change, start):
    [message] = messages(check("lint", changed(tmp_path, setup, change)))
    assert message.startswith(start)


def test_a_linter_that_an_unprotected_edit_gives_up_is_not_run_with_its_defaults(tmp_path):
    base = CALC | {"ruff.toml": 'lint.ignore = ["F401"]\n'}
    repo = changed(tmp_path, base, {"ruff.toml": None, "new.py": "import os\n"})
    assert messages(check("lint", repo, unprotect=("ruff.toml",))) == []
