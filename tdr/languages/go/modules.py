"""Reading go.mod and go.work, and which folders they make projects."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tdr.languages.environments.tables import TextFiles
from tdr.languages.go.syntax import SUFFIXES, TEST_ENDING
from tdr.languages.identify import is_code
from tdr.languages.parts.roots import ProjectRoots
from tdr.languages.paths import is_sample

MODULE, WORKSPACE = "go.mod", "go.work"
VENDORED = "vendor/modules.txt"
PREFIX = "go:"  # marks a requirement as a module
_WORD = re.compile(r'//.*|"[^"]*"|`[^`]*`|[()]|(?:(?!//)[^\s()])+')


@dataclass(frozen=True)
class Directive:
    """One line, with the verb of its block if it stands in one."""

    verb: str
    words: tuple[str, ...]
    is_indirect: bool = False


def directives(text: str) -> Iterator[Directive]:
    block = ""
    for line in text.splitlines():
        words = [word.strip('"`') for word in _WORD.findall(line)]
        comment = words.pop() if words and words[-1].startswith("//") else ""
        is_indirect = comment.removeprefix("//").strip().partition(";")[0] == "indirect"
        match words:
            case [verb, "("]:
                block = verb
            case [")"] | [_, "(", ")"]:
                block = ""
            case [_, *_] if block:
                yield Directive(block, tuple(words), is_indirect)
            case [verb, first, *rest]:
                yield Directive(verb, (first, *rest), is_indirect)


def values(text: str, verb: str) -> list[str]:
    """The first word of each directive with this verb."""
    return [directive.words[0] for directive in directives(text) if directive.verb == verb]


def required(text: str) -> dict[str, str]:
    """Each module with its version."""
    return {each.words[0]: each.words[-1] for each in directives(text) if each.verb == "require"}


def direct(text: str) -> dict[str, str]:
    """Those of the required modules that the module imports itself."""
    indirect = {each.words[0] for each in directives(text) if each.is_indirect}
    return {name: version for name, version in required(text).items() if name not in indirect}


def manifests_of(workspace: str) -> list[str]:
    """The paths of the go.mod files of a project's modules."""
    return [posixpath.normpath(f"{folder}/{MODULE}") for folder in members(workspace)]


def members(workspace: str) -> tuple[str, ...]:
    """The folders of a project's modules, given the text of its go.work. With none, it is one module."""
    folders = map(posixpath.normpath, values(workspace, "use"))
    return tuple(folder for folder in folders if not folder.startswith(("/", "../"))) or (".",)


def patterns(folders: tuple[str, ...]) -> list[str]:
    """What names all the packages of these modules."""
    return ["./..." if folder == "." else f"./{folder}/..." for folder in folders]


def is_passed_over(path: str) -> bool:
    """Whether `./...` leaves it out."""
    return any(part.startswith(("_", ".")) or part in ("testdata", "vendor") for part in path.split("/"))


def is_a_project(paths: Collection[str]) -> bool:
    """A site whose theme is a module has a go.mod, and no Go. A project from before modules has no go.mod."""
    own = [path for path in paths if not is_passed_over(path)]
    sources = [path for path in own if path.endswith(SUFFIXES)]
    if MODULE in own or WORKSPACE in own:
        return bool(sources) or not any(map(is_code, own))
    has_modules = any(posixpath.basename(path) == MODULE for path in own)
    return not has_modules and any(path.endswith(TEST_ENDING) and not is_sample(path) for path in sources)


class GoRoots(ProjectRoots):
    markers = (MODULE, WORKSPACE)
    reads = ("go.sum",)

    def includes(self, folder: TextFiles, inner: str) -> bool:
        return inner in members(folder.text(WORKSPACE))
