"""The advanced flow's property test, in a project that does not declare Hypothesis yet."""

import subprocess
import sys

import pytest

from tdr.languages.python.environment.package_tools import own_uv
from tests.support.repos import commit, git
from tests.support.rig import DOUBLE, DOUBLE_TEST, PASS, SPEC, files

MANIFEST = (
    '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\n[dependency-groups]\ndev = ["pytest"]\n'
)
PROPERTY = """from hypothesis import given
from hypothesis import strategies as st

from double import double


@given(st.integers())
def test_adds_a_number_to_itself(n):
    assert double(n) == n + n
"""
HELD_OUT = "from double import double\n\n\ndef test_large():\n    assert double(7001) == 14002\n"


@pytest.mark.slow
def test_the_executor_declares_it_and_the_lock_file_follows(rig):
    commit(rig.repo, {"pyproject.toml": MANIFEST})
    subprocess.run(
        [own_uv(), "lock", "--quiet", "--system-certs", "--python", sys.executable], cwd=rig.repo, check=True
    )
    commit(rig.repo, {})
    tests = {"tests/test_double.py": DOUBLE_TEST, "tests/test_rule.py": PROPERTY, "tests/test_tdr_holdout.py": HELD_OUT}
    declared = MANIFEST.replace('"pytest"', '"pytest", "hypothesis"')
    rig.script_full(
        spec=SPEC | {"allow": ["double.py"], "rollback": "Revert it."},
        tests=files(tests),
        code=[files({"double.py": DOUBLE}), files({"pyproject.toml": declared})],
        audit=[PASS, "Nothing breaks it."],
    )
    rig.task(flow="advanced")
    result = rig.cli("run", "1", "--yes")
    assert result.status == 0, result.text
    first, second = rig.server.asked("code")[:2]
    assert "add it to the development dependencies" in first.text
    assert 'Add it to the group "dev"' in second.text
    assert 'name = "hypothesis"' in git(rig.repo, "show", "tdr/accepted:uv.lock")
