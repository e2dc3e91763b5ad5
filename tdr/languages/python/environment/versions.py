"""Requirement lines, and whether a version meets one."""

import re
from collections.abc import Mapping

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from tdr.languages.environments.version_ranges import within

PREFIX = "pypi:"  # says that a requirement is Python's, where it could be taken for another language's
EXTRA_MARKER = re.compile(r"""extra *== *["'](.+?)["']""")  # `packaging` does not show a marker's parts
_AFTER_NAME = re.compile(r"[^\w.-]")
_HASH = re.compile(r"\s--hash[= ]\S+")
_COMMENT = re.compile(r"(^|\s)#.*")
_ARCHIVES = (".whl", ".zip", ".gz", ".tgz", ".tar")


def canonical_name(requirement: str) -> str:
    """The package's name, as indexes compare it."""
    return canonicalize_name(_AFTER_NAME.split(requirement.strip(), maxsplit=1)[0])


def requirement_lines(text: str) -> list[str]:
    """The lines of a requirements file, less comments and with continued ones joined. No comment is continued."""
    uncommented = "\n".join(_COMMENT.sub("", line) for line in text.splitlines())
    lines = (line.strip() for line in uncommented.replace("\\\n", " ").splitlines())
    return [line for line in lines if line]


def without_hashes(line: str) -> str:
    return _HASH.sub("", line).strip()


def parse_requirement(line: str) -> Requirement | None:
    """None for an option, a path or a bare URL."""
    try:
        requirement = Requirement(without_hashes(line))
    except InvalidRequirement:
        return None
    if requirement.name.endswith(_ARCHIVES):
        return None
    return requirement


def is_from_an_index(line: str) -> bool:
    """Whether it is a name with optional versions: never an option, a path or a URL."""
    requirement = parse_requirement(line)
    return line.isprintable() and "--hash" not in line and requirement is not None and not requirement.url


def applies(line: str, python: str) -> bool:
    """Whether a line's marker, if it has one, holds for that version of Python on this machine."""
    requirement = parse_requirement(line)
    if requirement is None or requirement.marker is None:
        return True
    facts = {"python_full_version": python, "python_version": ".".join(python.split(".")[:2]), "extra": ""}
    extra = EXTRA_MARKER.search(line)
    if extra:
        facts["extra"] = extra[1]
    try:
        return requirement.marker.evaluate(facts)
    except ValueError:
        return True


def satisfied(line: str, versions: Mapping[str, str]) -> bool:
    """Whether a package from an index is there, in a version that the line allows and with no extra to add."""
    wanted = parse_requirement(line)
    if wanted is None or wanted.url or wanted.extras - {"toml"}:
        return False
    name = canonical_name(line)
    return name in versions and within(versions[name], wanted.specifier)


def same_version(one: str, other: str) -> bool:
    try:
        return Version(one) == Version(other)
    except InvalidVersion:
        return one == other


def compatible(one: str, other: str) -> bool:
    """Whether some version could meet both lines."""
    both = SpecifierSet()
    for requirement in filter(None, (parse_requirement(one), parse_requirement(other))):
        both &= requirement.specifier
    edges = [part.version.removesuffix(".*") for part in both]
    just_above = [f"{edge}.0.0.1" for edge in edges]
    return any(within(version, both) for version in ["0", *edges, *just_above])
