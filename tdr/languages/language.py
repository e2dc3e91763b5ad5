"""The seam between the verifier and a programming language."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a part is given changed files, and each of those knows its Language
    from tdr.languages.parts.coverage import CoverageRules
    from tdr.languages.parts.dependencies import Dependencies
    from tdr.languages.parts.descriptions import Descriptions
    from tdr.languages.parts.environment import EnvironmentBuilder
    from tdr.languages.parts.gaming import GamingRules
    from tdr.languages.parts.guidance import Guidance
    from tdr.languages.parts.held_out import HeldOutTests
    from tdr.languages.parts.inline_tests import InlineTests
    from tdr.languages.parts.linter import Linter
    from tdr.languages.parts.migrations import Migrations
    from tdr.languages.parts.modules import Modules
    from tdr.languages.parts.mutator import Mutator
    from tdr.languages.parts.new_tests import NewTests
    from tdr.languages.parts.old_tests import OldTests
    from tdr.languages.parts.own_command import OwnCommand
    from tdr.languages.parts.roots import ProjectRoots
    from tdr.languages.parts.runner import RunnerFinder
    from tdr.languages.parts.syntax import Syntax
    from tdr.languages.parts.type_checker import TypeChecker


@dataclass(frozen=True, kw_only=True)
class Files:
    """Which files are a language's, and what each is for. The fields from `manifests` on hold `PathGlobs`."""

    suffixes: tuple[str, ...]
    interpreters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by suffix: the programs of a `#!` line
    imported_from_docs: bool = False  # a file of it under docs/ may be a module of the project, and so is source
    runner_names: tuple[str, ...] = ()  # a manifest that holds one of these words may set that test runner up
    standalone: bool = False  # each file is a program of its own, which no other imports or is built with
    litter: tuple[str, ...] = ()  # what its tools leave behind, as lines of a .gitignore
    environment_markers: Mapping[str, str] = field(default_factory=dict)  # by a file's name: what its folder is
    class_files: tuple[str, ...] = ()  # where a JUnit report's class `a.b` may be, with `{}` for `a/b`
    inline_tests: tuple[str, ...] = ()  # regular expressions for a test in a source file that does not parse
    definition_words: tuple[str, ...] = ()  # a line that starts with one of these is past a file's header
    generator_names: tuple[str, ...] = ()  # of files that may hold the command which generates others
    generated_endings: tuple[str, ...] = ()  # what a generator adds to the stem of its source's name
    manifests: tuple[str, ...] = ()  # these say what is installed
    config: tuple[str, ...] = ()  # these can change how tests and checks run
    tests: tuple[str, ...] = ()  # tests and their data, beyond those in folders such as tests/
    test_helpers: tuple[str, ...] = ()  # configuration that is also part of the tests
    test_modules: tuple[str, ...] = ()  # the names by which its runners know a file of tests
    run_unasked: tuple[str, ...] = ()  # further files that a runner takes for tests when it is given no paths
    suite_names: tuple[str, ...] = ()  # of its tests, only these show a suite beside another language's
    misnamed_test_modules: tuple[str, ...] = ()  # near misses of those, which no runner collects
    scaffolding: tuple[str, ...] = ()  # code that may lie among tests, and never holds any
    docs: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()  # written by a tool, and not to be edited by hand
    compiled: tuple[str, ...] = ()  # these would be loaded in place of the source
    loose_json: tuple[str, ...] = ()  # JSON files in which comments are allowed


@dataclass(frozen=True, kw_only=True, eq=False)
class Language:
    """A name, its files, and the parts that it has. A layer reports the changed files whose language lacks its part."""

    name: str
    files: Files
    syntax: Syntax | None = None
    environment: EnvironmentBuilder | None = None
    roots: ProjectRoots | None = None
    runners: RunnerFinder | None = None
    own_command: OwnCommand | None = None
    old_tests: OldTests | None = None
    new_tests: NewTests | None = None
    inline_tests: InlineTests | None = None
    held_out: HeldOutTests | None = None
    gaming: GamingRules | None = None
    modules: Modules | None = None
    dependencies: Dependencies | None = None
    descriptions: Descriptions | None = None
    linter: Linter | None = None
    type_checker: TypeChecker | None = None
    coverage: CoverageRules | None = None
    mutator: Mutator | None = None
    migrations: Migrations | None = None
    guidance: Guidance | None = None
