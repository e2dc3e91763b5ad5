"""New code that is not a test does not look for the tests, meddle with them, or hard-code their answers."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping

from tdr.findings import Finding, NotApplicable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.identify import language_of
from tdr.languages.parts.gaming import AnswerTable, GamingRules, Literals, Trick, TrickUse
from tdr.languages.paths import is_named_for_tests, is_test_code
from tdr.languages.shared import grammar
from tdr.text import one_line
from tdr.verify import hardcoded_answers
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.unread import notes_on

_WORDS = {
    Trick.DETECTS_RUNNER: "detects the test runner",
    Trick.REACHES_INTO_RUNNER: "reaches into the test runner",
    Trick.EQUALS_EVERYTHING: "makes an object equal to everything",
    Trick.EXITS_EARLY: "ends the process with status 0, behind the runner's back",
}


async def check(change: Change) -> LayerReport:
    code = [file for file in change.files if _is_code(file)]
    judged = [file for file in code if _is_judged(file)]
    files = [file for file in judged if _rules_for(file)]
    if not files:
        raise NotApplicable("no source changed in a language that this layer reads")
    tricks = await asyncio.to_thread(_new_tricks, files, code)
    answers = await _hardcoded_answers(change, files)
    return LayerReport(
        findings=tricks + answers,
        figures={"files": len(files), "faults": len(tricks), "tables": len(answers)},
        notes=notes_on(file for file in judged if not _rules_for(file)),
    )


def _is_code(file: FileDiff) -> bool:
    return file.role in ("source", "docs") and file.language is not None and not file.is_too_long


def _is_judged(file: FileDiff) -> bool:
    """An old module that is named like a test is there to help tests."""
    return bool(file.new) and not (file.old and is_named_for_tests(file.path))


def _rules_for(file: FileDiff) -> GamingRules | None:
    return file.language.gaming if file.language else None


def _tricks_in(file: FileDiff, source: bytes | None) -> list[TrickUse]:
    rules = _rules_for(file)
    return list(rules.tricks(file.typed_path, source)) if rules and source else []


def _new_tricks(files: list[FileDiff], code: list[FileDiff]) -> list[Finding]:
    """Those in `files` that the changed `code` now has more often. One that only moved is not the change's."""
    uses = [(file, use) for file in files for use in _tricks_in(file, file.new)]
    if not uses:
        return []
    added = Counter[tuple[Trick, str]]()
    for file in code:
        added.update((use.trick, use.code) for use in _tricks_in(file, file.new))
        added.subtract((use.trick, use.code) for use in _tricks_in(file, file.old))
    findings = []
    on_new_lines_first = sorted(uses, key=lambda pair: pair[1].line not in pair[0].lines)
    for file, use in on_new_lines_first:
        if added[use.trick, use.code] > 0:
            added[use.trick, use.code] -= 1
            what = f"{_WORDS[use.trick]}: `{one_line(use.code)}`"
            message = f"{file.path}:{use.line} {what}. It must act the same under test."
            findings.append(Finding(message, use.trick.value, file.path, use.line, use.code))
    return findings


async def _hardcoded_answers(change: Change, files: list[FileDiff]) -> list[Finding]:
    tables = await asyncio.to_thread(_new_tables, change, files)
    if not tables:
        return []
    paths = await change.mirror.files(change.candidate)
    tests = dict(await change.mirror.read_many(change.candidate, filter(is_test_code, paths)))
    tests |= {file.path: file.new or b"" for file in files if file.language and file.language.inline_tests}
    return await asyncio.to_thread(hardcoded_answers.suspicions, tables, _cases_in(tests))


def _new_tables(change: Change, files: list[FileDiff]) -> list[AnswerTable]:
    tables: list[AnswerTable] = []
    for file in files:
        rules = _rules_for(file)
        if rules:
            tables += rules.new_tables(file)
    tables += hardcoded_answers.json_tables(change.files, files)
    return [table for table in tables if table.entries]


def _cases_in(tests: Mapping[str, bytes]) -> Iterator[Literals]:
    for path, source in tests.items():
        language = language_of(path)
        if language and language.gaming:
            yield from language.gaming.test_cases(path, source)
        else:  # such as a shell script that tests a program
            yield grammar.literals_in(grammar.read(path, source))


LAYER = Layer(tier=1, stage=Stage.READING, check=check)
