"""The layer of a project's own packages: whether one is needed, and who installs it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.languages.environments import sources
from tdr.languages.environments.installer import Installer, keep_new_files, printable
from tdr.languages.environments.store import Layer, cached
from tdr.languages.environments.version_ranges import within
from tdr.languages.python.environment import managers, pip
from tdr.languages.python.environment.links import Packages
from tdr.languages.python.environment.managers import Manager, Session
from tdr.languages.python.environment.manifests import Group, Needs
from tdr.languages.python.environment.missing import provider
from tdr.languages.python.environment.pip import Outcome, Pip
from tdr.languages.python.environment.versions import applies, canonical, compatible, parse, same_version, satisfied
from tdr.sandbox import reach
from tdr.text import one_line
from tdr.workspace.tree import Tree

_TEST_FILE = re.compile(r"(.*/)?((tests?|testing)/.*|test_[^/]*|[^/]*_test|tests|conftest)\.py")
_IMPORT = re.compile(rb"""(?m)(?:^[ \t]*(?:import|from) +|importorskip\(\s*["'])(\w[\w.]*)""")
_imports_of_blob: dict[str, set[str]] = {}


async def plan(
    installer: Installer, built: list[str] | None, approved: Sequence[str], declared: Collection[str], python: str
) -> "Order":
    manifests, manager = installer.manifests, managers.of(installer.manifests)
    imported = await _imported_by_tests(installer, declared)
    also = imported.union(map(canonical, approved))
    needs = manifests.needs(built, also)
    required, optional, constraints = (
        [x for x in lines if applies(x, python)] for lines in (needs.required, needs.optional, needs.constraints)
    )
    groups = manifests.picked(built)
    covered = {canonical(line) for line in required} | {canonical(line) for group in groups for line in group.lines}
    for name in sorted(also - covered):
        groups += [group for group in manifests.declaring(name, built)[:1] if group not in groups]
    if not manager:
        required += [f"-e ./{folder}" for folder in manifests.members.values()]
    needs = _with_approved(Needs(required, optional, constraints, needs.options), approved)
    return Order(installer, manager, needs, groups, approved, imported)


@dataclass(frozen=True)
class Order:
    """What a commit's tests need."""

    installer: Installer
    manager: Manager | None
    needs: Needs
    groups: Sequence[Group]
    approved: Sequence[str]
    imported: Collection[str]  # the declared packages that tests import

    async def install(self, theirs: Packages, supplied: Packages) -> Layer | None:
        """None if the user's packages, or TDR's own tools, are all that it takes."""
        if not theirs.users:
            enough = self._tools_are_enough(supplied) and not self.installer.settings.setup
            return None if enough else await self._layer(self.needs, theirs)
        faults = self._shortfall(theirs, supplied)
        wanted = self._wanted(theirs, supplied)
        if not (faults or wanted or self.installer.settings.setup):
            return None
        try:
            return await self._layer(self._on_top_of(theirs, [*faults, *wanted]), theirs)
        except EnvironmentFault as fault:
            if self.installer.settings.setup:
                raise
            if faults:
                what = one_line(printable(", ".join(faults)), 200)
                raise type(fault)(
                    f"Your environment does not have what the commit asks for ({what}). {fault}"
                ) from None
            return None  # what is absent shows in `lacks`

    def against_lock(self, packages: Packages) -> dict[str, str]:
        """The installed packages that are not as the lock file has them, each with the version that it pins."""
        versions, origins = packages.versions(), packages.origins()
        pins = [pin for pin in (self.manager.pins if self.manager else ()) if pin.name in versions and not pin.local]
        right = set()
        for pin in pins:
            revisions = re.findall(r"\b[0-9a-f]{40}\b", pin.source)
            same_revision = not revisions or revisions[-1] in origins.get(pin.name, "")
            if same_revision and (not pin.version or same_version(pin.version, versions[pin.name])):
                right.add(pin.name)
        return {pin.name: pin.version for pin in sorted(pins, key=repr) if pin.name not in right}

    def _tools_are_enough(self, supplied: Packages) -> bool:
        needs, versions = self.needs, supplied.versions()
        own_sources = needs.options or sources.in_tool_tables(self.installer.manifests)
        if (self.manager and self.manager.locked) or (
            (own_sources or self.installer.manifests.bound) and (needs.required or needs.optional)
        ):
            return False
        lines = needs.required + needs.optional
        wants_plugin = any(canonical(line) == "hypothesis" for line in lines if line not in self.approved)
        lines += [line for line in needs.constraints if canonical(line) in versions]
        return not wants_plugin and all(satisfied(line, versions) for line in lines)

    def _shortfall(self, theirs: Packages, supplied: Packages) -> list[str]:
        """What must be installed: the user's environment lacks it, or has it in a version that the commit rules out."""
        needs = self.needs
        versions, origins = supplied.versions() | theirs.versions(), theirs.origins()
        lines = needs.required + [line for line in needs.optional + needs.constraints if canonical(line) in versions]
        found = [line for line in lines if not _is_met(line, versions, origins)]
        found += [line for line in self.approved if not satisfied(line, versions) and line not in found]
        declared = set(map(canonical, lines)) - theirs.versions().keys()
        stale = {name: version for name, version in self.against_lock(supplied).items() if name in declared}
        return found + [f"{name}=={version}" for name, version in (stale | self.against_lock(theirs)).items()]

    def _wanted(self, theirs: Packages, supplied: Packages) -> list[str]:
        """Optional packages that tests import, or that tasks added since the checkout. The user left out the rest."""
        checkout = self.installer.checkout
        paths = [checkout / path for path in self.installer.manifests.contents] if checkout else []
        known = b"\n".join(path.read_bytes() for path in paths if path.is_file()).decode(errors="replace")
        left_out = set(map(canonical, re.findall(r"[\w.-]+", known))).difference(self.imported)
        unwanted = left_out | theirs.versions().keys() | supplied.versions().keys()
        return [line for line in self.needs.optional if parse(line) and canonical(line) not in unwanted]

    def _on_top_of(self, theirs: Packages, lines: Sequence[str]) -> Needs:
        """Every pin stays in force, while only these lines are asked for."""
        needs, versions, origins = self.needs, theirs.versions(), theirs.origins()
        met = [
            line for line in needs.required + needs.optional if _is_met(line, versions, origins) and line not in lines
        ]
        required = [line for line in needs.required if line in lines]
        required += [canonical(line) for line in needs.constraints if line in lines]
        optional = [line for line in needs.optional if line in met and parse(line)]
        optional += [line for line in needs.optional if line in lines]
        kept = [_as_constraint(line) for line in needs.required if line in met and parse(line)]
        constraints = needs.constraints + kept + pip.held_in_place(theirs, required + optional)
        return Needs(required, optional, constraints, needs.options)

    async def _layer(self, needs: Needs, theirs: Packages) -> Layer:
        installer, setup = self.installer, self.installer.settings.setup

        async def build(folder: Path) -> Json:
            await installer.venv(folder, *(["--seed"] if setup and "pip" in setup else []))
            async with installer.mirror.tree(installer.commit) as tree:
                if setup:
                    return await self._with_setup(setup, folder, tree, needs, theirs)
                outcome = await self._fill(folder, tree, needs, theirs)
            return {"tree": str(tree.path), **vars(outcome)}

        return await cached("packages", self._key(needs, theirs), build)

    def _key(self, needs: Needs, theirs: Packages) -> object:
        """No two repositories share one: it is built from a download cache that the repository's code can write."""
        installer, setup = self.installer, self.installer.settings.setup
        own = pip.project_sources(installer, needs)
        lines = [*needs.required, *needs.optional, *needs.options, *([setup] if setup else [])]
        local = [line for line in lines if line == setup or re.search(r"^[-.]|file:|\$|^[^@;]*/", line)]
        named = {word.removeprefix("./") for word in re.split(r"[\s;&|'\"]+", " ".join(local))}
        inputs = {path: installer.files[path].id for path in named if path in installer.files}
        variables = installer.variables
        users = (installer.users_sources, sources.for_uv(variables), sources.for_pdm(variables, installer.checkout))
        key: list[object] = [
            installer.repository,
            installer.python,
            vars(needs),
            own,
            users,
            installer.given,
            theirs.sites,
            theirs.versions(),
        ]
        key += [installer.manifests.text("uv.toml"), installer.manifests.tool("uv")]
        if local or self.manager or any(map(sources.folder, own.places)):
            key += [installer.identity, inputs, self.groups, setup, dict(installer.settings.env) if setup else None]
        return key

    async def _fill(self, folder: Path, tree: Tree, needs: Needs, theirs: Packages) -> Outcome:
        installer, manager = self.installer, self.manager
        if manager is None:
            return await (await Pip.open(installer, folder, tree, needs)).install_beside(theirs)
        session = await Session.open(manager, installer, folder, tree)
        groups = {(group.kind, group.name): group for group in self.groups if manager.knows(group)}
        outcome = await session.install(list(groups.values()), self.approved)
        outcome.notes.insert(0, f"installed by {manager.name}" + (f" from {manager.lock}" if manager.locked else ""))
        # Requirement files beside the tool's tables may add packages, and may change none.
        installed = Packages.of(folder).versions()
        owned = {pin.name for pin in manager.pins} | installer.manifests.bound.keys() | installed.keys()
        owned |= {canonical(line) for group in groups.values() for line in group.lines}
        more = [line for line in needs.required + needs.optional if parse(line) and canonical(line) not in owned]
        if more:
            held = [f"{pin.name}=={pin.version}" for pin in manager.pins if pin.name not in installed and pin.version]
            held = [line for line in held if list(map(canonical, held)).count(canonical(line)) == 1]
            held += [f"{name}=={version}" for name, version in installed.items()]
            never = sorted(installer.manifests.bound.keys() - installed.keys())
            beside = await Pip.open(
                installer, folder, tree, Needs([], more, held + needs.constraints, needs.options), never
            )
            rest = await beside.install_beside(theirs)
            outcome = Outcome(outcome.failed + rest.failed, outcome.notes + rest.notes)
        return outcome

    async def _with_setup(self, setup: str, folder: Path, tree: Tree, needs: Needs, theirs: Packages) -> Json:
        """The command is the user's own word on how to install, so what the manifests ask for is only worth a try."""
        installer = self.installer
        try:
            optional = replace(needs, required=[], optional=needs.required + needs.optional)
            notes = (await self._fill(folder, tree, optional, theirs)).notes
        except EnvironmentFault as fault:
            notes = [f"left to the setup command: {one_line(str(fault), 200)}"]
        (Packages.of(folder).sites[0] / "_tdr_user.pth").write_text("\n".join(map(str, theirs.sites)))
        (folder / "tools").mkdir()
        (folder / "tools/uv").symlink_to(installer.uv)
        env = {**installer.settings.env, **_downloads(folder)}
        env |= dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(folder))
        env["PATH"] = f"{folder}/bin:{folder}/tools:{reach.variables()['PATH']}"
        config = await self._config_for_setup(tree)
        read = [*theirs.sites, installer.uv]
        result = await installer.run(["/bin/sh", "-c", setup], folder, tree, config=config, read=read, env=env)
        installer.require(result, f"The setup command `{one_line(setup)}`", "Mend it")
        await keep_new_files(tree, folder)
        return {"tree": str(tree.path), "notes": notes, "env": _downloads(folder)}

    async def _config_for_setup(self, tree: Tree) -> sources.Config:
        """What each of the user's tools would see, since the command may call any."""
        installer = self.installer
        parts = [
            await managers.Uv(installer.manifests).config(installer, tree),
            sources.for_pip(installer.users_sources),
            sources.for_pdm(installer.variables, installer.checkout),
            sources.for_node(installer.variables, installer.checkout, installer.manifests),
        ]
        files = {path: text for part in parts for path, text in part.files.items()}
        return sources.Config(files, {name: value for part in parts for name, value in part.variables.items()})


def refuse_substitutes(layer: Layer, versions: Mapping[str, str], order: Order) -> None:
    """A package that could not be installed may be absent. Another copy of it must not be there in its place."""
    pins = order.manager.pins if order.manager else ()
    for line in layer.facts.get("failed", []):
        name = canonical(line)
        locked = [pin.version for pin in pins if pin.name == name]
        if name in versions and not (satisfied(line, versions) and (not locked or versions[name] in locked)):
            wanted = f"{name} {locked[0]}" if locked else one_line(printable(line.partition(" --hash")[0]), 200)
            raise EnvironmentFault(
                f"The project asks for {wanted}, which cannot be installed, and {name} {versions[name]} would take its "
                "place. Mend or remove that requirement, then check it with: tdr doctor"
            )


def _is_met(line: str, versions: Mapping[str, str], origins: Mapping[str, str]) -> bool:
    wanted = parse(line)
    if wanted and not wanted.url:
        return canonical(line) in versions and within(versions[canonical(line)], wanted.specifier)
    place = wanted.url if wanted and wanted.url else re.sub(r"^(-e|--editable)[ =]*", "", line)
    address, _, revision = re.sub(r"^\w+\+|//[^/@]+@|#.*|\[.*", "", place).partition("@")
    tail = "/".join(address.removesuffix(".git").rstrip("/").split("/")[-2:]).removeprefix("./")
    records = [origins.get(canonical(line), "")] if wanted else origins.values()
    return any(unquote(tail) in unquote(record) and revision in record for record in records if record)


def _as_constraint(line: str) -> str:
    wanted = parse(line)
    return f"{wanted.name}{wanted.specifier}" if wanted else line


def _with_approved(needs: Needs, approved: Sequence[str]) -> Needs:
    """An approved version replaces only a pin that rules it out, and never a path or a URL."""

    def kept(lines: list[str]) -> list[str]:
        return [x for x in lines if all(canonical(x) != canonical(new) or compatible(x, new) for new in approved)]

    names = set(map(canonical, approved))
    promoted = [line for line in kept(needs.optional) if canonical(line) in names]
    optional = [line for line in needs.optional if canonical(line) not in names]
    return Needs([*kept(needs.required), *promoted, *approved], optional, kept(needs.constraints), needs.options)


async def _imported_by_tests(installer: Installer, declared: Collection[str]) -> set[str]:
    blobs = {path: entry.id for path, entry in installer.files.items() if declared and _TEST_FILE.fullmatch(path)}
    unread = [path for path, blob in blobs.items() if blob not in _imports_of_blob]
    for path, text in (await installer.mirror.read_many(installer.commit, unread)).items():
        _imports_of_blob[blobs[path]] = {name.decode() for name in _IMPORT.findall(text)}
    modules = {module for blob in blobs.values() for module in _imports_of_blob.get(blob, ())}
    own = {part.removesuffix(".py") for path in installer.files if path.endswith(".py") for part in path.split("/")[:2]}
    return {
        provider(module, declared) for module in modules if module.split(".")[0] not in own or module in declared
    } - {""}


def _downloads(layer: Path) -> dict[str, str]:
    """Where other languages' tools keep what `setup` fetched, since HOME does not last."""
    return {"GOMODCACHE": f"{layer}/go", "CARGO_HOME": f"{layer}/cargo", "BUNDLE_PATH": f"{layer}/gems"}
