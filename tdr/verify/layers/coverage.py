"""The tests run the changed lines."""

import ast
import re

from tdr.findings import Finding, NotApplicable, Unavailable
from tdr.languages.diff import FileDiff
from tdr.languages.python.syntax import functions, parse, span
from tdr.languages.results import LineCoverage, TestRun
from tdr.languages.shared import grammar
from tdr.task import Kind
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite

_PRAGMA = re.compile(rb"#\s*pragma[:\s]?\s*no\s*cover", re.IGNORECASE)
_NEVER_RUN = re.compile(r"if (typing\.|t\.)?TYPE_CHECKING:|(\.\.\.|raise NotImplementedError(\(.*\))?)$")


async def check(context: Context) -> LayerReport:
    suffixes, tier = context.adapter.suffixes, context.policy.tier
    if not suffixes:
        raise NotApplicable(f"{context.adapter.name} gives no coverage")
    if context.policy.kind is Kind.TESTS:
        await suite.require(context.runs)
        return _added(await context.base_run(), await context.candidate_run())
    files = context.measurable()
    others = [file.path for file in context.sources() if file.language and not file.typed_path.endswith(suffixes)]
    if not files:
        raise NotApplicable(f"no source line that {context.adapter.name} can measure was changed")
    await suite.require(context.runs)
    run = await context.candidate_run()
    changed, uncovered = {}, {}
    for file in files:
        if file.path not in run.coverage:
            raise Unavailable(f"The coverage of {file.path} could not be measured. Check that it is valid source.")
        changed[file] = _statements(file, run.coverage[file.path])
        missed_lines = _missed(run.coverage[file.path], run) | _only_defined(file, run)
        uncovered[file.path] = sorted(changed[file] & missed_lines)
    total, missed = (sum(map(len, table.values())) for table in (changed, uncovered))
    if not total:
        raise NotApplicable("no statement that can run was changed")
    uncovered = {path: lines for path, lines in uncovered.items() if lines}
    bar = context.policy.settings.thresholds.get("coverage", 80 if tier < 3 else 95)
    percent = round(100 * (total - missed) / total, 1)
    fault = ""
    if 100 * (total - missed) < bar * total and (missed > 1 or tier >= 3):
        fault = f"The tests run {percent:g}% of the changed lines, under {bar:g}%."
    elif bar and _nothing_was_called(changed, uncovered):
        fault = "The tests run none of the changed lines that do anything."
    where = "; ".join(f"{path}:{','.join(map(str, lines[:40]))}" for path, lines in list(uncovered.items())[:20])
    return LayerReport(
        findings=[Finding(f"{fault} Add tests for {where}")] if fault else [],
        decides=bool(bar),
        command=f"{run.command}  # the suite's run, under coverage",
        figures={"changed": total, "covered": total - missed, "percent": percent, "threshold": bar},
        notes=[f"Not measured, as they are in another language: {', '.join(others[:10])}"] if others else [],
        details={"uncovered": uncovered},
    )


def _missed(lines: LineCoverage, run: TestRun) -> frozenset[int]:
    """A line that only failing or skipped tests reach has not been shown to work."""
    unproved = set(run.tests) - run.passed()
    return lines.missed.union(line for line, tests in lines.tests.items() if tests and unproved.issuperset(tests))


def _only_defined(file: FileDiff, run: TestRun) -> set[int]:
    """Python functions of one line that no test calls. Their line runs on import all the same."""
    module = parse(file.new) if file.language_name == "python" and not run.subprocesses else None
    found = (function for _, function in functions(module or ast.Pass()) if function.body)
    short = {function.lineno for function in found if function.body[0].lineno == function.lineno}
    return {line for line in short if not any(run.coverage[file.path].tests.get(line, ()))}


def _nothing_was_called(changed: dict[FileDiff, set[int]], uncovered: dict[str, list[int]]) -> bool:
    """Importing a file runs its definitions, so where functions have changed, only their bodies count."""
    in_functions = {file: lines & _function_bodies(file) for file, lines in changed.items()}
    telling = in_functions if any(in_functions.values()) else changed
    return all(lines.issubset(uncovered.get(file.path, ())) for file, lines in telling.items())


def _function_bodies(file: FileDiff) -> set[int]:
    if file.language_name == "python":
        found = (function for _, function in functions(parse(file.new) or ast.Pass()) if function.body)
        return {line for function in found for line in range(function.body[0].lineno, span(function).stop)}
    root = grammar.read(file.typed_path, file.new or b"")
    blocks = (node for node in grammar.nodes(root) if node.type == "statement_block") if root else ()
    bodies = (node for node in blocks if node.parent and re.search("function|method", node.parent.type))
    return {row + 1 for body in bodies for row in range(body.start_point.row + 1, body.end_point.row + 1)}


def _added(base: TestRun, run: TestRun) -> LayerReport:
    """What a change of tests alone adds."""
    before, after = (sum(len(lines.ran) for lines in one.coverage.values()) for one in (base, run))
    total = sum(len(lines.statements) for lines in run.coverage.values())
    figures = {"statements": total, "covered_before": before, "covered": after, "added": after - before}
    command = f"{run.command}  # on the base and the candidate, under coverage"
    return LayerReport(decides=False, command=command, figures=figures)


def _statements(file: FileDiff, lines: LineCoverage) -> set[int]:
    """The changed statements, by first line. Code under a pragma that the base already had is left out."""
    measured = lines.statements
    if file.language_name != "python" or not (module := parse(file.new)):
        return set(file.lines & measured)
    source = [b"", *(file.new or b"").splitlines()]
    owner: dict[int, int] = {}
    excused: set[int] = set()
    for node in ast.walk(module):  # outer statements come first
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            rows, head = span(node), source[node.lineno]
            inner = [child.lineno for child in getattr(node, "body", [])[:1]]
            owner |= dict.fromkeys(range(node.lineno, max(inner[0], node.lineno + 1)) if inner else rows, node.lineno)
            old_pragma = _PRAGMA.search(head) and node.lineno not in file.lines
            text = head.decode(errors="replace").strip()
            if old_pragma or _NEVER_RUN.match(text) or (text.startswith("if __name__ ==") and len(rows) <= 3):
                last = node.body[-1] if isinstance(node, ast.If) and node.body else node
                excused.update(range(node.lineno, span(last).stop))
    code = (n for n in file.lines if source[n].strip() and not source[n].lstrip().startswith(b"#"))
    return ({n if n in measured else owner.get(n, n) for n in code} & measured) - excused


LAYER = Layer(tier=2, stage=Stage.STRESSING, check=check)
