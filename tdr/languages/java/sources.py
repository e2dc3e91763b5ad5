"""Where Java's libraries come from."""

import os
from collections.abc import Mapping
from pathlib import Path

from tdr.languages.environments import named_hosts
from tdr.languages.environments.package_tools import Config, HostQuery, PackageTools
from tdr.languages.environments.probes import HostProbe
from tdr.languages.environments.tables import TextFiles
from tdr.languages.java.build_tools import GRADLE, MAVEN, tool_for
from tdr.languages.java.maven_settings import MavenSettings
from tdr.languages.java.roots import POM
from tdr.languages.java.xml_files import read_xml, repository_urls
from tdr.sandbox import Network, Sandbox

PROGRAM_VARIABLE = "TDR_BUILD_TOOL"  # in an install's `Config`: the path of the Maven or the Gradle that it runs
_IN_GRADLE = r"""\b(?:maven|distributionUrl)\b[^}"':]{0,200}?["'=](\w+\\?://[^\s"']+)"""
_GRADLES_RELEASES = "https://github.com"  # its own server sends a wrapper there


def _sources_in_pom(text: str) -> list[str]:
    return repository_urls(read_xml(text))


def _sources_in_gradle(text: str) -> list[str]:
    return [url.replace("\\", "") for url in named_hosts.settings_matching(_IN_GRADLE)(text)]


class _JavaTools(PackageTools):
    def included(self, manifests: TextFiles) -> set[str]:
        tool = tool_for(manifests.contents)
        if not tool:
            return set()
        return {tool.wrapper, tool.wrapper_settings, ".mvn/extensions.xml", ".mvn/maven.config"}

    def is_offline(self, variables: Mapping[str, str], manifests: TextFiles) -> bool:
        if tool_for(manifests.contents) is GRADLE:
            return False
        options = [*variables.get("MAVEN_ARGS", "").split(), *manifests.text(".mvn/maven.config").split()]
        return "-o" in options or "--offline" in options or MavenSettings.of_user().is_offline

    def users_indexes(self) -> list[str]:
        return [url for url in MavenSettings.of_user().urls if not url.startswith("file:")]

    async def led_by_project(
        self, sandbox: Sandbox, manifests: TextFiles, env: Mapping[str, str], config: Config, named: Network
    ) -> Network:
        """The program may be one that the project's wrapper chose, so it can lead only to public hosts."""
        tool, program = tool_for(manifests.contents), config.variables.get(PROGRAM_VARIABLE)
        if not tool or self.is_offline({**os.environ, **env}, manifests):
            return Network()
        if not program:
            return Network(if_public=tuple(named_hosts.in_text(_GRADLES_RELEASES if tool is GRADLE else "")))
        probe = HostProbe(Path(program), tool.probe, read=[Path(program).parents[1]])
        return await probe.follow(sandbox, Network(), trusted=False)


def _nothing(text: str) -> list[str]:
    return []


TOOLS = _JavaTools(
    manifests=(POM, "*.gradle{,.kts}", "*.versions.toml", "gradle.{properties,lockfile}"),
    source_readers={
        "*.gradle{,.kts}": _sources_in_gradle,
        "{mvnw,gradlew,extensions.xml,maven.config,*.versions.toml,gradle.properties}": _nothing,
    },
    setup_files={
        POM: _sources_in_pom,
        ".mvn/*settings*.xml": _sources_in_pom,
        "{build,settings}.gradle{,.kts}": _sources_in_gradle,
        "{gradle,maven}-wrapper.properties": _sources_in_gradle,
    },
    fetching_hosts=(HostQuery("mvn", MAVEN.probe, manifest=POM),),
    offline_signs=("Could not transfer artifact", "Could not GET '", "Could not HEAD '"),
)
