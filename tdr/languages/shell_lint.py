"""Whether a shell script parses."""

import re
import shutil

from tdr.languages.diff import FileDiff
from tdr.languages.paths import is_sample
from tdr.languages.shared.checker import CheckedFiles, Checker, with_suffix
from tdr.languages.shared.syntax_check import syntax_check

_BASH = syntax_check("bash -n", 'bash -O extglob -n "$file"', r": line (?P<line>\d+): (?P<message>.*)")
_OTHER_SHELL = re.compile(r"#!.*\b(zsh|ksh|bats)\b")


class ShellLinter:
    settings_files = ()

    async def lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due = with_suffix(files, (".sh", ".bash"))
        paths = [file.path for file in due if _is_for_bash(file)]
        if paths and shutil.which("bash"):
            await checker.check(_BASH, paths)
        return CheckedFiles(due)


def _is_for_bash(file: FileDiff) -> bool:
    if file.new is None or file.is_too_long or is_sample(file.path):
        return False
    return not _OTHER_SHELL.match(file.new_text)
