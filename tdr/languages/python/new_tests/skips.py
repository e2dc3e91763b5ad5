"""A closer look at the new Python tests that did not plainly pass: run them alone, and read what skips them."""

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tdr.languages.parts.new_tests import SkipReason as Why
from tdr.languages.python.new_tests.conditions import Site, Source, decide
from tdr.languages.python.new_tests.definitions import Definition, defines
from tdr.languages.python.new_tests.platforms import files_of
from tdr.languages.python.running.report import Skip
from tdr.languages.python.running.runner import PytestAdapter
from tdr.languages.python.syntax import functions, imports, parse, span
from tdr.languages.results import RunRequest, TestResult, TestRun, family, file_of
from tdr.verify.context import Context


async def look_closely(context: Context, adapter: PytestAdapter, tests: Collection[str]) -> "CloserLook":
    """Run the tests with the project's filters lifted."""
    environment = await context.environment()
    request = RunRequest(select=tuple(sorted(set(map(family, tests)))), network=context.policy.network)
    async with context.runner.turns, environment.tree(context.candidate) as tree:
        run, skips = await adapter.observe(environment, tree, request, closely=True)
    return await read_sources(context, run, skips, tests)


async def read_sources(context: Context, run: TestRun, skips: list[Skip], tests: Collection[str]) -> "CloserLook":
    mirror = context.workspace.mirror
    paths = {*map(file_of, tests), *(path for skip in skips for path, _ in skip.places)}
    old, new = await mirror.read_many(context.base, paths), await mirror.read_many(context.candidate, paths)
    listing = await mirror.files(context.candidate)
    for _ in range(2):  # a condition may use a constant of another module, and that one of a third
        dotted = {name for text in new.values() if (tree := parse(text)) for name in imports(tree).values()}
        modules = dotted | {name.rpartition(".")[0] for name in dotted}
        wanted = {path for module in modules if module.strip(".") for path in files_of(module, listing)}
        new |= await mirror.read_many(context.candidate, wanted - new.keys())
    version = (await context.environment()).versions.get("python", "3.11.0")
    numbers = tuple(int(number) for number in re.findall(r"\d+", f"{version}.0")[:3])
    return CloserLook(context, run, skips, await context.base_run(), old, new, numbers)


@dataclass
class CloserLook:
    context: Context
    run: TestRun
    skips: list[Skip]
    base: TestRun
    old: Mapping[str, bytes]
    new: Mapping[str, bytes]
    version: tuple[int, ...]
    _sources: dict[str, Source] = field(default_factory=dict)
    _decided: dict[object, Why] = field(default_factory=dict)

    def skips_of(self, test: str) -> list[Skip]:
        """Also those of its file and its folders."""
        scopes = ["", *(test[: end.start()] for end in re.finditer("/|::", family(test))), test]
        return [skip for scope in scopes for skip in self._by_scope.get(scope, ())]

    @cached_property
    def _by_scope(self) -> dict[str, list[Skip]]:
        groups: dict[str, list[Skip]] = {}
        for skip in self.skips:
            groups.setdefault(skip.scope, []).append(skip)
        return groups

    def why(self, test: str, skip: Skip) -> Why:
        key = (skip.places, family(test), self._message(test))
        if key not in self._decided:
            self._decided[key] = self._why(test, skip)
        return self._decided[key]

    def _message(self, test: str) -> str:
        return self.run.tests.get(test, TestResult("skipped")).message

    def _why(self, test: str, skip: Skip) -> Why:
        if not skip.places:
            return Why.AS_ON_BASE if self._base_skips_alike(test, file_of(test)) else Why.CONDITIONAL
        (path, line), *callers = skip.places
        around = [self._guards_at(*place) for place in callers]
        found = [(site, decide([site, *around], self.version)) for site in self._source(path).sites_at(line)]
        reasons = [self._with_history(test, skip, site, why) for site, why in found if why]
        return max(reasons, default=Why.CONDITIONAL)

    def _with_history(self, test: str, skip: Skip, site: Site, why: Why) -> Why:
        path = site.module.path
        if why is Why.OTHER_PLATFORM:
            return why
        if self._is_inherited(test, skip):
            return Why.AS_ON_BASE
        has_condition = any(isinstance(n, ast.Name) for condition in site.conditions for n in ast.walk(condition))
        is_there = path == file_of(test) or skip.scope != test or self._base_skips_alike(test, "")
        return Why.AS_ON_BASE if has_condition and is_there and self._base_had(site) else why

    def _is_inherited(self, test: str, skip: Skip) -> bool:
        """Whether the change wrote neither the test nor its skip: it only gave an old test a new row or class."""
        changed = {file.path: file for file in self.context.diff}
        file = changed.get(file_of(test))
        is_old_skip = all(path not in changed or line not in changed[path].lines for path, line in skip.places)
        return is_old_skip and skip.scope == test and not (file and defines(file, family(test)))

    def _base_had(self, site: Site) -> bool:
        old = Source(site.module.path, self.old)
        unchanged = self.old.get(site.module.path) == self.new.get(site.module.path)
        return unchanged or any(old.site(skip).signature == site.signature for skip in old.skips)

    def _base_skips_alike(self, test: str, file: str) -> bool:
        """Whether a test of the base, in this file or in any, was skipped for the same reason."""
        skipped = (case for case in self.base.tests.values() if case.outcome == "skipped")
        return any(case.message == self._message(test) and file in ("", case.file) for case in skipped)

    def _source(self, path: str) -> Source:
        return self._sources.setdefault(path, Source(path, self.new))

    def _guards_at(self, path: str, line: int) -> Site:
        source = self._source(path)
        node = source.node_at(line)
        return Site(source.module, tuple(source.guards(node)) if node else ())

    def why_undefined(self, definition: Definition) -> Why:
        """Of a test that was not collected, as when it stands under an `if`."""
        source = self._source(file_of(definition.test))
        node = source.node_at(definition.line)
        return (decide([source.guard_site(node)], self.version) if node else None) or Why.ALWAYS

    def why_by_its_text(self, test: str) -> Why:
        """For a runner that does not say where a skip was made: by the skips in and on the test's function."""
        source, name = self._source(file_of(test)), family(test).rpartition("::")[2]
        own = [function for _, function in functions(source.module.tree) if function.name == name]
        lines = {line for function in own for part in (function, *function.decorator_list) for line in span(part)}
        places = [(file_of(test), skip.lineno) for skip in source.skips if skip.lineno in lines]
        return max((self._why(test, Skip(test, (place,))) for place in places), default=Why.CONDITIONAL)
