"""Keys that do not do what their writer meant: unknown, misspelt, misplaced or given twice.

A schema says how strict its format is.

    x-closed      at the root: every unknown key is a fault. Otherwise only one that plainly means a known key is
    x-mistaken    on a key: other names that people give it
    x-unrelated   on a key: words that are spelt nearly like it, and mean something else
    x-closed-by   on an object that may also map names to entries: the key which shows that it is one entry
    x-last-wins   on a key that TDR writes too: of two values, the last is the right one
    readOnly      on a key that only TDR writes: the same, and nobody means to type it
"""

import difflib
import functools
import re
import string
from collections.abc import Iterator
from typing import Any

from tdr.text import one_line

Rule = dict[str, Any]

_LONG_NAME = 9  # letters; a word that is nearly a shorter mistaken name is too often a word of its own


class Shadowed(str):
    """A key that is given again later with another value. It equals no other, so both values survive a rewrite."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other


def keep_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object in which the last of a key's values stands under the key, and others under a `Shadowed` one."""
    last = dict(pairs)
    if len(last) == len(pairs):
        return last
    kept = {}
    for key, value in pairs:
        is_last_value = value is last[key] or value == last[key]
        kept[key if is_last_value else Shadowed(key)] = value
    return kept


def describe_bad_key(key: str, value: Any, rule: Rule, root: Rule, at: str) -> str | None:
    """What is wrong with a key that is repeated, or unknown to the object's `rule`. None if it does no harm."""
    known, name = rule.get("properties", {}), f'"{at}{one_line(key)}"'
    if isinstance(key, Shadowed):
        return _repeated(str(key), name, rule, root)
    if is_note_key(key) or not known:
        return None
    if root.get("x-closed"):
        return f"{name} is not a key that TDR knows. {_advice(key, known, root, at)}"
    meant = None if value in (None, "", [], {}) else _plainly_meant(key, known)
    if meant:
        return f'{name} does nothing. Did you mean "{meant}"? If it is a key of your own, call it "x-{one_line(key)}".'
    return None


def is_note_key(key: str) -> bool:
    """Whether people may use it for notes, anywhere."""
    return key in ("description", "$schema") or key.startswith("x-")


def last_wins(rule: Rule) -> bool:
    return bool(rule.get("readOnly") or rule.get("x-last-wins"))


def _repeated(key: str, name: str, rule: Rule, root: Rule) -> str | None:
    known = rule.get("properties", {})
    if root.get("x-closed"):
        matters = not known or not is_note_key(key)
    else:
        matters = not known or (key in known and not last_wins(known[key]))
    return f"{name} is given twice, with different values. Keep one, or join them." if matters else None


def _advice(key: str, known: Rule, root: Rule, at: str) -> str:
    meant = _plainly_meant(key, known)
    if meant:
        return f'Did you mean "{at}{meant}"?'
    for place, others in _groups(root):
        meant = _plainly_meant(key, others)
        if meant and place:
            return f'Did you mean "{place}{meant}"?'
        if meant:
            return f'Did you mean "{meant}", at the top of the file?'
    near = difflib.get_close_matches(key.lower()[:60], known, n=1, cutoff=0.6)
    if near:
        return f'Did you mean "{at}{near[0]}"?'
    return 'Remove it, or begin its name with "x-" to keep it as a note.'


def _groups(root: Rule) -> Iterator[tuple[str, Rule]]:
    """The keys at the top of the file, then those one level down."""
    yield "", root["properties"]
    for name, rule in root["properties"].items():
        rule = resolved(rule, root)
        if rule.get("type") == "object":
            yield f"{name}.", rule.get("properties", {})


def resolved(rule: Rule, root: Rule) -> Rule:
    if "$ref" not in rule:
        return rule
    target: Rule = root["$defs"][rule["$ref"].rpartition("/")[2]]
    return target


def _plainly_meant(key: str, known: Rule) -> str | None:
    word = _letters(key[:60])
    typed = {name: rule for name, rule in known.items() if not rule.get("readOnly")}
    for name, rule in typed.items():
        if word in map(_letters, [name, *rule.get("x-mistaken", ())]):
            return name
    for name, rule in typed.items():
        spellings = [name, *(other for other in rule.get("x-mistaken", ()) if len(other) >= _LONG_NAME)]
        if any(_is_slip(word, _letters(each)) for each in spellings) and word not in rule.get("x-unrelated", ()):
            return name
    return None


@functools.lru_cache(maxsize=1024)
def _letters(key: str) -> str:
    return re.sub(r"[\s_-]", "", key.lower())


@functools.lru_cache(maxsize=4096)
def _is_slip(word: str, name: str) -> bool:
    """Whether a letter or two were added, dropped, changed or swapped."""
    if word[:1] != name[:1] or abs(len(word) - len(name)) > 1:
        return False
    if word.rstrip(string.digits) == name:  # numbered, as in "title2"
        return False
    return sorted(word) == sorted(name) or difflib.SequenceMatcher(None, word, name).ratio() >= 0.8
