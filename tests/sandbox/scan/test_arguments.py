from hypothesis import given, settings
from hypothesis import strategies as st

from tdr.sandbox.scan.arguments import begins_with, parse_options

operands = st.lists(st.text("abc./", min_size=1), max_size=4)


def test_options_are_read_as_getopt_reads_them():
    parsed = parse_options(["-rfo", "a", "x", "-ob", "--out=c", "--out", "d", "-", "--", "-z"], "-o --out")
    assert parsed.values("-o --output") == ["a", "b", "c", "d"]
    assert (parsed.has("-r"), parsed.has("-z"), parsed.operands) == (True, False, ["x", "-", "-z"])


def test_a_wrapper_leaves_the_options_of_its_command_alone():
    parsed = parse_options(["-i", "rm", "-r"], stop_at_operand=True)
    assert (parsed.options, parsed.operands) == ([("-i", "")], ["rm", "-r"])


@settings(derandomize=True, database=None, deadline=None)
@given(operands, operands, st.text())
def test_an_option_with_any_value_changes_no_operand(before, after, value):
    parsed = parse_options([*before, "-o", value, *after], "-o")
    assert (parsed.operands, parsed.values("-o")) == (before + after, [value])


def test_a_phrase_needs_all_its_words():
    assert begins_with(["pr", "create", "x"], "* create")
    assert not begins_with(["pr"], "* create")
