import json

import pytest

from tdr.findings import NotApplicable, Unavailable
from tests.support.layers import changed, check, messages
from tests.support.repos import CALC

PYTHON = CALC | {"a.py": "def f(x: int) -> None: ...\n", "b.py": "from a import f\nold: int = ''\nf(1)\n"}
PYTHON_CHANGE = {"a.py": "def f(x: str) -> None: ...\n"}
TYPESCRIPT = {
    "package.json": "{}",
    "tsconfig.json": '{"compilerOptions": {"strict": true}}',
    "a.ts": "export function f(x: number) {}\n",
    "b.ts": "import { f } from './a';\nconst old: number = '';\nf(1);\n",
}


def test_it_does_not_apply_without_a_checker(tmp_path):
    with pytest.raises(NotApplicable):
        check("types", changed(tmp_path, PYTHON, PYTHON_CHANGE))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "change", "start"),
    [
        (PYTHON | {"mypy.ini": "[mypy]\n"}, PYTHON_CHANGE, "b.py:3: mypy"),
        (PYTHON | {"pyproject.toml": '[tool.mypy]\nstrict = true\nfiles = ["b.py"]\n'}, PYTHON_CHANGE, "b.py:3: mypy"),
        (PYTHON | {"pyrightconfig.json": "{}"}, PYTHON_CHANGE, "b.py:3: pyright"),
        (TYPESCRIPT, {"a.ts": "export function f(x: string) {}\n"}, "b.ts:3: tsc"),
    ],
)
def test_a_caller_that_the_change_breaks_is_new_and_an_old_error_is_not(tmp_path, base, change, start):
    report = check("types", changed(tmp_path, base, change))
    assert messages(report)[0].startswith(start)
    assert report.figures == {"new": 1, "old": 1}


STRICT = '{"compilerOptions": {"strict": true, "noEmit": true}, "include": ["src"]}'
ONLY_REFERENCES = {"tsconfig.json": '{"files": [], "references": [{"path": "tsconfig.app.json"}]}'}
APP = {"tsconfig.app.json": STRICT}
GOOD, WRONG = "export const a: number = 1;\n", "export const a: number = '1';\n"


def package(version="^5", **scripts):
    return {"package.json": json.dumps({"scripts": scripts, "devDependencies": {"typescript": version}})}


LAYOUTS = {
    "references": package() | ONLY_REFERENCES | APP,
    "references, and the newest compiler": {"package.json": "{}"} | ONLY_REFERENCES | APP,
    "a script that checks nothing": package(typecheck="tsc --noEmit") | ONLY_REFERENCES | APP,
    "a script with its own settings": package(typecheck="tsc -p tsconfig.app.json --pretty") | APP,
    "settings in a subfolder": package() | {"src/tsconfig.json": "{}"},
    "settings that emit only types": package()
    | {"tsconfig.json": '{"compilerOptions": {"declaration": true, "emitDeclarationOnly": true}}'},
    "no files": package() | {"tsconfig.json": '{"files": []}'},
    "a file that is left out": package() | {"tsconfig.json": '{"include": ["lib"]}', "lib/b.ts": GOOD},
}


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_changed_typescript_file_is_checked_however_the_project_is_laid_out(tmp_path, layout):
    base = LAYOUTS[layout] | {"src/a.ts": GOOD}
    [message] = messages(check("types", changed(tmp_path / "wrong", base, {"src/a.ts": WRONG})))
    assert message.startswith("src/a.ts:1: tsc: TS2322")
    report = check("types", changed(tmp_path / "right", base, {"src/new.ts": GOOD}))
    assert (report.findings, report.decides, report.notes) == ([], True, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "old", [{"src/b.ts": "let b = ;\n"}, {"tsconfig.json": '{"compilerOptions": {"types": ["absent"]}}'}]
)
def test_an_old_error_that_stops_tsc_is_not_a_pass(tmp_path, old):
    base = package() | {"tsconfig.json": STRICT, "src/a.ts": GOOD} | old
    with pytest.raises(Unavailable, match="tsc stops before"):
        check("types", changed(tmp_path, base, {"src/a.ts": WRONG}))


@pytest.mark.slow
def test_a_file_that_mypys_settings_leave_out_has_not_passed(tmp_path):
    base = PYTHON | {"mypy.ini": "[mypy]\nfiles = b.py\n"}
    report = check("types", changed(tmp_path / "out", base, {"c.py": "c: int = ''\n"}))
    assert (report.decides, report.notes) == (False, ["Not checked: c.py"])
    assert check("types", changed(tmp_path / "in", base, {"a.py": "def f(x: float) -> None: ...\n"})).decides


@pytest.mark.slow
def test_mypy_checks_a_caller_in_another_folder(tmp_path):
    base = CALC | {"mypy.ini": "[mypy]\n", "a.py": PYTHON["a.py"], "jobs/run.py": "from a import f\nf(1)\n"}
    assert messages(check("types", changed(tmp_path, base, PYTHON_CHANGE)))[0].startswith("jobs/run.py:2: mypy")


@pytest.mark.slow
def test_mypy_keeps_to_the_paths_that_the_project_gives_it_and_to_one_process(tmp_path):
    setup = {"mypy.ini": "[mypy]\nnum_workers = 4\n", "tox.ini": "[testenv]\ncommands = mypy --strict {posargs:lib}\n"}
    wrong = "a: int = ''\n"
    repo = changed(tmp_path, CALC | setup | {"lib/a.py": ""}, {"lib/a.py": wrong, "jobs/b.py": wrong})
    report = check("types", repo)
    assert [message.split(":")[0] for message in messages(report)] == ["lib/a.py"]
    assert report.notes == ["Not checked: jobs/b.py"]
