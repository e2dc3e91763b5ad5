"""The `test` command tells each test's result, and not only its own exit code."""

from tdr.findings import NotApplicable, Unavailable
from tdr.languages.results import WHOLE_SUITE
from tdr.settings import SETTINGS_FILES
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite
from tdr.verify.runs import TestRuns


async def check(runs: TestRuns) -> LayerReport:
    if not runs.settings.test:
        raise NotApplicable('the settings have no "test" command')
    await suite.require_green(runs)
    run = await runs.candidate_run()
    if WHOLE_SUITE in run.tests:
        raise Unavailable(
            'The "test" command gives only an exit code, so a skipped test or an early exit would pass unseen. Have it '
            f'write JUnit XML to {{report}}, or accept that risk with "waive": ["report"], in {SETTINGS_FILES}.'
        )
    return LayerReport(command=run.command, figures={"results": len(run.tests)}, decides=bool(run.tests))


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
