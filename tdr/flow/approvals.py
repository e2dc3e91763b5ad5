"""Asking a person for an approval. Decisions come with the job; no step can make one."""

from typing import NoReturn

from tdr.flow import questions
from tdr.flow.decisions import Decision
from tdr.flow.job import Failed, NeedsPerson, Stop
from tdr.flow.progress import PendingApproval
from tdr.flow.questions import Question
from tdr.flow.run import JobRun
from tdr.roles.planner_rules import rate
from tdr.task import Flow

LARGE_BUDGET_USD = 100


def approval_of(run: JobRun, question: Question) -> Decision | None:
    """The approval of exactly this question, if that is the last word on it."""
    answers = question.answers_in(run.job.decisions)
    if answers and answers[-1].action == "approve":
        return answers[-1]
    return None


def ask(run: JobRun, question: Question, reason: str) -> NoReturn:
    """Stop the job until a person has decided. `answers.take_decisions` takes the decision in."""
    request = question.request
    run.approvals.pending = PendingApproval(hash=request.hash, grants=question.grants)
    raise Stop(NeedsPerson(reason, request))


def require_approvals_to_start(run: JobRun) -> None:
    """Stop for the approvals that are needed before anything is paid."""
    task = run.task
    if task.flow is None and run.flow == Flow.ADVANCED:
        rating = rate(task.text)
        why = "\n".join(rating.reasons) if rating.flow == Flow.ADVANCED else "The planner model rated it so."
        reason = "The planner recommends the advanced flow, which needs your approval."
        _require(run, questions.advanced_flow(task.text, why), reason, field="flow")
    budget = run.settings.task_usd if task.budget_usd is None else task.budget_usd
    if budget > LARGE_BUDGET_USD:
        reason = f"A budget of ${budget:,.2f} is over ${LARGE_BUDGET_USD} and needs your approval."
        _require(run, questions.budget(task.text, budget), reason, field="budget_usd")


def _require(run: JobRun, question: Question, reason: str, field: str) -> None:
    """A refusal fails the job, since only an edit of the task's `field` can help. After a retry it is asked again."""
    if approval_of(run, question):
        return
    was_just_refused = question.answers_in(run.job.decisions[-1:])
    if was_just_refused:
        raise Stop(Failed(f'The {question.kind} was refused. Set "{field}" in the task\'s file.', "refused"))
    ask(run, question, reason)
