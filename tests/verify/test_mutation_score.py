import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdr.findings import Mender, NotApplicable, Unavailable
from tdr.languages.parts.mutator import MutantTrial, Mutation
from tdr.verify.mutation_score import score
from tdr.verify.policy import Policy


def report_of(outcomes, asserted=True, **policy):
    trials = [
        MutantTrial(str(number), "a.x", number, "-a\n+b", outcome, asserted=asserted)
        for number, outcome in enumerate(outcomes)
    ]
    return score(Mutation(trials=trials, over_the_cap=0, command=""), Policy(**policy))


@given(st.integers(1, 20), st.integers(0, 20), st.lists(st.sampled_from(["uncovered", "timeout", "error"])))
def test_only_kills_and_survivors_decide(killed, survived, others):
    report = report_of(["killed"] * killed + ["survived"] * survived + others)
    is_weak = survived > 1 and killed / (killed + survived) < 0.6
    assert [finding.mender for finding in report.findings] == ([Mender.REVIEWER] if is_weak else [])
    assert sum(report.figures.values()) == killed + survived + len(others)


def test_kills_by_crashes_alone_do_not_show_that_results_are_checked():
    [finding] = report_of(["survived"] * 2 + ["killed"] * 20, asserted=False).findings
    assert finding.kind == "results_unchecked"
    assert finding.message.endswith("a.x:1 [1] `a` -> `b`")


def test_a_pass_that_rests_on_a_dismissal_says_so():
    report = report_of(["survived", "survived", "killed"], equivalent={"0": "The same."})
    assert report.details.decided_by_dismissal and not report.findings
    assert [mutant.reason for mutant in report.details.equivalent] == ["The same."]


@pytest.mark.parametrize(
    ("outcomes", "error"), [([], NotApplicable), (["uncovered"], NotApplicable), (["uncovered", "error"], Unavailable)]
)
def test_no_judged_mutant_is_no_pass(outcomes, error):
    with pytest.raises(error):
        report_of(outcomes)
