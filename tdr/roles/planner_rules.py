"""Planning by rules: instant, with no model, in English and Chinese. The words are in planner_words.toml."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files as resources
from typing import Any, Literal

from tdr.errors import InputError
from tdr.roles.plan import LINES, Files, Level, Plan, Size, Tokens
from tdr.task import Flow, Kind, Subtask
from tdr.text import one_line

RATED_CHARACTERS = 20_000
_URGENCIES: tuple[Literal["urgent", "high", "normal", "low"], ...] = ("urgent", "high", "normal", "low")
_ACTIONS = ("fix", "refactor", "feature", "chore")
# A guess at the Executor's minutes and tokens, and at how much each flow's other roles and layers add.
_EFFORT = {"small": (2, 40_000, 3_000), "medium": (6, 200_000, 12_000), "large": (20, 800_000, 40_000)}
_OVERHEAD = {Flow.SIMPLIFIED: (1, 1.0), Flow.FULL: (2, 1.7), Flow.ADVANCED: (3, 2.2)}

_BULLET = re.compile(r"(?m)^([ \t]*)(?:[-*+•][ \t]+(?:\[.\] )?|[(（]?\d{1,2}[.)、．）](?!\d)|[一二三四五六七八九十]、)")
_NUMBER = re.compile(r"(?<![^\s:：;；。，])[(（]?(\d)[.)、．）](?!\d)")
_THEN = re.compile(
    r"(?i)(?:[,;.]|\band)\s+(?:then|after that|afterwards|finally)\b,?|然[后後]|接[着著]|[，,；;。]\s*最[后後]"
)
_CLAUSE = re.compile(
    r"[\n;。!?]|[.:](?:\s|$)|,|\b(?:and|then|plus)\b|并且?(?![发行])(?<!合并)|以及|然后|同时", re.A | re.I
)
_AFTER_OBJECT = re.compile(r"(?i) (?:to|for|in|into|on|about|of|from|with|that|which|when|so|by|covering|explaining) ")
_SPELLED = "two|three|four|five|six|seven|eight|nine|ten"
_NUMERAL = rf"(\d[\d,]{{0,8}}k?|\b(?:{_SPELLED})|[两三四五六七八九十][百千]?|一[百千])"
_NUMERALS = {word: value for value, word in enumerate(_SPELLED.split("|"), 2)}
_NUMERALS |= dict(zip("一两三四五六七八九十百千", [*range(1, 11), 100, 1000], strict=True))


@cache
def _vocabulary() -> dict[str, Any]:
    data = tomllib.loads(resources(__package__).joinpath("planner_words.toml").read_text("utf-8"))
    return data | {"traditional": {ord(pair[0]): pair[1] for pair in data["traditional"].split()}}


@cache
def _pattern(name: str, table: str = "words", around: str = "{}") -> re.Pattern[str]:
    words = "|".join(_vocabulary()[table][name].split()).replace("_", "[ -]")
    edge = r"(?:(?<![a-z0-9])|(?![a-z0-9]))"  # anywhere but inside a Latin word
    return re.compile(around.format(f"{edge}(?:{words}){edge}"), re.ASCII | re.IGNORECASE)


def _fold(text: str) -> str:
    """Traditional as Simplified, character for character, so that a match's position holds in both."""
    return text.translate(_vocabulary()["traditional"])


def _find(name: str, text: str, table: str = "words", around: str = "{}") -> str:
    """The first of a list's words in the text, as the text spells it."""
    found = _pattern(name, table, around).search(_fold(text))
    return text[found.start() : found.end()].strip() if found else ""


def _cut(pattern: re.Pattern[str], text: str) -> list[str]:
    """The text between the pattern's matches."""
    edges = [0, *(edge for found in pattern.finditer(_fold(text)) for edge in found.span()), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def rate(text: str) -> Plan:
    """Rate a request by its first RATED_CHARACTERS characters. Raises InputError if it says nothing."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    if not one_line(text):
        raise InputError('The request is empty. Say what to do, as in: tdr plan "add a --json option"')
    whole = unicodedata.normalize("NFKC", text[:RATED_CHARACTERS]).replace("’", "'")
    wanted = "".join(_cut(_pattern("constraint", around=r"(?:^|(?<=[,.;。\n])|(?=without)) ?{}[^,.;。\n]*"), whole))
    subtasks = _subtasks(text) if len(text) <= RATED_CHARACTERS else ()
    clauses = _clauses(wanted)
    kind, word = _overall(clauses)
    changes = [clause for clause, (its_kind, _) in clauses.items() if its_kind not in (Kind.DOCS, Kind.TESTS)]
    weighty = "" if kind in (Kind.DOCS, Kind.TESTS) else "\n".join(c for c in changes if not _cosmetic(c))
    weighty = " ".join(_cut(_pattern("phrases", "harmless"), weighty))
    risks = {name: found for name in _vocabulary()["risks"] if (found := _find(name, weighty, "risks"))}
    size, files, measure = _extent(wanted, kind, len(subtasks), bool(weighty))
    flow, reasons = _recommend(kind, word, risks, size, files, weighty)
    urgency = next((name for name in _vocabulary()["urgency"] if _find(name, whole, "urgency")), "normal")
    priority = _URGENCIES.index(urgency)
    reasons += [f'"{measure}" sets its extent: {LINES[size]}, {files} files.'] * bool(measure)
    reasons += [f"It lists {len(subtasks)} pieces of work."] * bool(subtasks)
    if urgency != "normal":
        reasons.append(f'"{_find(urgency, whole, "urgency")}" makes it P{priority}.')
    coupling: Level = "medium" if files != "1-2" or _find("shared", weighty) else "low"
    if files == "6+" or risks.keys() & {"the core", "the public API", "concurrency"}:
        coupling = "high"
    lasting = risks.keys() & {"data loss", "money", "the public API", "a release"}
    minutes, tokens = estimates(size, len(subtasks))
    return Plan(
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


def _bare(clause: str) -> str:
    """A clause from its first word that matters."""
    return _cut(_pattern("courtesy", around=r"^(?:[\s\d*#.,:)(\[\]、•-]|{})*"), clause)[-1].strip(" \t.,。\"'`")


def _clauses(text: str) -> dict[str, tuple[Kind | None, str]]:
    """Each clause with its kind and the word that shows it. A later one has a kind only if it asks for something."""
    clauses = [clause for clause in map(_bare, _cut(_CLAUSE, text)) if clause]
    return {clause: _kind(clause[:400]) if not at or _asks(clause) else (None, "") for at, clause in enumerate(clauses)}


def _asks(clause: str, verbs: tuple[str, ...] = (*_ACTIONS, "writing")) -> bool:
    opening = r"^(?:[为给把将在替对].{{1,30}}?)?{}"
    return any(_find(name, clause, around=opening) for name in verbs)


def _kind(clause: str) -> tuple[Kind | None, str]:
    """By what is worked on, else by the first verb: "add tests for the parser" is tests, "add a test runner" is not."""
    head = _AFTER_OBJECT.split(clause)[0]
    verbs = {name: found for name in _ACTIONS if (found := _find(name, clause))}
    action = min(verbs, key=lambda name: clause.find(verbs[name]), default="")
    symptom = _find("symptom", clause)
    if word := _find("writing", clause, around="^{}(?! (?:upload|search|parser))") or _prose(clause, head):
        return Kind.DOCS, word
    if word := _find("tests", head, around=r"{}$|^(?:test |测试)") or _find("tests", clause, around="^cover .*{}"):
        return (Kind.CHORE if action == "fix" or _find("chore", head, around="^{}.* pass") else Kind.TESTS), word
    if word := _cosmetic(clause) or _find("upkeep", head) or _find("upkeep", clause, around="{}$"):
        return Kind.CHORE, word
    if symptom and not (action and _asks(clause)):
        return Kind.FIX, symptom
    if word := _find("extends", clause) if action == "chore" else _find("wish", clause, around="^{}"):
        return Kind.FEATURE, word
    if action:
        return Kind(action), verbs[action]
    return (None if _find("statement", clause, around="^{}") else Kind.CHORE), ""


def _cosmetic(clause: str) -> str:
    return "" if _find("flaw", clause) else _find("cosmetic", clause)


def _prose(clause: str, head: str) -> str:
    """The word that shows that a clause works on documentation, and not on a program that handles documents."""
    if _find("cites", clause):
        return ""
    parts = _pattern("prose_parts").pattern.replace("{", "{{").replace("}", "}}")
    processes = re.search("生成|解析|(?i:generat|pars)", head)
    if _find("prose", head, around=rf"{{}}(?:[ 的中里]*{parts})*$") and not processes:
        return _find("prose", head)
    placed = _find("prose", clause, around=r"(?:\b(?:in|to|of) (?:\S+ ){{0,3}}{0}$)|{0} ?(?:[中里]|的?翻译)|^{0}$")
    builds = _asks(clause, ("feature", "fix", "refactor")) and not _find("recording", clause)
    return "" if builds and _find("machinery", head, around="{}$") else _find("prose", placed)


def _overall(clauses: dict[str, tuple[Kind | None, str]]) -> tuple[Kind, str]:
    """The first kind that changes behaviour; docs and tests only where nothing else is asked for."""
    rank = {Kind.FEATURE: 0, Kind.FIX: 0, Kind.REFACTOR: 1, Kind.CHORE: 2, Kind.TESTS: 3, Kind.DOCS: 4}
    kinds = [(kind, word) for kind, word in clauses.values() if kind]
    return min(kinds, key=lambda pair: (rank[pair[0]], not pair[1]), default=(Kind.CHORE, ""))


def _count(unit: str, text: str) -> tuple[int, str]:
    """The largest stated number of lines or files to change, with its words."""
    counts = [(0, "")]
    for found in re.finditer(rf"{_NUMERAL}\+?[ 多个-]*(?:{unit})", _fold(text), re.ASCII | re.IGNORECASE):
        before = text[max(0, found.start() - 30) : found.start()]
        if not _find("counted_data", before, around=r"{}\D{{0,5}}$"):
            numeral = found[1].lower().replace(",", "").replace("k", "000")
            value = int(numeral) if numeral.isdigit() else _NUMERALS.get(numeral, 0)
            value = value or _NUMERALS.get(numeral[0], 0) * _NUMERALS.get(numeral[-1], 0)  # 八百
            value += bool(_find("exceeding", before, around="{} ?$"))
            counts.append((value, text[found.start() : found.end()]))
    return max(counts)


def _extent(text: str, kind: Kind, pieces: int, weighty: bool) -> tuple[Size, Files, str]:
    """Size, files and the words that set them. Stated numbers win over words, and words over the kind's usual size."""
    lines, lines_word = _count(r"lines?\b|loc\b|行", text)
    count, files_word = _count(r"(?:[a-z]+ )?(?:files|modules)\b|文件|档案|模[块组]", text)
    huge = _find("huge", text) if weighty else ""
    wide, several = huge or _find("wide", text), _find("several", text)
    named = len(set(re.findall(r"(?a)\b[\w/-]{1,80}\.(?:py|[jt]sx?|go|rs|java|md|json|toml|ya?ml)\b", text)))
    usual = kind in (Kind.FEATURE, Kind.REFACTOR) and not _find("tiny", text)
    count = count or (6 if wide else max(named or (3 if usual else 1), 3 if several or pieces > 2 else 1))
    lines = lines or (1000 if huge or (weighty and count > 20) else 200 if usual or (weighty and count > 5) else 1)
    size: Size = "small" if lines < 100 else "medium" if lines <= 500 else "large"
    return size, "1-2" if count < 3 else "3-5" if count < 6 else "6+", lines_word or files_word or wide or several


def _recommend(
    kind: Kind, word: str, risks: dict[str, str], size: Size, files: Files, weighty: str
) -> tuple[Flow, list[str]]:
    """`weighty` is the part of the request that can change behaviour."""
    seen = f'"{word}" makes its kind {kind}' if word else "No word says what kind of work it is"
    if risks:
        return Flow.ADVANCED, [
            f'"{found}" touches {name}, which needs the top checks.' for name, found in risks.items()
        ]
    if not weighty:
        return Flow.SIMPLIFIED, [f"{seen}, with little risk to behaviour, so the Executor and the tests are enough."]
    if size == "large":
        return Flow.ADVANCED, [f"{seen}, and a change of {LINES[size]} needs the top checks."]
    if kind in (Kind.FEATURE, Kind.REFACTOR) or not word or _find("sizeable", word):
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
    items = [text[mark.end() : end] for mark, end in zip(marks, ends, strict=True)] if marks[1:] else _cut(_THEN, text)
    items = [item for item in (item.strip(" \t\n,;，；。") for item in items) if one_line(item)]
    asking = sum(_asks(_bare(unicodedata.normalize("NFKC", item))) for item in items)
    if len(items) < 2 or asking < (len(items) / 2 if marks[1:] else len(items)):
        return ()
    return tuple(Subtask(title := one_line(item.partition("\n")[0], 72), item * (item != title)) for item in items)
