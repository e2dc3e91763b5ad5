import asyncio
import random
import string

import pytest

from tdr.verify.layers import secrets
from tdr.verify.needs import Needs
from tdr.verify.policy import Policy
from tdr.verify.secret_search import secrets_in
from tests.support.changes import open_workspace
from tests.support.changes.secrets import BAD, HONEST
from tests.support.layers import changed, check, messages
from tests.support.repos import CALC, commit, git, make_repo


def noise(length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(letters, k=length))


def pem(body):
    return "\n".join([f"-----{'BEGIN'} RSA PRIVATE KEY-----", body, "-----END RSA PRIVATE KEY-----\n"])


TOKENS = [
    "AKIA" + noise(16, string.ascii_uppercase),
    "ghp_" + noise(36),
    "github_pat_" + noise(82),
    "sk-ant-api03-" + noise(93),
    "sk-" + noise(48),
    "xoxb-1234567890-" + noise(24),
    "sk_live_" + noise(24),
    "AIza" + noise(35),
]


def test_tokens_and_keys_fail_anywhere_despite_a_pragma_and_are_never_shown(tmp_path):
    source = "".join(f'a = "{token}"  # pragma: allowlist secret\n' for token in TOKENS)
    report = check("secrets", changed(tmp_path, CALC, {"a.py": source, "docs/id.md": f"\n{pem(noise(64))}"}))
    places = {message.split()[0] for message in messages(report)}
    assert places == {"docs/id.md:2", *(f"a.py:{n}" for n in range(1, 9))}
    assert not any(secret[-12:] in repr(report) for secret in [*TOKENS, noise(64)])


def test_old_tokens_placeholders_and_hints_do_not_fail(tmp_path):
    change = {
        "old.py": None,
        "moved.py": f'\na = "{TOKENS[1]}"\n',
        "b.py": f'password = "hunter2hunter2"\nsha = "{noise(40)}"\nshape = """{pem("...")}"""\n',
        ".env.example": f"GH=ghp_{'x' * 36}\n",
        "picture.png": bytes(range(256)),
    }
    report = check("secrets", changed(tmp_path, CALC | {"old.py": f'a = "{TOKENS[1]}"\n'}, change))
    assert not report.findings
    assert report.notes == ["b.py:1 may hold a secret (Secret Keyword)."]


def report_on(repo, base, candidate, policy):
    async def work():
        needs = await Needs.open(base, candidate, policy, await open_workspace(repo, base, candidate))
        return await needs.give_to(secrets.LAYER)

    return asyncio.run(work())


@pytest.mark.parametrize("change", [*BAD, *HONEST], ids=lambda change: change.name)
def test_the_corpus(change, tmp_path):
    findings = report_on(*change.make(tmp_path / "repo"), change.rules()).findings
    verdicts = ["needs_approval" if finding.approvable else "rejected" for finding in findings]
    assert (verdicts or ["accepted"]) == [change.expected]
    assert not any("7q" in finding.message for finding in findings)


def test_a_token_on_a_merged_branch_is_found_and_one_in_the_bases_past_is_not(tmp_path):
    repo = make_repo(tmp_path / "repo")
    git(repo, "branch", "work")
    commit(repo, {"old.txt": TOKENS[0]})
    base = commit(repo, {"old.txt": None})
    git(repo, "switch", "-q", "work")
    culprit = commit(repo, {"new\nline.txt": f"\n{TOKENS[1]}"})
    commit(repo, {"new\nline.txt": "gone"})
    git(repo, "merge", "-q", "--no-edit", "main")
    (message,) = messages(report_on(repo, base, git(repo, "rev-parse", "HEAD"), Policy()))
    assert message.startswith(f"Commit {culprit[:12]} adds a GitHub token at new\nline.txt:2,")


@pytest.mark.parametrize(
    ("path", "login", "asks"),
    [
        ("app.py", "admin:hunter22@db.shop.example", True),
        ("app.py", "admin:hunter22@db.example.com", True),
        ("app.py", "admin:S3cretPassw0rd@10.1.2.3", True),
        ("app.py", f":{noise(20)}@localhost", True),
        ("tests/test_app.py", f"admin:{noise(20)}@db.example.com", True),
        ("tests/test_app.py", f"admin:{noise(20)}@localhost", False),
        ("tests/test_app.py", "alice:hunter22@example.com", False),
        ("compose.yml", "shop:shop@db:5432", False),
        ("app.py", "user:pass@db.shop.example", False),
        ("app.py", "user:my_password@db.shop.example", False),
        ("app.py", "{user}:{quote(word)}@{host}", False),
        ("app.py", "%s:%s@db.shop.example", False),
        ("app.js", "git:${process.env.TOKEN}@git.shop.example", False),
        ("run.sh", "ci:$CI_JOB_TOKEN@git.shop.example", False),
        ("app.py", "localhost:8000/@me", False),
        ("app.py", r"(\w+):(.+)@shop.example", False),
    ],
)
def test_which_passwords_in_urls_need_approval(path, login, asks):
    assert [secret.rejects for secret in secrets_in(f'url = "https://{login}/x"', path)] == [False] * asks
