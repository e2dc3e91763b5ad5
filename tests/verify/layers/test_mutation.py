"""Mutation of a change in more than one language."""

import shutil

import pytest

from tdr.findings import NotApplicable
from tests.support.layers import changed, check
from tests.support.node import FEE, base_of, spelled
from tests.support.repos import CALC


def test_a_language_with_no_mutator_is_named(tmp_path):
    with pytest.raises(NotApplicable, match="no mutation engine for shell"):
        check("mutation", changed(tmp_path, CALC, {"tool.sh": "echo hello\n"}))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_a_change_in_two_languages_is_mutated_in_both(tmp_path):
    change = {
        "fee.js": FEE,
        "test/fee.test.js": 'HEAD\nimport { fee } from "../fee.js";\ntest("a", () => assert.equal(fee(30), 60));',
        "shop.py": "def is_adult(age):\n    return age >= 18\n",
        "tests/test_shop.py": "from shop import *\ndef test_it():\n    assert is_adult(30)\n",
    }
    report = check("mutation", changed(tmp_path, base_of("node") | CALC, spelled(change, "node")))
    assert {survivor.path for survivor in report.details.survivors} == {"fee.js", "shop.py"}
