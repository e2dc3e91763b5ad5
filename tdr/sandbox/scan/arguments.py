"""The one parser of a command's options."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class ParsedArguments:
    options: list[tuple[str, str]]  # with their values; -rf is -r and -f
    operands: list[str]

    def values(self, names: str) -> list[str]:
        """The values of the options with any of these space-separated names. A long option may be abbreviated."""
        wanted = names.split()
        return [value for option, value in self.options if _is_one_of(option, wanted)]

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def value(self, names: str, default: str = "") -> str:
        values = self.values(names)
        return values[0] if values else default

    def first_operand(self, default: str = "") -> str:
        return self.operands[0] if self.operands else default


def parse_options(args: Sequence[str], valued: str = "", *, stop_at_operand: bool = False) -> ParsedArguments:
    """Read as getopt does. `valued` names the options that take a value."""
    takes_value = valued.split()
    parsed = ParsedArguments([], [])
    rest = iter(args)
    for word in rest:
        if word == "--":
            parsed.operands.extend(rest)
        elif word.startswith("--") or word in takes_value:
            name, equals, value = word.partition("=")
            if name in takes_value and not equals:
                value = next(rest, "")
            parsed.options.append((name, value))
        elif word.startswith("-") and word != "-":
            parsed.options.extend(_short_options(word, takes_value, rest))
        else:
            parsed.operands.append(word)
            if stop_at_operand:
                parsed.operands.extend(rest)
    return parsed


def begins_with(words: Sequence[str], phrase: str) -> bool:
    """Whether the words begin with those of a phrase, each of which may be a glob."""
    globs = phrase.split()
    return len(words) >= len(globs) and all(map(fnmatchcase, words, globs))


def _short_options(word: str, takes_value: list[str], rest: Iterator[str]) -> Iterator[tuple[str, str]]:
    """An option that takes a value gets the rest of the word, or else the next word."""
    for end, letter in enumerate(word[1:], 2):
        option = f"-{letter}"
        if option in takes_value:
            yield option, word[end:] or next(rest, "")
            return
        yield option, ""


def _is_one_of(option: str, names: list[str]) -> bool:
    if option.startswith("--"):
        return any(name.startswith(option) for name in names)
    return option in names
