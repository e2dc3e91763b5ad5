"""Trying an agent for `tdr doctor`."""

import asyncio

from tdr.languages.environments.environment import Environment
from tdr.models import agents
from tdr.models.agents.outcome import edits
from tdr.models.faults import ModelFailed
from tdr.models.model import Model
from tdr.models.spec import ModelSpec
from tdr.text import one_line
from tdr.workspace.tree import Tree

FILE = "tdr-doctor.txt"
_JUDGES = {"auditor", "planner", "coordinator"}  # roles that never write
_TASK = f"Create the file {FILE} in the current folder, holding the one word OK. Change nothing else. Then reply OK."


def must_write(spec: ModelSpec) -> bool:
    return not _JUDGES.intersection(spec.at.split("."))


async def try_writing(model: Model, environment: Environment, tree: Tree) -> str:
    """Have the agent write a file, and say how it is set up. Raises ModelFailed with the cause.

    An agent whose tools are blocked, by a hook or a permission, still answers. So an answer shows too little.
    """
    words = await model.work(_TASK, step="plan", read=str, environment=environment, tree=tree)
    credentials = await asyncio.to_thread(agents.credentials, model.spec)
    wrote = bool(await edits(tree)) or (tree.path / FILE).exists()
    if not wrote and must_write(model.spec):
        raise ModelFailed("rejected", f"it answered, but wrote no file when asked to. It said: {one_line(words, 600)}")
    money = (
        "Its cost counts against the budget." if credentials.paid else "It is lent no paid key, so it is not budgeted."
    )
    reach = (
        f"It may reach {', '.join(credentials.hosts)}."
        if credentials.hosts
        else 'It may reach no host; "hosts" lists some.'
    )
    return " ".join(["It wrote a file." if wrote else "It answers.", money, reach, *credentials.notes])
