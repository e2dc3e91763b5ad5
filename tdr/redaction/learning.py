"""Filling the table from the places where people keep secrets."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tdr.encoding import decode
from tdr.redaction import shapes, values
from tdr.redaction.table import TABLE

MAX_FILE_BYTES = 1 << 20  # a larger file is data, not configuration
_ASSIGNMENT = re.compile(
    r"""(?mx) ^[ \t]*+ (?:export[ ]|-[ ])? (?://\S*:)? ["']? ([\w.-]++) ["']? [ \t]*+ [=:] [ \t]*+
    (?: "((?:[^"\\]|\\.){0,8192}+)" | '([^']{0,8192}+)' | ([^\r\n]*) )"""
)
_PLAIN_HEADERS = re.compile(r"(?i)accept.*|content-.*|user-agent|(http-)?referer|x-title|.*-(beta|version)")


def learn(value: str, source: str) -> None:
    """This value is a secret. `source` says whose, for messages: "the key lent to the agent"."""
    TABLE.add_variable("", value, source, secret=True)


def mark_secret(variable: str) -> None:
    """This environment variable holds a secret, whatever its name."""
    TABLE.mark(variable)


def learn_variables(variables: Mapping[str, Any], where: str) -> None:
    """Those that are secrets by name or by look, and the passwords in URLs and connection strings."""
    for name, value in variables.items():
        _learn_pair(name, str(value), where)


def _learn_pair(name: str, value: str, where: str) -> None:
    is_identifier = values.is_public_name(name) or name.upper().endswith("ID")
    TABLE.add_variable(name, value, f"{name} in {where}", secret=values.looks_random(value) and not is_identifier)


def learn_settings(data: Mapping[str, Any]) -> None:
    """From a `tdr.json` that its schema has passed."""
    learn_variables(data.get("env", {}), '"env"')
    urls = data.get("notify", [])
    if isinstance(urls, str):
        urls = [urls]
    for url in urls:
        learn(url, 'a "notify" URL')
    for path, text in _leaves({key: value for key, value in data.items() if key != "env"}):
        if path[-1] == "api_key_env":
            mark_secret(text.strip())
        TABLE.add_variable("", text, "tdr.json")


def learn_models(data: Any) -> None:
    """From `models.json`, or any part of it."""
    for path, text in _leaves(data):
        name = path[-1] if path else ""
        if name == "api_key_env":
            mark_secret(text.strip())
        elif any(key.endswith("headers") for key in path[:-1]):
            is_secret = values.is_secret_name(name) or (len(text) >= 12 and not _PLAIN_HEADERS.fullmatch(name))
            TABLE.add_variable(name, text, f"the header {name} in models.json", secret=is_secret)
        else:
            TABLE.add_variable(name if "options" in path else "", text, f"{name} in models.json")


def learn_text(text: str, where: str) -> None:
    """From a file's text: JSON, lines of NAME=value or name: value, a netrc, a private key or one bare token."""
    try:
        pairs = [(path[-1] if path else "", leaf) for path, leaf in _leaves(json.loads(text))]
    except (ValueError, RecursionError):
        pairs = list(_assignments(text))
    for name, value in pairs:
        _learn_pair(name, value, where)
    for password in re.findall(r"(?m)(?:^|\blogin \S+)[ \t]*+password +([^\s=:]\S*)", text):
        learn(password, where)
    for sighting in shapes.sightings(text):
        learn(text[sighting.start : sighting.end], where)
    if values.looks_random(text.strip()):
        learn(text, where)


def learn_file(file: Path, where: str = "", *, all_secret: bool = False) -> None:
    """`learn_text` for a file. One that is missing, binary or large has nothing to teach."""
    try:
        if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            return
        content = file.read_bytes()
    except OSError:
        return
    if b"\0" in content:
        return
    text = decode(content)
    learn_text(text, where or file.name)
    if all_secret:
        for name, value in _assignments(text):
            TABLE.add_variable(name, value, f"{name} in {where}", secret=values.may_be_key(name, value))
    if values.is_secret_name(file.name) and len(text.split()) == 1 and not _ASSIGNMENT.match(text):
        learn(text, where or file.name)


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    for name, double_quoted, single_quoted, bare in _ASSIGNMENT.findall(text):
        if double_quoted:
            yield name, double_quoted
            yield name, re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], double_quoted)
        elif not re.match(r"[\w.]+[(\[].*[)\]],?$", bare):  # code that fetches the value
            yield name, single_quoted or bare.partition(" #")[0].strip()


def _leaves(data: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text in JSON data, with the keys that lead to it."""
    if isinstance(data, str):
        yield path, data
    elif isinstance(data, Mapping):
        for key, item in data.items():
            yield from _leaves(item, (*path, str(key)))
    elif isinstance(data, list | tuple):
        for item in data:
            yield from _leaves(item, path)
