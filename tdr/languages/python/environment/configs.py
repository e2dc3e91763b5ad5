"""Telling uv, pip and PDM about sources. No login token is copied: a source that needs one refuses the install."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from tdr.languages.environments.local_sources import folder_of
from tdr.languages.environments.package_tools import Config
from tdr.languages.environments.tables import table_at, toml
from tdr.languages.environments.user_settings import config_home, read_settings
from tdr.languages.python.environment.sources import UV_USER_FILE, Sources, users_uv_files

UV_INDEX_VARIABLES = ("UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_FIND_LINKS")


def for_uv(env: Mapping[str, str]) -> Config:
    """Just what the user's own uv would see."""
    return Config(users_uv_files(env), _only(env, *UV_INDEX_VARIABLES, "UV_INDEX_STRATEGY", "UV_EXCLUDE_NEWER"))


def users_strategy(env: Mapping[str, str]) -> Config:
    return Config({}, _only(env, "UV_INDEX_STRATEGY"))


def private_first(project: Sources, user: Sources, public: str, root: Path) -> Config:
    """For uv, which takes each package from the first source that has its name. Paths are relative to `root`."""
    indexes = [*project.extra, project.index, *user.extra]
    if not project.index:
        indexes.append(user.index or public)
    rank = {user.index.rstrip("/"): 1, public: 2}
    indexes = sorted(dict.fromkeys(filter(None, indexes)), key=lambda index: rank.get(index.rstrip("/"), 0))
    return Config(_uv_toml(project + user, indexes, indexes[-1], root)) | for_pip(user)


def pips_for_uv(user: Sources, root: Path) -> Config:
    """The main index is only uv's default, so that one which a command or a file names takes its place."""
    files = _uv_toml(user, user.extra, user.index, root)
    return Config(files, {"UV_INDEX_STRATEGY": "unsafe-first-match"}) | for_pip(user)


def for_pip(user: Sources) -> Config:
    variables = {
        "PIP_INDEX_URL": user.index,
        "PIP_EXTRA_INDEX_URL": " ".join(user.extra),
        "PIP_FIND_LINKS": " ".join(user.links),
    }
    if user.no_index:
        variables["PIP_NO_INDEX"] = "1"
    return Config({}, {name: value for name, value in variables.items() if value})


def for_pdm(env: Mapping[str, str], checkout: Path | None) -> Config:
    indexes = table_at(toml(read_settings(config_home(env) / "pdm/config.toml")), "pypi")
    if checkout:
        indexes |= table_at(toml(read_settings(checkout / "pdm.toml")), "pypi")
    urls = {"pypi": indexes.get("url")}
    for name in indexes:
        urls[f"pypi.{json.dumps(name)}"] = table_at(indexes, name).get("url")
    text = "".join(f"[{name}]\nurl = {json.dumps(url)}\n" for name, url in urls.items() if url)
    return Config({".config/pdm/config.toml": text}, _only(env, "PDM_PYPI_URL"))


def _only(env: Mapping[str, str], *names: str) -> dict[str, str]:
    return {name: value for name, value in env.items() if name in names}


def _uv_toml(found: Sources, indexes: Sequence[str], default: str, root: Path) -> dict[str, str]:
    def quoted(place: str) -> str:
        if folder_of(place):
            place = str(root / folder_of(place))
        return json.dumps(place, ensure_ascii=False)

    if found.no_index:
        return {UV_USER_FILE: f"no-index = true\nfind-links = [{', '.join(map(quoted, found.links))}]\n"}
    rows = [(place, 'format = "flat"') for place in found.links]
    rows += [(place, 'format = "simple"') for place in indexes]
    if default:
        rows.append((default, "default = true"))
    return {UV_USER_FILE: "".join(f"[[index]]\nurl = {quoted(place)}\n{option}\n" for place, option in rows)}
