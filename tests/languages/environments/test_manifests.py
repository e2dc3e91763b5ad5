import pytest

from tdr.languages.environments.manifests import manifests_among
from tdr.languages.environments.version_ranges import in_range
from tdr.languages.python.environment.manifests import PythonManifests
from tdr.languages.python.environment.requirement_files import Requirements


def needs(files, built=None):
    read = manifests_among(files)
    return PythonManifests({path: text.encode() for path, text in files.items() if path in read}).requirements(built)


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
    files = {"pyproject.toml": manifest, "libs/x/pyproject.toml": 'project.name = "inner"'}
    assert needs(files) == Requirements(["a>=1"], ["b", "c", "e", "f"])


def test_requirement_files_are_read_as_people_write_them():
    files = {
        "requirements.txt": "\ufeffa==1 \\\r\n  --hash=sha256:00  # why\r\n-c constraints.txt\r\n-e .\r\n",
        "constraints.txt": "z<2",
        "requirements/test.txt": "-r ../requirements.txt\n-r test.txt\nb; python_version > '3'",
        "docs/requirements.txt": "sphinx",
    }
    found = needs(files)
    assert found == Requirements(["a==1 --hash=sha256:00"], ["b; python_version > '3'"], ["z<2"])


def test_the_index_of_a_file_that_powershell_wrote_is_seen():
    found = PythonManifests({"requirements.txt": "-i URL\r\na==1\r\n".encode("utf-16")}).requirements()
    assert (found.required, found.options) == (["--requirement requirements.txt"], ["-i URL"])


def test_only_files_for_old_versions_and_docs_are_passed_over():
    files = {"admin/requirements-test.txt": "a", "requirements-test-min.txt": "b", "requirements/dev_docs.txt": "c"}
    assert needs(files).optional == ["a"]


def test_built_metadata_and_tox_fill_in():
    tox = "[testenv]\ndeps =\n  b\n  py27: mock\n  {[base]deps}\nextras = fast\n"
    built = ["a", 'c; extra == "fast"', 'd; extra == "docs"']
    assert needs({"setup.py": "", "tox.ini": tox}, built) == Requirements(["a"], ["b", "c"])


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("^1.2.3", "1.9.0", "2.0.0"),
        ("^0.2", "0.2.9", "0.3.0"),
        ("~1.2", "1.2.5", "1.3.0"),
        ("1.2.*", "1.2.5", "1.3.0"),
        ("1.x", "1.9.0", "2.0.0"),
        ("1.2.3", "1.2.3", "1.2.4"),
        (">=1, <3, !=2.1.*", "2.0.0", "2.1.4"),
        ("~2.7 || ^3.9", "2.7.18", "3.8.0"),
        ("1.0.0 - 2.0.0", "2.0.0", "2.0.1"),
        ("~=3.9", "3.13.0", "3.8.0"),
    ],
)
def test_poetrys_and_npms_ranges(text, inside, outside):
    assert (in_range(inside, text), in_range(outside, text)) == (True, False)


@pytest.mark.parametrize("text", ["latest", "file:../a", "workspace:^1", "someone/a#v1", "npm:b@1"])
def test_what_is_no_range_is_not_compared(text):
    assert in_range("1.0.0", text) is None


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
    assert needs({"pyproject.toml": text, "setup.cfg": "no section", "uv.lock": text}) == Requirements()
