import random
import string

from tests.support.layers import changed, check, messages
from tests.support.repos import CALC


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
