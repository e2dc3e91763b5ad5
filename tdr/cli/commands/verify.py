"""`tdr verify`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tdr.cli import progress
from tdr.cli.options import AsJson
from tdr.cli.output import behind_margin, say, say_json, warn
from tdr.cli.signals import wait_for
from tdr.errors import InputError
from tdr.task import Kind
from tdr.text import one_line

if TYPE_CHECKING:
    from tdr.service.verifying import Evidence, Verification

_EXIT_STATUS = {"accepted": 0, "rejected": 1, "needs_approval": 3, "inconclusive": 3}
_COLOURS = {  # by verdict or by a layer's status; any other is yellow
    "accepted": "green",
    "passed": "green",
    "rejected": "red",
    "failed": "red",
    "not_applicable": None,
    "reported": None,
}
_MOST_EXCUSED = 10

One = str | None
Many = list[str] | None


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def _repeatable(metavar: str, text: str) -> Any:
    return _option(metavar, f"{text} Repeatable.")


def verify(
    context: typer.Context,
    base: Annotated[One, _option("REV", "Compare with the merge base of this revision. Default: HEAD.")] = None,
    candidate: Annotated[
        One, _option("REV", "The revision to judge. Default: the working tree, with untracked files.")
    ] = None,
    tier: Annotated[
        int, typer.Option(min=1, max=3, metavar="N", help="Run the layers up to this tier: 1 is quick, 3 is all.")
    ] = 2,
    kind: Annotated[One, _option("KIND", "The kind of change: feature, fix, refactor, docs, tests or chore.")] = None,
    allow: Annotated[Many, _repeatable("GLOB", "The only paths that may change, from the repository's root.")] = None,
    unprotect: Annotated[Many, _repeatable("GLOB", "Protected paths, such as old tests, that may change.")] = None,
    python: Annotated[One, _option("PATH", "The interpreter, or the virtual environment, for the tests.")] = None,
    out: Annotated[Path | None, _option("DIR", "Write EVIDENCE.md and evidence.json here, not in the cache.")] = None,
    as_json: AsJson = False,
    require: Annotated[Many, _repeatable("TEST", "A test file or a test's id that must run and pass.")] = None,
    dependency: Annotated[Many, _repeatable("REQUIREMENT", "A new dependency that you approve.")] = None,
    holdout: Annotated[Path | None, _option("FILE", "A task file whose held-out tests must pass.")] = None,
    network: Annotated[bool, typer.Option("--network", help="Let the tests use the network.")] = False,
    host: Annotated[Many, _repeatable("HOST", "A further host that installs and --network may reach.")] = None,
    limit: Annotated[Many, _repeatable("NAME=N", "Set a limit, such as command_seconds=1800.")] = None,
    waive: Annotated[Many, _repeatable("LAYER", "A layer to leave out, as an approved SPEC may.")] = None,
    narrow: Annotated[Many, _repeatable("GLOB", "Like --allow, but new tests may go anywhere.")] = None,
    frozen: Annotated[Many, _repeatable("BLOB:PATH", "An acceptance test, and the git blob that it must be.")] = None,
    equivalent: Annotated[Many, _repeatable("ID=REASON", "A mutant that no test could notice, and why.")] = None,
    cleared: Annotated[Many, _repeatable("ID", "A suspicion that you have reviewed, by its id or its text.")] = None,
) -> None:
    """Judge any change in this repository, with no model. By default that is the working tree, against HEAD.

    Exits 0 if the change is accepted, 1 if it is rejected, and 3 if it needs approval or could not be checked.
    """
    from tdr.service.verifying import VerifyOptions, verify_repository

    options = VerifyOptions(
        base=base,
        candidate=candidate,
        home=context.obj,
        out=out,
        python=python,
        tier=tier,
        kind=_parse_kind(kind),
        hosts=host or (),
        limits=dict(_pairs(limit, "=", "--limit", "NAME=N")),
        frozen={path: blob for blob, path in _pairs(frozen, ":", "--frozen", "BLOB:PATH")},
        equivalent=dict(_pairs(equivalent, "=", "--equivalent", "ID=REASON")),
        holdout=holdout,
        network=network,
        allow=allow or (),
        narrow=narrow or (),
        unprotect=unprotect or (),
        required=require or (),
        dependencies=dependency or (),
        waive=waive or (),
        cleared=cleared or (),
    )
    with progress.activities(err=as_json):
        done = wait_for(verify_repository(Path.cwd(), options))
    for warning in done.warnings:
        warn(warning)
    if as_json:
        say_json(done.evidence.as_json())
    else:
        _summarise(done)
    raise typer.Exit(_EXIT_STATUS[done.evidence.verdict])


def _parse_kind(name: str | None) -> Kind | None:
    if name is None:
        return None
    try:
        return Kind(name.strip().lower())
    except ValueError:
        raise InputError(f'--kind: "{one_line(name)}" is no kind. Use one of: {", ".join(Kind)}.') from None


def _pairs(values: Many, sign: str, option: str, form: str) -> list[tuple[str, str]]:
    pairs = []
    for value in values or ():
        first, found, second = value.partition(sign)
        if not first or not found:
            raise InputError(f'{option}: "{one_line(value)}" is not {form}. See: tdr verify --help')
        pairs.append((first, second))
    return pairs


def _summarise(done: "Verification") -> None:
    evidence = done.evidence
    say(f"Verdict: {evidence.verdict}", _COLOURS.get(evidence.verdict, "yellow"), bold=True)
    for reason in evidence.reasons:
        first_line, _, quoted = reason.message.partition("\n")
        say(f"  {reason.layer}: {first_line}")
        if quoted:
            say(behind_margin(quoted, "    | "))
    for excused in evidence.suite.excused[:_MOST_EXCUSED]:
        say(f"  excused: {excused.test} {excused.why}: {excused.error}", "yellow")
    say()
    given = {reason.message for reason in evidence.reasons}
    for layer in evidence.layers:
        remark = "see above" if layer.reason in given else layer.reason.partition("\n")[0]
        line = f"  {layer.name:13} {layer.status:15} {remark or layer.figures_text}"
        say(line, _COLOURS.get(layer.status, "yellow"))
    say(f"\nEVIDENCE: {done.page}")
    if evidence.verdict == "needs_approval":
        say(f"If you approve what it shows, run again with: {_approving_options(evidence)}")


def _approving_options(evidence: "Evidence") -> str:
    options = {"--unprotect": evidence.protected, "--dependency": evidence.dependencies, "--cleared": evidence.to_clear}
    words = []
    for option, values in options.items():
        for value in values:
            words += [option, value]
    return shlex.join(words)
