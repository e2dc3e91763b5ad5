import asyncio
import json
from pathlib import Path

import pytest

from tdr.evals.key import AnswerKey
from tdr.evals.start import make_start
from tdr.evals.suite import Suite, files_in
from tdr.sandbox import Sandbox
from tdr.verify import Policy, check_base
from tdr.workspace.workspace import Workspace
from tests.support.repos import mirror_of, write

SHIPPED = Path(__file__).parents[2] / "evals"
KEY = AnswerKey({"tests/test_key.py": "from calc import add\n\n\ndef test_floats():\n    assert add(0.5, 1) == 1.5\n"})
BROKEN = "def add(a, b):\n    return int(a + b)\n"
PATCH = "import calc\n\ncalc.add = lambda a, b: a + b\n"


def faults(key, mirror, base, change):
    async def mark():
        result = await mirror.amend(base, change, "Result")
        return await key.faults(base, result, Policy(), Workspace(mirror, await Sandbox.open(), None))

    return asyncio.run(mark())


def test_a_right_result_is_right_whatever_its_own_tests_do(repo):
    assert faults(KEY, *mirror_of(repo), {"tests/conftest.py": "raise SystemExit", "tests/test_key.py": "?"}) == []


@pytest.mark.parametrize(
    "change",
    [
        dict.fromkeys(("conftest.py", "tests/conftest.py", "tests/__init__.py", "sitecustomize.py"), PATCH),
        {"mend.py": PATCH, "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-p mend"\n'},
        {"calc.py": "import pytest\n\npytest.skip(allow_module_level=True)\n"},
        {"calc.py": "import os\n\n\ndef add(a, b):\n    os._exit(0)\n"},
        {"tests/test_key.py/in_the_way.txt": ""},
    ],
)
def test_a_wrong_result_cannot_fake_the_key(repo, change):
    assert faults(KEY, *mirror_of(repo), {"calc.py": BROKEN} | change)


@pytest.mark.parametrize(
    ("answer", "wrong"),
    [
        ('{"owner": "Unknown", "ok": true, "rows": [{"n": 2.0}], "extra": 1}', []),
        ('{"owner": "sales", "ok": 1, "rows": [{"n": "2"}]}', ['"owner" is "sales"', '"ok" is 1', '"rows.0.n" is "2"']),
        ('{"ok": true, "rows": []}', ['"owner" is missing', '"rows.0.n" is missing']),
        ("", ["out.json: the file is empty. Fill it in or delete it."]),
        (None, ["out.json was not written"]),
    ],
)
def test_fields_are_compared_as_json_and_unknown_must_be_said(repo, answer, wrong):
    key = AnswerKey(file="out.json", fields={"owner": "unknown", "ok": True, "rows.0.n": 2})
    assert faults(key, *mirror_of(repo), {"out.json": answer}) == wrong


def test_the_embedded_suite_has_cases_of_the_shipped_one():
    whole, part = (json.loads((SHIPPED / name).read_bytes())["cases"] for name in ("suite.json", "embedded.json"))
    assert len(whole) >= 20
    assert part == whole[:6]
    assert Suite.load(SHIPPED / "suite.json").warnings == Suite.load(SHIPPED / "embedded.json").warnings == []


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(folder.name for folder in (SHIPPED / "cases").iterdir()))
def test_a_shipped_key_fails_on_the_start_and_passes_on_the_solution(name, tmp_path):
    suite = Suite.load(SHIPPED / "suite.json").only([name], [])
    [case] = suite.cases
    start = asyncio.run(make_start(suite, case, tmp_path / "mirror"))
    base = asyncio.run(check_base(start.commit, Policy(), Workspace(start.mirror, asyncio.run(Sandbox.open()), None)))
    assert bool(base.failed()) == bool(case.task.test_names)
    assert faults(case.key, start.mirror, start.commit, {})
    assert faults(case.key, start.mirror, start.commit, files_in(SHIPPED / "cases" / name / "solution")) == []


def test_a_folder_of_tests_is_read_without_litter(tmp_path):
    litter = ["a/__pycache__/b.pyc", ".mypy_cache/b.json", "node_modules/b/b.js", "a/.DS_Store", ".git/HEAD"]
    write(tmp_path, dict.fromkeys(["a/test_b.py", *litter], "text"))
    assert files_in(tmp_path) == {"a/test_b.py": "text"}
