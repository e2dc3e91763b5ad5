"""Edits of old tests, measured with real runs and real mutants."""

import shutil
from dataclasses import replace

import pytest

from tdr.languages.parts.mutator import MutantTrial
from tdr.verify.edited_tests.kills import KillComparison
from tests.support.changes import PROJECT, SHOP, TESTS, Change, code, edit
from tests.support.edits import JS_TEST, findings
from tests.support.go import PROJECT as GO_PROJECT
from tests.support.go import TEST_ADD, go, go_tests  # noqa: F401
from tests.support.layers import changed, judge

FILE = "tests/test_shop.py"
CRASH = MutantTrial("a", "a.py", 1, "", "killed")
NOTICED = replace(CRASH, asserted=True)


@pytest.mark.parametrize(
    ("kills", "is_exhaustive", "is_enough"),
    [
        ([], True, False),
        ([CRASH] * 9, True, False),
        ([NOTICED], False, False),
        ([NOTICED], True, True),
        ([NOTICED, CRASH, CRASH], False, True),
    ],
)
def test_a_thin_sample_is_no_proof(kills, is_exhaustive, is_enough):
    assert KillComparison(frozenset(), frozenset(), kills, [], is_exhaustive).shows_enough == is_enough


@pytest.mark.parametrize(("frozen", "asked"), [({}, []), ({"tests/test_mul.py": "id"}, ["tests/conftest.py"])])
def test_shared_helpers_stay_protected_under_frozen_tests(frozen, asked, tmp_path):
    files = {
        "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef two():\n    return 2\n",
        "tests/test_two.py": "def test_two(two):\n    assert two == 2\n",
    }
    found = findings(Change("", files, policy={"frozen": frozen}), tmp_path, "boundary")
    assert [path for finding in found for path in finding.protected] == asked


@pytest.mark.slow
def test_edits_that_demand_no_less_are_accepted_also_in_a_subfolder(tmp_path):
    tests = edit(TESTS, "    assert add(2, 3) == 5", "    result = add(2, 3)\n    assert result == 5")
    tests = edit(edit(tests, "def test_slug", "def test_slug_of_words"), "== result", '== result, "total"')
    cases = "from shop import add\n\n\ndef test_negative():\n    assert add(-4, -5) == -9\n"
    files = {FILE: tests, "tests/test_cases.py": None, "tests/test_plain.py": cases}
    files["pyproject.toml"] = edit(PROJECT["pyproject.toml"], '"1"', '"2"')
    base, change = ({f"shop/{path}": text for path, text in side.items()} for side in (PROJECT, files))
    evidence = judge(changed(tmp_path, base, change), tier=1)
    assert evidence.verdict == "accepted", evidence.reasons
    assert evidence.boundary.measured == ["shop/tests/test_cases.py", f"shop/{FILE}"]
    assert f"{FILE}::test_add is rewritten, and kills all 2 mutants" in " ".join(evidence.layer("boundary").notes)


@pytest.mark.slow
def test_only_the_tests_whose_contract_changed_are_asked_about(tmp_path):
    constant = "def test_version():\n    assert VERSION == 1\n"
    base = PROJECT | {FILE: f"{TESTS}\nVERSION = 1\n{constant}"}
    tests = edit(base[FILE], "add(2, 3) == 5", "add(0, 0) == 0")
    tests = edit(edit(tests, "hello-world", "hello_world"), "VERSION == 1", "1 == VERSION")
    tests = edit(tests, "total(prices, percent) == result", "result == total(prices, percent)")
    evidence = judge(changed(tmp_path, base, {FILE: tests, "shop.py": edit(SHOP, '"-"', '"_"')}), tier=1)
    asked = {reason.subject: reason.message for reason in evidence.reasons if reason.layer == "boundary"}
    assert (evidence.verdict, evidence.protected) == ("needs_approval", [FILE])
    assert asked.keys() == {f"{FILE}::test_{name}" for name in ("add", "slug", "version")}
    assert "misses a fault at shop.py:2" in asked[f"{FILE}::test_add"]
    assert "the base's version of it fails" in asked[f"{FILE}::test_slug"]
    assert "too few faults" in asked[f"{FILE}::test_version"]
    assert len(evidence.boundary.contract[0].rows) == 3


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
@pytest.mark.parametrize(("row", "verdict"), [("[2, 2, 4]", "accepted"), ("[0, 0, 0]", "needs_approval")])
def test_a_javascript_test_is_measured(row, verdict, tmp_path):
    base = {
        "package.json": '{"type": "module", "scripts": {"test": "node --test"}}',
        "calc.js": "export function add(a, b) {\n  return a + b;\n}\n",
        "calc.test.js": JS_TEST,
    }
    evidence = judge(changed(tmp_path, base, {"calc.test.js": edit(JS_TEST, "[1, 2, 3]", row)}), tier=1)
    assert evidence.verdict == verdict, evidence.reasons
    assert all("misses a fault at calc.js:2" in reason.message for reason in evidence.reasons)


@pytest.mark.slow
@pytest.mark.parametrize(("check", "verdict"), [('cart["tea"] == 1', "accepted"), ('cart["jam"]', "needs_approval")])
def test_a_shared_fixture_may_not_be_what_makes_a_new_test_pass(check, verdict, tmp_path):
    fixture = 'import pytest\n\n\n@pytest.fixture\ndef cart():\n    items = {"tea": 1}\n    return items\n'
    old = 'from shop import add\n\n\ndef test_old(cart):\n    assert add(cart["tea"], 2) == 3\n'
    base = PROJECT | {"tests/conftest.py": fixture, "tests/test_old.py": old}
    files = {
        "tests/conftest.py": edit(fixture, "    return", '    items["jam"] = 2\n    return'),
        "tests/test_new.py": f"def test_new(cart):\n    assert {check}\n",
    }
    evidence = judge(changed(tmp_path, base, files), tier=1)
    assert evidence.verdict == verdict, evidence.reasons


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="Rust is not installed")
@pytest.mark.parametrize(("case", "verdict"), [("(3, 4), 7", "accepted"), ("(0, 0), 0", "needs_approval")])
def test_a_test_in_a_source_file_is_measured(case, verdict, tmp_path):
    source = code("""
        pub fn add(a: i32, b: i32) -> i32 {
            a + b
        }

        #[cfg(test)]
        mod tests {
            #[test]
            fn adds() {
                assert_eq!(super::add(2, 3), 5);
            }
        }
        """)
    base = {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": source}
    evidence = judge(changed(tmp_path, base, {"src/lib.rs": edit(source, "(2, 3), 5", case)}), tier=1)
    assert evidence.verdict == verdict, evidence.reasons
    assert all("misses a fault at src/lib.rs:2" in reason.message for reason in evidence.reasons)


@pytest.mark.slow
def test_a_row_that_was_listed_from_a_deleted_module_is_a_question(tmp_path):
    listing = code("""
        from pathlib import Path

        import pytest


        @pytest.mark.parametrize("name", sorted(path.stem for path in Path(__file__).parent.parent.glob("*.py")))
        def test_imports(name):
            __import__(name)
        """)
    repo = changed(tmp_path, PROJECT | {"tests/test_imports.py": listing}, {"legacy.py": None})
    evidence = judge(repo, tier=1)
    assert (evidence.verdict, evidence.protected) == ("needs_approval", ["legacy.py"])
    assert judge(repo, tier=1, unprotect=("legacy.py",)).verdict == "accepted"


@pytest.mark.slow
@pytest.mark.parametrize(("origin", "verdict"), [("sums.plain", "accepted"), ("sums.other", "needs_approval")])
def test_an_import_that_hundreds_of_tests_use_may_move_if_they_run_the_same_lines(origin, verdict, tmp_path):
    tests = "".join(f"\n\ndef test_{n}():\n    assert plus({n}, 2) == {n + 2}\n" for n in range(200))
    tests += "\n\n@pytest.mark.skipif(os.name != 'nt', reason='paths')\ndef test_elsewhere():\n    assert plus(1, 1)\n"
    old = f"import os\n\nimport pytest\nfrom sums import plus\n{tests}"
    base = PROJECT | {
        "sums/__init__.py": "from sums.plain import plus as plus\n",
        "sums/plain.py": "def plus(a, b):\n    return a + b\n",
        "sums/other.py": "def plus(a, b):\n    return sum([a, b])\n",
        "tests/test_sums.py": old,
    }
    repo = changed(tmp_path, base, {"tests/test_sums.py": edit(old, "from sums", f"from {origin}")})
    evidence = judge(repo, tier=1)
    assert evidence.verdict == verdict, evidence.reasons
    assert "mutants" not in " ".join(evidence.layer("boundary").notes)
    assert len(evidence.reasons) <= 3


@pytest.mark.slow
@pytest.mark.usefixtures("go")
@pytest.mark.parametrize(("case", "verdict"), [("(3, 4) != 7", "accepted"), ("(0, 0) != 0", "needs_approval")])
def test_a_go_test_is_measured(case, verdict, tmp_path):
    other = go_tests(edit(TEST_ADD, "TestAdd", "TestOther"))
    files = {
        "calc_test.go": edit(GO_PROJECT["calc_test.go"], "(2, 3) != 5", case),
        "other_test.go": edit(other, "TestOther", "TestRenamed"),
    }
    evidence = judge(changed(tmp_path, GO_PROJECT | {"other_test.go": other}, files), tier=1)
    assert evidence.verdict == verdict, evidence.reasons
    assert all("TestAdd: it misses a fault at calc.go:4" in reason.message for reason in evidence.reasons)
