"""A report for people: the rows of its table, its findings in words, and one HTML page."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import jinja2
import msgspec

from tdr.evals.report import ConditionScores, EvalReport
from tdr.text import plain
from tdr.wording import dollars

OUTCOMES = {
    "right": ("✓", "right and passed"),
    "false_block": ("◐", "false block: right, but not passed"),
    "false_pass": ("!", "false pass: wrong, but passed"),
    "wrong": ("✗", "wrong and not passed"),
    "error": ("?", "error, not scored"),
}


def format_rate(count: int, trials: int, interval: list[float] | None) -> str:
    if not interval:
        return "-"
    low, high = interval
    return f"{count}/{trials} ({low * 100:.0f}-{high:.0%})"


def figures(scores: ConditionScores) -> dict[str, str]:
    """One condition's column of the table."""
    cost_each = dollars(scores.cost_per_accepted_right_usd) if scores.accepted_and_right else "-"
    return {
        "Right by the key": format_rate(scores.right, scores.runs, scores.right_interval),
        "Passed the gate": format_rate(scores.passed, scores.runs, scores.passed_interval),
        "False passes": str(scores.false_passes),
        "False blocks": str(scores.false_blocks),
        "Errors, not run": f"{scores.errors}, {scores.not_run}",
        "Flow": ", ".join(scores.flows) or "-",
        "Models": ", ".join(scores.models) or "-",
        "Median seconds": f"{scores.median_seconds:.1f}" if scores.runs else "-",
        "Tokens in (cached)": f"{scores.input_tokens:,} ({scores.cached_tokens:,})",
        "Tokens out": f"{scores.output_tokens:,}",
        "Cost": dollars(scores.cost_usd),
        "Cost per accepted and right": cost_each,
    }


def findings(report: EvalReport) -> Iterator[str]:
    against = report.against
    for pair in report.comparisons + (against.comparisons if against else []):
        counts = f"better on {len(pair.a_better)} and worse on {len(pair.b_better)} of {pair.cases} cases"
        yield f"{pair.a} against {pair.b}: {counts} (p = {pair.p:.2g}): {pair.verdict}."
    if not against:
        return
    for way, changes in (("Worse", against.worse), ("Better", against.better)):
        for change in changes:
            how = f"{change.score} in {change.before:.0%} of runs, now {change.now:.0%}"
            yield f"{way} than in {against.run}: {change.case} under {change.condition} ({how})."


def html(report: EvalReport) -> str:
    """It loads nothing and has no script. Its links to transcripts are relative, so the run's folder can be moved."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: plain(value) if isinstance(value, str) else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "link": lambda path: quote(Path(path).relative_to(report.folder).as_posix()),
        "share": lambda value: f"{value:.1%}",
        "dollars": dollars,
    }
    return templates.get_template("page.html").render(
        msgspec.to_builtins(report),
        title=Path(report.suite).name,
        findings=list(findings(report)),
        columns=[figures(scores) for scores in report.conditions],
        outcomes=OUTCOMES,
        rate=format_rate,
    )
