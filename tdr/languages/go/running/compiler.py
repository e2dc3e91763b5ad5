"""What the compiler and `go vet` complain of, and a file of tests without the parts that they name."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from tdr.languages.go.running.tool import GoPackage, GoTool
from tdr.languages.go.syntax import GRAMMAR, TEST_ENDING, declarations, string_value
from tdr.languages.results import Cause, TestResult
from tdr.languages.shared.check_tool import Complaint
from tdr.languages.shared.functions import line_range
from tdr.languages.shared.grammar import field_text, line_of, nodes
from tdr.languages.shared.mutation.trials import NOT_COMPILED
from tdr.text import clip

MESSAGE_CHARACTERS = 3000
_COMPLAINT = re.compile(r"(?:vet: )?(?P<path>[^\s#][^:]*\.(?:go|s|c|h)):(?P<line>\d+)(?::\d+)?: (?P<message>.*)")
_SET_UP = ("TestMain", "init")


def read_complaints(output: str) -> list[Complaint]:
    """An indented line goes on with the complaint above it."""
    complaints: list[Complaint] = []
    for line in output.splitlines():
        found = _COMPLAINT.match(line)
        if found:
            complaints.append(Complaint(posixpath.normpath(found["path"]), int(found["line"]), found["message"]))
        elif complaints and line.startswith("\t") and not _COMPLAINT.match(line.strip()):
            complaints[-1] = replace(complaints[-1], message=f"{complaints[-1].message} {line.strip()}")
    return list(dict.fromkeys(complaints))


@dataclass(frozen=True)
class FailedBuild:
    """Of one package's tests."""

    package: GoPackage
    go: GoTool
    reached_the_compiler: bool

    def error_of_package(self, complaints: Sequence[Complaint], output: str) -> TestResult:
        """Where no single test is at fault. The `complaints` may be of any package, and its own say most."""
        if not self.package.sources and self.package.import_path in self.package.x_test_imports:
            return replace(self.error([], f"{self.package.import_path} has no code to test"), cause=Cause.MISSING_NAME)
        own = [each for each in complaints if each.path in self.package.sources]
        return self.error(own or [each for each in complaints if not each.path.endswith(TEST_ENDING)], output)

    def error(self, complaints: Sequence[Complaint], output: str = "") -> TestResult:
        """With no complaints, `output` is all that is known."""
        place = complaints[0].path if complaints else ""
        cause = Cause.MISSING_NAME if place in self.package.test_files else Cause.OTHER
        lines = [f"{each.path}:{each.line}: {each.message}" for each in complaints] or [output]
        lacking = [] if self.reached_the_compiler else sorted(set(filter(None, map(self._foreign_import, complaints))))
        if lacking:
            cause = Cause.MISSING_MODULE
            lines.insert(0, f"no installed module provides {', '.join(lacking)}.")
        message = clip("\n".join(lines), MESSAGE_CHARACTERS)
        return TestResult("error", message=message, exception=NOT_COMPILED, cause=cause, raised_in=place)

    def _foreign_import(self, complaint: Complaint) -> str:
        """The path from another module that its line imports, if it imports one."""
        for node in _removable_parts(self.go.read(complaint.path)):
            path = string_value(node.child_by_field_name("path"))
            if line_of(node) == complaint.line and not f"{path}/".startswith(f"{self.package.module.path}/"):
                return path
        return ""


@dataclass(frozen=True)
class PrunedFile:
    """Every line keeps its number."""

    source: bytes
    functions: dict[str, range] = field(default_factory=dict)  # those that were taken out, with their lines

    @property
    def lost_its_set_up(self) -> bool:
        return not self.functions.keys().isdisjoint(_SET_UP)


def without_lines(source: bytes, lines: Collection[int]) -> PrunedFile:
    """Less each declaration that holds one of the lines. An import loses first its name, as it may only be unused."""
    edited = bytearray(source)
    functions = {}
    for node in reversed(list(_removable_parts(source))):
        if any(line in lines for line in line_range(node)):
            edited[node.start_byte : node.end_byte] = _in_place_of(node)
            if node.type == "function_declaration":
                functions[field_text(node, "name")] = line_range(node)
    return PrunedFile(bytes(edited), functions)


def _removable_parts(source: bytes) -> Iterator[Node]:
    for declaration in declarations(source):
        if declaration.type == "import_declaration":
            yield from (node for node in nodes(declaration) if node.type == "import_spec")
        elif declaration.type not in ("package_clause", "comment"):
            yield declaration


def _in_place_of(node: Node) -> bytes:
    if node.type != "import_spec":
        return b"\n" * (len(line_range(node)) - 1)
    if field_text(node, "name") == "_":
        return b'_ "testing"'
    return b"_ " + field_text(node, "path").encode()


def parses(source: bytes) -> bool:
    root = GRAMMAR.parse(source)
    return bool(root and not root.has_error)
