"""Giving a role its turn in a job."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tdr.encoding import decode
from tdr.flow import steps
from tdr.flow.run import JobRun
from tdr.flow.turn_keys import turn_key
from tdr.flow.work_stacks import stacks_of
from tdr.languages.environments.building import environment_of
from tdr.languages.stacks import command_of
from tdr.models.caller import Caller
from tdr.redaction import redact
from tdr.roles.assignment import Brief
from tdr.roles.prompts import Prompts
from tdr.roles.runner import RoleRunner
from tdr.roles.shell import ScannedShell
from tdr.roles.turn import Turn


@asynccontextmanager
async def open_role(run: JobRun, role: str, commit: str) -> AsyncIterator[RoleRunner]:
    """A fresh context for a role, on a tree of that commit. Its transcript is published afterwards."""
    checkpoint = run.checkpoint
    environment = await environment_of(run.workspace, run.work.base, run.settings, checkpoint.approved_dependencies)
    caller = Caller(role, run.flow, run.models, run.host, run.task.id, checkpoint.usage.calls.append)
    brief = await _brief(run)
    async with environment.tree(commit) as tree:
        turn = await _next_turn(run, role, commit)
        shell = ScannedShell(
            environment,
            tree,
            run.host,
            confined=run.workspace.sandbox.isolates,
            network=run.task.network,
            approved=run.approvals.granted.commands,
            asked=turn.asked,
        )
        prompts = Prompts(run.job.prompts, checkpoint.usage.prompts)
        try:
            yield RoleRunner(caller, prompts, shell, brief, turn, run.save)
        finally:
            await _publish_transcript(run, role, turn)


async def _brief(run: JobRun) -> Brief:
    task = run.task
    references = dict.fromkeys(task.reference_files, "(missing)") | run.job.references
    in_repository = await run.mirror.read_many(run.work.base, task.reference_files)
    references |= {path: decode(content) for path, content in in_repository.items()}
    stacks = await stacks_of(run)
    return Brief(
        task=task.text,
        kind=run.kind,
        spec="" if isinstance(run.step, steps.Specify) else run.checkpoint.spec,
        scenarios=run.spec.scenarios,
        notes=run.approvals.notes,
        skills=run.job.skills,
        references=references,
        dependencies=run.checkpoint.approved_dependencies,
        test_command=command_of(stacks),
        stacks=stacks,
    )


async def _next_turn(run: JobRun, role: str, commit: str) -> Turn:
    """The step's next turn: the saved one, if that was asked the same about the same files."""
    step, number = run.step, run.turns_begun
    run.turns_begun += 1
    tree = "" if role == "executor" else await run.mirror.tree_id(commit)  # the Executor's own edits change it
    key = turn_key(run.checkpoint, role, tree, steps.instructions(step))
    turn = Turn(key=key, step=step.stage, notes=len(run.approvals.notes))

    saved = run.turns_of(step)
    if number < len(saved) and saved[number].can_stand_for(turn):
        turn = saved[number]
    later = saved[number + 1 :] if turn.is_finished else []
    run.drop_turns(step)
    run.checkpoint.turns += [*saved[:number], turn, *later]
    return turn


async def _publish_transcript(run: JobRun, role: str, turn: Turn) -> None:
    if not turn.transcript:
        return
    usage = run.checkpoint.usage
    turn.page = turn.page or usage.transcripts + 1
    usage.transcripts = max(usage.transcripts, turn.page)
    page = "\n".join([f"# {role.title()}: {turn.step}\n", *turn.transcript])
    await run.host.publish(f"{turn.page:02}-{turn.step}.md", redact(page))
