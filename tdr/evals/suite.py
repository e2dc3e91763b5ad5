"""Reading a suite: its cases with their keys, and its conditions."""

import json
import os
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

import msgspec

from tdr.documents import MAX_BYTES, Json, JsonDialect, check_version, read_json
from tdr.encoding import read_text
from tdr.errors import InputError
from tdr.evals.key import AnswerKey
from tdr.evals.records import Acceptance
from tdr.globs import matcher
from tdr.languages.leftovers import litter
from tdr.models.config import Models
from tdr.models.spec import ROLES
from tdr.roles import prompts
from tdr.settings import Settings
from tdr.task import TaskFile, inside_tree
from tdr.text import one_line
from tdr.validation import conform

LIMIT = 16 * MAX_BYTES
_LITTER_OF_ANY_FOLDER = (".git", ".tdr", ".DS_Store")


@dataclass(frozen=True)
class EvalCase:
    name: str
    folder: Path | None
    task: TaskFile
    key: AnswerKey
    contract: str  # a shell command that is the gate in place of the verifier
    settings: Json


@dataclass(frozen=True)
class Condition:
    name: str
    models: Json  # as in a models.json
    task: Json  # fields that replace each task's own
    prompts: dict[str, str]
    seconds: float | None  # the time limit of one trial


@dataclass(frozen=True)
class Suite:
    path: Path
    cases: list[EvalCase]
    conditions: list[Condition]
    accept: Acceptance
    repeats: int
    budget_usd: float | None
    private: list[Path]  # where keys are kept
    warnings: list[str]

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            data, warnings = conform(read_json(path, LIMIT, JsonDialect.COMMENTS), "suite", str(path))
        except FileNotFoundError:
            raise InputError(f"There is no suite {path}. Write one, or start one with: tdr eval add TASK") from None
        check_version(data, 1, path)
        drafts = [item for item in data["cases"] if item.get("draft") and not item.get("key")]
        warnings += [f'{path}: the draft case "{item["name"]}" is skipped. Give it a "key".' for item in drafts]
        cases = [_case(item, path) for item in data["cases"] if item not in drafts]
        conditions = [_condition(item, path, warnings) for item in data.get("conditions") or [{"name": "default"}]]
        accept = msgspec.convert(data.get("accept", {}), Acceptance)
        _check_names(cases, conditions, accept, path)
        return cls(
            path=path,
            cases=cases,
            conditions=conditions,
            accept=accept,
            repeats=data.get("repeats", 1),
            budget_usd=data.get("budget_usd"),
            private=_key_places(data["cases"], path),
            warnings=warnings + _case_warnings(cases, path),
        )

    def only(self, cases: Collection[str], conditions: Collection[str]) -> Self:
        """With just these cases and conditions; naming none keeps all."""
        _require_known(cases, self.cases, self.path)
        _require_known(conditions, self.conditions, self.path)
        return replace(
            self,
            cases=[case for case in self.cases if case.name in cases or not cases],
            conditions=[each for each in self.conditions if each.name in conditions or not conditions],
        )

    def hides(self, file: Path) -> bool:
        """Whether a file or folder would give away a key."""
        return any(map(Path(os.path.realpath(file)).is_relative_to, self.private))


def is_litter(file: Path, folder: Path) -> bool:
    """Whether a file or a folder, inside this one, is no part of a case."""
    path = file.relative_to(folder).as_posix()
    if file.is_dir():
        path += "/"
    return matcher((*_LITTER_OF_ANY_FOLDER, *litter()))(path)


def files_in(folder: Path) -> dict[str, str]:
    """The text of each file by its relative path, less the litter."""
    files = {}
    for file in sorted(folder.rglob("*")):
        if file.is_file() and not is_litter(file, folder):
            files[file.relative_to(folder).as_posix()] = read_text(file)
    return files


def _check_names(cases: list[EvalCase], conditions: list[Condition], accept: Acceptance, path: Path) -> None:
    if not cases:
        raise InputError(f'{path}: there is no case with a "key". Add one.')
    for items in (cases, conditions):
        for name, count in Counter(item.name for item in items).items():
            if count > 1:
                raise InputError(f'{path}: the name "{name}" is used twice. Rename one.')
    _require_known(accept.conditions or (), conditions, path)


def _case_warnings(cases: list[EvalCase], path: Path) -> list[str]:
    warnings: list[str] = []
    for case in cases:
        warnings += case.task.stray_keys
        if case.key.shows_in(json.dumps(case.task.data | {"holdout": None})):
            warnings.append(f'{path}: the task of "{case.name}" shows its key to the roles.')
    return warnings


def _key_places(items: list[Json], path: Path) -> list[Path]:
    """The suite's file, and each folder of tests that it names as a key."""
    tests = [item.get("key", {}).get("tests") for item in items]
    return [path.resolve(), *(_at(path, folder) for folder in tests if isinstance(folder, str))]


def _require_known(names: Collection[str], items: Sequence[EvalCase | Condition], path: Path) -> None:
    unknown = sorted(set(names) - {item.name for item in items})
    if unknown:
        choices = one_line(", ".join(item.name for item in items), 600)
        raise InputError(f'{path}: nothing is named "{unknown[0]}". Choose from: {choices}.')


def _at(suite: Path, name: str) -> Path:
    """The place that a path in the suite's file means."""
    name = os.path.expanduser(name.replace("\\", "/").replace("\0", ""))
    return Path(os.path.realpath(suite.parent / name))


def _folder(suite: Path, name: str, source: str) -> Path:
    folder = _at(suite, name)
    if not os.path.isdir(folder):
        raise InputError(f"{source}: there is no folder {folder}. Give its path from the suite's file.")
    return folder


def _case(item: Json, path: Path) -> EvalCase:
    source = f'{path}, case "{item["name"]}"'
    key = _key(item.get("key", {}), path, source)
    task = item["task"] if isinstance(item["task"], dict) else {"description": item["task"]}
    contract = item.get("contract", "")
    return EvalCase(
        name=item["name"],
        folder=_folder(path, item["folder"], source) if "folder" in item else None,
        task=TaskFile.parse(task, one_line(item["name"]), source),
        key=key,
        contract=contract if isinstance(contract, str) else shlex.join(contract),
        settings=Settings.parse(item.get("settings", {}), source).data,
    )


def _key(given: Json, path: Path, source: str) -> AnswerKey:
    tests = given.get("tests", {})
    if isinstance(tests, str):
        tests = files_in(_folder(path, tests, source))
    if not tests and "file" not in given:
        raise InputError(f'{source}: it has no "key". Give {{"tests": {{path: content}}}} or {{"file", "fields"}}.')
    file = _inside(given["file"], source) if "file" in given else ""
    return AnswerKey({_inside(name, source): text for name, text in tests.items()}, file, given.get("fields", {}))


def _inside(name: str, source: str) -> str:
    name = name.replace("\\", "/")
    if not inside_tree(name):
        raise InputError(f'{source}: its key names "{one_line(name)}". Use a path inside the folder.')
    return PurePosixPath(name).as_posix()


def _condition(item: Json, path: Path, warnings: list[str]) -> Condition:
    """It adds its own warnings to `warnings`."""
    source = f'{path}, condition "{item["name"]}"'
    models = Models.parse(_as_models_file(item.get("models", {})), source)
    warnings += models.warnings
    task: Json = {key: item[key] for key in ("flow", "skills", "max_iterations") if key in item}
    templates = _templates(item.get("prompts", {}), path, source)
    return Condition(item["name"], models.data, task, templates, item.get("seconds"))


def _as_models_file(models: str | Json) -> Json:
    """A condition may give one model for all roles, or its roles with no "roles" around them."""
    if isinstance(models, str) or models.keys() & {"model", "command", "primary"}:
        return {"roles": dict.fromkeys(ROLES, models)}
    loose = {role: models[role] for role in ROLES if role in models}
    roles = models.get("roles", {})
    if not loose or not isinstance(roles, dict):
        return models
    others = {key: value for key, value in models.items() if key not in loose}
    return others | {"roles": loose | roles}


def _templates(given: str | dict[str, str], path: Path, source: str) -> dict[str, str]:
    if isinstance(given, str):
        given = {file.name: str(file) for file in sorted(_folder(path, given, source).glob("*.j2"))}
        if not given:
            raise InputError(f'{source}: its folder of "prompts" has no .j2 file. Name each for its template.')
    templates = {}
    for key, value in given.items():
        name = key.removesuffix(".j2")
        if name not in prompts.template_names():
            raise InputError(
                f'{source}: there is no template "{name}". Choose from: {", ".join(prompts.template_names())}.'
            )
        templates[name] = _template(value, path, source) or "\n"  # an empty text would mean the built-in template
    return templates


def _template(file_or_text: str, path: Path, source: str) -> str:
    file = _at(path, file_or_text)
    if os.path.isfile(file):
        return read_text(file)
    if file_or_text.endswith((".j2", ".md", ".txt")) and len(file_or_text.split()) == 1:
        raise InputError(f"{source}: there is no file {file}. Give its path from the suite's file.")
    return file_or_text
