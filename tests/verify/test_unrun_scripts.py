"""Code that no test runs is a question if it lies beside the product, and unproved if it is a part of it."""

import pytest

from tdr.verify.evidence import Verdict
from tests.support.layers import changed, judge

BASE = {
    ".gitlab-ci.yml": "a: {script: ./smoke.sh}\n",
    "shop.py": "A = 1\n",
    "test_shop.py": "import shop\n\n\ndef test_a():\n    assert shop.A == 1\n",
}


def with_edited(tmp_path, path):
    return changed(tmp_path, BASE | {path: "#!/bin/sh\necho a\n"}, {path: "#!/bin/sh\necho b\n"})


@pytest.mark.parametrize("path", [".devcontainer/create.sh", "scripts/release", "smoke.sh"])
def test_a_script_beside_the_product_is_a_question_that_an_approval_settles(tmp_path, path):
    repo = with_edited(tmp_path, path)
    evidence = judge(repo, tier=1)
    assert (evidence.verdict, evidence.protected, evidence.suspicions) == (Verdict.NEEDS_APPROVAL, [path], [])
    assert judge(repo, tier=1, unprotect=(path,)).verdict is Verdict.ACCEPTED


def test_a_script_of_the_product_is_unproved_even_if_it_is_unprotected(tmp_path):
    repo = with_edited(tmp_path, "bin/shop")
    assert judge(repo, tier=1, unprotect=("bin/shop",)).verdict is Verdict.INCONCLUSIVE
