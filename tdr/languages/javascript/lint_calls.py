"""How the scripts of a package.json call a linter: on which files, and with which options."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from wcmatch import glob

from tdr.languages.shell_programs import commands_in

_GLOB_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.EXTGLOB | glob.NEGATE | glob.FORCEUNIX


@dataclass
class LintCall:
    targets: list[str] = field(default_factory=list)
    suffixes: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # that change what it finds

    def covers(self, path: str, usual_suffixes: Sequence[str]) -> bool:
        """A file that it names, or one with a fitting suffix in a folder that it names."""
        targets = self.targets or ["."]
        if any("$" in target for target in targets) or glob.globmatch(path, targets, flags=_GLOB_FLAGS):
            return True
        inside = [posixpath.normpath(f"{target}/**") for target in targets]
        return glob.globmatch(path, inside, flags=_GLOB_FLAGS) and path.endswith(tuple(self.suffixes or usual_suffixes))


@dataclass(frozen=True)
class LinterOptions:
    """What must be known of a program's command line. Each field is words with spaces between them."""

    program: str
    kept: str = ""  # options with a value that change what it finds
    kept_flags: str = ""  # the same with none
    dropped: str = ""  # other options with a value
    commands: str = ""

    def calls_in(self, scripts: Iterable[str]) -> list[LintCall]:
        calls = []
        for command in (command for script in scripts for command in commands_in(script)):
            programs = [posixpath.basename(word) for word in command]
            if self.program in programs and not self._is_an_argument(command, programs.index(self.program)):
                calls.append(self._read(command[programs.index(self.program) + 1 :]))
        return calls

    @staticmethod
    def _is_an_argument(command: list[str], place: int) -> bool:
        """As in `npm run eslint` or `changelog --preset standard`, and unlike `cross-env A=1 eslint`."""
        return place > 0 and (command[place - 1] == "run" or command[place - 1].startswith("-"))

    def _read(self, arguments: Sequence[str]) -> LintCall:
        call = LintCall()
        words = iter(arguments)
        for word in words:
            option, _, value = word.partition("=")
            if option in (*self.kept.split(), *self.dropped.split(), "--ext"):
                self._take(call, option, value or next(words, ""))
            elif word in self.kept_flags.split():
                call.options.append(word)
            elif not word.startswith("-") and word not in self.commands.split():
                call.targets.append(posixpath.normpath(word))
        return call

    def _take(self, call: LintCall, option: str, value: str) -> None:
        if option == "--ext":
            call.suffixes += ["." + each.lstrip(".") for each in value.split(",")]
        elif option in self.kept.split():
            call.options += [option, value]
