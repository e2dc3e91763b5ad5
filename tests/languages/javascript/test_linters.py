"""The project's own linter runs as the project runs it, and only what a change adds is blamed."""

import json
import shutil

import pytest

from tdr.findings import Unavailable
from tdr.languages.javascript.eslint import plan_eslint, read_eslint
from tdr.languages.javascript.lint_calls import LintCall, LinterOptions
from tdr.languages.shared.tool_settings import ToolSettings
from tests.support.layers import changed, check, messages

PATHS = ["a.js", "src/b.js", "src/c.ts", "test/d.js"]


def plan(files, paths=PATHS):
    settings = ToolSettings({path: json.dumps(data).encode() for path, data in files.items()})
    return {tool.shown or " ".join(tool.argv): linted for tool, linted in plan_eslint(paths, settings, "").items()}


@pytest.mark.parametrize(
    ("script", "config", "linted"),
    [
        ("true", "eslint.config.js", PATHS),
        ("eslint --max-warnings 0", "eslint.config.js", PATHS),
        ("eslint ./src/ a.js", ".eslintrc", ["a.js", "src/b.js"]),
        ("tsc && eslint --ext js,.ts src", ".eslintrc", ["src/b.js", "src/c.ts"]),
        ("eslint '{src,test}/**/*.js'", ".eslintrc", ["src/b.js", "test/d.js"]),
    ],
)
def test_eslint_gets_the_files_that_the_projects_script_lints(script, config, linted):
    assert plan({"package.json": {"scripts": {"lint": script}}, config: {}}) == {"eslint --format=json": linted}


def test_a_member_is_linted_by_its_own_settings():
    files = {
        "package.json": {"workspaces": ["src", "test"]},
        "src/package.json": {"scripts": {"lint": "eslint -c strict.js ."}},
        "src/eslint.config.js": {},
        "test/package.json": {},
    }
    assert plan(files) == {"(cd src && eslint -c strict.js --format=json)": ["src/b.js", "src/c.ts"]}


def test_a_call_keeps_the_options_that_change_what_is_found():
    options = LinterOptions("prettier", kept="--print-width", kept_flags="--no-semi", dropped="--log-level")
    scripts = ["npm run prettier", "cross-env A=1 prettier -c --log-level warn --no-semi --print-width=99 ./src"]
    assert options.calls_in(scripts) == [LintCall(["src"], [], ["--no-semi", "--print-width", "99"])]


def test_what_a_plugin_prints_beside_the_report_is_passed_over():
    report = json.dumps([{"filePath": "a.ts", "messages": [{"severity": 2, "message": "No.", "ruleId": "x"}]}])
    assert [each.message for each in read_eslint(f"=====\nWARNING: an unknown TypeScript\n{report}\n")] == ["No. (x)"]


RULE = {".eslintrc": '{"rules": {"no-debugger": 2}}'}
LINTERS = {
    "eslint 0": ("eslint", "eslint", "0.10.2", RULE),
    "biome": ("biome lint", "@biomejs/biome", "^2", {}),
    "oxlint": ("oxlint", "oxlint", "^1", {".oxlintrc.json": '{"rules": {"no-debugger": "error"}}'}),
}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
@pytest.mark.parametrize("linter", LINTERS)
def test_a_new_complaint_is_blamed_and_an_old_one_is_not(tmp_path, linter):
    command, package, version, settings = LINTERS[linter]
    manifest = {"scripts": {"lint": f"{command} src"}, "devDependencies": {package: version}}
    base = settings | {"package.json": json.dumps(manifest), "src/old.js": "debugger\n"}
    change = {"src/old.js": "// Moved.\ndebugger\n", "src/new.js": "debugger\n", "outside.js": "debugger\n"}
    report = check("lint", changed(tmp_path, base, change))
    assert {tuple(message.split(": ")[:2]) for message in messages(report)} == {("src/new.js:1", command.split()[0])}
    assert report.figures["old"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_broken_settings_of_a_linter_that_is_not_in_use_leave_the_check_of_syntax(tmp_path):
    base = {".eslintrc": '{"extends": "gone"}', "package.json": "{}", "a.js": "a();\n"}
    report = check("lint", changed(tmp_path / "unused", base, {"a.js": "b();\n", "b.js": "let = = 1;\n"}))
    assert [message.split(":")[0] for message in messages(report)] == ["b.js"]
    used = base | {"package.json": '{"scripts": {"lint": "eslint ."}}'}
    with pytest.raises(Unavailable, match="eslint could not run"):
        check("lint", changed(tmp_path / "used", used, {"a.js": "b();\n"}))


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_prettier_does_not_judge_code_that_another_formatter_lays_out(tmp_path):
    base = {".prettierrc": "{}", ".oxfmtrc.json": '{"semi": false}', "package.json": "{}"}
    report = check("lint", changed(tmp_path, base, {"a.js": "a()\n"}))
    assert (report.findings, report.command) == ([], "node --check")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_settings_that_stop_tsc_leave_plain_javascript_unchecked(tmp_path):
    settings = '{"compilerOptions": {"allowJs": true, "types": ["absent"]}}'
    base = {"package.json": "{}", "tsconfig.json": settings, "a.js": "a();\n"}
    report = check("types", changed(tmp_path, base, {"a.js": "b();\n"}))
    assert (report.findings, report.decides, report.notes) == ([], False, ["Not checked: a.js"])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
@pytest.mark.parametrize(("option", "blamed"), [("--write", []), ("--check", ["new.js"])])
def test_a_layout_that_the_base_does_not_keep_to_counts_only_if_a_script_checks_it(tmp_path, option, blamed):
    base = {f"{name}.js": "a( )\n" for name in "abcde"}
    base["package.json"] = json.dumps({"scripts": {"format": f"prettier {option} ."}, "prettier": {}})
    report = check("lint", changed(tmp_path, base, {"new.js": "a( )\n"}))
    assert [finding.path for finding in report.findings] == blamed


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_a_change_of_files_that_oxlint_ignores_is_no_fault_of_oxlint(tmp_path):
    base = {"package.json": '{"scripts": {"lint": "oxlint"}}', ".oxlintrc.json": '{"ignorePatterns": ["old"]}'}
    assert not check("lint", changed(tmp_path, base, {"old/a.js": "debugger;\n"})).findings
