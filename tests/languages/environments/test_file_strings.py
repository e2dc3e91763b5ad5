"""A structured file says the same, however it is spelled."""

import json

import pytest

from tdr.languages.environments import named_hosts
from tdr.languages.environments.file_strings import keys_and_strings
from tdr.languages.environments.local_sources import package_folders_in
from tdr.languages.manifests import dependencies_in
from tdr.languages.python.tool_settings import command_lines, uses_ruff_format
from tdr.languages.rust.old_tests import _examples
from tdr.languages.shared.tool_settings import ToolSettings

NO = "https://no.example/"
YES = "https://yes.example/x"
ESCAPED = YES.replace("/", "\\/")
LOCKS = [
    ("uv.lock", f"url = '{YES}'"),
    ("uv.lock", f'url = """\n{YES}"""'),
    ("poetry.lock", f'description = "See {NO}"\nurl = "\\u0068{YES[1:]}"'),
    ("package-lock.json", f'{{"resolved": "{ESCAPED}", "homepage": "{NO}"}}'),
    ("Pipfile.lock", f'{{"url":\n"{YES}"}}'),
    ("pnpm-lock.yaml", f"---\nlockfileVersion: 9\n---\nresolution:\n  tarball:\n    '{YES}'"),
    ("yarn.lock", f'a@1:\n  version "1"\n  resolved "{YES}"'),
]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        *LOCKS,
        ("uv.lock", f"[broken\nurl = '{YES}'"),
        ("package-lock.json", f'{{"resolved":\n"{ESCAPED}",,'),
        ("package-lock.json", f'{{"resolved": "{YES}", "resolved": ""}}'),
        ("package-lock.json", "[" * 5000 + f'"resolved": "{YES}"'),
    ],
    ids=lambda value: value[:20],
)
def test_a_host_in_a_lock_file_needs_approval(path, text):
    assert [host.text for host in dependencies_in(path, text)] == ["https://yes.example"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        *LOCKS,
        ("poetry.lock", f'description = "source: {NO}"\nurl = "{YES}"'),
        ("Cargo.toml", f"description = \"git = '{NO}'\"\n[dependencies.a]\n'git' = '{YES}'"),
        ("pom.xml", f"<p>&oslash;<!-- <mirror><url>{NO}</url> --><mirror><url><![CDATA[{YES}]]></url></mirror></p>"),
        ("setup.py", f'"""pip install git+{NO}"""\nsetup(url="{NO}", install_requires=["a @ "\n"{YES}"])'),
        ("setup.py", f'print "old"\nsetup(url="{NO}", install_requires=["a @ {YES}"])'),
        ("setup.cfg", f"[metadata]\nurl = {NO}\n[easy_install]\n; index_url = {NO}\nindex_url:\n  {YES}"),
        ("tox.ini", f"[testenv]\nsetenv =\n  API={NO}\n  PIP_INDEX_URL = {YES}"),
        ("tox.toml", f'set_env = {{ API = "{NO}", PIP_INDEX_URL = "{YES}" }}'),
    ],
)
def test_a_source_is_found_and_no_other_link(path, text):
    assert named_hosts.in_files({path: text.encode()}, {}) == ["yes.example:443"]


def test_keys_and_strings_leave_out_comments_unless_the_file_is_broken():
    assert keys_and_strings("a.toml", "# no\n[a]\nb = ['c', 1]") == ["a", "b", "c"]
    assert keys_and_strings("a.toml", "[a # b") == ["[a # b"]


def test_what_yaml_repeats_is_read_once():
    rows = [f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(60)]
    assert keys_and_strings("a.yml", "\n".join(["a0: &a0 [x]", *rows])).count("x") == 1


def test_a_folder_of_packages_is_found_behind_escapes(tmp_path):
    text = json.dumps({"dependencies": {"a": f"file:{tmp_path}"}}).replace("/", "\\/")
    assert package_folders_in(keys_and_strings("package.json", text)) == [tmp_path]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", '[tool.tox.env.a]\ncommands = [[\n"mypy",\n"src",\n]]'),
        ("tox.ini", "[testenv]\ncommands =\n  mypy src # lib"),
        ("noxfile.py", 'session.install("mypy", "lib")\nsession.run(\n"mypy",\n*(args or ["src"]))'),
        (".github/workflows/ci.yml", "steps:\n- run: >\n    mypy\n    src"),
        (".github/workflows/ci.yml", "[broken\n- run: mypy src"),
        ("noxfile.py", 'nox.options.sessions = "mypy", "tests"\nsession.run("mypy", "src")'),
        ("pyproject.toml", '[tool.poe.tasks]\nall = ["mypy", "tests"]\nmypy = "mypy src"'),
        ("Makefile", "types:\n\tmypy src"),
    ],
)
def test_a_command_in_settings_is_one_line(path, text):
    lines = command_lines(ToolSettings({path: text.encode()}))
    assert [line.partition("mypy ")[2].strip() for line in lines if "mypy " in line] == ["src"]


def test_a_list_of_packages_is_no_command_and_a_jobs_name_counts():
    assert not uses_ruff_format(ToolSettings({"pyproject.toml": b'dev = ["ruff", "formats"]'}))
    assert uses_ruff_format(ToolSettings({".github/workflows/ci.yml": b"jobs:\n  ruff-format:\n    steps: []"}))


def test_a_rust_example_counts_only_in_a_doc_comment():
    example = "/// ```text\n/// no\n/// ```\n/// ```\n/// f();\n/// ```\n"
    for function in ("fn f() {}", "fn f( {"):
        assert [each.code for each in _examples(example + function)] == ["f();"]
    assert _examples(f"/*\n{example}*/\nfn f() {{}}") == set()
