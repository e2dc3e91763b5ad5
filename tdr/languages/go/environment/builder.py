"""Go's `EnvironmentBuilder`."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from tdr.errors import EnvironmentFault
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest, LanguageEnvironment
from tdr.languages.go.environment.downloads import GoDownload
from tdr.languages.go.environment.language_environment import GoEnvironment, UnusableGo
from tdr.languages.go.environment.sources import TOOLS, with_go_settings
from tdr.languages.go.environment.toolchain import GoToolchain, choose_toolchain
from tdr.languages.go.environment.warming import GoWarming
from tdr.languages.go.modules import PREFIX, is_a_project
from tdr.languages.go.running.options import GoOptions, options_of
from tdr.languages.go.syntax import SUFFIXES
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.paths import is_test_module

_REQUIREMENT = re.compile(r"[a-z0-9][a-z0-9.-]*\.[a-z0-9]+(/\w[\w.~-]*)*(@\w[\w.+-]*)?", re.ASCII)


class GoEnvironmentBuilder(EnvironmentBuilder):
    prefix = PREFIX
    example = "go:golang.org/x/text@v0.21.0"

    def __init__(self) -> None:
        super().__init__(TOOLS)

    def claims(self, installer: Installer) -> bool:
        return is_a_project(installer.files)

    async def check_machine(self, installer: Installer) -> None:
        if not _has_other_tests(installer):
            await asyncio.to_thread(_toolchain, installer)

    def is_requirement(self, text: str) -> bool:
        return bool(_REQUIREMENT.fullmatch(text))

    async def build(self, request: EnvironmentRequest) -> LanguageEnvironment:
        if not request.is_claimed:
            return LanguageEnvironment()
        try:
            return await _build(request.installer, request.approved)
        except EnvironmentFault as fault:
            if not _has_other_tests(request.installer):
                raise
            return UnusableGo(fault=fault)


def _has_other_tests(installer: Installer) -> bool:
    """These may be all that a change needs, and must not wait for Go to be set up."""
    if installer.settings.test:
        return not options_of(installer.settings.test)
    return any(is_test_module(path) and not path.endswith(SUFFIXES) for path in installer.files)


async def _build(installer: Installer, approved: Sequence[str]) -> GoEnvironment:
    toolchain = await asyncio.to_thread(_toolchain, installer)
    variables = await asyncio.to_thread(_users_variables, installer)
    modules = await GoDownload(installer, toolchain, variables, approved).modules()
    environment = GoEnvironment(
        key=(toolchain, modules.folder),
        description=[f"Go {toolchain.version}"],
        toolchain=toolchain,
        modules=modules.folder,
        versions=modules.record.by_module,
    )
    options = options_of(installer.settings.test or "") or GoOptions()
    return replace(environment, cache=await GoWarming(installer, environment, options.building).cache())


def _users_variables(installer: Installer) -> dict[str, str]:
    return with_go_settings(installer.users_variables | dict(installer.settings.env))


def _toolchain(installer: Installer) -> GoToolchain:
    return choose_toolchain(installer.manifests, _users_variables(installer), installer.checkout)
