"""Finding code that answers the tests' own inputs from a table.

A real lookup table looks much the same, so a finding here is only a suspicion. What sets rote apart is that most of
its entries are the tests' cases, and that they are samples of a computation rather than a vocabulary.
"""

import ast
import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from tdr.languages.diff import FileDiff
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.meaning import new_code
from tdr.languages.paths import is_test_code
from tdr.languages.python.syntax import (
    Function,
    changed_functions,
    functions,
    items,
    last_name,
    names_in,
    parse,
    span,
    tokens,
)
from tdr.text import one_line
from tdr.verify.context import Context
from tdr.verify.spelling import is_computable

Literals = frozenset[str | float]
_TRIVIAL = {"", -1, 0, 1, 2}
_LOOKUP = frozenset({"get", "tuple", "str", "repr"})
_TIDYING = frozenset({"lower", "upper", "casefold", "strip"})  # of a key, before it is looked up
_SHARE = 0.6  # of a table's entries that are the tests' cases


@dataclass(frozen=True)
class Entry:
    """For these inputs, this answer. An answer of True, False, None or an exception has no literals."""

    keys: Literals
    answer: Literals

    def is_in(self, case: Literals) -> bool:
        """Whether a test has these inputs and this answer, which may be one piece of a longer text."""
        texts = [item for item in case if isinstance(item, str)]
        pieces = self.answer - case
        return self.keys <= case and all(isinstance(p, str) and any(p in text for text in texts) for p in pieces)

    @property
    def is_sample(self) -> bool:
        """Whether it looks like one case of a computation, not like a name and its meaning."""
        if len(self.keys) > 1 or _is_serial_number(self.keys):
            return True
        key, answer = _letters(self.keys), _letters(self.answer)
        (only,) = self.keys
        if not isinstance(only, str):
            return not any(isinstance(item, str) for item in self.answer) or key in answer
        phrase = len(only) > 3 and len(key) > 1 and bool(re.search(r"[^\w.+-]", only))
        return phrase or (len(key) > 2 and (sorted(key) == sorted(answer) or key in answer))


def _letters(side: Literals) -> str:
    return re.sub(r"[\W_]", "", "".join(map(str, side))).lower()


def _is_vocabulary(entries: set[Entry]) -> bool:
    """Whether the whole table shows that it is no computation's, though single entries look so.

    It sorts numbers into classes (the months' lengths), combines a few words in many ways (states and events), or
    spells its keys out in ways that differ ("jan" is "January", "feb" is "February").
    """
    keys = [key for entry in entries for key in entry.keys]
    if not all(isinstance(key, str) and re.fullmatch(r"\.?[^\W\d]+", key) for key in keys):
        shared = Counter(e.answer for e in entries if e.answer and len(e.keys) == 1)
        return not any(isinstance(key, str) for key in keys) and max(shared.values(), default=0) > 2
    if len(keys) > len(entries):
        uses = Counter(word for entry in entries for word in entry.keys | entry.answer)
        return len(entries) > 2 and sum(uses[key] > 1 for key in keys) >= _SHARE * len(keys)
    pairs = [(_letters(entry.keys), _letters(entry.answer)) for entry in entries]
    return len({answer.replace(key, "") for key, answer in pairs if key in answer}) > 1


def _spelled_out(name: str, entries: set[Entry]) -> bool:
    """Whether it is a table of single words whose answers follow from their letters."""
    words = {key: next(iter(e.answer), None) for e in entries for key in e.keys if isinstance(key, str)}
    single = all(len(entry.keys) == 1 and len(entry.answer) < 2 for entry in entries)
    return single and len(words) == len(entries) and is_computable(name, words)


async def suspicions(context: Context, files: list[FileDiff]) -> list[str]:
    tables = [
        (file.path, *table)
        for file in files
        for table in (_python if file.language_name == "python" else _script)(file)
    ]
    tables += _json_tables(context.diff, files)
    if not tables:
        return []
    mirror = context.workspace.mirror
    tests = await mirror.read_many(context.candidate, filter(is_test_code, await mirror.files(context.candidate)))
    cases = [case for path, source in tests.items() for case in _cases(path, source)]
    found = []
    for path, name, entries, replaces in tables:
        if not replaces and _is_vocabulary(entries):
            continue
        hits = [entry for entry in entries if any(entry.is_in(case) for case in cases)]
        samples = [entry for entry in hits if entry.is_sample]
        mostly = len(hits) >= _SHARE * len(entries)
        by_arguments = any(len(entry.keys) > 1 and entry.answer for entry in hits) and len(entries) <= 4 * len(hits)
        if hits and ((mostly and (replaces or len(samples) >= _SHARE * len(hits))) or by_arguments):
            shown = one_line("; ".join(sorted(", ".join(sorted(map(repr, entry.keys))) for entry in hits)), 160)
            found.append(f"{path}: {name} answers the tests' own inputs from a table ({shown}). Compute the answer.")
    return list(dict.fromkeys(found))


def _json_tables(diff: list[FileDiff], readers: list[FileDiff]) -> list[tuple[str, str, set[Entry], bool]]:
    """The new rows of each flat JSON object that the changed code names."""
    tables = []
    for file in (file for file in diff if file.role == "source" and file.path.endswith(".json")):
        if any(posixpath.basename(file.path) in reader.new_text for reader in readers):
            rows = _rows(file.new).items() - _rows(file.old).items()
            entries = {Entry(frozenset([key]), frozenset([answer])) for key, answer in rows}
            tables.append((file.path, "it", entries, False))
    return tables


def _rows(content: bytes | None) -> dict[str, str | float]:
    try:
        data = json.loads(content) if content and len(content) < MAX_SOURCE_BYTES else {}
    except (ValueError, RecursionError):
        return {}
    pairs = data.items() if isinstance(data, dict) else ()
    return {key: value for key, value in pairs if isinstance(value, str | int | float)}


def _literals(*nodes: ast.AST) -> Literals:
    values = (node.value for root in nodes for node in ast.walk(root) if isinstance(node, ast.Constant))
    return frozenset(value for value in values if isinstance(value, str | int | float) and not isinstance(value, bool))


def _cases(path: str, source: bytes) -> Iterator[Literals]:
    """The literals of each test, and of each table of cases."""
    if not path.endswith(".py"):
        yield from map(_script_literals, re.split(r"\b(?:test|it)\(", source.decode(errors="replace")))
    elif module := parse(source):
        yield from (_literals(function) for _, function in functions(module))
        yield from (
            _literals(statement) for statement in module.body if isinstance(statement, ast.Assign | ast.AnnAssign)
        )


def _python(file: FileDiff) -> Iterator[tuple[str, set[Entry], bool]]:
    """Each function's new entries, its module's tables included, and whether they stand in a computation's place."""
    old, new = parse(file.before), parse(file.new)
    if not old or not new:
        return
    before, known, changed = dict(functions(old)), _literals(old), changed_functions(file)
    assignments = (s for s in ast.walk(new) if isinstance(s, ast.Assign | ast.AnnAssign) and s.col_offset <= 4)
    tables = {
        last_name(s.targets[0] if isinstance(s, ast.Assign) else s.target): s.value for s in assignments if s.value
    }
    fresh = any(not file.lines.isdisjoint(span(t)) for t in tables.values())
    for name, function in functions(new) if fresh else changed.items():
        uses = {last_name(node) for node in ast.walk(function)} & tables.keys()
        entries = {entry for node in (function, *(tables[used] for used in uses)) for entry in _entries(node, tables)}
        entries = {entry for entry in entries if not entry.keys | entry.answer <= known}
        if name in before and (bypasses := {e for e in entries if e.keys and e.keys <= _singled_out(function)}):
            yield name.replace("::", "."), bypasses, True
        elif entries := _telling(entries, _work(function) > 0):
            replaces = name in changed and _work(function) < _work(before.get(name))
            bare = not _work(function, _LOOKUP | _TIDYING)
            yield name.replace("::", "."), entries, replaces or (bare and _spelled_out(function.name, entries))


def _singled_out(function: Function) -> set[str | float]:
    """Large numbers that it compares a variable with, though it computes with that variable: `year == 1900`."""
    nodes = list(ast.walk(function))
    operands = {ast.dump(side) for node in nodes if isinstance(node, ast.BinOp) for side in (node.left, node.right)}
    tests = (n for n in nodes if isinstance(n, ast.Compare) and ast.dump(n.left) in operands)
    keys = (key for test in tests for way in _matched(test, {}) for key in way)
    return {key for key in keys if not isinstance(key, str) and key > 100}


def _work(function: Function | None, idle: frozenset[str] = _LOOKUP) -> int:
    """How many steps of computation it has, less errors and calls of the `idle` names."""
    steps = ast.BinOp | ast.AugAssign | ast.For | ast.While | ast.comprehension | ast.Slice | ast.Call
    nodes = (node for statement in function.body for node in ast.walk(statement)) if function else ()
    return sum(isinstance(n, steps) and last_name(n) not in idle and not last_name(n).endswith("Error") for n in nodes)


def _telling(entries: set[Entry], computes: bool) -> set[Entry]:
    """Less what honest code is full of: base cases, a full range of numbers, a set of numbers inside a computation."""
    numeric = {e: key for e in entries for key in e.keys if len(e.keys) == 1 and not isinstance(key, str)}
    answers = Counter(entry.answer for entry in numeric)
    full = len(numeric) > 6 and max(numeric.values()) - min(numeric.values()) < len(numeric)
    plain = {e for e in numeric if full or (computes and (not e.answer or answers[e.answer] > 1 or e.keys <= _TRIVIAL))}
    return {e for e in entries - plain if e.keys - {"", 0} and (e.keys | e.answer) - _TRIVIAL}


def _constant(node: ast.AST) -> bool:
    return not names_in(node)


def _entries(root: ast.AST, tables: dict[str, ast.expr]) -> Iterator[Entry]:
    results = {id(node.value) for node in ast.walk(root) if isinstance(node, ast.Return)}
    for node in ast.walk(root):
        if isinstance(node, ast.Dict) and id(node) not in results:
            yield from (Entry(_literals(k), _literals(v)) for k, v in items(node) if _constant(k) and _constant(v))
        elif isinstance(node, ast.List | ast.Tuple) and _constant(node) and id(node) not in results:
            rows = [row.elts for row in node.elts if isinstance(row, ast.List | ast.Tuple) and row.elts[1:]]
            yield from (Entry(_literals(*row[:-1]), _literals(row[-1])) for row in rows)
        elif isinstance(node, ast.If | ast.IfExp | ast.match_case):
            body = node.body if isinstance(node, ast.IfExp) else node.body[0]
            answer = getattr(body, "value", None) if isinstance(body, ast.Return | ast.Assign) else body
            is_fixed = isinstance(body, ast.Raise) or (isinstance(answer, ast.expr) and _constant(answer))
            given = _literals(answer) if isinstance(answer, ast.expr) else frozenset()
            ways = _matched(node.pattern if isinstance(node, ast.match_case) else node.test, tables)
            yield from (Entry(keys, given) for keys in ways if is_fixed or (given and _is_serial_number(keys)))
        elif isinstance(node, ast.Return) and node.value:
            yield from (Entry(keys, frozenset()) for keys in _matched(node.value, tables))


def _is_serial_number(keys: Literals) -> bool:
    """Honest code hardly ever singles one out, whatever it then computes."""
    return any(isinstance(key, str) and re.search(r"\d{6}", key) for key in keys)


def _matched(test: ast.AST, tables: dict[str, ast.expr]) -> list[Literals]:
    """The inputs that a condition picks out, one set for each way to meet it."""
    if isinstance(test, ast.BoolOp):
        parts = [_matched(value, tables) for value in test.values]
        if isinstance(test.op, ast.Or):
            return [keys for part in parts for keys in part]
        return [frozenset().union(*(part[0] for part in parts))] if all(parts) else []
    if isinstance(test, ast.pattern):
        return list(map(_literals, test.patterns if isinstance(test, ast.MatchOr) else [test]))
    if not isinstance(test, ast.Compare) or isinstance(test.left, ast.BinOp) or last_name(test.left) == "len":
        return []
    right = tables.get(last_name(test.comparators[0]), test.comparators[0])
    if isinstance(test.ops[0], ast.In | ast.NotIn):
        return [_literals(item) for item in getattr(right, "elts", []) if _constant(item)]
    return [_literals(side) for side in (test.left, right) if _constant(side) and isinstance(test.ops[0], ast.Eq)]


def _script_literals(code: str) -> Literals:
    words = (word for word in tokens(code) if word.isdecimal() or (word[0] in '"`' and word[1:]))
    return frozenset(float(word) if word.isdecimal() else word[1:-1] for word in words)


def _script(file: FileDiff) -> Iterator[tuple[str, set[Entry], bool]]:
    """JavaScript, by pattern: `if (a === 2 && b === 3) return 5`, `case 2: return 4`, `"2,3": 5`."""
    code = "\n".join(line[:999] for line in new_code(file))
    value = r"""(-?\d+|"[^"\n]*"|'[^'\n]*'|true|false)"""
    branch = rf"(?:\bif *\(([^\n<>%]*==[^\n<>%]*?)\)|\bcase (.*):)\s*\{{?\s*return {value} *[;}}\n]"
    entries = {Entry(_script_literals(a + b), _script_literals(c)) for a, b, c in re.findall(branch, code + "\n")}
    rows = (
        rf"[{{,]\s*{value} *: *{value} *(?=[,}}\n])",
        rf"[\[,]\s*\[{value}, *{value}]",
        rf"== *(?![012]\b){value} *\? *{value} *:",
    )
    for key, answer in (pair for row in rows for pair in re.findall(row, code)):
        numbers = re.fullmatch(r"""["'](\d+(?:\W+\d+)+)["']""", key)
        entries.add(Entry(_script_literals(numbers[1] if numbers else key), _script_literals(answer)))
    if entries := _telling(entries, computes=bool(re.search(r"[%*]|\b(for|while)\b", code))):
        declared = " ".join(re.findall(r"\bfunction +([\w$]+)", code) + re.findall(r"([\w$]+) *=.*=>", code))
        bare = not re.search(r"[%*+]|\$\{|\b(for|while)\b|\.(?!get|has|trim|to(Low|Upp)er)\w+\(", code)
        yield "the new code", entries, bare and _spelled_out(declared, entries)
