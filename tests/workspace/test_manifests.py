import pytest

from tdr.workspace.environment.manifests import MANIFEST, Manifests, Needs


def needs(files, built=None):
    return Manifests({path: text.encode() for path, text in files.items() if MANIFEST.fullmatch(path)}).needs(built)


def test_test_and_dev_groups_are_followed_and_the_project_is_never_asked_of_an_index():
    manifest = """
        [project]
        name = "My_App"
        dependencies = ["a>=1", "inner"]
        optional-dependencies = {test = ["b", "my-app[fast]"], fast = ["c"], docs = ["d"]}
        [dependency-groups]
        dev = ["e", {include-group = "more"}]
        more = ["f", {include-group = "dev"}]
        [tool.uv.workspace]
        members = ["libs/*"]
    """
    lock = 'package = [{name = "a", version = "1.5", source = {registry = "r"}}, {name = "inner", source = {}}]'
    files = {"pyproject.toml": manifest, "libs/x/pyproject.toml": 'project.name = "inner"', "uv.lock": lock}
    assert needs(files) == Needs(["a>=1", "-e ./libs/x"], ["b", "c", "e", "f"], ["a==1.5"])


def test_requirement_files_are_read_as_people_write_them():
    files = {
        "requirements.txt": "\ufeffa==1 \\\r\n  --hash=sha256:00  # why\r\n-c constraints.txt\r\n-e .\r\n",
        "constraints.txt": "z<2",
        "requirements/test.txt": "-r ../requirements.txt\n-r test.txt\nb; python_version > '3'",
        "docs/requirements.txt": "sphinx",
    }
    found = needs(files)
    assert (found.required, found.optional, set(found.pins)) == (["a==1"], ["b; python_version > '3'"], {"z<2"})


def test_only_files_for_old_versions_and_docs_are_passed_over():
    files = {"admin/requirements-test.txt": "a", "requirements-test-min.txt": "b", "requirements/dev_docs.txt": "c"}
    assert needs(files).optional == ["a"]


def test_built_metadata_and_tox_fill_in():
    tox = "[testenv]\ndeps =\n  b\n  py27: mock\n  {[base]deps}\nextras = fast\n"
    built = ["a", 'c; extra == "fast"', 'd; extra == "docs"']
    assert needs({"setup.py": "", "tox.ini": tox}, built) == Needs(["a"], ["b", "c"])


@pytest.mark.parametrize(
    ("spec", "line"),
    [
        ('"^1.2.3"', "a>=1.2.3,<2"),
        ('"^0.2"', "a>=0.2,<0.3"),
        ('"~1.2"', "a>=1.2,<1.3"),
        ('"*"', "a"),
        ('{git = "URL", tag = "v1", subdirectory = "lib"}', "a @ git+URL@v1#subdirectory=lib"),
        ('"1.2.*"', "a==1.2.*"),
        ('{version = ">=1, <3", extras = ["x"], python = "<3.11"}', "a[x]>=1,<3; python_version < '3.11'"),
    ],
)
def test_poetry_constraints(spec, line):
    assert needs({"pyproject.toml": f'[tool.poetry.dependencies]\npython = "^3.9"\na = {spec}'}).required == [line]


@pytest.mark.parametrize(
    "text",
    [
        "[project",
        "project = 3",
        "[project]\ndependencies = 'a'\nname = 4",
        "tool = []",
        "package = 3",
        "package = [1, {version = 2, source = 3}]",
    ],
)
def test_a_broken_manifest_asks_for_nothing(text):
    assert needs({"pyproject.toml": text, "setup.cfg": "no section", "uv.lock": text}) == Needs()
