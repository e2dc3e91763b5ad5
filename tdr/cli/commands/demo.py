"""`tdr demo`."""

import typer

from tdr.cli import foreground
from tdr.cli.commands.show import show_detail
from tdr.cli.options import open_home
from tdr.cli.output import say
from tdr.cli.signals import wait_for
from tdr.service import details
from tdr.service.demo import prepare
from tdr.service.open_home import TaskRef
from tdr.service.working_home import WorkingHome


def demo(context: typer.Context) -> None:
    """Run two real tasks in a scratch repository, which is left for you to look around in.

    It uses your models. If you have none, it downloads the embedded model, which is 3.4 GB.
    """
    opened, tasks = wait_for(prepare(open_home(context, WorkingHome, lenient=True)))
    say(f"A scratch repository: {opened.home.root.parent}")
    foreground.get_ready(opened, wants_embedded=lambda: True)
    statuses = []
    for task in tasks:
        say(f"\n{task.id} ({task.flow}): {task.title}", bold=True)
        statuses.append(foreground.work(opened, TaskRef(task.id, task.stem), yes=True))
    for task in tasks:
        say(f"\n{'=' * 80}")
        show_detail(wait_for(details.detail(opened, task.stem)))
    failed = any(statuses)
    say(f"\n{statuses.count(0)} of {len(tasks)} tasks were accepted.", "red" if failed else "green", bold=True)
    say(f"Look around with: tdr --home {opened.home.root} status")
    if failed:
        raise typer.Exit(1)
