"""New complaints of the repository's own linters and formatters; with none set up, real errors only."""

from tdr.findings import NotApplicable
from tdr.languages.change import Change
from tdr.languages.shared.check_tool import ToolRunner
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.policy import Policy
from tdr.verify.runs import TestRuns
from tdr.verify.tool_checks import ToolChecks, files_by_language
from tdr.workspace.workspace import Workspace


async def check(change: Change, policy: Policy, runs: TestRuns, workspace: Workspace) -> LayerReport:
    checks = ToolChecks(ToolRunner(change, runs, workspace.sandbox), "lint_complaint", policy.frozen)
    for language, files in files_by_language(change).items():
        if not language.linter:
            checks.pass_over(files)
        elif any(file.new is not None for file in files):
            checks.add(await language.linter.lint(files, checks))
    checks.due = [file for file in checks.due if file.new is not None]  # a deleted file leaves nothing to lint
    if not checks.due:
        raise NotApplicable("no file changed that a linter here reads")
    return checks.report()


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check, per_project=True)
