"""What Python code can learn of the platform and the interpreter, here and elsewhere."""

import platform
import re
import sys
from collections.abc import Mapping
from itertools import product

Version = tuple[int, ...]  # major, minor and micro
PlatformFacts = Mapping[str, object]  # by dotted name; a function stands for its result

# By sys.platform: os.name, platform.system() and os.sep.
_SYSTEMS = {
    "linux": ("posix", "Linux", "/"),
    "darwin": ("posix", "Darwin", "/"),
    "win32": ("nt", "Windows", "\\"),
    "cygwin": ("posix", "CYGWIN_NT", "/"),
    "freebsd14": ("posix", "FreeBSD", "/"),
    "emscripten": ("posix", "Emscripten", "/"),
}
_MACHINES = ("x86_64", "AMD64", "arm64", "aarch64")
_IMPLEMENTATIONS = ("CPython", "PyPy")
_OLDEST_MINOR = 8
_MINORS_AHEAD = 6


def version_from(text: str) -> Version:
    """That of TDR's own interpreter, if the text is empty."""
    return tuple(map(int, re.findall(r"\d+", f"{text or platform.python_version()}.0")[:3]))


def this_platform(version: Version) -> PlatformFacts:
    return _facts(version, sys.platform, platform.machine(), "CPython")


def other_platforms_and_newer_versions(version: Version) -> list[PlatformFacts]:
    newer = [(3, version[1] + ahead, 99) for ahead in range(_MINORS_AHEAD)]
    return [_facts(*each) for each in product([version, *newer], _SYSTEMS, _MACHINES, _IMPLEMENTATIONS)]


def older_versions(version: Version) -> list[PlatformFacts]:
    return [this_platform((3, minor, 0)) for minor in range(_OLDEST_MINOR, version[1] + 1)]


def _facts(version: Version, system: str, machine: str, implementation: str) -> PlatformFacts:
    family, name, separator = _SYSTEMS.get(system, ("posix", platform.system(), "/"))
    major, minor, micro = version
    return {
        "sys.platform": system,
        "os.name": family,
        "os.sep": separator,
        "os.path.sep": separator,
        "platform.system": name,
        "platform.machine": machine,
        "platform.python_implementation": implementation,
        "sys.implementation.name": implementation.lower(),
        "sys.version_info": (*version, "final", 0),
        "sys.version_info.major": major,
        "sys.version_info.minor": minor,
        "sys.hexversion": major << 24 | minor << 16 | micro << 8 | 0xF0,
    }
