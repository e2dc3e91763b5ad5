"""Installing requirement lines with `uv pip`, for a project with no other tool and on top of any environment."""

import asyncio
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.languages.environments.install_faults import is_offline, printable, require_success
from tdr.languages.environments.package_tools import Config
from tdr.languages.python.environment import configs, sources
from tdr.languages.python.environment.installer import PythonInstaller
from tdr.languages.python.environment.package_tools import public_index
from tdr.languages.python.environment.packages import Packages
from tdr.languages.python.environment.requirement_files import Requirements
from tdr.languages.python.environment.sources import Sources
from tdr.languages.python.environment.versions import canonical_name
from tdr.sandbox import ProcessResult
from tdr.sandbox.scratch import remove
from tdr.text import one_line
from tdr.workspace.tree import Tree

_UNKNOWN_NAME = "was not found in the package registry"
_REFUSALS = ("Unauthorized", "Forbidden", "authentication")  # looking further would pass over that index
_STAND_IN = "TDR-STAND-IN"


@dataclass
class LeftOut:
    """What an install could not have."""

    failed: list[str] = field(default_factory=list)  # lines that cannot be met
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Pip:
    installer: PythonInstaller
    venv: Path
    tree: Tree
    needs: Requirements
    config: Config
    never: Sequence[str]  # packages that only the project's own tool may install

    @staticmethod
    async def open(
        installer: PythonInstaller, venv: Path, tree: Tree, needs: Requirements, never: Sequence[str] = ()
    ) -> "Pip":
        own = project_sources(installer, needs)
        folders = await asyncio.to_thread(lambda: installer.package_folders)
        sources.require_present(own.places, installer.files, folders)
        config = configs.private_first(own, installer.users_sources, await public_index(installer.sandbox), tree.path)
        return Pip(installer, venv, tree, needs, config | configs.users_strategy(installer.users_variables), never)

    async def attempt(self, lines: Sequence[str], *options: str, env: Mapping[str, str] = {}) -> ProcessResult:
        """Raises Offline if an index cannot be reached."""
        result = await self._run(lines, options, self.config, env)
        if self._a_mirror_may_be_behind(result):
            without_mirrors = await self._without_mirrors()
            if without_mirrors:  # looking further must not pass over the project's own indexes
                result = await self._run(lines, [*options, "--dry-run"], without_mirrors, env)
                if not result.ok and _UNKNOWN_NAME not in " ".join(result.output.split()):
                    return result
            result = await self._run(lines, [*options, "--index-strategy=unsafe-first-match"], self.config, env)
        if is_offline(result):
            require_success(result, _installing(lines))
        return result

    async def install_beside(self, theirs: Packages) -> LeftOut:
        """Install what the user's environment lacks, as pip would there: what it has stays, if it will do."""
        await finish_in_thread(_add_stand_ins, self.venv, theirs)
        try:
            return await self._install()
        finally:
            await finish_in_thread(_remove_stand_ins, self.venv)

    async def _install(self) -> LeftOut:
        """All that is required, and as many of the optional lines as can be had, the earlier ones first."""
        required = self.needs.required
        if required:
            require_success(await self.attempt(required), _installing(required))
        added = await self._add_what_fits(required, self.needs.optional)
        missing = [line for line in self.needs.optional if line not in added]
        if not missing:
            return LeftOut()
        left_out = LeftOut(notes=[f"could not install {_names(missing)}"])
        rivals = {canonical_name(line) for line in added if line not in required}
        for line in missing:  # two files may be alternatives, such as one for each version of Django
            if canonical_name(line) not in rivals or not (await self.attempt([*required, line], "--dry-run")).ok:
                left_out.failed.append(line)
        return left_out

    async def _add_what_fits(self, have: list[str], lines: list[str]) -> list[str]:
        """Those of the lines that were installed. What fails together is tried again by halves."""
        if not lines or (await self.attempt(have + lines)).ok:
            return lines
        if len(lines) == 1:
            return []
        middle = len(lines) // 2
        first = await self._add_what_fits(have, lines[:middle])
        return first + await self._add_what_fits(have + first, lines[middle:])

    async def _run(
        self, lines: Sequence[str], options: Sequence[str], config: Config, env: Mapping[str, str]
    ) -> ProcessResult:
        constraints, excludes = self.venv / "constraints.txt", self.venv / "excludes.txt"
        await finish_in_thread(constraints.write_text, "\n".join(self.needs.constraints), "utf-8")
        argv: list[str | Path] = [self.installer.uv, "pip", "install", "--quiet", "--compile-bytecode"]
        argv += [f"--python={self.venv}/bin/python", "--constraints", constraints, *options, "-r", "-"]
        if self.never:
            await finish_in_thread(excludes.write_text, "\n".join(self.never), "utf-8")
            argv += ["--excludes", excludes]
        text = "\n".join([*sources.other_options(self.needs.options), *lines])
        return await self.installer.run(argv, self.venv, self.tree, config=config, env=env, stdin=text)

    def _a_mirror_may_be_behind(self, result: ProcessResult) -> bool:
        """A machine's extra index may hold only some versions of a package. pip looks further, and so does TDR."""
        user = self.installer.users_sources
        is_unsolved = not result.ok and "No solution found" in result.output
        was_refused = any(word in result.output for word in _REFUSALS)
        return is_unsolved and bool(user.extra or user.links) and not was_refused

    async def _without_mirrors(self) -> Config | None:
        """None if the project names no source of its own."""
        own = project_sources(self.installer, self.needs)
        if not own.places:
            return None
        users_main = Sources(self.installer.users_sources.index)
        return configs.private_first(own, users_main, await public_index(self.installer.sandbox), self.tree.path)


def project_sources(installer: PythonInstaller, needs: Requirements) -> Sources:
    manifests = installer.manifests
    own = sources.of_project(manifests, needs.options, installer.given_variables, installer.files)
    if manifests.tool("poetry").get("source") or manifests.tool("pdm").get("source") or "Pipfile" in manifests.contents:
        return own + Sources(extra=tuple(sources.in_tool_tables(manifests)))
    return own


def _add_stand_ins(venv: Path, theirs: Packages) -> None:
    """Metadata alone for each of the user's packages, so that uv takes it for installed."""
    own = Packages.in_venv(venv)
    installed = own.versions()
    for name, info in theirs.infos().items():
        if name in installed or not (info / "METADATA").is_file():
            continue
        folder = own.sites[0] / info.name
        folder.mkdir()
        (folder / _STAND_IN).touch()
        (folder / "RECORD").touch()
        for part in ("METADATA", "WHEEL", "direct_url.json"):
            if (info / part).is_file():
                shutil.copyfile(info / part, folder / part)
        (folder / "RECORD").write_text("".join(f"{info.name}/{part.name},,\n" for part in folder.iterdir()))


def _remove_stand_ins(venv: Path) -> None:
    for mark in list(venv.glob(f"lib/*/site-packages/*/{_STAND_IN}")):
        remove(mark.parent)


def _names(lines: Sequence[str]) -> str:
    return printable(", ".join(line.partition(" --hash")[0] for line in lines))


def _installing(lines: Sequence[str]) -> str:
    return f"Installing {one_line(_names(lines), 200)}"
