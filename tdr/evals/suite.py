"""Reading a suite: its cases with their keys, and its conditions."""

import json
import os
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from tdr.digests import digest
from tdr.documents import MAX_BYTES, Json, Syntax, check_version, conform, read_json
from tdr.errors import InputError
from tdr.evals.key import Key
from tdr.flow.definition import flow_of
from tdr.flow.job import Job
from tdr.models.config import Models
from tdr.models.spec import ROLES
from tdr.queue import inputs
from tdr.roles import prompts
from tdr.settings import Settings
from tdr.task import Flow, TaskFile, inside_tree
from tdr.text import one_line

LIMIT = 16 * MAX_BYTES
LITTER = (".git", ".tdr", ".venv", "node_modules", "__pycache__", ".pytest_cache", ".DS_Store")
_OF_THE_MACHINE = ("sandbox", "limits", "budget")  # the home's other settings are for its own repository


@dataclass(frozen=True)
class EvalCase:
    name: str
    folder: Path | None
    task: TaskFile
    key: Key
    contract: str
    settings: Json


@dataclass(frozen=True)
class Condition:
    name: str
    models: Json
    task: Json  # fields that replace each task's own
    prompts: dict[str, str]
    seconds: float | None


@dataclass(frozen=True)
class Suite:
    path: Path
    cases: list[EvalCase]
    conditions: list[Condition]
    accept: Json
    repeats: int
    budget_usd: float | None
    private: list[Path]  # where keys are kept
    warnings: list[str]

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            data, warnings = conform(read_json(path, LIMIT, Syntax.COMMENTS), "suite", str(path))
        except FileNotFoundError:
            raise InputError(f"There is no suite {path}. Write one, or start one with: tdr eval add TASK") from None
        check_version(data, 1, path)
        drafts = [item for item in data["cases"] if item.get("draft") and not item.get("key")]
        warnings += [f'{path}: the draft case "{item["name"]}" is skipped. Give it a "key".' for item in drafts]
        cases = [_case(item, path) for item in data["cases"] if item not in drafts]
        conditions = [_condition(item, path, warnings) for item in data.get("conditions") or [{"name": "default"}]]
        if not cases:
            raise InputError(f'{path}: there is no case with a "key". Add one.')
        for names in ([case.name for case in cases], [condition.name for condition in conditions]):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f'{path}: the name "{twice[0]}" is used twice. Rename one.')
        warnings += [warning for case in cases for warning in case.task.stray_keys]
        seen = [case.name for case in cases if case.key.shows_in(json.dumps(case.task.data | {"holdout": None}))]
        warnings += [f'{path}: the task of "{name}" shows its key to the roles.' for name in seen]
        kept = [item.get("key", {}).get("tests") for item in data["cases"]]
        private = [path.resolve(), *(_at(path, folder) for folder in kept if isinstance(folder, str))]
        accept = data.get("accept", {})
        _known(accept.get("conditions", ()), conditions, path)
        return cls(path, cases, conditions, accept, data.get("repeats", 1), data.get("budget_usd"), private, warnings)

    def only(self, cases: Collection[str], conditions: Collection[str]) -> Self:
        """With just these cases and conditions; naming none keeps all."""
        _known(cases, self.cases, self.path)
        _known(conditions, self.conditions, self.path)
        return replace(
            self,
            cases=[case for case in self.cases if case.name in cases or not cases],
            conditions=[each for each in self.conditions if each.name in conditions or not conditions],
        )

    def hides(self, file: Path) -> bool:
        """Whether a file or folder would give away a key."""
        return any(map(Path(os.path.realpath(file)).is_relative_to, self.private))

    def job(self, case: EvalCase, condition: Condition, settings: Settings, models: Models) -> Job:
        """All of a run's job but its id and base, from the home's settings and models. Checks the models."""
        source = f'{self.path}, condition "{condition.name}"'
        task = TaskFile.parse(case.task.data | {"flow": flow_of(case.task)} | condition.task, case.task.stem, source)
        chosen = Models.parse(_over(condition.models, models.data), source if condition.models else models.source)
        chosen.check_flow(flow_of(task))
        root = self.path.parent
        try:
            skills = inputs.skills(task.skills, [root, case.folder or root])
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        references = inputs.references([name for name in task.reference_files if not self.hides(root / name)], [root])
        own = {key: value for key, value in settings.data.items() if key in _OF_THE_MACHINE}
        own |= {"python": settings.python} if (settings.python or "").startswith(("/", "~")) else {}
        return Job(
            run_id="",
            stem=task.stem,
            task=task.data,
            base="",
            settings=own | case.settings | {"spec_approval": "never"},
            models=chosen.data,
            references={name: text for name, text in references.items() if not case.key.shows_in(text)},
            skills=skills,
            prompts=condition.prompts,
            contract=case.contract,
        )


def fingerprint(job: Job, tree: str, seconds: float | None) -> str:
    """Changes with all that is under test, and not when a model's server only moves."""
    chains = Models.parse(job.models).chains.values()
    models = [replace(spec, api_base=None, api_key_env=None) for chain in chains for spec in chain]
    return digest(ascii((tree, job.task, models, job.references, job.skills, job.prompts, job.contract, seconds)))


def files_in(folder: Path) -> dict[str, str]:
    found = {file.relative_to(folder): file for file in sorted(folder.rglob("*")) if file.is_file()}
    return {path.as_posix(): read_text(file) for path, file in found.items() if not set(path.parts) & set(LITTER)}


def read_text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def _known(names: Collection[str], items: Sequence[EvalCase | Condition], path: Path) -> None:
    if unknown := sorted(set(names) - {item.name for item in items}):
        choices = one_line(", ".join(item.name for item in items), 600)
        raise InputError(f'{path}: nothing is named "{unknown[0]}". Choose from: {choices}.')


def _at(suite: Path, name: str) -> Path:
    return Path(os.path.realpath(suite.parent / os.path.expanduser(name.replace("\\", "/").replace("\0", ""))))


def _folder(suite: Path, name: str, source: str) -> Path:
    if not os.path.isdir(folder := _at(suite, name)):
        raise InputError(f"{source}: there is no folder {folder}. Give its path from the suite's file.")
    return folder


def _case(item: Json, path: Path) -> EvalCase:
    source, key = f'{path}, case "{item["name"]}"', item.get("key", {})
    tests = key.get("tests", {})
    tests = files_in(_folder(path, tests, source)) if isinstance(tests, str) else tests
    if not tests and "file" not in key:
        raise InputError(f'{source}: it has no "key". Give {{"tests": {{path: content}}}} or {{"file", "fields"}}.')

    def inside(name: str) -> str:
        if not inside_tree(name := name.replace("\\", "/")):
            raise InputError(f'{source}: its key names "{one_line(name)}". Use a path inside the folder.')
        return PurePosixPath(name).as_posix()

    task = item["task"] if isinstance(item["task"], dict) else {"description": item["task"]}
    contract, file = item.get("contract", ""), inside(key["file"]) if "file" in key else ""
    return EvalCase(
        name=item["name"],
        folder=_folder(path, item["folder"], source) if "folder" in item else None,
        task=TaskFile.parse(task, one_line(item["name"]), source),
        key=Key({inside(name): text for name, text in tests.items()}, file, key.get("fields", {})),
        contract=contract if isinstance(contract, str) else shlex.join(contract),
        settings=Settings.parse(item.get("settings", {}), source).data,
    )


def _condition(item: Json, path: Path, warnings: list[str]) -> Condition:
    source, models = f'{path}, condition "{item["name"]}"', item.get("models", {})
    if isinstance(models, str) or models.keys() & {"model", "command", "primary"}:
        models = dict.fromkeys(ROLES, models)
    loose = {role: models[role] for role in ROLES if role in models}
    if loose and isinstance(roles := models.get("roles", {}), dict):
        models = {key: value for key, value in models.items() if key not in loose} | {"roles": loose | roles}
    parsed = Models.parse(models, source)
    warnings += parsed.warnings
    task: Json = {key: item[key] for key in ("flow", "skills", "max_iterations") if key in item}
    templates = _templates(item.get("prompts", {}), path, source)
    return Condition(item["name"], parsed.data, task, templates, item.get("seconds"))


def _templates(given: str | dict[str, str], path: Path, source: str) -> dict[str, str]:
    if isinstance(given, str):
        given = {file.name: str(file) for file in sorted(_folder(path, given, source).glob("*.j2"))}
        if not given:
            raise InputError(f'{source}: its folder of "prompts" has no .j2 file. Name each for its template.')
    templates = {}
    for name, text in given.items():
        if (name := name.removesuffix(".j2")) not in prompts.names():
            raise InputError(f'{source}: there is no template "{name}". Choose from: {", ".join(prompts.names())}.')
        if os.path.isfile(file := _at(path, text)):
            text = read_text(file)
        elif text.endswith((".j2", ".md", ".txt")) and len(text.split()) == 1:
            raise InputError(f"{source}: there is no file {file}. Give its path from the suite's file.")
        templates[name] = text or "\n"  # an empty text would mean the built-in template
    return templates


def _over(own: Json, home: Json) -> Json:
    """A condition's models over the home's. A role that it sets is its own in every flow."""
    roles = {*own.get("roles", ()), *(["executor"] if "executorDefault" in own else [])}
    merged = home | own | {"timeouts": home.get("timeouts", {}) | own.get("timeouts", {})}
    for section in ("roles", *map(str, Flow)):
        inherited = {role: model for role, model in home.get(section, {}).items() if role not in roles}
        merged[section] = inherited | own.get(section, {})
    return merged
