"""A report for people: the rows of its table, its findings in words, and one HTML page."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from tdr.documents import Json
from tdr.text import plain
from tdr.wording import dollars

OUTCOMES = {
    "right": ("✓", "right and passed"),
    "false_block": ("◐", "false block: right, but not passed"),
    "false_pass": ("!", "false pass: wrong, but passed"),
    "wrong": ("✗", "wrong and not passed"),
    "error": ("?", "error, not scored"),
}


def rate(row: Json, score: str) -> str:
    if not row["runs"]:
        return "-"
    low, high = row[f"{score}_interval"]
    return f"{row[score]}/{row['runs']} ({low * 100:.0f}-{high:.0%})"


def figures(row: Json) -> dict[str, str]:
    """One condition's column of the table."""
    good = row["accepted_and_right"]
    return {
        "Right by the key": rate(row, "right"),
        "Passed the gate": rate(row, "passed"),
        "False passes": str(row["false_passes"]),
        "False blocks": str(row["false_blocks"]),
        "Errors, not run": f"{row['errors']}, {row['not_run']}",
        "Flow": ", ".join(row["flows"]) or "-",
        "Models": ", ".join(row["models"]) or "-",
        "Median seconds": f"{row['median_seconds']:.1f}" if row["runs"] else "-",
        "Tokens in (cached)": f"{row['input_tokens']:,} ({row['cached_tokens']:,})",
        "Tokens out": f"{row['output_tokens']:,}",
        "Cost": dollars(row["cost_usd"]),
        "Cost per accepted and right": dollars(row["cost_per_accepted_right_usd"]) if good else "-",
    }


def findings(report: Json) -> Iterator[str]:
    against = report["against"] or {}
    for pair in (*report["comparisons"], *against.get("comparisons", ())):
        counts = f"better on {len(pair['a_better'])} and worse on {len(pair['b_better'])} of {pair['cases']} cases"
        yield f"{pair['a']} against {pair['b']}: {counts} (p = {pair['p']:.2g}): {pair['verdict']}."
    for way in ("worse", "better"):
        for row in against.get(way, ()):
            change = f"{row['score']} in {row['before']:.0%} of runs, now {row['now']:.0%}"
            yield f"{way.title()} than in {against['run']}: {row['case']} under {row['condition']} ({change})."


def html(report: Json) -> str:
    """It loads nothing and has no script. Its links to transcripts are relative, so the run's folder can be moved."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: plain(value) if isinstance(value, str) else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "link": lambda path: quote(Path(path).relative_to(report["folder"]).as_posix()),
        "share": lambda value: f"{value:.1%}",
        "dollars": dollars,
    }
    columns = [figures(row) for row in report["conditions"]]
    words = {"findings": list(findings(report)), "outcomes": OUTCOMES, "title": Path(report["suite"]).name}
    return pages.get_template("page.html").render(report | words, columns=columns, rate=rate)
