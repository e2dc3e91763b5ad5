import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdr.wording import command, dollars


@settings(derandomize=True)
@given(st.text(min_size=1).filter(str.isprintable))
def test_a_command_gives_any_id_to_tdr_as_one_argument_and_never_as_an_option(task_id):
    expected = ["--json", "--", task_id] if task_id.startswith("-") else [task_id, "--json"]
    assert shlex.split(command("show", task_id, "--json")) == ["tdr", "show", *expected]


@pytest.mark.parametrize(("usd", "text"), [(None, "unknown"), (0, "$0.00"), (0.0123, "$0.0123"), (1234.5, "$1,234.50")])
def test_a_small_cost_keeps_its_digits_and_an_unknown_one_is_not_zero(usd, text):
    assert dollars(usd) == text
