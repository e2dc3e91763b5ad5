"""`tdr scan`: judging shell scripts without running them."""

from collections.abc import Iterator
from dataclasses import dataclass

from tdr.documents import read_input
from tdr.encoding import decode, is_wide
from tdr.errors import InputError
from tdr.sandbox.scan import Judgement, scan

MAX_MIB = 16


@dataclass(frozen=True)
class ScannedScript:
    script: str
    judgement: Judgement


def scan_file(file: str, *, by_line: bool) -> Iterator[ScannedScript]:
    """Judge a file, or with "-" standard input, as one script or as one for each line that is not blank."""
    content = read_input(file, MAX_MIB)
    if is_wide(content):
        source = "Standard input" if file == "-" else file
        raise InputError(f"{source} is UTF-16 or UTF-32, which a shell cannot run. Save it as UTF-8.")
    text = decode(content)
    scripts = [text]
    if by_line:
        scripts = [line.removesuffix("\r") for line in text.split("\n") if line.strip()]
    for script in scripts:
        yield ScannedScript(script, scan(script))
