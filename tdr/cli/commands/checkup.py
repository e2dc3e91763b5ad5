"""`tdr init` and `tdr doctor`."""

import typer

from tdr.cli.options import AsJson, working_home
from tdr.cli.output import say, say_json
from tdr.cli.signals import wait_for


def init(context: typer.Context, as_json: AsJson = False) -> None:
    """Make a home for this repository, and detect its tests and your models. What is already there is kept."""
    from tdr.service import checkup

    found = wait_for(checkup.init(working_home(context)))
    if as_json:
        return say_json(found)
    models = ", ".join(f"{role} {name}" for role, name in found.models.items())
    say(f"Home        {found.home}")
    say(f"Repository  {found.repository}, following {found.base}")
    say(f"Tests       {found.tests}")
    say(f"Models      {models or found.advice}")
    say('\nNext: tdr doctor, then tdr build "what you want"')


def doctor(context: typer.Context, as_json: AsJson = False) -> None:
    """Try the sandbox, the tests and each model for real, and say how to mend what fails.

    Each model gets a short request, and a local/ model is downloaded. Exits 1 if something needs mending.
    """
    from tdr.service import checkup

    def show(check: checkup.DoctorCheck) -> None:
        if as_json:
            return
        text = f"{check.name}: {check.detail}".replace("\n", "\n      ")
        if check.ok:
            say(f"ok    {text}")
        else:
            say(f"MEND  {text}", "red")

    report = wait_for(checkup.doctor(working_home(context), show))
    if as_json:
        say_json(report)
    if not report.ok:
        raise typer.Exit(1)
