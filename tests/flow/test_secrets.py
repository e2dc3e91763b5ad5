"""Hiding secrets must not spoil the work, and the work must not carry them off."""

import asyncio
import re

import pytest

from tdr import redaction
from tdr.errors import InputError
from tdr.languages.leftovers import file_rules, litter
from tdr.queue import inputs
from tdr.workspace import committing
from tdr.workspace.secret_edits import learn_rare_words, without_new_secrets
from tdr.workspace.secret_masking import secrets_masked
from tests.support.markers import found, marker
from tests.support.repos import all_objects, commit, mirror_of, use_filter, write
from tests.support.rig import files

M = {name: marker(name) for name in ("live", "other", "lent", "vault")}
KEYS = f"live: sk_live_{M['live']}\nother: sk_live_{M['other']}\n"


def after_a_turn(repo, turn, request="Tidy up"):
    """The remarks, the commit's files, and all that the mirror holds."""
    mirror, head = mirror_of(repo)

    async def work():
        async with mirror.tree(head, litter()) as tree:
            turn(tree)
            remarks = await committing.commit_turn(tree, "Turn", request, file_rules())
            return remarks, await mirror.read_many(tree.commit, await mirror.files(tree.commit))

    return *asyncio.run(work()), all_objects(mirror.path)


def test_a_model_that_rewrites_a_file_keeps_the_keys_that_it_was_not_shown(rig):
    def reversed_lines(request):
        lines = re.findall(r"(?m)^\w+: \[redacted.*\n", request.text)
        return files({"KEYS.md": "".join(reversed(lines))})

    commit(rig.repo, {"KEYS.md": KEYS})
    rig.server.script("code", reversed_lines)
    rig.task(title=f"Put sk_live_{M['other']} first in KEYS.md", kind="docs")
    assert rig.cli("run", "task-001").status == 0
    assert rig.accepted("KEYS.md").splitlines() == KEYS.splitlines()[::-1]
    assert not found(M, rig.server.requests[0].text.encode())
    assert b"\n\nPut [redacted] first" in all_objects(rig.repo)


@pytest.mark.parametrize("hide", [redaction.conceal, redaction.redact])
def test_marks_that_a_command_wrote_are_put_back_unless_the_task_asks_for_them(repo, hide):
    commit(repo, {"keys.yml": KEYS})
    _, stored, _ = after_a_turn(repo, lambda tree: tree.write("keys.yml", f"# Keys\n{hide(KEYS)}"))
    assert stored["keys.yml"].decode() == f"# Keys\n{KEYS}"
    _, stored, _ = after_a_turn(repo, lambda tree: tree.write("keys.yml", redaction.redact(KEYS)), "Redact the keys")
    assert not found(M, stored["keys.yml"])


def test_a_known_secret_never_reaches_the_mirror_and_the_rest_of_the_file_does(repo):
    def turn(tree):
        tree.write("a.py", f"KEY = '{M['lent']}'\nOLD = '{M['live']}'\n")
        tree.write(f"{M['lent']}.py", "")
        tree.write("b.png", b"\x89PNG\0" + M["lent"].encode("utf-16"))
        (tree.path / "link.py").symlink_to(M["lent"])

    commit(repo, {"keys.yml": KEYS})
    redaction.learn(M["lent"], "the key lent to the agent")
    redaction.learn(M["live"], "one that the base has")
    remarks, stored, everything = after_a_turn(repo, turn)
    assert re.fullmatch(rf"KEY = 'withheld-by-tdr-\w+'\nOLD = '{M['live']}'\n", stored["a.py"].decode())
    assert "lent" not in found(M, everything + " ".join(remark.text for remark in remarks).encode())
    assert sorted(remark.kind.name for remark in remarks) == ["LEFTOVER", "REFUSED", "REFUSED", "REFUSED"]


def test_an_agent_gets_stand_ins_and_its_edit_of_an_encrypted_file_keeps_the_real_values(repo):
    use_filter(repo, "vault.yml", name="crypt")
    commit(repo, {"vault.yml": f"token: {M['vault']}\n"})
    env = {"DB_PASSWORD": "inventory", "API_TOKEN": M["other"], "OWN_TOKEN": M["lent"], "MODE": "test"}
    redaction.learn_settings({"env": env})

    def turn(tree):
        with secrets_masked(env, tree, allowed=["OWN_TOKEN"]) as stand_ins:
            seen = (tree.path / "vault.yml").read_text()
            tree.write("vault.yml", f"{seen}port: 1\n")
        assert not found(M, f"{seen} {stand_ins}".encode())
        assert stand_ins.keys() == {"DB_PASSWORD", "API_TOKEN"}

    remarks, stored, _ = after_a_turn(repo, turn)
    assert (remarks, stored["vault.yml"].decode()) == ([], f"token: {M['vault']}\nport: 1\n")


def test_a_held_out_test_keeps_only_the_secrets_that_the_base_has(repo):
    commit(repo, {"keys.yml": KEYS})
    for name in ("lent", "live"):
        redaction.learn(M[name], "a test")
    mirror, head = mirror_of(repo)
    kept = asyncio.run(without_new_secrets(f"{M['lent']} {redaction.conceal(M['live'])}", mirror.git, head))
    assert found(M, kept.encode()) == {"live"}


def test_a_plain_word_is_hidden_everywhere_unless_the_repository_uses_it(repo):
    commit(repo, {"stock.py": "import inventory\n"})
    redaction.learn_settings({"env": {"DB_PASSWORD": "inventory", "MAIL_PASSWORD": "swordfish", "AUTH": "digest"}})
    mirror, head = mirror_of(repo)
    asyncio.run(learn_rare_words(mirror.git, head))
    assert redaction.redact("inventory, swordfish, digest") == "inventory, [redacted], digest"


def test_a_reference_file_comes_whole_and_redacted_or_is_refused(tmp_path):
    write(tmp_path, {".env": f"TOKEN={M['lent']}\n", "long.md": "é" * 100_000, "longer.md": "é" * 100_001})
    assert inputs.references([".env", "long.md"], [tmp_path]) == {
        ".env": "TOKEN=[redacted]\n",
        "long.md": "é" * 100_000,
    }
    with pytest.raises(InputError, match=r"longer\.md has over 100,000 characters"):
        inputs.references(["longer.md"], [tmp_path])
