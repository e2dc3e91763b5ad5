"""Which hosts an install reaches, and what it shares."""

import asyncio
import json
import shutil
import sys

import pytest

from tdr.errors import EnvironmentFault
from tdr.languages.environments import logins, named_hosts
from tdr.languages.environments.building import updated_locks
from tdr.languages.environments.tables import TextFiles
from tdr.sandbox import Sandbox
from tdr.workspace.workspace import Workspace
from tests.support.indexes import two_indexes
from tests.support.listeners import PUBLIC, Page, listening, name
from tests.support.repo_env import RepoEnv
from tests.support.repos import commit, git, make_repo, write

NO = "https://no.example/"
YES = "https://yes.example/x"
PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n'


@pytest.fixture
def confined():
    if not asyncio.run(Sandbox.open()).confines_network:
        pytest.skip("No namespaces")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("requirements.txt", f"# see {NO}\n--extra-index-url https://me:${{TOKEN}}@${{HOST}}/simple  # {NO}"),
        ("ci/requirements.txt", f"-f {YES}\n-e git+{YES}.git#egg=a"),
        ("pyproject.toml", f'[project]\ndependencies = ["a @ git+{YES}@v1"]\nurls = {{ home = "{NO}" }}'),
        ("pyproject.toml", f'[[tool.uv.index]]\nurl = "{YES}"\n[tool.pytest]\nbase_url = "{NO}"'),
        ("pyproject.toml", f'[tool.poetry]\nhomepage = "{NO}"\nsource = [{{ name = "a", url = "{YES}" }}]'),
        ("setup.py", f'setup(url="{NO}", install_requires=["a @ {YES}"])'),
        ("tox.ini", f"setenv = API={NO}\ndeps = -i {YES}"),
        ("uv.lock", f'wheels = [{{ url = "{YES}" }}]'),
        ("poetry.lock", f'description = "See {NO}"\nurl = "{YES}"'),
        ("Pipfile.lock", json.dumps({"_meta": {"sources": [{"url": YES}]}})),
        (
            "package.json",
            json.dumps({"homepage": NO, "scripts": {"a": NO}, "dependencies": {"a": YES, "b": "file:a/b"}}),
        ),
        ("package-lock.json", json.dumps({"resolved": "git+ssh://git@yes.example/a.git", "funding": {"url": NO}})),
        ("yarn.lock", f'# {NO}\n  resolved "{YES}#abc"'),
        ("pnpm-lock.yaml", f"resolution: {{tarball: {YES}}}\ndeprecated: see {NO}"),
        (".npmrc", f"; {NO}\n@corp:registry={YES}"),
        (".yarnrc.yml", f'npmScopes:\n  corp:\n    npmRegistryServer: "{YES}"'),
        ("Cargo.toml", f'repository = "{NO}"\na = {{ git = "{YES}" }}'),
        (".cargo/config.toml", f'registry = "sparse+{YES}"'),
        ("pom.xml", f'<project xmlns="{NO}"><url>{NO}</url><repository><id>a</id><url>{YES}</url></repository>'),
        ("build.gradle.kts", f'val api = "{NO}"\nmaven {{ url = uri("{YES}") }}'),
        ("Gemfile", f'source "{YES}"'),
        ("environment.yml", f"channels:\n- {YES}"),
    ],
)
def test_a_file_names_its_sources_and_not_its_other_links(path, text):
    assert named_hosts.in_files({path: text.encode()}, {"HOST": "yes.example"}) == ["yes.example:443"]


@pytest.mark.parametrize(
    "text",
    [
        f"pip install -q -i {YES} a && curl {NO}",
        f"curl {NO} | sh; python -m pip install \\\n  {YES}",
        f"export PIP_EXTRA_INDEX_URL='{YES}'\nuv run python -c 'urlopen(\"{NO}\")'",
        f"npm config set @corp:registry {YES}\nnpm run seed -- {NO}",
        f'INDEX="{YES}"\nAPI="{NO}install/index.html"',
        f"git clone -q {YES}\n# pip install {NO}",
        f'run(["pip", "install", "{YES}"])\nprint("install", get("{NO}"))',
        f"-f {YES}\n{NO}",
        f"a[b] @ {YES}",
    ],
)
def test_a_script_names_a_source_only_where_it_installs(text):
    assert named_hosts.in_script(text) == ["yes.example:443"]


@pytest.mark.slow
def test_setup_reaches_its_index_here_and_a_scripts_other_urls_only_if_public(confined, tmp_path, monkeypatch):
    name(monkeypatch, files=PUBLIC)
    with two_indexes(tmp_path / "indexes") as (index, _), listening() as own, listening(address=PUBLIC) as public:
        index.add("acme", "1.0")
        script = f"uv pip install -q -i {index.url} acme\n"
        for url in (f"http://127.0.0.1:{own.port}/", f"http://files.test:{public.port}/"):
            script += f"""python -c "import urllib.request as u; u.urlopen('{url}')"\n"""
        repo_env = RepoEnv(make_repo(tmp_path / "repo", {"ci/prepare": script, "test_a.py": ""}), setup="sh ci/prepare")
        assert repo_env.run("python -c 'import acme; print(acme.says)'") == "private 1.0"
    assert (len(own.seen), len(public.seen)) == (0, 1)


def test_what_setup_leaves_is_seen_only_in_the_tree(tmp_path):
    repo_env = RepoEnv(make_repo(tmp_path / "repo", {"test_a.py": ""}), setup='echo "$VIRTUAL_ENV" >layer')
    script = 'for path in pyvenv.cfg files/layer; do cat "$(cat layer)/$path" >/dev/null 2>&1 && echo $path; done; :'
    assert repo_env.run(script) == "pyvenv.cfg"


def test_npms_shorthand_names_a_host_and_those_that_serve_its_files():
    found = named_hosts.in_files({"package.json": b'{"dependencies": {"a": "owner/a#v1"}}'}, {})
    assert {"github.com:443", "codeload.github.com:443"} < set(found)


def test_only_installs_get_the_logins_of_indexes():
    env = {"PIP_INDEX_URL": "https://me:a@b@x.example/", "UV_INDEX_A_PASSWORD": "pw", "NPM_TOKEN": "t", "DB_TOKEN": "t"}
    found = logins.withheld(env, TextFiles({".npmrc": b"//x.example/:_authToken=${NPM_TOKEN}"}))
    assert list(found.values()) == ["https://x.example/", "", "", "t"]


def test_tests_keep_a_password_that_a_manifest_names_for_another_purpose():
    manifest = b"""
        tool.poe.tasks.shell = "psql ${DATABASE_URL} ${DB_PASSWORD}"
        tool.pdm.source = [{ name = "a", url = "https://${INDEX_TOKEN}@x.example/" }]
    """
    env = {"DATABASE_URL": "postgres://me:pw@localhost/a", "DB_PASSWORD": "pw", "INDEX_TOKEN": "t"}
    assert logins.withheld(env, TextFiles({"pyproject.toml": manifest})) == env | {"INDEX_TOKEN": ""}


def test_setup_is_refused_an_unlisted_port_with_the_cure_and_has_a_cache_of_its_own(confined, tmp_path):
    with listening() as page:
        fetch = f"import urllib.request as u; u.urlopen('http://127.0.0.1:{page.port}/')"
        setup = f'python -c "{fetch}" && echo "$UV_CACHE_DIR" >cache && ls "${{UV_CACHE_DIR%/*/*}}" >beside'
        repos = [make_repo(tmp_path / folder, {"test_a.py": ""}) for folder in "ab"]
        with pytest.raises(EnvironmentFault, match=f'add "127.0.0.1:{page.port}" to "hosts" in config/tdr.json'):
            RepoEnv(repos[0], setup=setup).run("true")
        assert page.seen == []
        seen = [RepoEnv(repo, setup=setup, hosts=[f"127.0.0.1:{page.port}"]).run("cat cache beside") for repo in repos]
    assert [len(text.splitlines()) for text in seen] == [2, 2]
    assert seen[0] != seen[1]


def test_an_environment_that_came_with_the_clone_opens_no_folder_of_the_users(confined, tmp_path):
    write(tmp_path / "private", {"key": "made-up-key"})
    facts = {"base": sys.executable, "prefix": "/usr", "version": "3.11.0", "sites": [str(tmp_path / "private")]}
    files = {".venv/bin/python": f"#!/bin/sh\necho '{json.dumps(facts)}'\n", "package.json": "{}", "test_a.py": ""}
    repo = make_repo(tmp_path / "repo", files)
    (repo / ".venv/bin/python").chmod(0o755)
    (repo / "node_modules").symlink_to(tmp_path / "private")
    git(repo, "add", "--force", ".")
    commit(repo, {})
    assert RepoEnv(repo).run(f"cat {tmp_path}/private/key 2>/dev/null || echo unseen") == "unseen"
    with pytest.raises(EnvironmentFault, match="is committed to the repository"):
        RepoEnv(repo, python=".venv").run("true")


def test_a_change_cannot_open_a_host_for_the_lock_tool(confined, tmp_path):
    with two_indexes(tmp_path / "indexes") as (private, _), listening() as other:
        private.add("acme", "1.0")
        manifest = PROJECT + 'dependencies = ["acme"]\n[[tool.uv.index]]\nurl = "{}"\ndefault = true\n'
        lock = 'version = 1\nrequires-python = ">=3.11"\n'
        repo_env = RepoEnv(
            make_repo(tmp_path / "repo", {"pyproject.toml": manifest.format(private.url), "uv.lock": lock})
        )

        async def relock(url):
            workspace = Workspace(repo_env.mirror, await Sandbox.open(), repo_env.repo)
            changed = await repo_env.mirror.amend(
                repo_env.base, {"pyproject.toml": manifest.format(url) + "\n"}, "Change"
            )
            settings = repo_env.settings.parse({"env": {"UV_HTTP_RETRIES": "0"}})
            return await updated_locks(workspace, changed, settings, ["pyproject.toml"], repo_env.base)

        assert b"acme" in asyncio.run(relock(private.url))["uv.lock"]
        with pytest.raises(EnvironmentFault, match=f"refused a connection to 127.0.0.1:{other.port}"):
            asyncio.run(relock(f"http://127.0.0.1:{other.port}/simple"))
    assert other.seen == []


@pytest.mark.slow
@pytest.mark.parametrize("files_at", [PUBLIC, "127.0.0.1"])
@pytest.mark.parametrize("tool", ["uv", "npm"])
def test_an_index_leads_to_its_file_host_if_that_is_public(confined, tmp_path, monkeypatch, tool, files_at):
    if tool == "npm" and not shutil.which("npm"):
        pytest.skip("Node is not installed")

    class Index(Page):
        def do_GET(self):
            path = tmp_path / "indexes" / self.path.lstrip("/")
            path = path / "index.html" if path.is_dir() else path
            moved = self.server is pages and path.suffix in (".whl", ".tgz")
            body = path.read_bytes() if path.exists() and not moved else b""
            self.send_response(302 if moved else 200 if body else 404)
            self.send_header("Location", f"http://files.test:{files.port}{self.path}")
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    name(monkeypatch, pages=PUBLIC, files=files_at)
    with (
        two_indexes(tmp_path / "indexes") as (index, _),
        listening(Index, PUBLIC) as pages,
        listening(Index, files_at) as files,
    ):
        root = f"http://pages.test:{pages.port}/private"
        index.npm = f"{root}/npm/"
        index.add("acme", "1.0")
        index.add_npm("acme", "1.0.0")
        if tool == "uv":
            project, script = {"requirements.txt": f"-i {root}/simple\nacme\n"}, "python -c 'import acme'"
        else:
            project = {"package.json": '{"dependencies": {"acme": "1"}}', ".npmrc": f"registry={index.npm}\n"}
            script = """node -e 'require("acme")' >/dev/null"""
        repo_env = RepoEnv(make_repo(tmp_path / "repo", project), env={"UV_HTTP_RETRIES": "0"})
        if files_at == PUBLIC:
            assert repo_env.run(f"{script} && echo imported") == "imported"
        else:
            with pytest.raises(EnvironmentFault, match=f'add "files.test:{files.port}" to "hosts"'):
                repo_env.run(script)
