from types import SimpleNamespace

import pytest

from tdr.languages.change import Change
from tdr.languages.parts.own_command import FurtherStep, StepSort
from tdr.languages.results import WHOLE_SUITE
from tdr.languages.results import TestResult as Result
from tdr.languages.results import TestRun as Run
from tdr.verify.step_results import StepResults

CHANGE = Change(mirror=SimpleNamespace(root="."), base="", candidate="", files=[])


def run(outcome, test="a::test_a"):
    return Run(command="", tests={test: Result(outcome, "a")})


@pytest.mark.parametrize(
    ("old", "new", "kinds", "is_judged"),
    [
        (run("passed"), run("passed"), [], True),
        (run("passed"), run("failed"), ["own_command_fails"], True),
        (run("passed"), run("skipped"), ["own_command_lost_test"], True),
        (run("passed"), Run(command="", errors={"a": Result("error")}), ["own_command_uncollected"], True),
        (run("passed"), Run(command="", broken="cut short"), ["own_command_broken"], True),
        (run("failed", WHOLE_SUITE), run("failed", WHOLE_SUITE), [], False),
        (Run(command=""), Run(command=""), [], False),
    ],
)
def test_a_step_is_compared_with_the_base(old, new, kinds, is_judged):
    results = StepResults(FurtherStep("./check", StepSort.LISTS_TESTS), old, new)
    assert [fault.kind for fault in results.faults(CHANGE)] == kinds
    assert bool(results.why_unjudged()) is not is_judged
