"""An `EnvironmentBuilder` for a toolchain that a project may have beside its leading language's.

A Python project with a `pom.xml` must still get its verdicts on a machine with no Java. So a fault of the other
toolchain is kept, and is raised only when its tests are to run.
"""

import asyncio
from abc import ABC, abstractmethod
from dataclasses import dataclass

from tdr.errors import EnvironmentFault
from tdr.languages.environments.environment import Environment
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest, LanguageEnvironment
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.presence import by_presence
from tdr.languages.registry import languages


@dataclass(frozen=True, kw_only=True)
class _NotBuilt(LanguageEnvironment):
    language: str
    fault: EnvironmentFault


class SideBuilder(EnvironmentBuilder, ABC):
    language: str  # its name

    @abstractmethod
    async def require_toolchain(self, installer: Installer) -> None:
        """Raises EnvironmentFault with the cure."""

    @abstractmethod
    async def install(self, request: EnvironmentRequest) -> LanguageEnvironment:
        """For a commit that it claims."""

    async def check_machine(self, installer: Installer) -> None:
        if await asyncio.to_thread(self._leads, installer):
            await self.require_toolchain(installer)

    async def build(self, request: EnvironmentRequest) -> LanguageEnvironment:
        if not request.is_claimed:
            return LanguageEnvironment()
        if await asyncio.to_thread(self._leads, request.installer):
            return await self.install(request)
        try:
            await self.require_toolchain(request.installer)
            return await self.install(request)
        except EnvironmentFault as fault:
            return _NotBuilt(language=self.language, fault=fault)

    def _leads(self, installer: Installer) -> bool:
        ranked = by_presence([language for language in languages() if language.runners], installer.files)
        return next(iter(ranked)).name == self.language


def require_built(environment: Environment, language: str) -> None:
    """Raises the fault that was kept."""
    for each in environment.language_environments:
        if isinstance(each, _NotBuilt) and each.language == language:
            raise each.fault
