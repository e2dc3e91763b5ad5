"""Reading JUnit XML."""

import pytest

from tdr.languages.custom.junit import read_junit


def test_junit_gives_each_test_its_file_and_outcome():
    report = b"""<testsuites><testsuite><testcase classname="tests.test_a.Case" name="one"/>
        <testcase name="twin"><skipped/></testcase><testcase name="twin"><failure message="no" type="E"/></testcase>
        </testsuite></testsuites>"""
    tests = read_junit(report, {"tests/test_a.py"}.__contains__)
    assert [(case.file, case.outcome) for case in tests.values()] == [
        ("tests/test_a.py", "passed"),
        ("", "skipped"),
        ("", "failed"),
    ]
    for broken in (report[:90], b"<html/>", b""):
        with pytest.raises(ValueError, match="XML"):
            read_junit(broken)


@pytest.mark.parametrize(
    ("case", "outcome"),
    [
        ('<testcase name="a" status="run" result="completed"><system-out>b</system-out></testcase>', "passed"),
        ('<testcase name="a" status="notrun"/>', "skipped"),
        ('<testcase name="a" status="whatever"/>', "skipped"),
        ('<testcase name="a" status="FAILED"/>', "failed"),
        ('<testcase name="a"><skipped/><failure/></testcase>', "failed"),
        ('<testcase name="a"><rerunFailure/></testcase>', "skipped"),
        ('<error message="the suite crashed"/>', "error"),
    ],
)
def test_only_a_plain_pass_in_a_junit_report_is_one(case, outcome):
    (found,) = read_junit(f"<testsuite>{case}</testsuite>".encode()).values()
    assert found.outcome == outcome


def test_a_junit_report_must_list_the_failures_that_it_counts():
    with pytest.raises(ValueError, match="counts failures"):
        read_junit(b'<testsuite failures="1"><testcase name="a"/></testsuite>')


def test_tests_of_one_name_stay_apart():
    assert len(read_junit(b"<testsuite>" + b'<testcase name="a"/>' * 5000 + b"</testsuite>")) == 5000
