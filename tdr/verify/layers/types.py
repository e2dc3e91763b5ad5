"""New errors of the type checker that the repository has set up."""

from tdr.findings import NotApplicable
from tdr.languages.change import Change
from tdr.languages.registry import languages
from tdr.languages.shared.check_tool import ToolRunner
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns
from tdr.verify.tool_checks import ToolChecks, files_by_language
from tdr.workspace.workspace import Workspace


async def check(change: Change, policy: Policy, runs: TestRuns, workspace: Workspace) -> LayerReport:
    checks = ToolChecks(ToolRunner(change, runs, workspace.sandbox, runs.upstream), "type_error", policy.frozen)
    changed = files_by_language(change)
    for language in languages():  # a build can break though no source has changed
        files = changed.get(language, [])
        if language.type_checker:
            checks.add(await language.type_checker.check_types(files, checks))
        else:
            checks.pass_over(files)
    if not checks.due and not (runs.upstream and checks.has_run):
        raise NotApplicable("the repository has no type checker set up for the files that changed")
    return checks.report()


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check, per_project=True, uses_packages=True)
