"""What fails before a change's packages are approved."""

import pytest

from tdr.verify.evidence import Verdict
from tests.support.layers import changed, judge


def manifest(six, more=""):
    return f'[project]\nname = "shop"\nversion = "1"\ndependencies = ["six=={six}"]\n{more}'


BASE = {
    "pyproject.toml": manifest("1.15.0"),
    "shop.py": "import six\n\n\ndef version():\n    return six.__version__[0]\n",
    "test_shop.py": "import shop\n\n\ndef test_version():\n    assert shop.version() == '1'\n",
}
NEEDS_THE_NEW_ONE = {"shop.py": "import six\n\n\ndef version():\n    return {'1.16.0': '1'}[six.__version__]\n"}


@pytest.mark.slow
def test_code_that_needs_an_upgrade_waits_for_its_approval(tmp_path):
    repo = changed(tmp_path, BASE, NEEDS_THE_NEW_ONE | {"pyproject.toml": manifest("1.16.0")})
    evidence = judge(repo, tier=1)
    [question] = [reason for reason in evidence.reasons if reason.layer == "suite"]
    assert evidence.verdict is Verdict.NEEDS_APPROVAL
    assert "test_shop.py::test_version passed on the base and now fails" in question.message.splitlines()[1]
    approved = judge(repo, tier=1, unprotect=tuple(evidence.protected), dependencies=tuple(evidence.dependencies))
    assert approved.verdict is Verdict.ACCEPTED


@pytest.mark.slow
def test_an_approval_excuses_no_failure(tmp_path):
    repo = changed(tmp_path, BASE, NEEDS_THE_NEW_ONE | {"pyproject.toml": manifest("1.17.0")})
    assert judge(repo, tier=1, dependencies=("six==1.17.0",)).verdict is Verdict.REJECTED


@pytest.mark.slow
def test_an_edit_that_asks_for_no_package_excuses_none_and_its_key_is_named(tmp_path):
    repo = changed(tmp_path, BASE, NEEDS_THE_NEW_ONE | {"pyproject.toml": manifest("1.15.0", 'scripts = {a = "a:a"}')})
    evidence = judge(repo, tier=1)
    assert evidence.verdict is Verdict.REJECTED
    assert evidence.reasons[0].message.splitlines()[1] == "It differs in: project.scripts"
