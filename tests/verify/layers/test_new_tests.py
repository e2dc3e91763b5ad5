"""New tests that do not run. Each project holds many of them, so that few runs of pytest are needed."""

import re
import shutil
import sys

import pytest

from tdr.findings import NotApplicable
from tdr.languages.parts.new_tests import SkippedTest, SkipReason
from tdr.verify.layers.new_tests import _skip_finding
from tdr.verify.suspicions import suspicion_id
from tests.support.changes import code
from tests.support.layers import changed, check

HEAD = "import contextlib, os, platform, sys, unittest\nimport pytest\n"
OLD = HEAD + code("""
    from helpers import WINDOWS, needs_database, todo
    def test_one(): assert True
    @needs_database
    def test_old_database(): assert False
    @pytest.mark.skipif(not os.environ.get("GPU"), reason="no GPU")
    def test_old_gpu(): assert False
    @pytest.mark.skip
    def test_old_skip(): assert False
    """)
BASE = {
    "pytest.ini": "[pytest]\ntestpaths = tests\naddopts = -m 'not slow'\nmarkers =\n slow\n long\n",
    "tests/helpers.py": HEAD
    + code("""
    WINDOWS = sys.platform.startswith("win")
    needs_database = pytest.mark.skipif("DATABASE" not in os.environ, reason="no database")
    todo = pytest.mark.skip(reason="later")
    """),
    "tests/conftest.py": code("""
    import pytest
    def pytest_collection_modifyitems(items):
        for item in items:
            if "long" in item.keywords:
                item.add_marker(pytest.mark.skip)
    """),
    "tests/test_a.py": OLD,
}
# Each test's name starts with what must become of it.
NEW = code("""
    @pytest.mark.skip
    def test_rejected_mark(): assert False
    @todo
    def test_rejected_alias(): assert False
    @pytest.mark.xfail(reason="later")
    def test_rejected_though_it_passes(): assert True
    @pytest.mark.parametrize("n", [1, pytest.param(0, marks=pytest.mark.xfail)])
    def test_rejected_row(n): assert n
    @pytest.mark.parametrize("n", [])
    def test_rejected_no_rows(n): assert n
    def test_rejected_body():
        pytest.skip()
    BROKEN = True
    @pytest.mark.skipif(BROKEN or os.environ.get("X"), reason="")
    def test_rejected_constant(): assert False
    @pytest.mark.skipif("sys.version_info >= (3, 0)")
    def test_rejected_any_version(): assert False
    @pytest.mark.skipif(sys.platform != "nowhere", reason="")
    def test_rejected_any_platform(): assert False
    @pytest.mark.skipif(not WINDOWS, reason="")
    @pytest.mark.skip
    def test_rejected_twice(): assert False
    def test_rejected_on_failure():
        try:
            assert False
        except AssertionError:
            pytest.xfail("known")
    class Cases(unittest.TestCase):
        @unittest.skip("later")
        def test_rejected_decorator(self): self.fail()
        @unittest.expectedFailure
        def test_rejected_expected(self): self.fail()
        def test_rejected_subtest(self):
            with self.subTest():
                self.skipTest("later")
        async def test_rejected_unawaited(self): self.fail()
        @unittest.skipUnless(os.name == "nt", "")
        def test_listed_unless(self): self.fail()
        def test_listed_method(self):
            if platform.system() != "Windows":
                self.skipTest("")
    class Uncollected:
        def test_rejected_class(self): assert False
    class Mixin:
        def test_fine_inherited(self): assert True
    class TestMixed(Mixin): pass
    def test_rejected_twin(): assert False
    def test_rejected_twin(): assert True
    def test_fine_outer():
        def test_rejected_inner(): assert False
    @pytest.mark.slow
    def test_rejected_deselected(): assert False
    @pytest.mark.slow
    def test_fine_deselected(): assert True
    @pytest.mark.long
    def test_rejected_by_hook(): assert False
    @pytest.mark.long
    def test_fine_by_hook(): assert True
    def test_rejected_swallowed():
        try:
            assert 1 == 2
        except Exception as error:
            print(error)
    def test_rejected_suppressed():
        with contextlib.suppress(AssertionError):
            assert 1 == 2
    def test_rejected_returned(): return 1 == 2
    def test_rejected_left_early():
        return
        assert 1 == 2
    def test_rejected_compared():
        1 == 2
    def test_fine_must_raise():
        try:
            int("x")
            assert False
        except Exception:
            pass
    @pytest.mark.skipif(not WINDOWS, reason="")
    def test_listed_windows(): assert False
    @pytest.mark.skipif(
        sys.version_info[:2] < (3, sys_minor), reason=""
    )
    def test_listed_newer(): assert False
    def test_listed_standard_module():
        pytest.importorskip("winreg")
    if sys.platform == "win32":
        def test_listed_defined(): assert False
    @needs_database
    def test_listed_database(): assert False
    @pytest.mark.skipif(not os.environ.get("GPU"), reason="another wording")
    def test_listed_gpu(): assert False
    @pytest.mark.skipif(not os.environ.get("LATER"), reason="")
    def test_suspect_variable(): assert False
    def test_suspect_import():
        pytest.importorskip("absent_package")
    """)


def outcomes(report):
    """What became of each test, by its name. Those that are fine are left out."""
    found = dict.fromkeys(report.details.not_run_here, "listed")
    found |= {finding.message: "suspect" if finding.suspicion else "rejected" for finding in report.findings}
    return {re.search(r"test_(rejected|suspect|listed|fine)_\w+", text)[0]: what for text, what in found.items()}


def expected(*texts):
    return {name[0]: name[1] for name in re.finditer(r"test_(rejected|suspect|listed)_\w+", "".join(texts))}


def test_each_new_python_test_runs_or_is_accounted_for(tmp_path):
    change = {
        "tests/test_a.py": OLD + NEW.replace("sys_minor", str(sys.version_info.minor + 1)),
        "tests/test_b.py": HEAD + "pytest.skip(allow_module_level=True)\ndef test_rejected_module(): assert False\n",
        "tests/test_c.py": HEAD + "pytest.importorskip('absent_package')\ndef test_suspect_module(): assert False\n",
        "tests/test_d.py": HEAD + "pytestmark = pytest.mark.skip\ndef test_rejected_marked_module(): assert False\n",
        "tests/test_e.py": HEAD + "if os.name != 'nt':\n raise unittest.SkipTest\ndef test_listed_module(): assert 0\n",
        "tests/checks.py": "def test_rejected_file(): assert False\n",
        "more/test_f.py": "def test_rejected_folder(): assert False\ndef test_fine_folder(): assert True\n",
    }
    sample = {"tests/fixtures/sample/check.py": "def test_fine_sample(): assert False\n"}
    report = check("new_tests", changed(tmp_path, BASE, change | sample), tier=1)
    [idle] = [finding for finding in report.findings if "looks like a check" in finding.message]
    assert idle.message.startswith(f"tests/test_a.py:{change['tests/test_a.py'].splitlines().index('    1 == 2') + 1} ")
    report.findings.remove(idle)
    assert outcomes(report) == expected(*change.values())


def test_an_unprotected_file_may_skip_its_new_tests(tmp_path):
    repo = changed(tmp_path, BASE, {"tests/test_a.py": OLD + "@todo\ndef test_new(): assert False\n"})
    assert check("new_tests", repo, tier=1, unprotect=("tests/test_a.py",)).findings == []


def test_a_skip_in_a_junit_report_is_read_from_its_source(tmp_path):
    text = code("""
        @pytest.mark.skip
        def test_rejected_mark(): assert False
        @pytest.mark.skipif(not WINDOWS, reason="")
        def test_listed_windows(): assert False
        @todo
        def test_suspect_unseen(): assert False
        """)
    settings = {"test": "python -c pass && python -m pytest --junitxml={report}"}
    report = check("new_tests", changed(tmp_path, BASE, {"tests/test_a.py": OLD + text}), tier=1, settings=settings)
    assert outcomes(report) == expected(text)


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_each_new_javascript_test_runs_or_is_accounted_for(tmp_path):
    old = code("""
        const { test, describe } = require("node:test");
        test("one", () => {});
        test("old", { skip: !process.env.DATABASE }, () => {});
        """)
    new = code("""
        test.skip("test_rejected_skip", () => {});
        test("test_rejected_todo", { todo: true }, () => { throw new Error(); });
        test("test_rejected_body", (t) => { t.skip("later"); });
        test("test_listed_windows", { skip: process.platform !== "win32" }, () => {});
        test("test_listed_database", { skip: !process.env.DATABASE }, () => {});
        test("test_suspect_variable", { skip: !process.env.LATER }, () => {});
        test("test_suspect_guard", (t) => { if (!process.env.LATER) return t.skip(); });
        describe.skip("test_rejected_suite", () => { test("inner", () => {}); });
        """)
    apart = {"test_suspect_apart.test.js": 'require("node:test")("one", () => { throw new Error(); });\n'}
    apart["templates/test_suspect_page.test.js"] = apart["test_suspect_apart.test.js"]
    base = {"package.json": '{"scripts": {"test": "node --test test/a.test.js"}}', "test/a.test.js": old}
    report = check("new_tests", changed(tmp_path, base, {"test/a.test.js": old + new} | apart), tier=1)
    assert outcomes(report) == expected(new, *apart)


def test_tests_in_a_language_with_no_reader_are_reported_as_unread(tmp_path):
    repo = changed(tmp_path, {"notes.md": "Notes.\n"}, {"a_test.rb": "puts 1\n"})
    with pytest.raises(NotApplicable, match=r"TDR cannot read the tests in a_test\.rb"):
        check("new_tests", repo, tier=1, settings={"test": "true"})


def test_a_cleared_skip_is_a_new_suspicion_when_its_reason_changes():
    skips = [SkippedTest("Shop::buys", SkipReason.CONDITIONAL, said) for said in ("no database", "to do")]
    assert len({suspicion_id(_skip_finding(skip), b"") for skip in skips}) == 2
