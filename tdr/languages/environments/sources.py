"""Where packages come from. An installer cannot see the user's home, so it gets copies of the settings that say so.

Login tokens are not copied. A source that needs one refuses the install, which is then reported.
"""

import argparse
import configparser
import json
import os
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote

from tdr import redaction
from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.languages.environments.tables import strings, table, tables, toml, yaml
from tdr.languages.python.environment.manifests import Manifests

UV_VARIABLES = re.compile(r"UV_((EXTRA_)?INDEX_URL|(DEFAULT_)?INDEX|FIND_LINKS|INDEX_STRATEGY|EXCLUDE_NEWER)")
# Those that TDR's own tools are installed with, and that would overrule a project's own choice.
INHERITED = (
    *("UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_FIND_LINKS"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "npm_config_registry", "NPM_CONFIG_REGISTRY"),
)
_NPM_VARIABLES = re.compile(r"(p?npm_config|yarn)_(@.+:)?registry|YARN_NPM_REGISTRY_SERVER", re.IGNORECASE)
_NPM_SETTING = re.compile(r"""\s*["']?((@[^:\s]+:)?registry|legacy-peer-deps|omit-lockfile-registry-resolved)\b""")
_PACKAGE_FILE = re.compile(r".*\.(whl|zip|tar|tgz|gz|bz2|xz|html?|metadata)")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


@dataclass(frozen=True)
class Config:
    """What an installer is told about sources."""

    files: Mapping[str, str] = field(default_factory=dict)  # by their path in its home folder
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Sources:
    """Python's indexes, as one party names them."""

    index: str = ""  # in place of the public one
    extra: tuple[str, ...] = ()
    links: tuple[str, ...] = ()  # folders or pages that list files
    no_index: bool = False

    def __add__(self, other: "Sources") -> "Sources":
        return Sources(
            self.index or other.index,
            tuple(dict.fromkeys(self.extra + other.extra)),
            tuple(dict.fromkeys(self.links + other.links)),
            self.no_index or other.no_index,
        )

    @property
    def places(self) -> list[str]:
        return [place for place in (*self.links, *self.extra, self.index) if place]


def of_project(manifests: Manifests, options: Sequence[str], env: Mapping[str, str], files: Collection[str]) -> Sources:
    """From the options in requirement files and from uv's settings. Raises EnvironmentFault for what is unclear."""
    found = Sources()
    for line in options:
        named, _ = _read_options(_expanded(line, env))
        beside = [f"{named.beside}/{place}" for place in named.links if named.beside]
        there = [os.path.normpath(place) for place in beside if _is_tracked(place, files)]
        second_index = [named.index] if named.index and found.index not in ("", named.index) else []
        found += Sources(named.index, (*named.extra, *second_index), tuple(there or named.links), named.no_index)
    return found + _of_uv(manifests.toml("uv.toml") or manifests.tool("uv"))


def other_options(options: Sequence[str]) -> list[str]:
    """The lines without the options that name sources."""
    return [shlex.join(rest) for _, rest in map(_read_options, options) if rest]


def in_tool_tables(manifests: Manifests) -> list[str]:
    """The indexes that uv's, Poetry's, PDM's and Pipenv's tables name."""
    rows = tables(manifests.tool("poetry").get("source")) + tables(manifests.tool("pdm").get("source"))
    rows += tables(manifests.toml("Pipfile").get("source"))
    uv = manifests.toml("uv.toml") or manifests.tool("uv")
    return [str(row["url"]) for row in rows + tables(uv.get("index")) if "url" in row] + _of_uv(uv).places


def of_user(env: Mapping[str, str], checkout: Path | None) -> Sources:
    """uv's and pip's variables and files. As in pip, a folder that is not there is passed over."""
    found = of_users_uv(env) + _of_pip(env, checkout)
    extra, links = (
        tuple(p for p in places if not folder(p) or os.path.exists(folder(p))) for places in (found.extra, found.links)
    )
    return Sources(found.index, extra, links, found.no_index)


def of_users_uv(env: Mapping[str, str]) -> Sources:
    def listed(name: str) -> tuple[str, ...]:
        return tuple(re.sub(r"^[\w.-]+=", "", word) for word in re.split(r"[\s,]+", env.get(name, "")) if word)

    default = (*listed("UV_DEFAULT_INDEX"), *listed("UV_INDEX_URL"), "")[0]
    found = Sources(default, listed("UV_INDEX") + listed("UV_EXTRA_INDEX_URL"), listed("UV_FIND_LINKS"))
    return sum((_of_uv(toml(text)) for text in _uv_files(env).values()), found)


def for_uv(env: Mapping[str, str]) -> Config:
    """Just what the user's own uv would see."""
    return Config(_uv_files(env), {name: value for name, value in env.items() if UV_VARIABLES.fullmatch(name)})


def private_first(project: Sources, user: Sources, public: str, root: Path) -> Config:
    """For uv, which takes each package from the first source that has its name. Paths are relative to `root`."""
    indexes = [*project.extra, project.index, *user.extra, "" if project.index else user.index or public]
    last = {user.index.rstrip("/"): 1, public: 2}
    indexes = sorted(dict.fromkeys(filter(None, indexes)), key=lambda index: last.get(index.rstrip("/"), 0))
    return Config(_uv_toml(project + user, indexes, indexes[-1], root), for_pip(user).variables)


def pips_for_uv(user: Sources, root: Path) -> Config:
    """The main index is only uv's default, so that one which a command or a file names takes its place."""
    variables = {"UV_INDEX_STRATEGY": "unsafe-first-match", **for_pip(user).variables}
    return Config(_uv_toml(user, user.extra, user.index, root), variables)


def _uv_toml(found: Sources, indexes: Sequence[str], default: str, root: Path) -> dict[str, str]:
    def quoted(place: str) -> str:
        return json.dumps(str(root / folder(place)) if folder(place) else place, ensure_ascii=False)

    if found.no_index:
        text = f"no-index = true\nfind-links = [{', '.join(map(quoted, found.links))}]\n"
    else:
        rows = [(place, "flat") for place in found.links] + [(place, "simple") for place in indexes]
        text = "".join(f'[[index]]\nurl = {quoted(place)}\nformat = "{kind}"\n' for place, kind in rows)
        text += f"[[index]]\nurl = {quoted(default)}\ndefault = true\n" if default else ""
    return {".config/uv/uv.toml": text}


def for_pip(user: Sources) -> Config:
    variables = {"PIP_INDEX_URL": user.index, "PIP_EXTRA_INDEX_URL": " ".join(user.extra)}
    variables |= {"PIP_FIND_LINKS": " ".join(user.links), "PIP_NO_INDEX": "1" if user.no_index else ""}
    return Config({}, {name: value for name, value in variables.items() if value})


def for_pdm(env: Mapping[str, str], checkout: Path | None) -> Config:
    indexes = table(toml(_read(_config_home(env) / "pdm/config.toml")), "pypi")
    indexes |= table(toml(_read(checkout / "pdm.toml")), "pypi") if checkout else {}
    urls = {"pypi": indexes.get("url")} | {
        f"pypi.{json.dumps(name)}": table(indexes, name).get("url") for name in indexes
    }
    text = "".join(f"[{name}]\nurl = {json.dumps(url)}\n" for name, url in urls.items() if url)
    return Config({".config/pdm/config.toml": text}, {name: env[name] for name in ["PDM_PYPI_URL"] if name in env})


def for_node(env: Mapping[str, str], checkout: Path | None, manifests: Manifests) -> Config:
    """The user's registries and scopes, at the level of a user, so that the project's own files come first."""

    def texts(name: str, *more: Path) -> list[str]:
        untracked = [checkout / name] if checkout and name not in manifests.contents else []
        return [_read(path) for path in (*more, Path.home() / name, *untracked)]

    def settings(found: Iterable[str]) -> str:
        return _expanded("".join(f"{x}\n" for text in found for x in text.splitlines() if _NPM_SETTING.match(x)), env)

    lower = {name.lower(): value for name, value in env.items()}
    named = [Path(lower[name]) for name in ("npm_config_globalconfig", "npm_config_userconfig") if name in lower]
    shared = [Path("/etc/npmrc"), Path("/usr/etc/npmrc"), Path("/usr/local/etc/npmrc"), _config_home(env) / "pnpm/rc"]
    files = {".npmrc": settings([*texts(".npmrc", *shared), *map(_read, named)]), ".yarnrc": settings(texts(".yarnrc"))}
    files[".yarnrc.yml"] = _expanded(json.dumps(_of_yarn(texts(".yarnrc.yml"))), env)
    return Config(files, {name: value for name, value in env.items() if _NPM_VARIABLES.fullmatch(name)})


def unset_variables(manifests: Manifests, given: Mapping[str, str]) -> dict[str, str]:
    """Empty values for the tokens that npm's files name. Over an unset one, pnpm would ignore the whole file."""
    lines = "\n".join(map(manifests.text, (".npmrc", ".yarnrc", ".yarnrc.yml"))).splitlines()
    for line in lines:
        if _NPM_SETTING.match(line) or line.strip().startswith("npmRegistryServer"):
            _expanded(line, given)
    return {name: "" for name in _VARIABLE.findall("\n".join(lines)) if name not in given}


def folder(place: str) -> str:
    """The path of a source that is on this machine; "" for one that is not."""
    if place.startswith("file:"):
        return unquote(re.sub(r"^file:(//(localhost)?)?", "", place)).replace("/${PROJECT_ROOT}", ".")
    return "" if "://" in place or place.startswith("$") else place


def readable(places: Iterable[str], *, trusted: bool = False) -> list[Path]:
    """What an installer must see of these. A repository can name only folders that hold nothing but packages."""
    paths = [Path(path) for path in map(folder, places) if os.path.isabs(path) and os.path.exists(path)]
    paths += [path.with_name(name) for path in paths if path.name == "simple" for name in ("files", "packages")]
    return [path for path in paths if path.exists() and (trusted or _only_packages(path))]


def require_present(places: Iterable[str], files: Collection[str], visible: Collection[Path]) -> None:
    """An installer takes a folder that it cannot see for an empty index, and goes on to the public one."""
    for path in filter(None, map(folder, places)):
        if not (Path(path) in visible or _is_tracked(path, files)):
            raise EnvironmentFault(
                f"The project takes packages from {path}, which is neither in the commit nor a folder that holds only "
                "packages. Commit it, or install the packages into the checkout's .venv, which TDR then uses."
            )


def _is_tracked(path: str, files: Collection[str]) -> bool:
    path = os.path.normpath(path)
    return path == "." or any(file == path or file.startswith(f"{path}/") for file in files)


def _only_packages(path: Path, depth: int = 2) -> bool:
    if not path.is_dir():
        return bool(_PACKAGE_FILE.fullmatch(path.name))
    return depth > 0 and os.access(path, os.R_OK) and all(_only_packages(part, depth - 1) for part in path.iterdir())


class _Options(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def _read_options(line: str) -> tuple[argparse.Namespace, list[str]]:
    parser = _Options(add_help=False, allow_abbrev=False)
    parser.add_argument("-i", "--index-url", dest="index", default="")
    parser.add_argument("--extra-index-url", dest="extra", action="append", default=[])
    parser.add_argument("-f", "--find-links", dest="links", action="append", default=[])
    parser.add_argument("--no-index", action="store_true")
    parser.add_argument("--beside", default="")  # from Manifests: the folder of the file that has the line
    try:
        return parser.parse_known_args(shlex.split(line))
    except ValueError as error:
        raise EnvironmentFault(f"An option in a requirements file cannot be read ({error}). Mend it.") from None


def _expanded(text: str, env: Mapping[str, str]) -> str:
    for name in _VARIABLE.findall(text):
        if name not in env:
            raise EnvironmentFault(
                f'The address of a package index needs the variable {name}. Set it under "env" in config/tdr.json.'
            )
    return _VARIABLE.sub(lambda found: env[found[1]], text)


def _of_uv(settings: Json) -> Sources:
    rows = [row for row in tables(settings.get("index")) if "url" in row and not row.get("explicit")]
    found = Sources(
        next((str(row["url"]) for row in rows if row.get("default")), ""),
        tuple(str(row["url"]) for row in rows if not row.get("default") and row.get("format") != "flat"),
        tuple(str(row["url"]) for row in rows if row.get("format") == "flat"),
    )
    for part in (table(settings, "pip"), settings):
        extra, links = strings(part.get("extra-index-url")), strings(part.get("find-links"))
        found += Sources(str(part.get("index-url", "")), tuple(extra), tuple(links), bool(part.get("no-index")))
    return found


def _uv_files(env: Mapping[str, str]) -> dict[str, str]:
    own = Path(env.get("UV_CONFIG_FILE") or _config_home(env) / "uv/uv.toml")
    found = {".config/uv/uv.toml": _read(own), ".system/uv/uv.toml": _read(Path("/etc/uv/uv.toml"))}
    return {path: text for path, text in found.items() if text}


def _of_pip(env: Mapping[str, str], checkout: Path | None) -> Sources:
    shared = [Path(part, "pip/pip.conf") for part in env.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
    paths = [*shared, Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf", _config_home(env) / "pip/pip.conf"]
    paths += [checkout / name / "pip.conf" for name in (".venv", "venv")] if checkout else []
    named = env.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([] if named == os.devnull else [*paths, named], encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        where = getattr(error, "source", "pip.conf")
        raise EnvironmentFault(f"{where} cannot be read, so pip's indexes are unknown. Mend that file.") from None
    sections = [parser[name] for name in ("global", "install") if name in parser]
    values = {key.replace("_", "-"): value for section in sections for key, value in section.items()}

    def words(name: str) -> tuple[str, ...]:
        return tuple((env.get(f"PIP_{name.upper().replace('-', '_')}") or values.get(name, "")).split())

    redaction.learn_variables({name: " ".join(words(name)) for name in values}, "pip.conf")
    no_index = "".join(words("no-index")).lower() in ("1", "true", "yes", "on")
    return Sources("".join(words("index-url")), words("extra-index-url"), words("find-links"), no_index)


def _of_yarn(texts: Iterable[str]) -> Json:
    found: Json = {}
    for text in filter(None, texts):
        try:
            settings = table(yaml(text))
        except ValueError:
            raise EnvironmentFault("Your .yarnrc.yml is not YAML, so its registries are unknown. Mend it.") from None
        found |= {key: settings[key] for key in ("npmRegistryServer", "unsafeHttpWhitelist") if key in settings}
        for scope, row in table(settings, "npmScopes").items():
            if "npmRegistryServer" in table(row):
                found.setdefault("npmScopes", {})[scope] = {"npmRegistryServer": row["npmRegistryServer"]}
    return found


def _config_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _read(path: Path) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    redaction.learn_file(path)
    return path.read_text("utf-8-sig", errors="replace")
