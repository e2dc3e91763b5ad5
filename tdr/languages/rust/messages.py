"""What Cargo prints with `--message-format=json`: the compiler's complaints, and what was built."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.documents import Json
from tdr.languages.environments.tables import parse_json_table, table_at, tables
from tdr.languages.rust.conditions import Facts

AS_JSON = "--message-format=json"


@dataclass(frozen=True)
class Diagnostic:
    level: str  # such as "error" or "warning"
    code: str  # such as "E0425" or "unused_imports"; may be empty
    message: str
    rendered: str  # as a person reads it
    path: str  # with no place in the project's files, the root of its crate
    line: int = 0
    byte: int | None = None
    benchmark: str = ""  # the root of its crate, if that is one

    @property
    def summary(self) -> str:
        return f"{self.message} [{self.code}]" if self.code else self.message


@dataclass(frozen=True)
class BuiltCrate:
    package: str  # its id
    features: list[str]
    products: list[Path]

    def files(self, root: Path) -> set[str]:
        """Those that the compiler read, by the lists that it leaves beside its products."""
        lists = [each.with_name(f"{each.stem.removeprefix('lib')}.d") for each in self.products]
        lists += [each.with_suffix(".d") for each in self.products]
        lists += [file for each in self.products for file in each.parent.glob("build_script_*.d")]
        lines = [line for file in lists if file.is_file() for line in os.fsdecode(file.read_bytes()).splitlines()]
        return {_relative(line.removesuffix(":").replace("\\ ", " "), root) for line in lines if line.endswith(":")}


@dataclass
class BuildMessages:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    programs: dict[Path, str] = field(default_factory=dict)  # each that holds tests, with the root of its crate
    crates: list[BuiltCrate] = field(default_factory=list)  # the project's own
    script_conditions: dict[str, list[str]] = field(default_factory=dict)  # by package: what its build script sets
    began: bool = False  # Cargo found the dependencies, and went on to compile

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.level.startswith("error")]

    @property
    def products(self) -> list[Path]:
        return [product for crate in self.crates for product in crate.products]

    def compiled_files(self, root: Path) -> set[str]:
        return {path for crate in self.crates for path in crate.files(root)}

    def facts_of_files(self, root: Path) -> Iterator[tuple[str, Facts]]:
        """Each file that a crate was built with, and the conditions that Cargo gave that crate."""
        for crate in self.crates:
            facts = {"feature": crate.features}
            for condition in self.script_conditions.get(crate.package, ()):
                name, _, value = condition.partition("=")
                facts[name] = [*facts.get(name, ()), value.strip('"')]
            yield from ((path, facts) for path in crate.files(root))


def read_messages(output: str, root: Path) -> BuildMessages:
    """`root` is the workspace's folder."""
    found = BuildMessages()
    for message in map(parse_json_table, output.split("\n")):
        reason = message.get("reason")
        found.began |= reason is not None
        target = table_at(message, "target")
        crate = _relative(target.get("src_path", ""), root)
        if reason == "compiler-message":
            benchmark = crate if target.get("kind") == ["bench"] else ""
            diagnostics = _diagnostic(message["message"], crate, root)
            found.diagnostics += (replace(each, benchmark=benchmark) for each in diagnostics)
        elif reason == "build-script-executed":
            found.script_conditions[message["package_id"]] = message["cfgs"]
        elif reason == "compiler-artifact" and not crate.startswith(".."):
            products = list(map(Path, message["filenames"]))
            found.crates.append(BuiltCrate(message["package_id"], message["features"], products))
            if message["executable"] and message["profile"]["test"]:
                found.programs[Path(message["executable"])] = crate
    found.diagnostics = list(dict.fromkeys(found.diagnostics))  # a library is compiled with and without its tests
    return found


def _diagnostic(data: Json, crate: str, root: Path) -> Iterator[Diagnostic]:
    """Nothing for a line that only counts the others."""
    code = table_at(data, "code").get("code", "")
    words = (data["level"], code, data["message"], data.get("rendered") or "")
    spans = [_written_at(span) for span in tables(data["spans"]) if span["is_primary"]]
    if spans:
        yield Diagnostic(*words, _relative(spans[0]["file_name"], root), spans[0]["line_start"], spans[0]["byte_start"])
    elif code or data["children"]:
        yield Diagnostic(*words, crate)


def _written_at(span: Json) -> Json:
    """For code that a macro made, the outermost call of a macro."""
    while span.get("expansion"):
        span = span["expansion"]["span"]
    return span


def _relative(path: str, root: Path) -> str:
    return os.path.relpath(root / path, root)
