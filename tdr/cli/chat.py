"""Commands that let a chat agent use TDR."""

from pathlib import Path
from typing import Annotated

import typer

from tdr.cli.common import AsJson, say, say_json

_RESULTS = {
    "installed": "Installed {}",
    "updated": "Updated {}",
    "current": "{} is up to date.",
    "edited": "{} has been edited, so it was left as it is. To replace it and keep a backup, add --force.",
    "replaced": "Replaced {}. The edited copy is beside it, as a .bak file.",
}


def mcp(context: typer.Context) -> None:
    """Serve TDR's tools to an MCP client, over stdio.

    The tools are plan, add, status, evidence and verify. None can approve, unprotect, grant network or raise a budget.
    """
    from tdr import extras

    extras.require("mcp")
    from tdr.mcp import server

    server(context.obj).run()


def install(
    context: typer.Context,
    user: Annotated[bool, typer.Option("--user", help="For all your repositories, under your home folder.")] = False,
    folders: Annotated[
        list[Path] | None, typer.Option("--dir", metavar="DIR", help="A folder of skills; it gets tdr/SKILL.md.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an edited copy, keeping a backup.")] = False,
    as_json: AsJson = False,
) -> None:
    """Install the Agent Skill.

    It goes into .claude/skills/ and .agents/skills/ of this repository. Run it again after moving or upgrading TDR.
    """
    from tdr import skill
    from tdr.home import Home

    places = [folder.expanduser().absolute() for folder in folders or ()]
    places += skill.folders(user=user) if user or not places else []
    text = skill.page(context.obj and Home.find(context.obj).root)
    results = [skill.install(place, text, force=force) for place in places]
    if as_json:
        return say_json({"skills": [{"file": str(file), "result": result} for file, result in results]})
    for file, result in results:
        say(_RESULTS[result].format(file), "yellow" if result == "edited" else None)
    say('In a new chat, say: "Use TDR to build ..."')
