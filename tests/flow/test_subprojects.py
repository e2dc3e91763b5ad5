"""A task in one project of several."""

import json

import pytest

from tests.support.repos import CALC, commit
from tests.support.rig import DOUBLE, DOUBLE_TEST, files

PROJECTS = {
    "backend/pyproject.toml": '[project]\nname = "backend"\nversion = "1"\n',
    "backend/tests/test_old.py": "def test_old():\n    assert True\n",
    "attic/requirements.txt": "./nowhere\n",
    "attic/tests/test_old.py": "def test_old():\n    assert True\n",
}
HELD_OUT = "from double import double\n\n\ndef test_large():\n    assert double(50) == 100\n"


@pytest.mark.slow
def test_a_task_lands_and_merges_beside_a_project_that_cannot_be_installed(rig):
    commit(rig.repo, dict.fromkeys(CALC) | PROJECTS)
    only_small = "def double(n):\n    return min(n * 2, 20)\n"
    rig.script_full(
        tests=files({"backend/tests/test_double.py": DOUBLE_TEST}),
        code=[files({"backend/double.py": only_small}), files({"backend/double.py": DOUBLE})],
    )
    rig.task(flow="full", holdout={"backend/tests/test_held.py": HELD_OUT})
    ran = rig.cli("run", "1")
    assert ran.status == 0, ran.text

    assert "backend/tests/test_held.py::test_large" in rig.server.asked("code")[1].text
    evidence = json.loads(rig.page("evidence.json"))
    assert evidence["task"]["scenarios"] == {"doubles": ["backend/tests/test_double.py::test_doubles"]}
    assert [row[:2] for row in evidence["projects"]] == [["attic", False], ["backend", True]]

    commit(rig.repo, {"backend/tests/test_new.py": "def test_new():\n    assert True\n"})
    merged = rig.cli("merge")
    assert merged.status == 0 and "Testing the merged tree" in merged.text, merged.text
    assert (rig.repo / "backend/double.py").read_text() == DOUBLE
    doctor = rig.cli("doctor").text
    assert "3 pass on the base" in doctor and "In attic: " in doctor
