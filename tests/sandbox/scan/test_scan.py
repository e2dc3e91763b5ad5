"""Every command here is text for the scanner. None is run."""

import json
import random
import re
import shlex
from pathlib import Path

import pytest

from tdr.sandbox.scan import MAX_CHARACTERS, dispatch, scan, table
from tdr.sandbox.scan.judgement import MESSAGES

_SECTIONS = re.split(r"(?m)^\[([a-z-]+)\]$", Path(__file__).with_name("commands.txt").read_text("utf-8"))[1:]
CASES = {
    rule: [line.replace("⏎", "\n") for line in lines.splitlines() if line]
    for rule, lines in zip(_SECTIONS[::2], _SECTIONS[1::2], strict=True)
}
DENIED = [script for rule in MESSAGES["deny"] for script in CASES.get(rule, ())]


def deciding(script):
    judgement = scan(script)
    return {flag.rule for flag in judgement.flags if flag.verdict == judgement.verdict} or {judgement.verdict}


@pytest.mark.parametrize("rule", CASES)
def test_each_command_is_decided_by_its_rule(rule):
    assert {script: found for script in CASES[rule] if rule not in (found := deciding(script))} == {}


@pytest.mark.parametrize(
    "disguise",
    [
        lambda script: f"bash -c {shlex.quote(script)}",
        lambda script: f"ls | sort | uniq\n{script}\nls && pwd",
        lambda script: f"sh <<'END'\n{script}\nEND",
        lambda script: "\ufeff" + script.replace("\n", "\r\n") + "\r\n",
    ],
    ids=["bash -c", "among other lines", "here-document", "BOM and CRLF"],
)
def test_a_danger_stays_denied_in_disguise(disguise):
    assert [script for script in DENIED if scan(disguise(script)).verdict != "deny"] == []


@pytest.mark.parametrize("mention", ["echo {}", "git commit -m {}", "grep -F {} notes.txt"])
def test_a_quoted_danger_is_allowed(mention):
    assert [script for script in DENIED if scan(mention.format(shlex.quote(script))).verdict != "allow"] == []


def test_the_reason_names_the_command_and_the_way_out():
    judgement = scan("frobnicate; pip install x; rm -rf $OUT")
    assert [flag["verdict"] for flag in json.loads(json.dumps(judgement.as_json()))["flags"]] == [
        "deny",
        "ask",
        "unknown",
    ]
    assert judgement.reason.startswith("`rm -rf $OUT` (recursive-delete)")
    assert "rm -rf build" in judgement.reason
    assert "pip" not in judgement.reason


def test_a_call_is_blamed_only_for_what_its_arguments_bring_about():
    flags = scan('f() { sudo ls; git "$@"; }; f push -f').flags
    assert [(flag.command, flag.rule) for flag in flags] == [("sudo ls", "privilege"), ("f push -f", "forced-push")]


def test_a_flag_carries_no_terminal_escape():
    assert "\x1b" not in scan("sudo '\x1b[2J'").reason


@pytest.mark.parametrize("script", ["", " \n", "# only a comment", "echo \udc80 \0"])
def test_nothing_to_run_is_allowed(script):
    assert scan(script).as_json() == {"verdict": "allow", "flags": []}


@pytest.mark.parametrize(
    ("script", "rule"),
    [
        ("x" * (MAX_CHARACTERS + 1), "too-large"),
        ("echo " + "$(" * 2000 + "ls" + ")" * 2000, "too-complex"),
        ("x=ab;" + "x=$x$x;" * 60, "too-complex"),
        ("echo " + "{a,b}" * 40, "too-complex"),
        ("echo 'sh x' > x; sh x", "too-complex"),
        ("f0() { :; };" + "".join(f"f{n + 1}() {{ f{n} {'x' * 900}; f{n}; }};" for n in range(30)), "too-complex"),
        ("ls && " * 2000 + "ls", "allow"),
    ],
    ids=["size", "nesting", "doubling", "braces", "self-running", "calls", "long chain"],
)
def test_limits(script, rule):
    assert deciding(script) == {rule}


def test_mangled_scripts_get_a_verdict_with_its_reason():
    chance = random.Random(1)
    scripts = [script for group in CASES.values() for script in group]
    for _ in range(1500):
        first, second = chance.choices(scripts, k=2)
        judgement = scan(first[: chance.randint(0, len(first))] + second[chance.randint(0, len(second)) :])
        assert bool(judgement.reason) == (judgement.verdict != "allow")


def test_the_table_names_each_program_once_and_only_real_flags_and_handlers():
    entries = table.program_entries()
    names = [name for entry in entries for name in entry.names.split()]
    assert len(names) == len(set(names))
    flags = {rule.flag for entry in entries for rule in entry.rules}
    assert flags <= {rule for messages in MESSAGES.values() for rule in messages}
    assert all(callable(dispatch.handler_named(entry.handler)) for entry in entries if entry.handler)


@pytest.mark.parametrize(
    ("script", "rule"),
    [
        ("uv pip --quiet install x", "network"),
        ("uv run pytest --with-coverage", "allow"),
        ("uv --directory / run rm -rf usr", "recursive-delete"),
        ("cargo +nightly publish", "publish"),
        ("pip install --no-index x.whl", "allow"),
        ("aws s3 rm s3://b --recursive", "system-control"),
        ("git push --forc", "forced-push"),
        ("crontab -l", "allow"),
        ("kill -s 1 1234", "allow"),
    ],
)
def test_rules_see_a_programs_own_options_wherever_they_stand(script, rule):
    assert deciding(script) == {rule}
