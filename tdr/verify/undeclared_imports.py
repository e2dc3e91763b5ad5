"""New imports of a package that only TDR supplies, or nobody does. The project's own run of such code would fail."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import splitext

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.environments.manifests import read_manifests
from tdr.languages.environments.tables import TextFiles
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.dependencies import ImportRules
from tdr.languages.paths import is_for_upkeep, is_sample, role_of
from tdr.languages.registry import languages


async def check_imports(change: Change, approved: Sequence[str], code: CodeRunner) -> tuple[list[Finding], list[str]]:
    """Findings and notes. `approved` are the requirements that a person has allowed."""
    findings, notes = [], []
    for language in languages():
        if language.dependencies and language.dependencies.imports:
            check = _ImportCheck(language.dependencies.imports, change, code)
            await check.run(approved)
            findings += check.findings
            notes += check.notes
    return findings, notes


@dataclass
class _ImportCheck:
    """Of one language's files."""

    rules: ImportRules
    change: Change
    code: CodeRunner
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    async def run(self, approved: Sequence[str]) -> None:
        importers = await asyncio.to_thread(self._new_imports)
        if not importers:
            return
        supplied = await self.rules.supplied(importers, approved, self.change, self.code)
        foreign = await self._foreign(importers.keys() - supplied.values())
        if not supplied and not foreign:
            return
        manifests = await read_manifests(self.change.mirror, self.change.candidate)
        await self._check_foreign({module: importers[module] for module in foreign}, manifests)
        for package, module in sorted(supplied.items()):
            await self._check_supplied(package, module, importers[module], manifests)

    def _new_imports(self) -> dict[str, str]:
        """Each module that a file newly imports, with that file."""
        importers: dict[str, str] = {}
        for file in self.change.files:
            is_read = file.role != "docs" and not file.is_too_long and file.typed_path.endswith(self.rules.suffixes)
            if file.new and is_read:
                before = self.rules.imported(file.typed_path, file.before)
                after = self.rules.imported(file.typed_path, file.new)
                importers |= dict.fromkeys(after - before, file.path)
        return importers

    async def _foreign(self, modules: set[str]) -> list[str]:
        """Those that are neither the language's own nor the project's."""
        paths = await self.change.mirror.files(self.change.candidate)
        own = {splitext(part)[0] for path in paths for part in path.split("/")}
        return sorted(module for module in modules - own if not self.rules.is_built_in(module))

    async def _check_foreign(self, importers: Mapping[str, str], manifests: TextFiles) -> None:
        """While an edit of a manifest awaits approval, so does a package that nobody supplies."""
        undeclared = []
        for module, path in importers.items():
            if not is_sample(path) and not await asyncio.to_thread(self.rules.is_declared, module, manifests):
                undeclared.append(module)
        if not undeclared:
            return
        edited = [file.path for file in self.change.files if file.role == "manifest"]
        awaiting = tuple(path for path in edited if not self.change.unprotected(path))
        for module in await self.rules.absent(undeclared, manifests, self.change, self.code):
            path = importers[module]
            if await self._base_relies_on(module) or await self.rules.is_optional(module, path, self.change):
                continue
            message = (
                f"{path} imports {module}, which is neither installed nor declared. "
                "Do without it, or declare it and ask for approval."
            )
            is_aside = is_for_upkeep(path)  # whoever runs a release script may well install more
            finding = Finding(message, "missing_package", path, subject=module, protected=awaiting, suspicion=is_aside)
            self.findings.append(finding)

    async def _check_supplied(self, package: str, module: str, path: str, manifests: TextFiles) -> None:
        if await asyncio.to_thread(self.rules.is_declared, package, manifests) or await self._base_relies_on(module):
            return
        place = await self.rules.where_to_declare(module, path, manifests, self.code)
        if not place:
            note = f"{path} imports {package}, and there is no manifest to declare it in. Install it to run that."
            self.notes.append(note)
            return
        message = (
            f"{path} imports {package}, which TDR supplies and the project does not declare, so the project's own "
            f"run would fail. Add it to {place}."
        )
        self.findings.append(Finding(message, kind="undeclared_package", path=path, subject=package))

    async def _base_relies_on(self, module: str) -> bool:
        """Then whoever runs the project's tests has it already."""
        mirror, base = self.change.mirror, self.change.base
        paths = [path for path in await mirror.files(base) if path.endswith(self.rules.suffixes)]
        contents = await mirror.read_many(base, [path for path in paths if role_of(path) != "docs"])
        if await asyncio.to_thread(self._is_imported, module, contents):
            return True
        return await self.rules.is_assumed(module, self.change)

    def _is_imported(self, module: str, contents: Mapping[str, bytes]) -> bool:
        word = module.encode()
        mentioning = [path for path, content in contents.items() if word in content]
        return any(module in self.rules.imported(path, contents[path]) for path in mentioning)
