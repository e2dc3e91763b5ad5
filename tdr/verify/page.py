"""EVIDENCE.md: the page that a person reads in place of the diff."""

import textwrap
from collections.abc import Iterable, Sequence

from tdr.verify.details import MutationDetails, ProtectedEdit
from tdr.verify.evidence import Evidence, LayerResult, ProjectRow, Reason, Verdict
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


def render(evidence: Evidence, sections: Sequence[Section] = (), caveats: Sequence[Section] = ()) -> str:
    """The page, with `caveats` near its top and further `sections` before the closing ones."""
    parts = [
        ("Failing tests that were excused", _rows(("Test", "Why", "Error"), evidence.suite.excused)),
        *caveats,
        ("What was checked", _facts(evidence)),
        ("Projects", _projects(evidence.projects)),
        ("Changes to the tests' contract", _contract(evidence.boundary.contract)),
        *_layers(evidence.layers),
        ("Changed files", _rows(("File", "Role", "Change"), evidence.boundary.files)),
        ("Who ran the source", _rows(("File", "Language", "Runner"), evidence.runners.runners)),
        ("New and named tests", _rows(("Test", "Outcome"), list(evidence.tests.items()))),
        ("Changed lines that no test runs", _uncovered(evidence.coverage.uncovered)),
        ("Mutation", _mutation(evidence.mutation)),
        ("Notes", bullets(f"{layer.name}: {note}" for layer in evidence.layers for note in layer.notes)),
        *sections,
        ("What these checks cannot see", bullets(_BLIND_SPOTS)),
        ("Reproduce", f"In the repository, run:\n\n{block(evidence.reproduce, 'sh')}"),
    ]
    body = [f"## {inline(title)}\n\n{text}" for title, text in parts if text]
    return _paragraphs([_verdict(evidence), *body]) + "\n"


def _verdict(evidence: Evidence) -> str:
    reasons = "\n".join(map(_reason, evidence.reasons))
    return _paragraphs([f"# Verdict: {evidence.verdict}", _MEANING[evidence.verdict], reasons])


def _reason(reason: Reason) -> str:
    """The lines after its first quote a program's output, or source."""
    first_line, _, quoted = reason.message.partition("\n")
    bullet = bullets([f"{reason.layer}: {first_line}"])
    if not quoted.strip():
        return bullet
    return f"{bullet}\n\n{textwrap.indent(block(quoted), '  ')}\n"


def _facts(evidence: Evidence) -> str:
    tools = ", ".join(f"{name} {version}" for name, version in evidence.tools.items())
    facts = {
        "Base": evidence.base,
        "Candidate": evidence.candidate,
        "Tree": evidence.tree,
        "Tier": evidence.tier,
        "Tools": tools or "none ran",
        "Sandbox": evidence.sandbox,
    }
    return table(("Item", "Value"), facts.items())


def _projects(projects: Sequence[ProjectRow]) -> str:
    rows = [(project.root, "ran" if project.ran else "not run", project.why) for project in projects]
    return _rows(("Folder", "Tests", "Why"), rows)


def _layers(layers: Sequence[LayerResult]) -> list[Section]:
    results, commands, not_run = [], [], []
    for layer in layers:
        if not layer.ran:
            not_run.append((layer.name, layer.status, layer.reason.partition("\n")[0]))
            continue
        results.append((layer.name, layer.status, layer.figures_text, f"{layer.seconds:.1f}"))
        if layer.command:
            commands.append(f"# {layer.name}\n{layer.command}")
    return [
        ("Layers", table(("Layer", "Status", "Figures", "Seconds"), results)),
        ("Commands", block("\n".join(commands), "sh") if commands else ""),
        ("Layers not run", _rows(("Layer", "Status", "Why"), not_run)),
    ]


def _contract(edits: Sequence[ProtectedEdit]) -> str:
    parts = []
    for edit in edits:
        state = "unprotected" if edit.unprotected else "needs approval"
        parts.append(f"### {inline(edit.path)} ({state})")
        parts.append(_rows(("Line", "Old", "New"), edit.rows) or "No lines to show.")
    return _paragraphs(parts)


def _uncovered(lines_by_path: dict[str, list[int]]) -> str:
    return _rows(("File", "Lines"), [(path, _ranges(lines)) for path, lines in lines_by_path.items()])


def _ranges(lines: Iterable[int]) -> str:
    """Such as "3-5, 9"."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][-1] == line - 1:
            runs[-1].append(line)
        else:
            runs.append([line])
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _mutation(details: MutationDetails) -> str:
    parts = []
    if details.controls:
        parts.append(table(("Control", "Result"), details.controls.items()))
    if details.kills:
        by_example, by_property = details.kills.get("example", 0), details.kills.get("property", 0)
        parts.append(f"Killed by example tests: {by_example}. By property tests: {by_property}.")
    for survivor in details.survivors[:_MAX_ROWS]:
        parts.append(inline(f"Survivor {survivor.id} at {survivor.path}:{survivor.line}"))
        parts.append(block(survivor.diff, "diff"))
    if details.equivalent:
        dismissed = [(mutant.id, mutant.reason) for mutant in details.equivalent]
        parts.append(table(("Dismissed as equivalent", "Reason"), dismissed))
    return _paragraphs(parts)


def _rows(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A table of a length that can be read; nothing if there are no rows."""
    if not rows:
        return ""
    shown = table(heads, rows[:_MAX_ROWS])
    if len(rows) > _MAX_ROWS:
        shown += f"\n\nAnd {len(rows) - _MAX_ROWS} more, in evidence.json."
    return shown


def _paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))
