"""What the pytest adapter makes of runs that only look like passes."""

import asyncio

import pytest

from tdr.languages.results import RunRequest
from tests.support.changes import code
from tests.support.layers import changed, runs_of

PASSES = {"tests/test_a.py": "def test_a():\n    assert True\n"}
TOOL = "#!/usr/bin/env python3\nimport sys\n\nif sys.argv[1:]:\n    print('many')\nelse:\n    print('none')\n"


def run_of(tmp_path, files, request=RunRequest(), base={}):  # noqa: B006, B008
    async def work():
        runs = await runs_of(changed(tmp_path, PASSES | base, files))
        return await runs.run(runs.change.candidate, request)

    return asyncio.run(work())


@pytest.mark.parametrize("status", [1, 3])
def test_a_failing_status_that_no_test_explains_is_no_pass(status, tmp_path):
    hook = f"def pytest_sessionfinish(session):\n    session.exitstatus = {status}\n"
    assert f"pytest exited with status {status}" in run_of(tmp_path, {"conftest.py": hook}).broken


def test_what_unittest_would_run_is_run_and_what_it_would_drop_is_no_pass(tmp_path):
    tests = code('''
        import doctest, unittest

        def twice(n):
            """
            >>> twice(2)
            5
            """
            return 2 * n

        def load_tests(loader, tests, pattern):
            tests.addTests(doctest.DocTestSuite(__name__))
            return tests

        class Plain(unittest.TestCase):
            async def test_unawaited(self):
                self.fail()

            def test_generator(self):
                yield self.fail()

            def test_subtests(self):
                for n in (0, 1):
                    with self.subTest(n):
                        self.assertTrue(n)

            @unittest.expectedFailure
            def test_unexpected_success(self):
                pass

        class Awaits(unittest.IsolatedAsyncioTestCase):
            async def test_awaited(self):
                pass
        ''')
    run = run_of(tmp_path, {"tests/test_a.py": tests})
    assert {test.rpartition("::")[2]: case.outcome for test, case in run.tests.items()} == {
        "load_tests[test_a.twice]": "failed",
        "test_unawaited": "skipped",
        "test_generator": "skipped",
        "test_subtests": "failed",
        "test_unexpected_success": "failed",
        "test_awaited": "passed",
    }
    assert not run.broken


def test_a_report_over_the_limit_breaks_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("tdr.languages.parts.runner.MAX_REPORT_MIB", 0)
    assert "the limit is 0 MiB" in run_of(tmp_path, {"a.txt": ""}).broken


def test_a_script_with_no_suffix_is_covered_and_its_copy_is_noticed(tmp_path):
    tests = code("""
        import shutil, subprocess, sys

        def test_tool():
            assert subprocess.check_output([sys.executable, "bin/tool"]) == b"none\\n"

        def test_copy(tmp_path):
            subprocess.run([sys.executable, shutil.copy("bin/tool", tmp_path)], check=True)
        """)
    request = RunRequest(cover=("bin/tool",), origins=("bin/tool",))
    run = run_of(tmp_path, {"bin/tool": TOOL, "tests/test_a.py": tests}, request)
    assert (run.coverage["bin/tool"].ran, run.coverage["bin/tool"].missed) == ({2, 4, 7}, {5})
    assert [origin.split()[0] for origin in run.outside] == ["tool"]


def test_the_commands_folders_reach_the_tests_wherever_they_move(tmp_path):
    tests = code("""
        import os

        def test_paths(tmp_path):
            root = os.getcwd()
            os.chdir(tmp_path)
            assert os.environ["DATA"] == f"{root}/data"
            assert os.environ["PATH"].startswith(f"{root}/tests:")
        """)
    makefile = "export PATH := tests:$(PATH)\ntest:\n\tDATA=$(CURDIR)/data pytest\n"
    run = run_of(tmp_path, {"tests/test_a.py": tests}, base={"Makefile": makefile})
    assert run.passed() == {"tests/test_a.py::test_paths"}
