"""A base that fails shows the end of its output, and the setting that would help."""

import pytest

from tdr.languages.results import TestResult, TestRun
from tdr.languages.setup_faults import nothing_passes, unusable_base
from tests.support.layers import changed, judge
from tests.support.repos import CALC


@pytest.mark.parametrize(
    ("last_words", "setting"),
    [
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", '"services"'),
        ("socket.gaierror: [Errno -3] Temporary failure in name resolution", "--network"),
        ("ImproperlyConfigured: Set the SECRET_KEY environment variable", '"env"'),
        ("FileNotFoundError: [Errno 2] No such file or directory: '.env'", '"carry"'),
        ("Segmentation fault", '"setup", "carry", "python" or "test"'),
    ],
)
def test_the_cure_fits_the_error(last_words, setting):
    output = "".join(f"line {number}\n" for number in range(500)) + last_words
    broken = TestRun(command="", broken="it did not start", output=output)
    failing = TestRun(command="", tests={"a::b": TestResult("failed")}, output=output)
    for fault in (unusable_base(broken), nothing_passes(failing)):
        first_line, *quoted = fault.split("\n")
        assert setting in first_line
        assert quoted[-1] == last_words and len(quoted) <= 20


def test_a_suite_in_which_nothing_passes_says_why_first(tmp_path):
    test = "import os\n\n\ndef test_key():\n    assert os.environ['SHOP_KEY']\n"
    base = CALC | {"tests/test_calc.py": test}
    evidence = judge(changed(tmp_path / "shop", base, {"calc.py": "def add(a, b):\n    return b + a\n"}), tier=1)
    first_line, _, quoted = evidence.reasons[0].message.partition("\n")
    assert evidence.verdict == "inconclusive"
    assert "SHOP_KEY" in first_line and '"env"' in first_line
    assert "KeyError" in quoted
