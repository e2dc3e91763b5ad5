"""The known vulnerabilities of the packages that a change adds."""

from collections.abc import Mapping

from tdr.findings import Finding, Unavailable
from tdr.languages.environments.environment import Environment
from tdr.languages.parts.dependencies import Dependencies
from tdr.languages.shared.manifest_tables import Dependency
from tdr.text import one_line
from tdr.verify.dependency_approval import sort_dependencies


async def check_advisories(
    packages: Mapping[Dependencies, set[Dependency]], environment: Environment, commit: str
) -> tuple[list[Finding], list[str]]:
    """Findings and notes, about the version that a manifest pins, or else the one that the tests ran with.

    Raises Unavailable for a package that could not be looked up, unless it is standard or for another platform.
    """
    findings, skipped, unknown = [], [], []
    for part, added in packages.items():
        versions = _versions(added, environment)
        found = await part.advisories.look_up(versions, environment, commit) if versions and part.advisories else {}
        findings += [_vulnerable(name, versions.get(name, ""), titles) for name, titles in found.items() if titles]
        for package in sort_dependencies(added):
            if package.name not in found:
                skipped.append(package.name)
                if not _may_be_skipped(package, part):
                    unknown.append(package.name)
    if unknown and not findings:
        raise Unavailable(
            f"the vulnerability service has no word on {', '.join(unknown)}: it is not public, or it is neither pinned "
            'nor installed. Pin it, or add "supply_chain" to "waive".'
        )
    return findings, [f"{name} is not installed, so it was not looked up." for name in skipped]


def _versions(packages: set[Dependency], environment: Environment) -> dict[str, str]:
    versions = {
        each.name: each.exact_version or environment.version_of(each.name) for each in sort_dependencies(packages)
    }
    return {name: version for name, version in versions.items() if version}


def _may_be_skipped(package: Dependency, part: Dependencies) -> bool:
    return package.is_conditional or package.name in part.manifests.standard_packages


def _vulnerable(name: str, version: str, titles: list[str]) -> Finding:
    message = f"{name} {version} has known vulnerabilities: {one_line(', '.join(titles), 300)}. Use a fixed one."
    return Finding(message, kind="vulnerable_package", subject=name)
