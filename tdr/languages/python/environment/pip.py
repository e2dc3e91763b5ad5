"""Installing requirement lines with `uv pip`, for a project with no other tool and on top of any environment."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tdr.languages.environments import default_hosts, sources
from tdr.languages.environments.installer import Installer, is_offline, printable, uv
from tdr.languages.environments.sources import Config, Sources
from tdr.languages.python.environment.links import Packages
from tdr.languages.python.environment.manifests import Needs
from tdr.languages.python.environment.versions import canonical, parse
from tdr.sandbox import ProcessResult
from tdr.sandbox.scratch import remove
from tdr.text import one_line
from tdr.workspace.tree import Tree

_UNKNOWN_NAME = re.compile(r"was\s+not\s+found\s+in\s+the\s+package\s+registry")
_REFUSED = re.compile(r"Unauthorized|Forbidden|authentication")  # looking further would pass over that index
_STAND_IN = "TDR-STAND-IN"


@dataclass
class Outcome:
    """What an install left out."""

    failed: list[str] = field(default_factory=list)  # lines that cannot be met
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Pip:
    installer: Installer
    venv: Path
    tree: Tree
    needs: Needs
    config: Config
    never: Sequence[str]  # packages that only the project's own tool may install

    @classmethod
    async def open(cls, installer: Installer, venv: Path, tree: Tree, needs: Needs, never: Sequence[str] = ()) -> "Pip":
        own = project_sources(installer, needs)
        sources.require_present(own.places, installer.files, installer.package_folders)
        return cls(installer, venv, tree, needs, await private_first(installer, own, tree), never)

    async def attempt(self, lines: Sequence[str], *options: str, env: Mapping[str, str] = {}) -> ProcessResult:
        installer, folder = self.installer, self.venv
        (folder / "constraints.txt").write_text("\n".join(self.needs.constraints), "utf-8")
        (folder / "excludes.txt").write_text("\n".join(self.never), "utf-8")
        argv: list[str | Path] = [installer.uv, "pip", "install", "--quiet", "--compile-bytecode"]
        argv += [f"--python={folder}/bin/python"]
        argv += ["--constraints", folder / "constraints.txt", *options, "-r", "-"]
        argv += ["--excludes", folder / "excludes.txt"] if self.never else []
        text = "\n".join([*sources.other_options(self.needs.options), *lines])
        result = await installer.run(argv, folder, self.tree, config=self.config, env=env, stdin=text)
        if self._a_mirror_may_be_behind(result):
            without_mirrors = await self._without_mirrors()
            if without_mirrors:  # looking further must not pass over the project's own indexes
                trial = [*argv, "--dry-run"]
                result = await installer.run(trial, folder, self.tree, config=without_mirrors, env=env, stdin=text)
                if not result.ok and not _UNKNOWN_NAME.search(result.output):
                    return result
            argv.append("--index-strategy=unsafe-first-match")
            result = await installer.run(argv, folder, self.tree, config=self.config, env=env, stdin=text)
        if is_offline(result):
            installer.require(result, _installing(lines))
        return result

    def _a_mirror_may_be_behind(self, result: ProcessResult) -> bool:
        """A machine's extra index may hold only some versions of a package. pip looks further, and so does TDR."""
        user = self.installer.users_sources
        unsolved = not result.ok and "No solution found" in result.output
        return unsolved and bool(user.extra or user.links) and not _REFUSED.search(result.output)

    async def _without_mirrors(self) -> Config | None:
        """None if the project names no source of its own."""
        own, user = project_sources(self.installer, self.needs), Sources(self.installer.users_sources.index)
        public = await default_hosts.python_index(self.installer.sandbox, Path(uv()))
        return sources.private_first(own, user, public, self.tree.path) if own.places else None

    async def install(self) -> Outcome:
        """All that is required, and as many of the optional lines as can be had, the earlier ones first."""
        required, left_out = self.needs.required, list[str]()
        have = list(required)

        async def add(lines: list[str]) -> None:
            if (await self.attempt(have + lines)).ok:
                have.extend(lines)
            elif len(lines) == 1:
                left_out.extend(lines)
            else:
                await add(lines[: len(lines) // 2])
                await add(lines[len(lines) // 2 :])

        if required:
            self.installer.require(await self.attempt(required), _installing(required))
        if self.needs.optional:
            await add(self.needs.optional)
        outcome = Outcome(notes=[f"could not install {_names(left_out)}"] if left_out else [])
        rivals = {canonical(line) for line in have if line not in required}
        for line in left_out:  # two files may be alternatives, such as one for each version of Django
            if canonical(line) not in rivals or not (await self.attempt([*required, line], "--dry-run")).ok:
                outcome.failed.append(line)
        return outcome

    async def install_beside(self, theirs: Packages) -> Outcome:
        """Install what the user's environment lacks, as pip would there: what it has stays, if it will do."""
        site, own = Packages.of(self.venv).sites[0], Packages.of(self.venv).versions()
        for name, info in theirs.infos().items():
            if name not in own and (info / "METADATA").is_file():
                (site / info.name).mkdir()
                (site / info.name / _STAND_IN).touch()
                (site / info.name / "RECORD").write_text("")
                for part in ("METADATA", "WHEEL", "direct_url.json"):
                    if (info / part).is_file():
                        (site / info.name / part).write_bytes((info / part).read_bytes())
                record = "".join(f"{info.name}/{part.name},,\n" for part in (site / info.name).iterdir())
                (site / info.name / "RECORD").write_text(record)
        try:
            return await self.install()
        finally:
            for mark in list(site.glob(f"*/{_STAND_IN}")):
                remove(mark.parent)


def project_sources(installer: Installer, needs: Needs) -> Sources:
    manifests = installer.manifests
    own = sources.of_project(manifests, needs.options, installer.given, installer.files)
    others = (
        manifests.tool("poetry").get("source") or manifests.tool("pdm").get("source") or "Pipfile" in manifests.contents
    )
    return own + Sources(extra=tuple(sources.in_tool_tables(manifests))) if others else own


async def private_first(installer: Installer, own: Sources, tree: Tree) -> Config:
    public = await default_hosts.python_index(installer.sandbox, Path(uv()))
    config = sources.private_first(own, installer.users_sources, public, tree.path)
    strategy = {name: value for name, value in installer.variables.items() if name == "UV_INDEX_STRATEGY"}
    return Config(config.files, {**config.variables, **strategy})


def held_in_place(theirs: Packages, lines: Sequence[str]) -> list[str]:
    """Constraints that keep an index from replacing what the user installed from a path, a URL or git."""
    named = {canonical(line) for line in lines if getattr(parse(line), "url", None)}
    versions = theirs.versions()
    return [f"{name}=={versions[name]}" for name in theirs.origins() if name not in named]


def _names(lines: Sequence[str]) -> str:
    return printable(", ".join(line.partition(" --hash")[0] for line in lines))


def _installing(lines: Sequence[str]) -> str:
    return f"Installing {one_line(_names(lines), 200)}"
