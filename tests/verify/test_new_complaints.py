from dataclasses import replace

from hypothesis import given, seed
from hypothesis import strategies as st

from tdr.languages.shared.check_tool import Complaint
from tdr.verify.new_complaints import new_complaints

WORDS = st.sampled_from("ab")
COMPLAINTS = st.lists(st.builds(Complaint, WORDS, st.integers(1, 5), WORDS, WORDS), max_size=6)


@seed(1)
@given(COMPLAINTS)
def test_complaints_that_only_moved_are_old(before):
    assert new_complaints(before, [replace(each, line=each.line + 7) for each in before], []) == []


@seed(1)
@given(COMPLAINTS, COMPLAINTS)
def test_each_old_complaint_excuses_just_one(before, more):
    assert len(new_complaints(before, before + more, [])) == len(more)
