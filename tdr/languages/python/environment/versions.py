"""Requirement lines, and whether a version meets one. Poetry's and npm's ranges are spelt as Python's first."""

import re
from collections.abc import Mapping

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

_COMPARISON = re.compile(r"([\^~<>=!]*) *v?(\d+(?:\.(?:\d+|[xX*]))*)([-+a-z][\w.+-]*)?[, ]*")


def canonical(requirement: str) -> str:
    """The package's name, as indexes compare it."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def parse(line: str) -> Requirement | None:
    """None for an option, a path or a bare URL."""
    try:
        found = Requirement(re.sub(r"\s--hash[= ]\S+", "", line).strip())
    except InvalidRequirement:
        return None
    return None if found.name.endswith((".whl", ".zip", ".gz", ".tgz", ".tar")) else found


def applies(line: str, python: str) -> bool:
    """Whether a line's marker, if it has one, holds for that Python on this machine."""
    requirement = parse(line)
    if requirement is None or requirement.marker is None:
        return True
    extra = re.search(r"""extra *== *["'](.+?)["']""", line)
    facts = {"python_full_version": python, "python_version": ".".join(python.split(".")[:2])}
    try:
        return requirement.marker.evaluate(facts | {"extra": extra[1] if extra else ""})
    except ValueError:
        return True


def satisfied(line: str, versions: Mapping[str, str]) -> bool:
    """Whether a package from an index is there, in a version that the line allows and with no extra to add."""
    wanted = parse(line)
    if wanted is None or wanted.url or wanted.extras - {"toml"} or canonical(line) not in versions:
        return False
    return within(versions[canonical(line)], wanted.specifier)


def within(version: str, specifier: SpecifierSet) -> bool:
    try:
        return not specifier or specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def same(one: str, other: str) -> bool:
    try:
        return Version(one) == Version(other)
    except InvalidVersion:
        return one == other


def compatible(one: str, other: str) -> bool:
    """Whether some version could meet both lines."""
    both = SpecifierSet()
    for requirement in filter(None, (parse(one), parse(other))):
        both &= requirement.specifier
    edges = [part.version.removesuffix(".*") for part in both]
    return any(within(version, both) for version in ["0", *edges, *(f"{edge}.0.0.1" for edge in edges)])


def alternatives(text: str) -> list[str] | None:
    """A range such as "^1.2 || ~2.0" as Python's specifiers, one for each alternative. None if it is no range."""
    found = []
    for part in text.split("||"):
        part = re.sub(r"^(\S+) +- +(\S+)$", r">=\1 <=\2", part.strip())
        if _COMPARISON.sub("", part) not in ("", "*", "x"):
            return None
        found.append(",".join(_specifier(*comparison) for comparison in _COMPARISON.findall(part)))
    return found


def in_range(version: str, text: str) -> bool | None:
    """None if either cannot be compared: a tag, a path, or a version that only npm can read."""
    specifiers = alternatives(text)
    try:
        Version(version)
        return None if specifiers is None else any(within(version, SpecifierSet(each)) for each in specifiers)
    except (InvalidVersion, InvalidSpecifier):
        return None


def _specifier(operator: str, version: str, suffix: str) -> str:
    numbers = [int(number) for number in re.findall(r"\d+", version)]
    plain = ".".join(map(str, numbers))
    if operator in ("^", "~"):
        last = min(len(numbers), 3) - 1
        first_not_zero = next((at for at, number in enumerate(numbers) if number), last)
        fixed = first_not_zero if operator == "^" else min(1, last)
        limit = ".".join(map(str, [*numbers[:fixed], numbers[fixed] + 1]))
        return f">={plain}{suffix},<{limit}"
    if operator in ("", "="):
        partial = plain != version or (len(numbers) < 3 and not suffix)
        return f"=={plain}.*" if partial else f"=={plain}{suffix}"
    wildcard = ".*" if plain != version and operator in ("==", "!=") else ""
    return f"{operator}{plain}{suffix}{wildcard}"
