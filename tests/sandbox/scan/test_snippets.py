from hypothesis import given, settings
from hypothesis import strategies as st

from tdr.sandbox.scan.marks import UNKNOWN
from tdr.sandbox.scan.snippets import Snippet, string_literals


def calls(source, globs, backticks_run=False):
    return [string_literals(arguments) for arguments in Snippet(source, backticks_run=backticks_run).calls(globs)]


def test_a_call_is_found_with_or_without_brackets_but_not_in_a_comment():
    assert calls("a.go\n(\n'x', 'y'); go \"z\"\ngo = 'no' # go('no')", "go") == [["x", "y"], ["z"]]


def test_a_glob_with_a_dot_names_the_owner():
    source = "a.go('1'); b.go('2'); go('3'); A::go('4')"
    assert [calls(source, glob) for glob in ("a.go", ".go", "A.*")] == [[["1"]], [["3"]], [["4"]]]


def test_what_is_put_into_a_string_is_unknown():
    assert calls("go('a' + x); go(f'b{x}')", "go") == [[f"a{UNKNOWN}"], [f"b{UNKNOWN}"]]


def test_backticks_are_a_call_only_where_they_run():
    assert (calls("`ls`", "system"), calls("`ls`", "system", backticks_run=True)) == ([], [["ls"]])


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["go", "(", ")", '"', "`", "#", " ", ";", "\n"])).map("".join))
def test_nothing_inside_a_string_is_code(text):
    assert not Snippet(f"show('{text}')", backticks_run=True).mentions("go system")
