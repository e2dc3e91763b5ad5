"""Go's `EnvironmentBuilder`."""

import asyncio
import posixpath
import re
from dataclasses import replace

from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest, LanguageEnvironment
from tdr.languages.go.environment.downloads import GoDownload
from tdr.languages.go.environment.language_environment import GoEnvironment
from tdr.languages.go.environment.sources import TOOLS, with_go_settings
from tdr.languages.go.environment.stand_in import stand_in_for
from tdr.languages.go.environment.toolchain import GoToolchain, choose_toolchain
from tdr.languages.go.environment.warming import GoWarming
from tdr.languages.go.modules import MODULE, PREFIX, WORKSPACE, is_a_project, is_passed_over
from tdr.languages.go.running.options import options_of
from tdr.languages.go.syntax import SUFFIXES
from tdr.languages.parts.environment import EnvironmentBuilder

_REQUIREMENT = re.compile(r"[a-z0-9][a-z0-9.-]*\.[a-z0-9]+(/\w[\w.~-]*)*(@\w[\w.+-]*)?", re.ASCII)


class GoEnvironmentBuilder(EnvironmentBuilder):
    prefix = PREFIX
    example = "go:golang.org/x/text@v0.21.0"

    def __init__(self) -> None:
        super().__init__(TOOLS)

    def claims(self, installer: Installer) -> bool:
        return is_a_project(installer.files)

    async def check_machine(self, installer: Installer) -> None:
        await asyncio.to_thread(_toolchain, installer)

    def is_requirement(self, text: str) -> bool:
        return bool(_REQUIREMENT.fullmatch(text))

    async def build(self, request: EnvironmentRequest) -> LanguageEnvironment:
        if not request.is_claimed:
            return LanguageEnvironment()
        installer = request.installer
        toolchain = await asyncio.to_thread(_toolchain, installer)
        variables = await asyncio.to_thread(_users_variables, installer)
        modules = await GoDownload(installer, toolchain, variables, request.approved).modules()
        environment = GoEnvironment(
            key=(toolchain, modules.folder),
            description=[f"Go {toolchain.version}"],
            toolchain=toolchain,
            modules=modules.folder,
            versions=modules.record.by_module,
            stand_in=await _stand_in(installer),
        )
        options = options_of(installer.settings.test or "")
        cache = await GoWarming(installer, environment, options.building if options else ()).cache()
        return replace(environment, cache=cache)


def _users_variables(installer: Installer) -> dict[str, str]:
    return with_go_settings(installer.users_variables | dict(installer.settings.env))


def _toolchain(installer: Installer) -> GoToolchain:
    return choose_toolchain(installer.manifests, _users_variables(installer), installer.checkout)


async def _stand_in(installer: Installer) -> str:
    if MODULE in installer.files or WORKSPACE in installer.files:
        return ""
    paths = [path for path in installer.files if posixpath.splitext(path)[1] in SUFFIXES and not is_passed_over(path)]
    return await asyncio.to_thread(stand_in_for, await installer.mirror.read_many(installer.commit, paths))
