"""Reading new Python tests. Nothing here is run."""

import ast
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdr.languages.parts.new_tests import SkipReason
from tdr.languages.python.new_tests import definitions, idle_assertions
from tdr.languages.python.new_tests.assertions import Strength, strength
from tdr.languages.python.new_tests.conditions import SkipsInFile, skip_reason
from tdr.languages.python.new_tests.evaluation import Evaluator, Namespace
from tdr.languages.python.new_tests.ineffective_checks import made_strict
from tdr.languages.python.new_tests.platforms import this_platform
from tdr.languages.shared.idle_assertions import IdleAssertion
from tests.support.new_files import new_file

VERSION = (3, 11, 0)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("assert f(1) == 2", Strength.A_VALUE),
        ("assert callable(f) and f(1)", Strength.A_VALUE),
        ("assert f(1) or True", Strength.CANNOT_FAIL),
        ("assert f(1) is not None", Strength.CANNOT_FAIL),
        ("assert isinstance(f(1), object)", Strength.CANNOT_FAIL),
        ("self.assertIsNotNone(f(1))", Strength.CANNOT_FAIL),
        ("self.assertTrue(f)", Strength.CANNOT_FAIL),
        ("result.stdout.fnmatch_lines(['1 passed'])", Strength.A_VALUE),
        ("f(1)", Strength.UNSEEN),
    ],
)
def test_what_a_test_asserts(body, expected):
    module = ast.parse(f"from a import f\ndef test_it(self): {body}")
    assert strength(module.body[1], module) is expected


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("def test_a(): assert f(1), 2", [IdleAssertion.VALUE_AS_MESSAGE]),
        ("def test_a(): assert f(1), 'wrong'", []),
        ("def test_a(): f(1) == 2", [IdleAssertion.CHECK_NOT_ASSERTED]),
        ("def test_a(self): self.assertTrue(f(1) or 1)", [IdleAssertion.ALWAYS_TRUE]),
        ("def test_a(): b = f(1); assert b == f(1)", [IdleAssertion.COMPARED_WITH_ITSELF]),
        ("def test_a(): b = f(1); reset(); assert b == f(1)", []),
        ("def tset_a(): assert f(1) == 2", [IdleAssertion.ASSERTIONS_NEVER_RUN]),
        ("def setUp(self): assert f(1) == 2", []),
    ],
)
def test_lines_that_only_look_like_checks(function, expected):
    file = new_file("tests/test_a.py", function)
    assert [fault for _, fault in idle_assertions.find(file, idle_assertions.words_in([file]))] == expected


def test_only_real_comments_are_commented_out_tests():
    text = '''
        # def test_later(a):
        # assert f(1) == 2
        # assert that this works
        SAMPLE = """
        # assert f(1) == 2
        """
    '''
    assert list(definitions.commented_out(new_file("tests/test_a.py", text))) == [1, 2]


def test_a_test_that_catches_its_own_failure_fails_once_it_is_strict():
    strict = made_strict(new_file("test_a.py", "def test_a():\n try:\n  assert 1 == 2\n except Exception:\n  pass\n"))
    assert strict.faults == {"test_a.py::test_a": "catches its own failure"}
    with pytest.raises(AssertionError):
        exec(f"{strict.text}\ntest_a()", {})


@pytest.mark.parametrize(
    ("skip", "expected"),
    [
        ("pytest.skip()", SkipReason.ALWAYS),
        ("mark.skipif(sys.version_info >= (3, 0))", SkipReason.ALWAYS),
        ("mark.skipif(not WINDOWS)", SkipReason.OTHER_PLATFORM),
        ("mark.skipif('sys.version_info < (3, 12)')", SkipReason.OTHER_PLATFORM),
        ("mark.skipif(os.environ.get('A'))", SkipReason.CONDITIONAL),
        ("if WINDOWS: pytest.skip()", None),
        ("marks = () if WINDOWS else mark.xfail", SkipReason.OTHER_PLATFORM),
        ("mark.skipif(condition=not WINDOWS)", SkipReason.OTHER_PLATFORM),
        ("mark.skipif(bool(1))", SkipReason.ALWAYS),
        ("os.environ.get('A') and pytest.skip()", SkipReason.CONDITIONAL),
        ("require_a_database()", SkipReason.CONDITIONAL),
    ],
)
def test_the_reason_for_a_skip_is_read_from_its_conditions(skip, expected):
    sources = {"test_a.py": f"from compat import WINDOWS\n{skip}".encode(), "compat.py": b"WINDOWS = os.name == 'nt'"}
    assert skip_reason(SkipsInFile("test_a.py", sources).conditions_of_skips_at(2), VERSION) is expected


@given(st.sampled_from([("<", operator.lt), (">=", operator.ge), ("==", operator.eq)]), st.integers(8, 15))
def test_a_comparison_of_versions_has_the_value_that_python_gives_it(comparison, minor):
    sign, compare = comparison
    condition = ast.parse(f"sys.version_info[:2] {sign} (3, {minor})", mode="eval").body
    assert Evaluator(Namespace("a.py", {}), this_platform(VERSION)).truth(condition) is compare(11, minor)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("try: import winreg\nexcept ImportError: pytest.skip()", SkipReason.OTHER_PLATFORM),
        ("try: assert f()\nexcept (KeyError, AssertionError): pytest.skip()", SkipReason.ALWAYS),
        ("if os.name == 'nt': return\npytest.skip()", SkipReason.OTHER_PLATFORM),
        ("for a in b: return\npytest.skip()", SkipReason.CONDITIONAL),
        ("match backend:\n case 'slow': pytest.skip()", SkipReason.CONDITIONAL),
    ],
)
def test_what_leads_up_to_a_skip_is_its_condition(source, expected):
    skips = SkipsInFile("test_a.py", {"test_a.py": source.encode()})
    assert skip_reason(skips.conditions_of_skips_at(2), VERSION) is expected
