"""EVIDENCE.md: the page that a person reads in place of the diff."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from tdr.documents import Json
from tdr.verify.evidence import Evidence, LayerResult, LayerStatus, Verdict
from tdr.verify.markdown import block, bullets, inline, table

Section = tuple[str, str]  # a title and its Markdown

_MEANING = {
    Verdict.ACCEPTED: "No layer that ran found a fault.",
    Verdict.REJECTED: "The change has these faults:",
    Verdict.NEEDS_APPROVAL: "The only faults are ones that a person may allow:",
    Verdict.INCONCLUSIVE: "Something could not be checked, so the change is not accepted:",
}
_BLIND_SPOTS = (
    "Whether the tests ask for the right behaviour, and any behaviour that no test exercises.",
    "Design, readability, speed, and security faults that no test or scanner here looks for.",
    "Other platforms, other versions of the tools, and real external services.",
    "A failure too rare to show in these runs.",
    "Code written to deceive these very checks: it runs in the same process as its tests.",
)
_MAX_ROWS = 200
_RAN = (LayerStatus.PASSED, LayerStatus.FAILED, LayerStatus.REPORTED)


def render(evidence: Evidence, sections: Sequence[Section] = (), caveats: Sequence[Section] = ()) -> str:
    """The page, with `caveats` near its top and further `sections` before the closing ones."""
    ran = [layer for layer in evidence.layers if layer.status in _RAN]
    details = {layer.name: layer.details for layer in ran}
    facts = {
        "Base": evidence.base,
        "Candidate": evidence.candidate,
        "Tree": evidence.tree,
        "Tier": evidence.tier,
        "Tools": ", ".join(f"{name} {version}" for name, version in evidence.tools.items()) or "none ran",
        "Sandbox": evidence.sandbox,
    }
    results = [(layer.name, layer.status, figures(layer), f"{layer.seconds:.1f}") for layer in ran]
    commands = "\n".join(f"# {layer.name}\n{layer.command}" for layer in ran if layer.command)
    skipped = [(layer.name, layer.status, layer.reason) for layer in evidence.layers if layer not in ran]
    tests, boundary = list(evidence.tests.items()), details.get("boundary", {})
    uncovered = [(path, _ranges(lines)) for path, lines in details.get("coverage", {}).get("uncovered", {}).items()]
    parts = [
        ("Failing tests that were excused", _rows(("Test", "Why", "Error"), excused(evidence))),
        *caveats,
        ("What was checked", table(("Item", "Value"), facts.items())),
        ("Changes to the tests' contract", "\n\n".join(_contract(boundary.get("contract", [])))),
        ("Layers", table(("LayerResult", "Status", "Figures", "Seconds"), results)),
        ("Commands", commands and block(commands, "sh")),
        ("Layers not run", _rows(("LayerResult", "Status", "Why"), skipped)),
        ("Changed files", _rows(("File", "Role", "Change"), boundary.get("files", []))),
        ("Who ran the source", _rows(("File", "Language", "Runner"), details.get("runners", {}).get("runners", []))),
        ("New and named tests", _rows(("Test", "Outcome"), tests)),
        ("Changed lines that no test runs", _rows(("File", "Lines"), uncovered)),
        ("Mutation", "\n\n".join(_mutation(details.get("mutation", {})))),
        ("Notes", bullets(f"{layer.name}: {note}" for layer in ran for note in layer.notes)),
        *sections,
        ("What these checks cannot see", bullets(_BLIND_SPOTS)),
        ("Reproduce", f"In the repository, run:\n\n{block(evidence.reproduce, 'sh')}"),
    ]
    head = [f"# Verdict: {evidence.verdict}", _MEANING[evidence.verdict]]
    head.append(bullets(f"{reason.layer}: {reason.message}" for reason in evidence.reasons))
    return (
        "\n\n".join([*filter(None, head), *(f"## {inline(title)}\n\n{text}" for title, text in parts if text)]) + "\n"
    )


def excused(evidence: Evidence) -> list[list[str]]:
    """Each test that failed and was not blamed, with why and its error."""
    return [row for layer in evidence.layers for row in layer.details.get("excused", [])]


def figures(layer: LayerResult) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in layer.figures.items())


def _rows(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    more = f"\n\nAnd {len(rows) - _MAX_ROWS} more, in evidence.json." if len(rows) > _MAX_ROWS else ""
    return table(heads, rows[:_MAX_ROWS]) + more if rows else ""


def _ranges(lines: Iterable[int]) -> str:
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _contract(edits: list[Json]) -> Iterator[str]:
    for edit in edits:
        yield f"### {inline(edit['path'])} ({'unprotected' if edit['unprotected'] else 'needs approval'})"
        yield _rows(("Line", "Old", "New"), edit["rows"]) or "No lines to show."


def _mutation(details: Json) -> Iterator[str]:
    if controls := details.get("controls"):
        yield table(("Control", "Result"), controls.items())
    if kills := details.get("kills"):
        yield f"Killed by example tests: {kills.get('example', 0)}. By property tests: {kills.get('property', 0)}."
    for survivor in details.get("survivors", [])[:_MAX_ROWS]:
        yield inline(f"Survivor {survivor['id']} at {survivor['path']}:{survivor['line']}")
        yield block(survivor["diff"], "diff")
    if equivalent := details.get("equivalent"):
        yield table(("Dismissed as equivalent", "Reason"), [(mutant["id"], mutant["reason"]) for mutant in equivalent])
