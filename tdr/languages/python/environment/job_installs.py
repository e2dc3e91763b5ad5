"""The packages that tox, nox and CI install before they run the tests."""

import ast
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from tree_sitter import Node

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, table_at, tables, yaml
from tdr.languages.path_globs import PathGlobs
from tdr.languages.python.environment.versions import canonical_name, is_from_an_index
from tdr.languages.python.project_command.shell_words import parse_shell
from tdr.languages.python.project_command.steps import Scope, Unreadable
from tdr.languages.python.project_command.tox import find_tox
from tdr.languages.python.syntax import functions, last_name, parse
from tdr.languages.shared.grammar import text_of

JOB_FILES = PathGlobs(("/{noxfile.py,hatch.toml}", "/.github/workflows/*.{yml,yaml}"))

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")  # of GitHub's, which is filled in before the shell reads the script
_TEST_PROGRAMS = {"pytest", "unittest", "coverage", "manage.py", "runtests.py", "test", "tests"}
_INSTALLERS = {"pip", "setuptools", "wheel", "uv", "tox", "nox", "poetry", "pdm", "hatch", "build", "twine"}
_INDEX_SIGNS = ("index-url", "index_url", "find-links", "find_links", "uv_index", "default_index")
_OPTIONS_WITH_A_VALUE = (
    "-c",
    "-e",
    "--group",
    "--constraint",
    "--python",
    "--no-binary",
    "--only-binary",
    "--upgrade-strategy",
)


def of_tox(files: TextFiles, *, any_factor: bool = False) -> list[str]:
    """For the default environment; with `any_factor`, the further ones of all that are like it."""
    tox = find_tox(Scope((), files.contents), needs_commands=False)
    if not tox:
        return []
    lines = tox.conditional_packages if any_factor else [*tox.packages, *(f".[{extra}]" for extra in tox.extras)]
    for root in ("{toxinidir}/", "{tox_root}/"):
        lines = [line.replace(root, "") for line in lines]
    return [line for line in lines if "{" not in line]


def of_test_jobs(files: TextFiles) -> list[str]:
    """Those of nox's first session that tests, or else of CI's first such job. None from a file with its own index."""
    paths = [path for path in files.contents if JOB_FILES.match(path) and not _names_an_index(files.text(path))]
    for path in sorted(paths, key=lambda path: (path != "noxfile.py", path)):
        for commands in _jobs_in(path, files):
            lines = [line for words in commands for line in _installed_by(words, files)]
            if lines and any(map(_runs_tests, commands)):
                return lines
    return []


def _names_an_index(text: str) -> bool:
    """Its packages may be private, and a public namesake must not take their place."""
    words = text.lower().replace('"', " ").replace("'", " ")
    installs = [line for line in words.splitlines() if "install" in line]
    return any(sign in words for sign in _INDEX_SIGNS) or any({"-i", "-f"} & set(line.split()) for line in installs)


def _jobs_in(path: str, files: TextFiles) -> Iterator[list[list[str]]]:
    """The commands of each, as words."""
    if path == "noxfile.py":
        module = parse(files.contents[path]) or ast.Module([], [])
        for _, session in functions(module):
            yield list(_commands_of_session(session))
    elif not path.endswith(".toml"):
        with suppress(ValueError):
            for job in table_at(yaml(files.text(path)), "jobs").values():
                yield list(_commands_of_job(table_at(job)))


def _commands_of_session(session: ast.AST) -> Iterator[list[str]]:
    for node in ast.walk(session):
        if isinstance(node, ast.Call):
            words = [each.value for each in node.args if isinstance(each, ast.Constant) and isinstance(each.value, str)]
            yield ["pip", "install", *words] if last_name(node) == "install" else words


def _commands_of_job(job: Json) -> Iterator[list[str]]:
    for step in tables(job.get("steps")):
        with suppress(Unreadable, ValueError):
            yield from _commands_in(parse_shell(_EXPRESSION.sub("$UNKNOWN", str(step.get("run", "")))))


def _commands_in(node: Node) -> Iterator[list[str]]:
    if node.type == "command":
        yield shlex.split(text_of(node).replace("\\\n", " "))
        return
    for child in node.named_children:
        yield from _commands_in(child)


def _runs_tests(words: Sequence[str]) -> bool:
    return "install" not in words and not _TEST_PROGRAMS.isdisjoint(word.rpartition("/")[2] for word in words)


def _installed_by(words: list[str], files: TextFiles) -> Iterator[str]:
    """Only names with versions, the project's extras, and its requirement files."""
    if "install" not in words or not {"pip", "pip3"} & set(words[: words.index("install")]):
        return
    for before, word in pairwise(words[words.index("install") :]):
        if before in ("-r", "--requirement"):
            if word in files.contents:
                yield f"-r {word}"
        elif word.startswith(".[") or (is_from_an_index(word) and _is_for_tests(canonical_name(word), before)):
            yield word


def _is_for_tests(name: str, word_before: str) -> bool:
    return name not in _INSTALLERS and word_before not in _OPTIONS_WITH_A_VALUE
