"""The hosts that a project's files name as sources of packages. A link to its home page or its sponsors is none."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping
from string import Template

from tdr import hosts
from tdr.encoding import decode
from tdr.languages.environments.file_strings import keyed_strings, parse_lock
from tdr.languages.environments.package_tools import SourceReader, all_tools, matches

_URL = re.compile(r"""(?<![a-z+])[a-z+]{2,20}://[^\s"'<>\\,;|`)}]+""", re.IGNORECASE)
_COMMENT = re.compile(r"(?m)(?:^[ \t]*;|(?<!\S)#).*")
_LOCK_KEYS = (
    "url",
    "git",
    "registry",
    "index",
    "resolved",
    "resolution",
    "tarball",
    "repo",
    "remote",
    "source",
    "file",
)
_IN_FLAT_LOCK = rf"""\b(?:{"|".join(_LOCK_KEYS)})"?[ \t:=]+"?([^\s"{{]+)"""
_SSH_URL = re.compile(r"git\+ssh://(\w+@)?([\w.-]+)[:/]")
_INSTALL_VERBS = "install|i|ci|add|sync|download|wheel|get|create|config|sources?|clone|fetch"
_SOURCE_OPTIONS = (r"""(?:index|registry|mirror)["']?\s?=""", r"--(?:index|registry)", r"\bgit\+")
_MOST_FOLDERS = 3  # above the settings of a tool that `setup` runs
# Where these hosts send a client for the files themselves.
_COMPANIONS = {"github.com": ("api.github.com:443", "codeload.github.com:443", "*.githubusercontent.com:443")}


def in_text(text: str) -> list[str]:
    """The `host:port` of each URL that is not in a comment."""
    urls = _URL.findall(_COMMENT.sub("", text))
    origins = dict.fromkeys("/".join(url.split("/", 3)[:3]) for url in urls)
    found = []
    for endpoint in filter(None, map(hosts.of_url, origins)):
        found += [str(endpoint), *_COMPANIONS.get(endpoint.host, ())]
    return list(dict.fromkeys(found))


def in_script(text: str) -> list[str]:
    """Those that its installers are sent to. Its other URLs may be anything, such as a server of the user's.

    The text is any file that `setup` names, be it shell, another language or a list of requirements, so no one grammar
    reads it. It is cut inside quotes too, or all of `sh -c "pip install a; curl URL"` would count as an install.
    """
    joined = text.replace("\\\r\n", " ").replace("\\\n", " ")
    with_urls = [command for command in re.split(r"[;&|\n]", joined) if "://" in command]
    return in_text("\n".join(filter(_names_a_source().search, with_urls)))


def in_files(contents: Mapping[str, bytes], variables: Mapping[str, str]) -> list[str]:
    """`variables` are those that an installer has for the files' `${NAME}`."""
    return in_text(expanded(about_sources(contents), variables))


def about_sources(contents: Mapping[str, bytes]) -> str:
    """The parts of these files that say where packages come from."""
    parts: list[str] = []
    for path, content in contents.items():
        parts += _reader(path)(decode(content))
    return "\n".join(parts)


def expanded(text: str, variables: Mapping[str, str]) -> str:
    return Template(text).safe_substitute(defaultdict(str, variables))


def is_for_setup(path: str) -> bool:
    """Whether it names the sources of a tool that only a `setup` command runs."""
    return path.count("/") <= _MOST_FOLDERS and matches(path, _setup_files())


def whole(text: str) -> list[str]:
    """The `SourceReader` for a file that holds nothing but requirements or an installer's settings."""
    return [text]


def settings_matching(pattern: str) -> SourceReader:
    return functools.partial(re.findall, pattern)


def in_lock_file(text: str) -> list[str]:
    """The `SourceReader` for a lock file of any format."""
    data = parse_lock(text)
    if data is None:
        return [as_https(source) for source in re.findall(_IN_FLAT_LOCK, text)]
    return [as_https(value) for key, value in keyed_strings(data) if key.rpartition("-")[2] in _LOCK_KEYS]


def as_https(source: str) -> str:
    """Installers write ssh:// for a hosted repository, and fetch it by HTTPS."""
    return _SSH_URL.sub(r"https://\2/", source)


def _reader(path: str) -> SourceReader:
    readers = dict(_setup_files())
    for tools in all_tools():
        readers.update(tools.source_readers)
    readers["*.lock"] = in_lock_file
    for glob, read in readers.items():
        if matches(path, [glob]):
            return read
    return whole


@functools.cache
def _setup_files() -> Mapping[str, SourceReader]:
    readers: dict[str, SourceReader] = {".gitmodules": whole}
    for tools in all_tools():
        readers.update(tools.setup_files)
    return readers


@functools.cache
def _names_a_source() -> re.Pattern[str]:
    """Matches a command of a script, or a line of a list of requirements, that names a source of packages."""
    programs, options = ["git"], list(_SOURCE_OPTIONS)
    for tools in all_tools():
        programs += tools.programs
        options += tools.source_options
    installs = rf"""\b(?:{"|".join(programs)})\b.{{0,80}}?[\s"'](?:{_INSTALL_VERBS})(?![\w-])"""
    return re.compile("|".join([installs, *options]), re.IGNORECASE)
