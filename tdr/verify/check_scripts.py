"""The project's own programs with which its test command judges a change. They are protected."""

from dataclasses import replace

from tdr.languages.diff import FileDiff
from tdr.languages.paths import Role
from tdr.languages.registry import languages
from tdr.languages.shell_programs import programs_in
from tdr.settings import Settings
from tdr.workspace.mirror import Mirror


async def with_their_roles(diff: list[FileDiff], mirror: Mirror, base: str, settings: Settings) -> list[FileDiff]:
    """A check that the project's test command runs is configuration. A program of the `test` setting is a test."""
    roles: dict[str, Role] = {}
    for language in languages():
        if language.old_tests:
            roles |= dict.fromkeys(await language.old_tests.check_scripts(mirror, base), "config")
    roles |= dict.fromkeys(programs_in(settings.test or ""), "test")
    return [_with_role(file, roles.get(file.path)) for file in diff]


def _with_role(file: FileDiff, role: Role | None) -> FileDiff:
    return replace(file, role=role) if role and file.role == "source" else file
