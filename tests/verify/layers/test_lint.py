import shutil

import pytest

from tdr.findings import NotApplicable, Unavailable
from tdr.languages.python.tool_settings import is_in_use, uses_ruff_format
from tdr.languages.shared.tool_settings import ToolSettings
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


@pytest.mark.parametrize(("guard", "undefined"), [("sys.version_info >= (3, 15)", 1), ("sys.argv", 2)])
def test_code_that_asks_for_the_version_may_use_another_pythons_names(tmp_path, guard, undefined):
    change = {"new.py": f"import sys\n\nif {guard}:\n    KINDS = (frozendict, missing)\n"}
    assert len(check("lint", changed(tmp_path, CALC, change)).findings) == undefined


def test_the_repositorys_own_rules_and_formatter_apply(tmp_path):
    settings = '[tool.ruff]\nexclude = ["gen.py"]\nlint.select = ["F401"]\n[tool.ruff.format]\nquote-style = "single"\n'
    base = CALC | {"pyproject.toml": settings, "old.py": f'{OLD}x = "a"\n'}
    change = {"old.py": f'import re\n{OLD}x = "b"\n', "new.py": "a = 'a'\nb = \"b\"\n", "gen.py": "import  re\n"}
    assert messages(check("lint", changed(tmp_path, base, change))) == [
        "old.py:1: ruff: F401 `re` imported but unused",
        "new.py:2: ruff format: the file is not formatted. Run: ruff format",
    ]


@pytest.mark.parametrize(("settings", "formats"), [(b"[format]", True), (b'format = "grouped"', False)])
def test_a_style_of_output_sets_up_no_formatter(settings, formats):
    assert uses_ruff_format(ToolSettings({"ruff.toml": settings})) == formats


def test_a_tool_is_found_in_settings_that_only_toml_1_1_allows():
    pyproject = b"[tool.ruff]\nlint = {\n    select = ['F'],\n}\n"
    assert is_in_use("ruff", ToolSettings({"pyproject.toml": pyproject}))


def test_imports_that_were_unsorted_are_not_blamed_on_a_new_first_line(tmp_path):
    base = CALC | {"ruff.toml": 'lint.select = ["I"]\n', "old.py": "import sys\nimport re\n", "neat.py": "import os\n"}
    change = {"old.py": "import os\nimport sys\nimport re\n", "neat.py": "import sys\nimport os\n"}
    [message] = messages(check("lint", changed(tmp_path, base, change)))
    assert message.startswith("neat.py:1: ruff: I001")


@pytest.mark.parametrize(("edited", "other"), [("a.py", "b.py"), ("b.py", "a.py")])
def test_an_old_complaint_on_a_line_that_two_files_share_stays_old(tmp_path, edited, other):
    line = "x = missing\n"
    change = {edited: "x = missing + 1\n", other: f"{line}y = 1\n"}
    report = check("lint", changed(tmp_path, CALC | {edited: line, other: line}, change))
    assert (messages(report), report.figures["old"]) == ([], 2)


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


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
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


def test_mending_one_complaint_does_not_excuse_its_like_elsewhere_in_the_file(tmp_path):
    text = "def a():\n    return {}\n\n\ndef b():\n    return {}\n"
    base = CALC | {"m.py": text.format("missing", 1)}
    moved = check("lint", changed(tmp_path / "moved", base, {"m.py": text.format(1, "missing + 1")}))
    edited = check("lint", changed(tmp_path / "edited", base, {"m.py": text.format("missing + 1", 1)}))
    assert (len(moved.findings), len(edited.findings)) == (1, 0)


@pytest.mark.parametrize("base", [{"ruff.toml": 'exclude = ["m.py"]\n', "m.py": "a = 1\n"}, {"m.py": "print 'old'\n"}])
def test_a_file_that_is_excluded_or_never_parsed_has_not_passed(tmp_path, base):
    report = check("lint", changed(tmp_path, CALC | base, {"m.py": base["m.py"] + "missing\n"}))
    assert (report.findings, report.decides, report.notes) == ([], False, ["Not checked: m.py"])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_every_kind_of_script_must_parse(tmp_path):
    broken = {
        "bin/py": "#!/usr/bin/env python3\nmissing\n",
        "bin/js": "#!/usr/bin/env node\nlet = = 1;\n",
        "bin/sh": "#!/bin/sh\nfi\n",
        "deploy.sh": "true\ndone\n",
        "module.js": "import 'fs';\nexport const a = ;\n",
        "twice.js": "export const a = 1;\nexport const a = 2;\n",
        "typed.ts": "\nlet a: = 1;\n",
        "view.jsx": "\nconst a = <p>(</p>);\n",
    }
    valid = {
        "bin/ok": "#!/usr/bin/env node\nimport 'fs';\n",
        "ok.sh": "shopt -s extglob\nls !(a)\n",
        "jsx.js": "export const a = <p />;\n",
        "rare.ts": "export type * from './typed';\n",
    }
    report = check("lint", changed(tmp_path, NODE, broken | valid))
    assert {message.split(": ")[0] for message in messages(report)} == {f"{path}:2" for path in broken}
    assert report.notes == []


@pytest.mark.slow
def test_a_file_that_eslint_ignores_must_parse_and_a_warning_counts_where_the_project_says_so(tmp_path):
    setup = {
        "package.json": '{"scripts": {"lint": "eslint --max-warnings 0 ."}}',
        "eslint.config.mjs": "export default [{ignores: ['old.js']}, {rules: {'no-var': 1}}]",
    }
    found = messages(check("lint", changed(tmp_path, NODE | setup, {"n.js": "var a\n", "old.js": "let = = 1;\n"})))
    assert [message.split(": ")[:2] for message in found] == [["n.js:1", "eslint"], ["old.js:1", "node --check"]]
