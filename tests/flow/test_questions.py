"""An approval is bound to what was asked, and not to the wording around it."""

from dataclasses import replace

import pytest

from tdr.digests import digest
from tdr.flow import questions
from tdr.flow.decisions import Decision
from tdr.flow.progress import FileAtBlob, LimitedRetry
from tdr.verify import Evidence, MutantRecord, Reason, Verdict

MUTANT = MutantRecord(id="1", path="a.py", line=2, diff="-a\n+b", reason="Same.")


def about_change(message="It is protected.", blob="1f", diff="-a\n+b", **found):
    evidence = Evidence(
        verdict=Verdict.NEEDS_APPROVAL,
        base="b",
        candidate="c",
        tree="t",
        tier=1,
        reasons=[Reason("boundary", message)],
        layers=[],
        protected=["t.py"],
        **found,
    )
    return questions.change(evidence, [FileAtBlob("t.py", blob)], diff)


def is_answered(asked, now):
    request = asked.request
    made = Decision(
        action="approve", kind=request.kind, hash=request.hash, subject=request.subject, by="", via="", at=""
    )
    return now.answers_in([made]) == [made]


def test_new_wording_keeps_an_approval():
    assert is_answered(
        questions.advanced_flow("Add login", "One reason."), questions.advanced_flow("Add login", "Other.")
    )
    assert is_answered(about_change(), about_change(message="It may not be changed."))
    assert is_answered(questions.budget("Add", 200), questions.budget("Add", 200.0))


@pytest.mark.parametrize(
    ("asked", "now"),
    [
        (questions.advanced_flow("Add login", ""), questions.advanced_flow("Add logout", "")),
        (questions.budget("Add", 200), questions.budget("Add", 300)),
        (questions.spec("# A\n"), questions.spec("# A \n")),
        (questions.commands(["make"]), questions.commands(["make", "make all"])),
        (about_change(), about_change(blob="2e")),
        (about_change(), about_change(diff="-a\n+c")),
        (about_change(), about_change(dependencies=["flask"])),
        (questions.equivalent_mutants([MUTANT]), questions.equivalent_mutants([replace(MUTANT, diff="-a\n+c")])),
        (
            questions.no_clean_hostile_pass(LimitedRetry.UNSOUND_PROBE, "", "+a"),
            questions.no_clean_hostile_pass(LimitedRetry.UNSOUND_PROBE, "", "+b"),
        ),
    ],
)
def test_other_content_needs_another_approval(asked, now):
    assert is_answered(asked, asked)
    assert not is_answered(asked, now)


@pytest.mark.parametrize(
    ("question", "text"),
    [
        (
            questions.advanced_flow("Add login", "Risk."),
            "Work this task on the advanced flow, with the top models:\n\nAdd login\n\nWhy: Risk.\n",
        ),
        (questions.budget("Add", 1200), "Let this task spend up to $1,200.00:\n\nAdd\n"),
        (questions.spec("# A\n"), "# A\n"),
        (
            questions.no_clean_hostile_pass(LimitedRetry.UNSOUND_PROBE, "Twice.", "+a"),
            "Twice. Accept this change without a clean hostile pass:\n\n```diff\n+a\n```\n",
        ),
    ],
)
def test_a_decision_that_has_only_the_hash_of_the_text_counts(question, text):
    stored = Decision(action="approve", kind=question.kind, hash=digest(text), by="", via="", at="")
    retry = Decision(action="retry", by="", via="", at="")
    assert question.answers_in([stored, retry]) == [stored]
