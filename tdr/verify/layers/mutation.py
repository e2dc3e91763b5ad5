"""Do the tests notice small faults put into the changed lines? Each language brings its own engine."""

from tdr.task import Kind
from tdr.verify.context import Context, NotApplicable, Report


async def check(context: Context) -> Report:
    suffixes = context.adapter.suffixes
    if not suffixes:
        raise NotApplicable(f"there is no mutation engine for {context.adapter.name}")
    if context.policy.kind != Kind.TESTS and not any(file.lines for file in context.sources(*suffixes)):
        raise NotApplicable("no source line was added or changed")
    return await context.adapter.mutate(context)
