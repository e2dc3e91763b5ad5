"""Planning by rules: instant, with no model, in English and Chinese. The words are in planner_words.toml."""

import re
import unicodedata
from dataclasses import replace
from typing import Literal

from tdr.errors import InputError
from tdr.roles.plan import LINES, Files, Level, Recommendation, Size, Tokens
from tdr.roles.planner_kinds import Reading, asks, bare, is_cosmetic, overall, read_clauses
from tdr.roles.planner_words import cut, find, fold, pattern, vocabulary
from tdr.task import Flow, Kind, Subtask
from tdr.text import one_line

RATED_CHARACTERS = 20_000
_OVERLAP = 500  # of a long request's parts, so that no sentence is read only in halves
_URGENCIES: tuple[Literal["urgent", "high", "normal", "low"], ...] = ("urgent", "high", "normal", "low")
# A guess at the Executor's minutes and tokens, and at how much each flow's other roles and layers add.
_EFFORT = {"small": (2, 40_000, 3_000), "medium": (6, 200_000, 12_000), "large": (20, 800_000, 40_000)}
_OVERHEAD = {Flow.SIMPLIFIED: (1, 1.0), Flow.FULL: (2, 1.7), Flow.ADVANCED: (3, 2.2)}

_BULLET = re.compile(r"(?m)^([ \t]*)(?:[-*+•][ \t]+(?:\[.\] )?|[(（]?\d{1,2}[.)、．）](?!\d)|[一二三四五六七八九十]、)")
_NUMBER = re.compile(r"(?<![^\s:：;；。，])[(（]?(\d)[.)、．）](?!\d)")
_THEN = re.compile(
    r"(?i)(?:[,;.]|\band)\s+(?:then|after that|afterwards|finally)\b,?|然[后後]|接[着著]|[，,；;。]\s*最[后後]"
)
_SPELLED = "two|three|four|five|six|seven|eight|nine|ten"
_NUMERAL = rf"(\d[\d,]{{0,8}}k?|\b(?:{_SPELLED})|[两三四五六七八九十][百千]?|一[百千])"
_NUMERALS = {word: value for value, word in enumerate(_SPELLED.split("|"), 2)}
_NUMERALS |= dict(zip("一两三四五六七八九十百千", [*range(1, 11), 100, 1000], strict=True))


def rate(text: str) -> Recommendation:
    """Rate a request by its first RATED_CHARACTERS characters, or a risk after them. Raises InputError if empty."""
    plan = _rate_start(text)
    if plan.flow == Flow.ADVANCED:
        return plan
    step = RATED_CHARACTERS - _OVERLAP
    for start in range(step, len(text) - _OVERLAP, step):
        part = text[start : start + RATED_CHARACTERS].removeprefix("\ufeff")
        if not one_line(part):
            continue
        later = _rate_start(part)
        if later.risk == "high":
            reasons = (f"It is rated by its text from character {start:,} on.", *later.reasons)
            return replace(plan, flow=later.flow, risk=later.risk, reversibility=later.reversibility, reasons=reasons)
    return plan


def _rate_start(text: str) -> Recommendation:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    if not one_line(text):
        raise InputError('The request is empty. Say what to do, as in: tdr plan "add a --json option"')
    whole = unicodedata.normalize("NFKC", text[:RATED_CHARACTERS]).replace("’", "'")
    wanted = "".join(cut(pattern("constraint", around=r"(?:^|(?<=[,.;。\n])|(?=without)) ?{}[^,.;。\n]*"), whole))
    subtasks = _subtasks(text) if len(text) <= RATED_CHARACTERS else ()
    readings = read_clauses(wanted) or read_clauses(whole)  # a constraint that stands alone is the request
    kind, word = overall(wanted, readings)
    weighty = _weighty(kind, readings)
    risks = {name: found for name in vocabulary()["risks"] if (found := find(name, weighty, "risks"))}
    size, files, measure = _extent(wanted, kind, len(subtasks), bool(weighty))
    flow, reasons = _recommend(kind, word, risks, size, files, weighty)
    urgency = next((name for name in vocabulary()["urgency"] if find(name, whole, "urgency")), "normal")
    priority = _URGENCIES.index(urgency)
    reasons += [f'"{measure}" sets its extent: {LINES[size]}, {files} files.'] * bool(measure)
    reasons += [f"It lists {len(subtasks)} pieces of work."] * bool(subtasks)
    if urgency != "normal":
        reasons.append(f'"{find(urgency, whole, "urgency")}" makes it P{priority}.')
    coupling: Level = "medium" if files != "1-2" or find("shared", weighty) else "low"
    if files == "6+" or risks.keys() & {"the core", "the public API", "concurrency"}:
        coupling = "high"
    lasting = risks.keys() & {"data loss", "money", "the public API", "a release"}
    minutes, tokens = estimates(size, len(subtasks))
    return Recommendation(
        flow=flow,
        kind=kind,
        title=one_line(text.partition("\n")[0].lstrip("# ").rstrip(":：") or text, 72),
        size=size,
        files=files,
        coupling=coupling if weighty else "low",
        risk="high" if risks else "low" if flow is Flow.SIMPLIFIED else "medium",
        reversibility="hard" if lasting else "moderate" if flow is Flow.ADVANCED else "easy",
        urgency=_URGENCIES[priority],
        priority=priority,
        minutes=minutes,
        tokens=tokens,
        subtasks=subtasks,
        reasons=tuple(reasons),
    )


def estimates(size: Size, pieces: int) -> tuple[dict[Flow, int], dict[Flow, Tokens]]:
    """Minutes and tokens on each flow."""
    minutes, read, written = _EFFORT[size]
    return (
        {flow: minutes * slower + pieces for flow, (slower, _) in _OVERHEAD.items()},
        {flow: Tokens(round(read * more), round(written * more)) for flow, (_, more) in _OVERHEAD.items()},
    )


def _weighty(kind: Kind, readings: dict[str, Reading]) -> str:
    """The part of the request that can change behaviour."""
    if kind in (Kind.DOCS, Kind.TESTS):
        return ""
    clauses = [
        clause
        for clause, reading in readings.items()
        if reading.kind not in (Kind.DOCS, Kind.TESTS) and not is_cosmetic(clause, reading)
    ]
    return " ".join(cut(pattern("phrases", "harmless"), "\n".join(clauses)))


def _count(unit: str, text: str) -> tuple[int, str]:
    """The largest stated number of lines or files to change, with its words."""
    counts = [(0, "")]
    for found in re.finditer(rf"{_NUMERAL}\+?[ 多个-]*(?:{unit})", fold(text), re.ASCII | re.IGNORECASE):
        before = text[max(0, found.start() - 30) : found.start()]
        if not find("counted_data", before, around=r"{}\D{{0,5}}$"):
            numeral = found[1].lower().replace(",", "").replace("k", "000")
            value = int(numeral) if numeral.isdigit() else _NUMERALS.get(numeral, 0)
            value = value or _NUMERALS.get(numeral[0], 0) * _NUMERALS.get(numeral[-1], 0)  # 八百
            value += bool(find("exceeding", before, around="{} ?$"))
            counts.append((value, text[found.start() : found.end()]))
    return max(counts)


def _extent(text: str, kind: Kind, pieces: int, weighty: bool) -> tuple[Size, Files, str]:
    """Size, files and the words that set them. Stated numbers win over words, and words over the kind's usual size."""
    lines, lines_word = _count(r"lines?\b|loc\b|行", text)
    count, files_word = _count(r"(?:[a-z]+ )?(?:files|modules)\b|文件|档案|模[块组]", text)
    huge = find("huge", text) if weighty else ""
    wide, several = huge or find("wide", text), find("several", text)
    named = len(set(re.findall(r"(?a)\b[\w/-]{1,80}\.(?:py|[jt]sx?|go|rs|java|md|json|toml|ya?ml)\b", text)))
    usual = kind in (Kind.FEATURE, Kind.REFACTOR) and not find("tiny", text)
    count = count or (6 if wide else max(named or (3 if usual else 1), 3 if several or pieces > 2 else 1))
    lines = lines or (1000 if huge or (weighty and count > 20) else 200 if usual or (weighty and count > 5) else 1)
    size: Size = "small" if lines < 100 else "medium" if lines <= 500 else "large"
    return size, "1-2" if count < 3 else "3-5" if count < 6 else "6+", lines_word or files_word or wide or several


def _recommend(
    kind: Kind, word: str, risks: dict[str, str], size: Size, files: Files, weighty: str
) -> tuple[Flow, list[str]]:
    seen = f'"{word}" makes its kind {kind}' if word else "With no sign of a lighter kind, it is a feature"
    if risks:
        return Flow.ADVANCED, [
            f'"{found}" touches {name}, which needs the top checks.' for name, found in risks.items()
        ]
    if not weighty and kind != Kind.FEATURE:
        return Flow.SIMPLIFIED, [f"{seen}, with little risk to behaviour, so the Executor and the tests are enough."]
    if size == "large":
        return Flow.ADVANCED, [f"{seen}, and a change of {LINES[size]} needs the top checks."]
    if kind in (Kind.FEATURE, Kind.REFACTOR):
        return Flow.FULL, [f"{seen}, so it gets a SPEC first and an audit after."]
    if size != "small" or files != "1-2":
        return Flow.FULL, [f"{seen}, but it is not small, so it gets a SPEC first and an audit after."]
    return Flow.SIMPLIFIED, [f"{seen}, small and with no risky word, so the Executor and the tests are enough."]


def _subtasks(text: str) -> tuple[Subtask, ...]:
    """The items of a list, or the steps around "then", if they ask for work. Listed requirements are one piece."""
    listed = re.sub(r"(?s)```.*?```", lambda found: "x" * len(found[0]), text)
    marks = list(_BULLET.finditer(listed))
    marks = [mark for mark in marks if len(mark[1]) <= len(marks[0][1])]
    if len(marks) < 2:
        marks = list(_NUMBER.finditer(listed))
        marks = marks if [int(mark[1]) for mark in marks] == list(range(1, len(marks) + 1)) else []
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    items = [text[mark.end() : end] for mark, end in zip(marks, ends, strict=True)] if marks[1:] else cut(_THEN, text)
    items = [item for item in (item.strip(" \t\n,;，；。") for item in items) if one_line(item)]
    asking = sum(asks(bare(unicodedata.normalize("NFKC", item))) for item in items)
    if len(items) < 2 or asking < (len(items) / 2 if marks[1:] else len(items)):
        return ()
    return tuple(Subtask(title := one_line(item.partition("\n")[0], 72), item * (item != title)) for item in items)
