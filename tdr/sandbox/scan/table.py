"""Reading programs.toml, and matching its rules. That file says what each field means."""

import tomllib
from collections.abc import Iterator
from functools import cache
from importlib import resources

import msgspec

from tdr.sandbox.scan.arguments import ParsedArguments, begins_with


class ArgumentTests(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    first: tuple[str, ...] = ()
    subcommand: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    anywhere: tuple[str, ...] = ()
    options: str = ""
    no_operands: bool = False

    def results(self, args: list[str], parsed: ParsedArguments) -> Iterator[bool]:
        """One for each test that is given."""
        operands = [word.lower() for word in parsed.operands]
        if self.first:
            yield any(begins_with(args, glob) for glob in self.first)
        if self.subcommand:
            yield any(begins_with(operands, phrase) for phrase in self._subcommand_phrases())
        if self.anywhere:
            yield any(_contains(operands, phrase) for phrase in self.anywhere)
        if self.options:
            yield parsed.has(self.options)
        if self.no_operands:
            yield not operands

    def _subcommand_phrases(self) -> list[str]:
        return [f"{word} {phrase}" for word in ("", *self.after) for phrase in self.subcommand]


class ArgumentRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    flag: str
    when: ArgumentTests = ArgumentTests()
    unless: ArgumentTests = ArgumentTests()

    def applies(self, args: list[str], parsed: ParsedArguments) -> bool:
        return all(self.when.results(args, parsed)) and not any(self.unless.results(args, parsed))


class KnownProgram(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    names: str
    valued: str = ""
    code: str = ""
    rules: tuple[ArgumentRule, ...] = ()
    handler: str = ""
    wraps: bool = False
    wraps_after: tuple[str, ...] = ()
    skip: int = 0
    keeps_folder: bool = False
    fetches: bool = False

    @property
    def is_always_allowed(self) -> bool:
        return self == KnownProgram(self.names)

    @property
    def is_always_flagged(self) -> bool:
        return any(rule == ArgumentRule(rule.flag) for rule in self.rules)

    def flag_for(self, args: list[str], parsed: ParsedArguments) -> str | None:
        """That of the first rule that applies."""
        for rule in self.rules:
            if rule.applies(args, parsed):
                return rule.flag
        return None


@cache
def program_entries() -> list[KnownProgram]:
    text = resources.files(__package__).joinpath("programs.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text)["programs"], list[KnownProgram])


@cache
def known_programs() -> dict[str, KnownProgram]:
    return {name: entry for entry in program_entries() for name in entry.names.split()}


def _contains(words: list[str], phrase: str) -> bool:
    length = len(phrase.split())
    return any(begins_with(words[start : start + length], phrase) for start in range(len(words)))
