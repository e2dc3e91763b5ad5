"""Rules on the shape of the source, which CONTRIBUTING.md explains. `lint-imports` holds the order of the rooms."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest
from radon.complexity import cc_visit

from tdr.languages.registry import languages

SOURCE = Path(__file__).parents[1] / "tdr"
MODULES = sorted(SOURCE.rglob("*.py"))
MOST_BRANCHES = 15  # in one function, as radon counts them

_NAMES = "python javascript typescript nodejs rust golang java ruby"
_TOOLS = "pytest unittest doctest conftest django hypothesis pip mypy pyright ruff flake8 pyproject"
_TOOLS += " npm node_modules vitest jest mocha eslint tsc stryker cargo tree_sitter"
_FILES = r"package\.json|\w\.(py|[cm]?[jt]sx?|rs|go)\b|[\"']\.(py|[cm]?[jt]s|rs|go|sh)[\"']"
A_LANGUAGE = re.compile(rf"(?i:(?<![a-z])({'|'.join(f'{_NAMES} {_TOOLS}'.split())})s?(?![a-z]))|\bNode\b|import ast\b")
A_LANGUAGES_FILE = re.compile(_FILES)
# A module of TDR's in a comment, and the user's setting "python", which the reproduce command passes on unread.
OUR_OWN = re.compile(r'`[\w/]+\.py`|settings\.python\b|"python": \[')


def names_a_language(line):
    line = OUR_OWN.sub("", line)
    return bool(A_LANGUAGE.search(line) or A_LANGUAGES_FILE.search(line))


@pytest.fixture(scope="module")
def imports():
    """Each module's imports, those inside functions and for types alone included."""
    graph = grimp.build_graph("tdr", cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


@pytest.mark.parametrize("line", ['if path.endswith(".py"):', "import ast", "# as pytest does", "run_npm()", "Node"])
def test_a_line_that_names_a_language_is_noticed(line):
    assert names_a_language(line)


@pytest.mark.parametrize("room", ["verify", "flow", "roles"])
def test_a_room_names_no_language(room):
    files = [file for file in (SOURCE / room).rglob("*") if file.suffix in (".py", ".j2")]
    lines = [(file.name, line) for file in files for line in file.read_text().splitlines()]
    assert [(name, line) for name, line in lines if names_a_language(line)] == []


@pytest.mark.parametrize("language", [language.name for language in languages() if language.name != "shell"])
def test_only_a_language_imports_its_own_code(language, imports):
    """Shell is left out, since every project's commands are written in it."""

    def is_inside(module):
        return f"{module}.".startswith(f"tdr.languages.{language}.")

    assert [module for module in imports if not is_inside(module) and any(map(is_inside, imports[module]))] == []


def test_no_modules_import_one_another_in_a_circle(imports):
    """Two imports are for types alone, and are left out: the lazy public API's, and a Language's of its parts."""
    graph = {module: needs for module, needs in imports.items() if module not in ("tdr", "tdr.languages.language")}
    assert set(TopologicalSorter(graph).static_order()) >= set(graph)  # a circle raises CycleError, which shows it


def test_no_two_public_types_have_one_name():
    places = defaultdict(list)
    for file in MODULES:
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                places[node.name].append(str(file.relative_to(SOURCE)))
    assert {name: files for name, files in places.items() if len(files) > 1} == {}


def test_functions_are_small():
    blocks = [(file.name, block) for file in MODULES for block in cc_visit(file.read_text())]
    assert [
        (name, block.name) for name, block in blocks if block.letter != "C" and block.complexity > MOST_BRANCHES
    ] == []


def test_one_module_turns_bytes_into_text():
    """Programs that run outside TDR's interpreter import nothing of it, and are left out."""
    by_hand = re.compile(r"""(?<!reconfigure\()errors=["']replace|utf-8-sig|detect_encoding""")
    texts = {str(file): file.read_text() for file in MODULES if file != SOURCE / "encoding.py"}
    assert [name for name, text in texts.items() if "from tdr" in text and by_hand.search(text)] == []
