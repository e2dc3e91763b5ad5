"""Ranges of versions as many package managers write them, such as "^1.2 || ~2.0". `packaging` does the comparing."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

_COMPARISON = re.compile(r"([\^~<>=!]*) *v?(\d+(?:\.(?:\d+|[xX*]))*)([-+a-z][\w.+-]*)?[, ]*")


def range_alternatives(text: str) -> list[str] | None:
    """The range as `packaging`'s specifiers, one for each alternative. None if it is no range."""
    found = []
    for part in text.split("||"):
        part = part.strip()
        match part.split():
            case [lowest, "-", highest]:
                part = f">={lowest} <={highest}"
        if _COMPARISON.sub("", part) not in ("", "*", "x"):
            return None
        found.append(",".join(_specifier(*comparison) for comparison in _COMPARISON.findall(part)))
    return found


def in_range(version: str, text: str) -> bool | None:
    """None if either cannot be compared: a tag, a path, or a version that only its own tool can read."""
    specifiers = range_alternatives(text)
    if specifiers is None:
        return None
    try:
        Version(version)
        return any(within(version, SpecifierSet(each)) for each in specifiers)
    except (InvalidVersion, InvalidSpecifier):
        return None


def within(version: str, specifier: SpecifierSet) -> bool:
    try:
        return not specifier or specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def _specifier(operator: str, version: str, suffix: str) -> str:
    numbers = [int(part) for part in version.split(".") if part.isdigit()]
    plain = _dotted(numbers)
    has_wildcard = plain != version
    if operator in ("^", "~"):
        return f">={plain}{suffix},<{_next_breaking(operator, numbers)}"
    if operator in ("", "="):
        is_partial = len(numbers) < 3 and not suffix
        if has_wildcard or is_partial:
            return f"=={plain}.*"
        return f"=={plain}{suffix}"
    if has_wildcard and operator in ("==", "!="):
        return f"{operator}{plain}{suffix}.*"
    return f"{operator}{plain}{suffix}"


def _next_breaking(operator: str, numbers: list[int]) -> str:
    """`^` holds the first number that is not zero, and `~` the first two numbers."""
    held = min(len(numbers), 2) - 1
    if operator == "^":
        not_zero = [at for at, number in enumerate(numbers) if number]
        held = min(not_zero, default=min(len(numbers), 3) - 1)
    return _dotted([*numbers[:held], numbers[held] + 1])


def _dotted(numbers: list[int]) -> str:
    return ".".join(map(str, numbers))
