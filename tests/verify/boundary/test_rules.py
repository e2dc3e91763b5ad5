"""The rules of the `boundary` layer, with no repository."""

import json
import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdr.verify.boundary import allowed_paths, careless_edits, generated_files, protection, summary
from tdr.verify.boundary.data_files import unreadable_data
from tdr.verify.boundary.placeholders import placeholders
from tdr.verify.policy import Policy
from tests.support.edits import FILE, aligned, edited, link


def paths_of(*names):
    return st.lists(st.sampled_from(names), min_size=1, max_size=4).map("/".join)


def kinds(found):
    return [finding.kind for finding in found]


@given(paths_of("a", "b"), paths_of("a", "..", ".", ".git"))
def test_a_link_that_passes_stays_in_the_repository(path, target):
    place = posixpath.normpath(posixpath.join("/repo", posixpath.dirname(path), target))
    is_inside = f"{place}/".startswith("/repo/") and not f"{place}/".startswith("/repo/.git/")
    assert is_inside or kinds(allowed_paths.escaping_link(link(path, target))) == ["link_outside"]


@pytest.mark.parametrize(("target", "escapes"), [("../b", False), ("b/../c", True), ("/etc/hosts", True)])
def test_a_link_may_climb_only_at_its_start(target, escapes):
    assert bool(list(allowed_paths.escaping_link(link("a/link", target)))) == escapes


@given(paths_of("src", "lib", "tests"))
def test_a_spec_can_narrow_the_allowed_paths_and_never_widen_them(folder):
    file = edited(f"{folder}/a.py", "", "a = 1")
    found = allowed_paths.outside_allowed_paths(file, Policy(allow=("/src",), narrow=("lib/",)))
    assert (not list(found)) == (folder.startswith("src") and "lib" in folder)


@given(st.sets(paths_of("a", "A", "b"), max_size=4), st.sets(paths_of("a", "A", "b"), max_size=4))
def test_only_an_added_path_can_clash_by_case(base, added):
    blamed = {finding.path for finding in allowed_paths.case_clashes(base, base | added)}
    assert blamed <= added - base
    lower = {path.lower() for path in base | added}
    assert not list(allowed_paths.case_clashes((), lower))


@given(paths_of("a", "b"))
def test_another_spelling_of_a_path_clashes(path):
    assert kinds(allowed_paths.case_clashes({path}, {path, path.upper()})) == ["case_clash"]


def test_a_frozen_test_must_keep_its_content():
    found = allowed_paths.altered_frozen_tests(
        {"kept": FILE.id, "edited": "old", "gone": "old"}, {"kept": FILE, "edited": FILE}
    )
    assert [finding.path for finding in found] == ["edited", "gone"]


@pytest.mark.parametrize(
    ("path", "old", "new", "others", "why"),
    [
        ("a.py", "a = 1", None, [], ""),
        ("tests/test_a.py", None, "a = 1", [], ""),
        ("tests/test_a.py", "a = 1", None, [], "is deleted"),
        ("tests/README.md", "One", "Two", [], ""),
        ("conftest.py", "a = 1", "a = 1  # one", [], ""),
        ("conftest.py", None, "a = 1", [], ""),
        ("conftest.py", None, "a = 1", ["test_a.py"], "is new, and is configuration of the test runner or a linter"),
        ("noxfile.py", None, "a = 1", [], "is new, and is configuration of the test runner or a linter"),
        (".github/workflows/a.yml", "a: 1", "a: 2", [], "is altered, and is a CI file"),
    ],
)
def test_why_a_file_is_protected(path, old, new, others, why):
    file = edited(path, old, new)
    base = dict.fromkeys(others if old is None else [path, *others], FILE)
    assert protection.why_protected(file, [file], base, Policy()) == why


def test_a_data_file_is_a_fixture_if_only_tests_name_it():
    code = {"tests/test_a.py": b"open('data/a.csv')", "a.py": b"open('extra.csv')"}
    assert protection.why_fixture("data/a.csv", code) == "is altered, and is a fixture of tests/test_a.py"
    assert not protection.why_fixture("data/a.csv", code | {"b.py": b'open("a.csv")'})


@pytest.mark.parametrize(
    ("path", "text", "approvable"),
    [("a.py", "<<<<<<< HEAD\n", False), ("a.md", "<<<<<<< HEAD\n", False), ("a.md", "```\n<<<<<<< HEAD\n", True)],
)
def test_a_conflict_marker_may_be_meant_only_in_an_example(path, text, approvable):
    (finding,) = careless_edits.conflict_markers(aligned(path, "", text), unprotected=False)
    assert finding.approvable == approvable


@pytest.mark.parametrize(
    ("path", "frame", "body"),
    [("a.py", "def f():\n    {}\n    ...\n", "g()"), ("a.js", "function f() {{ {} /* c */ }}", "g()")],
)
def test_a_function_may_gain_a_body_but_not_lose_it(path, frame, body):
    full, empty = frame.format(body), frame.format("")
    assert kinds(careless_edits.emptied_functions(edited(path, full, empty))) == ["emptied_function"]
    assert not list(careless_edits.emptied_functions(edited(path, empty, full)))


@pytest.mark.parametrize(
    ("new", "suspicions"),
    [
        ("    # ... rest of the function unchanged\n", [False]),
        ("    # b, c and so on\n", [True]),
        ("    # The other lines are the same\n    b()\n    c()\n", []),
    ],
)
def test_a_placeholder_stands_where_lines_were_lost(new, suspicions):
    start = "def f():\n    a()\n"
    found = placeholders(aligned("a.py", f"{start}    b()\n    c()\n", start + new))
    assert [finding.suspicion for finding in found] == suspicions


@given(st.dictionaries(st.text(), st.integers() | st.text()))
def test_json_is_readable_whole_and_not_when_cut_short(data):
    text = json.dumps(data)
    assert not list(unreadable_data(edited("a.json", "{}", text)))
    assert kinds(unreadable_data(edited("a.json", "{}", text[:-1]))) == ["unreadable_data"]
    assert not list(unreadable_data(edited("a.json", "// a dialect", text[:-1])))


@pytest.mark.parametrize(("other", "is_source"), [("gen.py", True), ("codes.csv", True), ("shop.py", False)])
def test_the_sources_of_a_generated_file(other, is_source):
    header = "# Generated by gen.py. Do not edit.\n"
    file = edited("codes.py", f"{header}a = 1", f"{header}a = 2")
    others = [edited(other, "a = 1", "a = 2")]
    assert generated_files.edited_generated_files([file, *others], b"") == [file]
    assert generated_files.source_has_changed(file, others, {"gen.py": b"open('codes.csv')"}) == is_source


def test_git_attributes_mark_generated_files():
    files = [edited(path, "a = 1", "a = 2") for path in ("a.py", "b.py", "c.py")]
    attributes = b"a.py\tlinguist-generated\r\nb.py linguist-generated=false\nc.py -linguist-generated\n"
    assert generated_files.edited_generated_files(files, attributes) == files[:1]


def test_rewritten_lines_are_shown_before_added_ones():
    assert summary.side_by_side(aligned("a.txt", "a\nb\n", "new\na\nc\n")) == [(2, "b", "c"), (1, "", "new")]
