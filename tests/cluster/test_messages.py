"""What is sent arrives as it was."""

import json

from hypothesis import given, seed
from hypothesis import strategies as st

from tdr.cluster import json_diff, messages
from tdr.flow.decisions import ApprovalRequest
from tdr.flow.job import NeedsPerson

KEYS = st.sampled_from(["keys", "items", "value", "a"])
VALUES = st.recursive(
    st.none() | st.integers(0, 3) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@seed(0)
@given(VALUES, VALUES)
def test_a_diff_turns_the_old_value_into_the_new(old, new):
    sent = json.dumps(json_diff.between(old, new))
    assert json_diff.applied(old, json.loads(sent)) == new


def test_a_batch_keeps_its_types_its_packs_and_half_a_surrogate_pair():
    asking = NeedsPerson("Look.", ApprovalRequest(kind="spec", text="\ud83d\n"))
    sent = [(messages.SaveCheckpoint({"value": {"\udcff": 1}}), b"PACK\n\0"), (messages.JobNeedsPerson(asking), b"")]
    assert messages.decode_calls(b"".join(messages.encode_message(*one) for one in sent)) == sent
