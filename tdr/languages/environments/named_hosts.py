"""The hosts that a project's files name as sources of packages. A link to its home page or its sponsors is none."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from string import Template
from typing import Any

from tdr import hosts
from tdr.languages.environments.tables import table, toml
from tdr.languages.python.environment.manifests import NPM_TABLES, Manifests

_URL = re.compile(r"""(?<![a-z+])[a-z+]{2,20}://[^\s"'<>\\,;|`)}]+""", re.IGNORECASE)
_COMMENT = re.compile(r"(?m)(?:^[ \t]*;|(?<!\S)#).*")
_IN_LOCK = r"""\b(?:url|git|registry|index|resolved|resolution|tarball|repo|remote|source|file)"?[ \t:=]+"?([^\s"{]+)"""
_IN_NPM_LOCK = r""""(?:resolved|version)"\s*:\s*"([^"]+)"""
_IN_SCRIPT = r"""((?:@ *|git\+|(?:index[-_]url|find[-_]links|INDEX_URL|(?<!\S)-[if])[ =]+)\w[^\s"']+)"""
_IN_POM = r"(?s)<(?:repository|pluginRepository|mirror)>(?:(?!</).|</(?!url>)){0,2000}?<url>([^<]+)"
_IN_GRADLE = r"""\b(?:maven|distributionUrl)\b[^}"':]{0,200}?["'=](\w+\\?://[^\s"']+)"""
# What makes a command of a script, or a line of a requirements file, one that names a source of packages.
_INSTALLING = re.compile(
    r"""(?ix) \b(?:pip[\d.x]*|uv|poetry|pdm|pipenv|conda|(?:micro)?mamba|p?npm|yarn|bun|go|cargo|gem|bundle|git)\b
        .{0,80}? [\s"'](?:install|i|ci|add|sync|download|wheel|get|create|config|sources?|clone|fetch)(?![\w-])
    | index[-_]url | find[-_]links | (?:index|registry|mirror|GOPROXY)["']?\s?= | --(?:index|registry)
    | ^\s*(?:-[if]|[\w.,\[\]-]+\s*@) | \bgit\+ | \.whl\b"""
)
_SOURCE_TABLES = (
    *("project.dependencies", "project.optional-dependencies", "dependency-groups", "build-system.requires"),
    *("tool.poetry.source", "tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group"),
    *("tool.uv", "tool.pdm.source", "tool.pdm.dev-dependencies", "tool.pdm.resolution"),
)
_SHORTHANDS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
# Where these hosts send a client for the files themselves.
_COMPANIONS = {"github.com": ("api.github.com:443", "codeload.github.com:443", "*.githubusercontent.com:443")}


def in_text(text: str) -> list[str]:
    """The `host:port` of each URL that is not in a comment."""
    origins = dict.fromkeys("/".join(url.split("/", 3)[:3]) for url in _URL.findall(_COMMENT.sub("", text)))
    found = []
    for endpoint in filter(None, map(hosts.of_url, origins)):
        found += [str(endpoint), *_COMPANIONS.get(endpoint.host, ())]
    return list(dict.fromkeys(found))


def in_script(text: str) -> list[str]:
    """Those that its installers are sent to. Its other URLs may be anything, such as a server of the user's."""
    commands = re.split(r"[;&|\n]", re.sub(r"\\\r?\n", " ", text))
    return in_text("\n".join(command for command in commands if "://" in command and _INSTALLING.search(command)))


def in_files(contents: Mapping[str, bytes], variables: Mapping[str, str]) -> list[str]:
    """`variables` are those that an installer has for the files' `${NAME}`."""
    return in_text(expanded(about_sources(contents), variables))


def about_sources(contents: Mapping[str, bytes]) -> str:
    """The parts of these files that say where packages come from."""
    manifests, parts = Manifests(contents), list[str]()
    for path in contents:
        parts += _reader(path)(manifests.text(path))
    return "\n".join(parts)


def expanded(text: str, variables: Mapping[str, str]) -> str:
    return Template(text).safe_substitute(defaultdict(str, variables))


def is_for_setup(path: str) -> bool:
    """Whether it names the sources of a tool that only a `setup` command runs."""
    return path.count("/") <= 3 and any(re.fullmatch(rf"(.*/)?(?:{name})", path) for name in _OTHER_TOOLS)


def _reader(path: str) -> Callable[[str], Iterable[str]]:
    for name, read in (_OTHER_TOOLS | _READERS).items():
        if re.fullmatch(rf"(.*/)?(?:{name})", path):
            return read
    return _whole  # requirement files, and the tools' own settings


def _whole(text: str) -> list[str]:
    return [text]


def _matching(pattern: str) -> Callable[[str], Iterable[str]]:
    return partial(re.findall, pattern)


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _strings(item)


def _of_pyproject(text: str) -> Iterator[str]:
    data = toml(text)
    for *parents, key in (name.split(".") for name in _SOURCE_TABLES):
        yield from _strings(table(data, *parents).get(key))
    yield from re.findall(_IN_SCRIPT, "\n".join(_strings(table(data, "tool", "hatch", "envs"))))


def _of_package_json(text: str) -> Iterator[str]:
    data = Manifests({"package.json": text.encode()}).package_json()
    for spec in _strings([data.get(key) for key in (*NPM_TABLES, "overrides", "resolutions", "pnpm")]):
        short = re.match(r"(?:(\w+):)?\w[\w.-]*/[\w.-]+(#|$)", spec)
        host = _SHORTHANDS.get(short[1] or "github") if short else None
        yield f"https://{host}" if host else spec


def _with_https(read: Callable[[str], Iterable[str]]) -> Callable[[str], Iterable[str]]:
    """npm writes ssh:// for a hosted repository, and fetches it by HTTPS."""
    return lambda text: (re.sub(r"git\+ssh://(\w+@)?([\w.-]+)[:/]", r"https://\2/", part) for part in read(text))


def _of_gradle(text: str) -> list[str]:
    return [url.replace("\\", "") for url in re.findall(_IN_GRADLE, text)]


_READERS: dict[str, Callable[[str], Iterable[str]]] = {
    r"pyproject\.toml": _of_pyproject,
    r"package\.json": _with_https(_of_package_json),
    r"(package-lock|npm-shrinkwrap)\.json": _with_https(_matching(_IN_NPM_LOCK)),
    r"bun\.lockb?": _whole,
    r"[^/]*\.lock|pnpm-lock\.yaml": _with_https(_matching(_IN_LOCK)),
    r"setup\.(py|cfg)|tox\.(ini|toml)": _matching(_IN_SCRIPT),
    r"Cargo\.toml": _matching(r"""\b(?:git|registry-index)\s*=\s*["']([^"']+)"""),
}
_OTHER_TOOLS: dict[str, Callable[[str], Iterable[str]]] = {
    r"pom\.xml|\.mvn/[^/]*settings[^/]*\.xml": _matching(_IN_POM),
    r"(build|settings)\.gradle(\.kts)?|gradle-wrapper\.properties|maven-wrapper\.properties": _of_gradle,
    r"\.cargo/config(\.toml)?|\.condarc|environment[^/]*\.ya?ml|pip\.conf|\.gitmodules": _whole,
}
