"""Where Python's packages come from, as the project's files and the user's settings say."""

import argparse
import configparser
import os
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from tdr import redaction
from tdr.documents import Json
from tdr.encoding import decode
from tdr.errors import EnvironmentFault
from tdr.languages.environments.local_sources import folder_of
from tdr.languages.environments.tables import strings, table_at, tables, toml
from tdr.languages.environments.user_settings import config_home, fill_variables, read_settings
from tdr.languages.python.environment.manifests import PythonManifests

UV_USER_FILE = ".config/uv/uv.toml"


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


def of_project(
    manifests: PythonManifests, options: Sequence[str], env: Mapping[str, str], files: Collection[str]
) -> Sources:
    """From the options in requirement files and from uv's settings. Raises EnvironmentFault for what is unclear."""
    found = Sources()
    for line in options:
        named, _ = _read_options(fill_variables(line, env))
        extra = list(named.extra)
        if named.index and found.index not in ("", named.index):  # a second main index
            extra.append(named.index)
        found += Sources(named.index, tuple(extra), _links(named.links, named.beside, files), named.no_index)
    return found + _of_uv(manifests.uv_settings)


def other_options(options: Sequence[str]) -> list[str]:
    """The lines without the options that name sources."""
    return [shlex.join(rest) for _, rest in map(_read_options, options) if rest]


def in_tool_tables(manifests: PythonManifests) -> list[str]:
    """The indexes that uv's, Poetry's, PDM's and Pipenv's tables name."""
    rows = []
    for tool in (manifests.tool("poetry"), manifests.tool("pdm"), manifests.toml("Pipfile")):
        rows += tables(tool.get("source"))
    rows += tables(manifests.uv_settings.get("index"))
    return [str(row["url"]) for row in rows if "url" in row] + _of_uv(manifests.uv_settings).places


def of_user(env: Mapping[str, str], checkout: Path | None) -> Sources:
    """uv's and pip's variables and files. As in pip, a folder that is not there is passed over."""
    found = of_users_uv(env) + _of_users_pip(env, checkout)
    return replace(found, extra=tuple(filter(_exists, found.extra)), links=tuple(filter(_exists, found.links)))


def of_users_uv(env: Mapping[str, str]) -> Sources:
    def listed(*names: str) -> tuple[str, ...]:
        words = " ".join(env.get(name, "") for name in names).replace(",", " ").split()
        return tuple(map(_without_index_name, words))

    default = "".join(listed("UV_DEFAULT_INDEX", "UV_INDEX_URL")[:1])
    found = Sources(default, listed("UV_INDEX", "UV_EXTRA_INDEX_URL"), listed("UV_FIND_LINKS"))
    for text in users_uv_files(env).values():
        found += _of_uv(toml(text))
    return found


def users_uv_files(env: Mapping[str, str]) -> dict[str, str]:
    """By their path in an installer's home folder."""
    own = Path(env.get("UV_CONFIG_FILE") or config_home(env) / "uv/uv.toml")
    found = {UV_USER_FILE: read_settings(own), ".system/uv/uv.toml": read_settings(Path("/etc/uv/uv.toml"))}
    return {path: text for path, text in found.items() if text}


def require_present(places: Iterable[str], files: Collection[str], visible: Collection[Path]) -> None:
    """An installer takes a folder that it cannot see for an empty index, and goes on to the public one."""
    for path in filter(None, map(folder_of, places)):
        if not (Path(path) in visible or _is_tracked(path, files)):
            raise EnvironmentFault(
                f"The project takes packages from {path}, which is neither in the commit nor a folder that holds only "
                "packages. Commit it, or install the packages into the checkout's .venv, which TDR then uses."
            )


def _exists(place: str) -> bool:
    return not folder_of(place) or os.path.exists(folder_of(place))


def _is_tracked(path: str, files: Collection[str]) -> bool:
    path = os.path.normpath(path)
    return path == "." or any(file == path or file.startswith(f"{path}/") for file in files)


def _without_index_name(word: str) -> str:
    """uv takes `name=URL` too."""
    name, _, url = word.partition("=")
    if url and ":" not in name and "/" not in name:
        return url
    return word


def _links(links: list[str], beside: str, files: Collection[str]) -> tuple[str, ...]:
    if not beside:
        return tuple(links)
    there = [os.path.normpath(f"{beside}/{place}") for place in links]
    return tuple([path for path in there if _is_tracked(path, files)] or links)


class _OptionParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def _read_options(line: str) -> tuple[argparse.Namespace, list[str]]:
    parser = _OptionParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-i", "--index-url", dest="index", default="")
    parser.add_argument("--extra-index-url", dest="extra", action="append", default=[])
    parser.add_argument("-f", "--find-links", dest="links", action="append", default=[])
    parser.add_argument("--no-index", action="store_true")
    parser.add_argument("--beside", default="")  # from `Expander`: the folder of the file that has the line
    try:
        return parser.parse_known_args(shlex.split(line))
    except ValueError as error:
        raise EnvironmentFault(f"An option in a requirements file cannot be read ({error}). Mend it.") from None


def _of_uv(settings: Json) -> Sources:
    found = Sources()
    for row in tables(settings.get("index")):
        if "url" not in row or row.get("explicit"):
            continue
        url = str(row["url"])
        if row.get("default"):
            found += Sources(url)
        if row.get("format") == "flat":
            found += Sources(links=(url,))
        elif not row.get("default"):
            found += Sources(extra=(url,))
    for part in (table_at(settings, "pip"), settings):
        extra = tuple(strings(part.get("extra-index-url")))
        links = tuple(strings(part.get("find-links")))
        found += Sources(str(part.get("index-url", "")), extra, links, bool(part.get("no-index")))
    return found


def _of_users_pip(env: Mapping[str, str], checkout: Path | None) -> Sources:
    values = _read_pip_files(_pip_files(env, checkout))

    def words(name: str) -> tuple[str, ...]:
        variable = f"PIP_{name.upper().replace('-', '_')}"
        return tuple((env.get(variable) or values.get(name, "")).split())

    redaction.learn_variables({name: " ".join(words(name)) for name in values}, "pip.conf")
    no_index = "".join(words("no-index")).lower() in ("1", "true", "yes", "on")
    return Sources("".join(words("index-url")), words("extra-index-url"), words("find-links"), no_index)


def _pip_files(env: Mapping[str, str], checkout: Path | None) -> list[Path]:
    """A later one overrules an earlier."""
    named = env.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    paths = [Path(part, "pip/pip.conf") for part in env.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
    paths += [Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf", config_home(env) / "pip/pip.conf"]
    if checkout:
        paths += [checkout / ".venv/pip.conf", checkout / "venv/pip.conf"]
    return [*paths, Path(named)]


def _read_pip_files(paths: Iterable[Path]) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in paths:
        try:
            parser.read_string(decode(path.read_bytes()))
        except OSError:
            continue
        except configparser.Error:
            raise EnvironmentFault(f"{path} cannot be read, so pip's indexes are unknown. Mend that file.") from None
    sections = [parser[name] for name in ("global", "install") if name in parser]
    return {key.replace("_", "-"): value for section in sections for key, value in section.items()}
