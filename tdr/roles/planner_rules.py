"""Planning by rules: instant, with no model, in English and Chinese. The words are in planner_words.toml."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import cast

from msgspec.structs import replace

from tdr.encoding import without_byte_order_mark
from tdr.errors import InputError
from tdr.roles.plan import LINES, PRIORITIES, Level, Recommendation, Reversibility, Urgency
from tdr.roles.planner_extent import Extent, estimate_extent
from tdr.roles.planner_kinds import KEEP_THE_CODE, Clause, overall, read_clauses
from tdr.roles.planner_subtasks import subtasks_in
from tdr.roles.planner_words import cut, find_word, pattern, vocabulary
from tdr.task import Flow, Kind
from tdr.text import one_line

RATED_CHARACTERS = 20_000
_OVERLAP = 500  # of a long request's parts, so that no sentence is read only in halves
_WHOLE_CONSTRAINT = r"(?:^|(?<=[,.;。\n])|(?=without)) ?{}[^,.;。\n]*"
_FAR_REACHING_RISKS = {"the core", "the public API", "concurrency"}
_LASTING_RISKS = {"data loss", "money", "the public API", "a release"}


@lru_cache(maxsize=16)
def rate(text: str) -> Recommendation:
    """Rate a request by its first RATED_CHARACTERS characters, or a risk after them. Raises InputError if empty."""
    if not _tidied(text):
        raise InputError('The request is empty. Say what to do, as in: tdr plan "add a --json option"')
    plan = _rate_start(_tidied(text))
    if plan.flow == Flow.ADVANCED:
        return plan
    step = RATED_CHARACTERS - _OVERLAP
    for start in range(step, len(text) - _OVERLAP, step):
        later = _rate_start(_tidied(text[start : start + RATED_CHARACTERS]))
        if later.risk == "high":
            reasons = (f"It is rated by its text from character {start:,} on.", *later.reasons)
            return replace(plan, flow=later.flow, risk=later.risk, reversibility=later.reversibility, reasons=reasons)
    return plan


def _tidied(text: str) -> str:
    """Empty if nothing of it can be seen."""
    text = without_byte_order_mark(text).replace("\r\n", "\n").strip()
    return text if one_line(text) else ""


def _rate_start(text: str) -> Recommendation:
    whole = unicodedata.normalize("NFKC", text[:RATED_CHARACTERS]).replace("’", "'")
    wanted = "".join(cut(pattern("constraint", _WHOLE_CONSTRAINT), whole))
    clauses = read_clauses(wanted) or read_clauses(whole)  # a constraint that stands alone is the request
    deciding = overall(wanted, clauses)
    kind = deciding.kind or Kind.FEATURE
    behaviour = _about_behaviour(kind, clauses)
    risks = _risks(behaviour)
    subtasks = subtasks_in(text) if len(text) <= RATED_CHARACTERS else ()
    size = estimate_extent(wanted, kind, len(subtasks), bool(behaviour))
    urgency, urgent_word = _urgency(whole)

    if risks:
        flow, reasons = _flow_for_risks(risks)
    else:
        flow, reasons = _flow_for_kind(deciding, size, bool(behaviour))
    if size.words:
        reasons.append(f'"{size.words}" sets its extent: {LINES[size.size]}, {size.files} files.')
    if subtasks:
        reasons.append(f"It lists {len(subtasks)} pieces of work.")
    if urgent_word:
        reasons.append(f'"{urgent_word}" makes it {PRIORITIES[urgency]}.')
    return Recommendation(
        flow=flow,
        kind=kind,
        title=one_line(text.partition("\n")[0].lstrip("# ").rstrip(":：") or text, 72),
        size=size.size,
        files=size.files,
        coupling=_coupling(behaviour, size, risks),
        risk=_risk(flow, risks),
        reversibility=_reversibility(flow, risks),
        urgency=urgency,
        subtasks=subtasks,
        reasons=tuple(reasons),
    )


def _about_behaviour(kind: Kind, clauses: Sequence[Clause]) -> str:
    """The part of the request that can change what the program does."""
    if kind in KEEP_THE_CODE:
        return ""
    text = "\n".join(clause.text for clause in clauses if clause.can_change_behaviour)
    return " ".join(cut(pattern("lookalikes"), text))


def _risks(behaviour: str) -> dict[str, str]:
    """Each risky subject that it touches, with the word that shows it."""
    words = {subject: find_word(subject, behaviour) for subject in vocabulary().risks}
    return {subject: word for subject, word in words.items() if word}


def _urgency(text: str) -> tuple[Urgency, str]:
    for urgency in vocabulary().urgency:
        word = find_word(urgency, text)
        if word:
            return cast(Urgency, urgency), word
    return "normal", ""


def _flow_for_risks(risks: Mapping[str, str]) -> tuple[Flow, list[str]]:
    reasons = [f'"{word}" touches {subject}, which needs the top checks.' for subject, word in risks.items()]
    return Flow.ADVANCED, reasons


def _flow_for_kind(deciding: Clause, size: Extent, changes_behaviour: bool) -> tuple[Flow, list[str]]:
    kind, word = deciding.kind, deciding.word
    seen = f'"{word}" makes its kind {kind}' if word else "With no sign of a lighter kind, it is a feature"
    if not changes_behaviour and kind != Kind.FEATURE:
        return Flow.SIMPLIFIED, [f"{seen}, with little risk to behaviour, so the Executor and the tests are enough."]
    if size.size == "large":
        return Flow.ADVANCED, [f"{seen}, and a change of {LINES[size.size]} needs the top checks."]
    if kind in (Kind.FEATURE, Kind.REFACTOR):
        return Flow.FULL, [f"{seen}, so it gets a SPEC first and an audit after."]
    if size.size != "small" or size.files != "1-2":
        return Flow.FULL, [f"{seen}, but it is not small, so it gets a SPEC first and an audit after."]
    return Flow.SIMPLIFIED, [f"{seen}, small and with no risky word, so the Executor and the tests are enough."]


def _coupling(behaviour: str, size: Extent, risks: Mapping[str, str]) -> Level:
    if not behaviour:
        return "low"
    if size.files == "6+" or risks.keys() & _FAR_REACHING_RISKS:
        return "high"
    if size.files == "3-5" or find_word("shared", behaviour):
        return "medium"
    return "low"


def _risk(flow: Flow, risks: Mapping[str, str]) -> Level:
    if risks:
        return "high"
    return "low" if flow is Flow.SIMPLIFIED else "medium"


def _reversibility(flow: Flow, risks: Mapping[str, str]) -> Reversibility:
    if risks.keys() & _LASTING_RISKS:
        return "hard"
    return "moderate" if flow is Flow.ADVANCED else "easy"
