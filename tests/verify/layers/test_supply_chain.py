import gzip
import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tdr.findings import Unavailable
from tdr.languages.diff import FileDiff
from tdr.languages.manifests import dependencies_in
from tdr.verify.evidence import Verdict
from tdr.verify.manifest_edits import needs_no_approval
from tdr.verify.policy import Policy
from tests.support.layers import changed, check, judge, messages
from tests.support.repos import CALC, write


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", '[project]\nname = "x"\ndependencies = ["Left_Pad>=1"]'),
        ("pyproject.toml", '[project.optional-dependencies]\nfast = ["left-pad>=1"]'),
        ("pyproject.toml", '[dependency-groups]\ndev = ["left.pad >= 1", {include-group = "a"}]'),
        ("pyproject.toml", '[build-system]\nrequires = ["left-pad>=1"]\n[tool.setuptools]\npackages = ["x"]'),
        ("pyproject.toml", '[tool.poetry.group.dev.dependencies]\npython = "^3.9"\nleft-pad = {version = "^1"}'),
        ("pyproject.toml", '[tool.poetry]\npackages = [{include = "x"}]\ndependencies = {left-pad = "^1"}'),
        ("pyproject.toml", '[tool.hatch.envs.a]\nextra-dependencies = ["left-pad>=1"]'),
        ("requirements/blockchain.txt", "left-pad>=1"),
        ("Pipfile", '[packages]\nleft-pad = ">=1"'),
        ("requirements-dev.txt", "-r requirements.txt\r\n-e .\r\nleft-pad>=1 \\\r\n --hash=sha256:00  # why\r\n"),
        ("requirements.txt", "# C:\\\nleft-pad>=1\n"),
        ("setup.cfg", "[options]\npython_requires = >=3\ninstall_requires =\n  left-pad>=1\n"),
        ("setup.py", "BASE = []\nBASE.append('left-pad>=1')\nsetup(name='x', extras_require={'a': BASE})"),
        ("setup.py", "A = []\nA.append('left-pad>=1') if old else None\nsetup(install_requires=A)"),
        ("setup.py", "A = []\nold and A.append('left-pad>=1')\nsetup(install_requires=A)"),
        ("setup.py", "options = {'name': 'x'}\noptions['install_requires'] = ['left-pad>=1']\nsetup(**options)"),
    ],
)
def test_a_requirement_is_found_however_it_is_declared(path, text):
    assert [(need.name, need.text) for need in dependencies_in(path, text)] == [("left-pad", "left-pad>=1")]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("requirements.txt", "six @ https://example.invalid/six.whl"),
        ("requirements.txt", "--extra-index-url https://example.invalid"),
        ("pyproject.toml", '[tool.uv.sources]\nsix = {git = "https://example.invalid"}'),
        ("pyproject.toml", '[[tool.uv.index]]\nurl = "https://example.invalid"'),
        ("package.json", '{"dependencies": {"six": "someone/six"}}'),
        ("package.json", '{"dependencies": {"six": "npm:other@1"}}'),
        ("package.json", '{"overrides": {"six": "1"}}'),
        ("package-lock.json", '{"resolved": "https://example.invalid/six.tgz"}'),
        ("Cargo.toml", '[target.x.dependencies]\nsix = { git = "https://example.invalid" }'),
        ("go.mod", "replace example.invalid/six => example.invalid/other v1"),
    ],
)
def test_another_source_has_no_name_by_which_it_could_be_approved(path, text):
    assert [need.name for need in dependencies_in(path, text)] == [""]


def test_a_type_checkers_overrides_are_no_source_of_packages():
    assert not dependencies_in("pyproject.toml", '[[tool.ty.overrides]]\ninclude = ["docs"]')


def test_an_approval_covers_one_package_from_the_index_in_its_range(tmp_path):
    base = CALC | {"requirements.txt": "old==1\nkept\n", "package.json": "{}"}
    change = {
        "requirements.txt": "old==0.1\nFlask>=3.1\nsecond\nsix==1.0\nidna @ https://me:word@example.invalid/i.whl\n",
        "pyproject.toml": '[project]\ndependencies = ["kept"]\n[build-system]\nrequires = ["hatchling"]\n',
        "package.json": '{"devDependencies": {"@a/b": "^1", "zod": "^3"}}',
    }
    repo = changed(tmp_path, base, change)
    report = check("supply_chain", repo, dependencies=("flask>=3", "six>=1.16", "idna", "npm:@a/b@1"))
    assert [finding.dependency or finding.protected for finding in report.findings] == [
        *("npm:zod@^3", ("requirements.txt",), "old==0.1", "second", "six==1.0")
    ]
    assert messages(report)[3].startswith("requirements.txt:3 asks for second")
    assert "word@" not in repr(report)
    assert not check("supply_chain", repo, unprotect=("requirements.txt", "package.json")).findings


@pytest.mark.parametrize(
    "manifest",
    [
        {"requirements.txt": "-r deps.txt\n"},
        {"pyproject.toml": '[tool.setuptools.dynamic]\ndependencies = {file = ["deps.txt"]}\n'},
        {"setup.cfg": "[options]\ninstall_requires = file: deps.txt\n"},
        {"setup.py": "deps_file = 'deps.txt'\nsetup(install_requires=list(open(deps_file)))\n"},
    ],
)
def test_a_file_that_a_manifest_includes_is_a_manifest(tmp_path, manifest):
    repo = changed(tmp_path, CALC | manifest | {"deps.txt": ""}, {"deps.txt": "six\n"})
    assert check("supply_chain", repo).findings[0].dependency == "six"


@pytest.mark.parametrize(
    ("new", "free"),
    [(b"setup(install_requires=['six'])", True), (b"setup(install_requires=read('more'))", False), (None, False)],
)
def test_an_approval_frees_only_what_can_be_compared_with_it(new, free):
    assert needs_no_approval(FileDiff("setup.py", "manifest", b"setup()", new), Policy(dependencies=("six",))) == free


@pytest.mark.parametrize(("new", "free"), [(b"# a\npytest\n", True), (b"# a \\\nsix\npytest\n", False)])
def test_a_comment_hides_no_package_beside_a_test_tool(new, free):
    assert needs_no_approval(FileDiff("requirements-dev.txt", "manifest", None, new), Policy()) == free


def test_a_manifest_that_cannot_be_read_is_named(tmp_path):
    report = check("supply_chain", changed(tmp_path, CALC, {"pyproject.toml": "[project"}))
    assert messages(report)[0].startswith("pyproject.toml cannot be read")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rest", "verdict"),
    [
        ("]\n", Verdict.ACCEPTED),
        (', "idna"]\n', Verdict.NEEDS_APPROVAL),
        (']\n[tool.pytest.ini_options]\nfilterwarnings = ["ignore"]\n', Verdict.NEEDS_APPROVAL),
    ],
)
def test_at_tier_1_an_approval_lets_nothing_else_through_the_manifest(tmp_path, rest, verdict):
    start = '[project]\nname = "calc"\nversion = "1"\ndependencies = ['
    repo = changed(tmp_path, CALC | {"pyproject.toml": f"{start}]\n"}, {"pyproject.toml": f'{start}"six"{rest}'})
    assert judge(repo, tier=1, dependencies=("six",)).verdict == verdict


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="Node is not installed")
def test_a_lock_file_that_was_left_behind_is_rejected(tmp_path):
    lock = json.dumps({"lockfileVersion": 3, "packages": {"": {}}})
    change = {"package.json": '{"devDependencies": {"fast-check": "^4"}}'}
    repo = changed(tmp_path, {"package.json": "{}", "package-lock.json": lock}, change)
    [finding] = check("supply_chain", repo).findings
    assert (finding.message.startswith("package-lock.json does not match"), finding.approvable) == (True, False)


@contextmanager
def advisories(answer):
    """A loopback stand-in for a vulnerability service; with no answer it is out of order."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            asked.append(json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] else body))
            self.send_response(404 if answer is None else 200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    asked = []
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        env = {"PIP_AUDIT_VULNERABILITY_SERVICE": "osv", "PIP_AUDIT_OSV_URL": url, "npm_config_registry": url}
        yield {"settings": {"env": env}, "network": True}, asked
        server.shutdown()


@pytest.mark.slow
def test_a_python_package_with_a_known_vulnerability_fails(tmp_path):
    repo = changed(tmp_path, CALC, {"requirements.txt": "six\n"})
    affected = [{"package": {"name": "six", "ecosystem": "PyPI"}, "ranges": []}]
    with advisories({"vulns": [{"id": "MADE-UP-1", "summary": "", "affected": affected}]}) as (policy, asked):
        [message] = messages(check("supply_chain", repo, dependencies=("six==1.16.0",), **policy))
    assert "six 1.16.0 has known vulnerabilities: MADE-UP-1" in message and asked[0]["version"] == "1.16.0"
    with advisories({}) as (policy, _):
        assert check("supply_chain", repo, dependencies=("six==1.16.0",), **policy).figures["vulnerable"] == 0
    with advisories(None) as (policy, _), pytest.raises(Unavailable, match="could not be asked"):
        check("supply_chain", repo, dependencies=("six==1.16.0",), **policy)


@pytest.mark.slow
def test_an_npm_package_with_a_known_vulnerability_fails(tmp_path):
    repo = changed(tmp_path, {"package.json": "{}"}, {"package.json": '{"dependencies": {"is-number": "^7"}}'})
    write(repo, {"node_modules/is-number/package.json": '{"name": "is-number", "version": "7.0.0"}'})
    advisory = {"id": 1, "title": "Made up", "severity": "high", "vulnerable_versions": "<8"}
    with advisories({"is-number": [advisory]}) as (policy, asked):
        [message] = messages(check("supply_chain", repo, dependencies=("npm:is-number@7.0.0",), **policy))
    assert "is-number 7.0.0 has known vulnerabilities: Made up" in message and asked == [{"is-number": ["7.0.0"]}]
    with advisories(None) as (policy, _), pytest.raises(Unavailable, match="could not be asked"):
        check("supply_chain", repo, dependencies=("npm:is-number@7.0.0",), **policy)


@pytest.mark.slow
def test_a_package_that_could_not_be_looked_up_is_no_pass(tmp_path):
    repo = changed(tmp_path, CALC, {"requirements-docs.txt": "six\n"})
    with advisories({}) as (policy, _), pytest.raises(Unavailable, match="no word on six"):
        check("supply_chain", repo, unprotect=("requirements-docs.txt",), **policy)
