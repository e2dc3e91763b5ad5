"""A commit's Python environment: the user's or a built one, under a thin venv that adds what is missing."""

import asyncio
import re
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tdr.documents import Json
from tdr.languages.environments.installer import Installer, Offline, keep_new_files, printable
from tdr.languages.environments.store import Layer, cached
from tdr.languages.python.environment import dependencies, interpreter, managers
from tdr.languages.python.environment.links import Packages, link_python, write_metadata
from tdr.languages.python.environment.manifests import Needs
from tdr.languages.python.environment.pip import Pip
from tdr.languages.python.environment.versions import applies, canonical, parse, satisfied
from tdr.sandbox import ProcessLimits, reach
from tdr.text import one_line

NATIVE = re.compile(r"(?!(tests?|docs?|examples?)/).*\.(c|cc|cpp|h|hpp|pyx|pxd|rs|f90)")
_VERSION_SOURCE = re.compile(r"([^/]+/){0,2}(__init__\.py|_*(version|about)_*\.py|VERSION(\.txt)?|version\.txt)")
_TOOLS = ("pytest", "coverage[toml]", "hypothesis")


@dataclass(frozen=True)
class Python:
    venv: Layer  # its facts: roots and read, as `link_python` gives them
    layers: Sequence[Layer]  # all that it links to; their facts may hold notes
    read: Sequence[Path]
    versions: dict[str, str]
    users: Path | None  # the user's interpreter, if the packages are that one's
    declared: frozenset[str]  # the packages that the project names anywhere for this platform
    borrowed: dict[str, str]  # the modules that are there only for the sake of TDR's tools, each with its package


async def prepare(installer: Installer, approved: Sequence[str], tools: Sequence[str], build: bool) -> Python:
    """`build` asks for the project's build even if the user's environment holds its metadata."""
    manifests = installer.manifests
    users, about = await interpreter.choose(installer)
    installer = replace(installer, python=Path(about["base"]), required_uv=await managers.required_uv(installer))
    theirs = Packages([])
    if users:
        scripts = None if about["prefix"] == "/usr" else Path(about["prefix"], "bin")
        theirs = Packages([Path(site) for site in about["sites"]], scripts, installer.checkout, users=True)
    have, first, last = theirs.versions(), list[Layer](), list[Layer]()
    if manifests.needs_build and (build or manifests.name not in have):
        first += await _unless_offline(_project(installer), bool(users))
    if not have.keys() >= set(map(canonical, _TOOLS)):
        last += await _unless_offline(_test_tools(installer), "pytest" in have)
    supplied = _packages(last[0]) if last else Packages([])
    built = first[0].facts.get("requires") if first else None
    lines = [line for line in manifests.declared(built) if parse(line) and applies(line, about["version"])]
    declared = frozenset(map(canonical, lines))
    order = await dependencies.plan(installer, built, approved, declared, about["version"])
    layer = await order.install(theirs, supplied)
    if layer:
        first.append(layer)
        theirs = replace(theirs, hidden=tuple(order.against_lock(theirs)))
    sources = [*map(_packages, first), theirs, *map(_packages, last)]
    own = {name for source in sources[: len(first) + 1] for name in source.versions()}
    borrowed = _borrowed(supplied, own, declared.union(map(canonical, approved)))
    have = {name: version for source in reversed(sources) for name, version in source.versions().items()}
    if layer:
        dependencies.refuse_substitutes(layer, have, order)
    if missing := [tool for tool in tools if not satisfied(tool, have)]:
        last.append(await _extra_tools(installer, missing))
        sources.append(_packages(last[-1]))
    venv = await _thin_venv(installer, sources, built is not None)
    read = [venv.folder, *map(Path, venv.facts["read"]), *theirs.sites]
    read += [path for layer in first + last for path in _shown(layer)]
    read += [*reach.installation(Path(about["base"])), *(reach.installation(users) if users else ())]
    versions = {"python": about["version"]} | Packages.of(venv.folder).versions()
    return Python(venv, first + last, reach.outermost(read), versions, users, declared, borrowed)


def _shown(layer: Layer) -> list[Path]:
    """Not the files that a build left. Each tree has copies of those, in which an agent finds no secret."""
    files = layer.folder / "files"
    if not files.is_dir():
        return [layer.folder]
    parts = [*layer.folder.iterdir(), files / ".venv"]
    return [path for path in parts if path != files and not path.is_symlink()]


def _borrowed(supplied: Packages, own: set[str], declared: frozenset[str]) -> dict[str, str]:
    """TDR's copy of a declared tool stands for the project's, and so does all that it depends on."""
    theirs = own | supplied.closure(declared)
    return {module: name for name in supplied.versions().keys() - theirs for module in supplied.modules(name)}


async def _unless_offline(work: Awaitable[Layer], optional: bool) -> list[Layer]:
    try:
        return [await work]
    except Offline:
        if optional:
            return []
        raise


def _packages(layer: Layer) -> Packages:
    """A `setup` command may have made a `.venv` of its own."""
    own = layer.folder / "files/.venv"
    found = Packages.of(layer.folder, Path(layer.facts["tree"]) if "tree" in layer.facts else None)
    return replace(found, sites=[*Packages.of(own).sites, *found.sites], scripts=own / "bin") if own.is_dir() else found


async def _test_tools(installer: Installer) -> Layer:
    """Built once for each interpreter, for all repositories."""

    async def build(folder: Path) -> Json:
        await installer.install_tools(folder, _TOOLS)
        for plugins in folder.glob("lib/*/site-packages/hypothesis-*.dist-info/entry_points.txt"):
            plugins.unlink()  # its pytest plugin would slow every run, and property tests do not need it
        return {}

    return await cached("tools", (installer.python, _TOOLS), build)


async def _extra_tools(installer: Installer, tools: list[str]) -> Layer:
    async def build(folder: Path) -> Json:
        await installer.install_tools(folder, tools)
        return {}

    return await cached("tools", (installer.python, tools), build)


async def _project(installer: Installer) -> Layer:
    """An editable install, for its metadata, its scripts and the files that it generates."""

    async def build(folder: Path) -> Json:
        await installer.venv(folder)
        async with installer.mirror.tree(installer.commit) as tree:
            pip = await Pip.open(installer, folder, tree, Needs(options=installer.manifests.needs(None).options))
            result = await pip.attempt(["-e ."], "--no-deps")
            if not result.ok:  # often a version that is read from tags, and no tag
                pretend = dict.fromkeys(("SETUPTOOLS_SCM_PRETEND_VERSION", "PBR_VERSION"), "0.0.0")
                result = await pip.attempt(["-e ."], "--no-deps", env=pretend)
            if not result.ok:
                return {"notes": [f"the project does not build: {one_line(printable(result.output)[-300:], 300)}"]}
            await keep_new_files(tree, folder)
        metadata = "".join(p.read_text(errors="replace") for p in folder.glob("lib/*/site-packages/*-info/METADATA"))
        return {"tree": str(tree.path), "requires": re.findall(r"(?m)^Requires-Dist: (.*)", metadata.split("\n\n")[0])}

    inputs = {
        p: entry.id for p, entry in installer.files.items() if _VERSION_SOURCE.fullmatch(p) or NATIVE.fullmatch(p)
    }
    return await cached("project", (installer.python, installer.identity, installer.users_sources, inputs), build)


async def _thin_venv(installer: Installer, sources: list[Packages], built: bool) -> Layer:
    manifests = installer.manifests
    listing = [[entry.name for entry in source.entries()] for source in sources]
    folders = "|".join(re.escape(f"{root}/") for root in ("src", *manifests.roots))
    ours = {m[1] for path in installer.files if (m := re.fullmatch(rf"(?:{folders})?(\w+)(?:/__init__)?\.py", path))}
    modules = sorted(ours.intersection(name.removesuffix(".py") for names in listing for name in names))
    static = {key: manifests.project.get(key) for key in ("name", "version", "scripts", "entry-points", "description")}
    static = {} if built else static

    async def build(folder: Path) -> Json:
        await installer.venv(folder)
        site, python = Packages.of(folder).sites[0], folder / "bin/python"
        write_metadata({key: value for key, value in static.items() if value}, site, folder / "bin", python)
        facts = await asyncio.to_thread(link_python, folder, sources, manifests.name, modules)
        await installer.sandbox.run([str(installer.python), "-Im", "compileall", "-q", site], folder, ProcessLimits())
        return facts

    stamps = [site.stat().st_mtime for source in sources for site in source.sites if site.is_dir()]
    return await cached(
        "venv", (installer.python, [vars(s) for s in sources if s.sites], listing, stamps, modules, static), build
    )
