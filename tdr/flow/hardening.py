"""Steps that add tests to code that passes: stronger ones from the Reviewer, and hostile ones from the Auditor."""

from tdr.flow import approvals, trials
from tdr.flow.job import Step
from tdr.flow.run import JobRun
from tdr.roles import auditor, reviewer
from tdr.roles.prompts import fenced
from tdr.verify.evidence import Evidence

MAX_FINDINGS = 2


async def strengthen(run: JobRun) -> Step:
    """Close gaps in coverage and kills with more tests. The code is frozen, and no attempt is spent."""
    state, evidence = run.state, Evidence.from_json(run.state.evidence)
    mutation = evidence.layer("mutation")
    survivors = {item["id"]: item for item in mutation.details.get("survivors", ())} if mutation else {}
    gaps = [f"- {reason.layer}: {reason.message}" for reason in evidence.reasons]
    gaps += [f"Mutant {name}:\n{fenced(item['diff'], 'diff')}" for name, item in list(survivors.items())[:25]]
    await run.emit("tests_started")
    async with run.desk("reviewer", state.head) as desk:
        diff, changed = await run.the_change()
        equivalent = await reviewer.strengthen(
            desk,
            gaps="\n".join([*gaps, state.advice]),
            diff=diff,
            changed=[*changed, *state.frozen],
            target=await trials.new_test_path(run),
        )
        files = await trials.tests_added_in(run, desk.shell.tree)
    state.equivalent |= {name: reason for name, reason in equivalent.items() if name in survivors}
    state.advice = ""
    if files:
        result = await trials.run_files(run, state.head, files)
        failing = trials.failures(result)
        if real := {name: case for name, case in failing.items() if not trials.is_mistake(case)}:
            state.doubts.append(trials.describe(real))  # the test or the code is wrong, and the Auditor says which
        if failing or result.broken or len(result.passed()) < max(len(result.tests), 1):
            why = trials.describe(failing) or result.broken or "some were skipped, or none ran"
            state.advice = f"The last added tests were dropped, as they do not all pass on the code:\n{why}"
        else:
            await run.freeze(files, "Stronger tests")
        run.record("strengthened", "Reviewer", state.advice or f"Added {', '.join(files)}.")
    return "verify"


async def probe(run: JobRun) -> Step:
    """The Auditor, blind to the evidence, attacks the change. Only a test that fails is a finding."""
    state, tree = run.state, run.state.evidence["tree"]
    diff, changed = await run.the_change()
    if state.rounds.get("findings", 0) >= MAX_FINDINGS:
        return _by_approval(run, diff, f"All {MAX_FINDINGS} hostile passes found faults, which are now fixed.")
    if state.rounds.get("unsound", 0) >= 2:
        return _by_approval(run, diff, "The hostile pass could not be finished, twice.")
    async with run.desk("auditor", state.candidate) as desk:
        target = await trials.new_test_path(run)
        unsound = await auditor.probe(desk, diff=diff, changed=changed, target=target, feedback=state.advice)
        files = await trials.tests_added_in(run, desk.shell.tree)
    found, count = {}, 0
    if files:
        result = await trials.run_files(run, state.candidate, files)
        failing, count = trials.failures(result), len(result.tests)
        wrong = {name: case for name, case in failing.items() if name in result.errors or trials.is_mistake(case)}
        files = {path: text for path, text in files.items() if path not in {case.file for case in wrong.values()}}
        found = {name: case for name, case in failing.items() if name not in wrong and case.file in ("", *files)}
        unsound = trials.describe(wrong) or result.broken or unsound
    await run.emit("probe_completed", tests=count, findings=len(found), tree=tree)
    state.advice = ""
    if found:
        run.another("findings", MAX_FINDINGS)
        await run.freeze(files, "Tests from the hostile pass")
        return await run.send_back("Auditor", f"The code fails on hostile inputs.\n{trials.describe(found)}")
    if unsound:
        run.another("unsound", 2)
        state.advice = f"Your last tests were dropped, as they did not run soundly:\n{unsound}"
        return "probe"
    state.probe = {"tree": tree, "result": f"No finding: the Auditor left {count} tests, and none fails."}
    return "done"


def _by_approval(run: JobRun, diff: str, reason: str) -> Step:
    text = f"{reason} Accept this change without a clean hostile pass:\n\n{fenced(diff, 'diff')}\n"
    if not approvals.approval(run, text):
        approvals.ask(run, "findings", text, reason)
    run.state.probe = {"tree": run.state.evidence["tree"], "result": f"{reason} That was approved: see Approvals."}
    return "done"
