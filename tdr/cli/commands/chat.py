"""Commands that let a chat agent use TDR."""

from pathlib import Path
from typing import Annotated

import typer

from tdr import extras
from tdr import skill as agent_skill
from tdr.cli.options import AsJson
from tdr.cli.output import say, say_json
from tdr.home import Home

_RESULTS = {
    "installed": "Installed {}",
    "updated": "Updated {}",
    "current": "{} is up to date.",
    "edited": "{} has been edited, so it was left as it is. To replace it and keep a backup, add --force.",
    "replaced": "Replaced {}. The edited copy is beside it, as a .bak file.",
}

skill = typer.Typer(help='Teach a chat agent "use TDR to build X".', no_args_is_help=True)


def mcp(context: typer.Context) -> None:
    """Serve TDR's tools to an MCP client, over standard input and output. It needs the "mcp" extra.

    The tools are plan, add, status, evidence and verify. None can approve, unprotect, grant network or raise a budget.
    """
    extras.require("mcp")
    from tdr.mcp import server  # it imports the extra

    server(context.obj).run()


@skill.command()
def install(
    context: typer.Context,
    user: Annotated[
        bool, typer.Option("--user", help="Install for all your repositories, under your home folder.")
    ] = False,
    folders: Annotated[
        list[Path] | None,
        typer.Option("--dir", metavar="DIR", help="Install as tdr/SKILL.md in this folder of skills. Repeatable."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an edited copy, keeping a backup.")] = False,
    as_json: AsJson = False,
) -> None:
    """Install the Agent Skill.

    It goes into .claude/skills/ and .agents/skills/ of this repository. Run it again after moving or upgrading TDR.
    """
    places = [folder.expanduser().absolute() for folder in folders or ()]
    if user or not places:
        places += agent_skill.folders(user=user)
    text = agent_skill.page(context.obj and Home.find(context.obj).root)
    results = [agent_skill.install_skill(place, text, force=force) for place in places]
    if as_json:
        return say_json({"skills": [{"file": str(file), "result": result} for file, result in results]})
    for file, result in results:
        say(_RESULTS[result].format(file), "yellow" if result == "edited" else None)
    say('In a new chat, say: "Use TDR to build ..."')
