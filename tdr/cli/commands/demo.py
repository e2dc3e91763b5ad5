"""`tdr demo`."""

import typer

from tdr.cli.commands.show import show_detail
from tdr.cli.options import working_home
from tdr.cli.output import say
from tdr.cli.signals import wait_for


def demo(context: typer.Context) -> None:
    """Run two real tasks in a scratch repository, which is left for you to look around in.

    It uses your models. If you have none, it downloads the embedded model.
    """
    from tdr.cli import foreground
    from tdr.service import details
    from tdr.service.demo import make_demo_home

    opened, tasks = wait_for(make_demo_home(working_home(context, lenient=True)))
    say(f"A scratch repository: {opened.home.root.parent}")
    foreground.get_ready(opened, wants_embedded=lambda: True)
    statuses = []
    for task in tasks:
        say(f"\n{task.id} ({task.flow}): {task.title}", bold=True)
        statuses.append(foreground.work_task(opened, opened.find(task.id), yes=True))
    for task in tasks:
        say(f"\n{'=' * 80}")
        show_detail(wait_for(details.detail(opened, task.stem)))
    failed = any(statuses)
    say(f"\n{statuses.count(0)} of {len(tasks)} tasks were accepted.", "red" if failed else "green", bold=True)
    say(f"Look around with: tdr --home {opened.home.root} status")
    if failed:
        raise typer.Exit(1)
