"""One layer of the verifier, or all of them, on a change that a test describes."""

import asyncio

from tdr.sandbox import Sandbox
from tdr.settings import Settings
from tdr.verify.needs import Needs
from tdr.verify.policy import Policy
from tdr.verify.registry import LAYERS
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace
from tests.support.installed import lend_modules
from tests.support.repos import commit, git, make_repo


async def needs_of(repo, settings=None, **policy):
    """For the repository's last commit."""
    base, candidate = git(repo, "rev-parse", "HEAD~", "HEAD").split()
    mirror = await Mirror.open(repo.with_name(f"{repo.name}-mirror.git"))
    await mirror.fetch(repo, candidate)
    rules = Policy(settings=Settings.parse(settings or {}), **policy)
    return await Needs.open(base, candidate, rules, Workspace(mirror, await Sandbox.open(), repo))


async def runs_of(repo, **policy):
    return (await needs_of(repo, **policy)).runs


def changed(folder, base, change):
    repo = make_repo(folder / "repo", base)
    commit(repo, change)
    lend_modules(repo)
    return repo


def check(layer, repo, **policy):
    """The layer's Report."""

    async def work():
        needs = await needs_of(repo, **policy)
        try:
            return await needs.give_to(LAYERS[layer])
        finally:
            await needs.runs.close()

    return asyncio.run(work())


def judge(repo, **policy):
    """The whole verifier's Evidence."""
    from tdr.verify import verify

    async def work():
        needs = await needs_of(repo, **policy)
        return await verify(needs.change.base, needs.change.candidate, needs.policy, needs.workspace)

    return asyncio.run(work())


def messages(report):
    return [finding.message for finding in report.findings]
