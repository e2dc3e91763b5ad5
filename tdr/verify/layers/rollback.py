"""The change can be taken back: reverted where its tests have run, it leaves a base as green as before."""

import ast
from collections.abc import Iterator

from tdr.findings import Finding
from tdr.languages.python.syntax import last_name, parse
from tdr.languages.results import RunRequest
from tdr.verify import flakes
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.layers import suite


async def check(context: Context) -> LayerReport:
    await suite.require(context.runs)
    environment, request = await context.environment(), RunRequest(network=context.policy.network)
    async with context.runner.turns, environment.tree(context.candidate) as tree:
        await context.adapter.run(environment, tree, request)
        await tree.switch(context.base)
        run = await context.adapter.run(environment, tree, request)
    base = await context.base_run()
    lost = suite.missing(base, run)
    seen = await flakes.sample(context, context.base, lost if len(lost) <= flakes.MAX_TESTS else (), flakes.BASE_TRIES)
    cause = "no longer passes once the change has run and is reverted. Leave nothing behind that the old code trips on."
    messages = [f"{test} {cause}" for test in sorted(lost) if len(seen.get(test, ())) < 2]
    return LayerReport(
        findings=[Finding(message) for message in [*messages, *_one_way_migrations(context)]],
        decides=bool(base.passed()),
        command=f"{run.command}; git read-tree --reset -u {context.base}; {run.command}",
        figures={"passed_after_revert": len(run.passed()), "passed_on_base": len(base.passed())},
    )


def _one_way_migrations(context: Context) -> Iterator[str]:
    """Django's data migrations that have no way back."""
    for file in context.sources(".py"):
        for node in ast.walk(parse(file.new) or ast.Pass()) if "migrations/" in file.path else ():
            if isinstance(node, ast.Call) and last_name(node) in ("RunPython", "RunSQL") and node.lineno in file.lines:
                reverses = node.args[1:] or any((word.arg or "").startswith("reverse_") for word in node.keywords)
                yield from [] if reverses else [f"{file.path}:{node.lineno} cannot be undone. Give it a reverse step."]


LAYER = Layer(tier=3, stage=Stage.STRESSING, check=check)
