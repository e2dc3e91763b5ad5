"""Which names and values are secrets, and the forms in which a value may be printed."""

import json
import re
from binascii import b2a_base64
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote

from tdr.encoding import encode

_SECRET_WORD = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?\d*$")
_SECRET_WORDS = {"PASS", "PWD", "PW", "PAT", "AUTH", "AUTHORIZATION", "COOKIE", "SALT", "PEPPER", "SIG", "SIGNATURE"}
_OTHER_KEY = re.compile(r"(?:SORT|PARTITION|PRIMARY|FOREIGN|CACHE|ROUTING|RANGE|CONFIG|PROJECT|OBJECT)_KEY|MAX.*TOKENS")
# A name that ends in one of these says something about a secret, as API_KEY_HEADER does, and holds none.
_ABOUT = (
    "FILE PATH DIR NAME PREFIX SUFFIX HEADER MODEL BACKEND TYPE MODE METHOD PROVIDER ALGORITHM DOMAIN HOST SOCK ENV "
    "URL URI ENDPOINT BASE REGION VERSION USER USERNAME EMAIL TTL SECONDS TIMEOUT LENGTH LIMIT FIELD SHA COMMIT "
    "PROJECT LOCATION PROFILE LEVEL PROXY"
)
_ENDINGS_ABOUT_A_SECRET = frozenset(_ABOUT.split())
_PASSWORD_ENDINGS = ("PASS", "PASSWORD", "PASSWD", "PASSPHRASE", "PW", "PWD", "SECRET", "TOKEN", "KEY")
# What people write in place of a secret, alone or put together.
_COMMON = (
    "a|an|the|my|your|our|some|any|no|not|is|in|for|only|here|goes|me|it|this|to|be|do|use|real|new|old|wrong"
    "|pass|passwd|password|pw|pwd|p|ss|ssword|word|secret|key|token|api|jwt|sk|none|null|true|false|yes|on|off|empty"
    "|test|testing|tests|dev|development|local|localhost|ci|demo|example|sample|dummy|fake|mock|stub|placeholder|todo"
    "|change|changeme|changeit|replace|insecure|unsafe|default|redacted|hidden|masked|foo|bar|baz|abc|xyz"
    "|admin|root|user|username|guest|app|db|database|postgres|postgresql|pg|mysql|mariadb|redis|mongo|mongodb"
    "|rabbit|rabbitmq|minio|elastic|django|flask|docker|ollama"
)
_COMMON_WORDS = rf"x+|(?:{_COMMON}){{0,3}}(?:\d|12|123|1234|12345|123456)?"
STAND_IN = re.compile(r"withheld-by-tdr-[0-9a-f]{8}")
_TEMPLATE = re.compile(
    rf"{STAND_IN.pattern}|\$\{{.*\}}|\$\(.*\)|\$[A-Z_]+|\$[a-z_]+|%s|%\(\w+\)s|%\w+%|<.*>|\[.*\]|[*.…•xX]+"
)
_CODE = re.compile(r"\$[{(].*|#?\{[^\"]*\}|\{\w+\}.*|\(?[\[\\.].*[+*]\??\)?")  # an expression, or a regular one
_PATH = re.compile(r"(?:~|\.{1,2})?/[\w.@ -]*(?:/.*)?|[\w./-]+\.(?:pem|key|crt|json|txt)")
_URL = re.compile(r"(?<![\w+.-])[A-Za-z][\w+.:-]{0,40}://\S+")
_PAIR = re.compile(r"(?<![\w.-])([\w.-]{1,80}+) ?= ?(?:'([^']*)'|\"([^\"]*)\"|([^\s;&'\"]+))")
_BARE_DSN = re.compile(r"([\w.-]+):(?!//)(\S+)@(?:\w+\(|[\w.-]+(?:[:/]|$))")  # user:password@tcp(host)/name


def _words_of(name: str) -> list[str]:
    return re.findall(r"[A-Z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper())


def is_secret_name(name: str) -> bool:
    words = _words_of(name)
    if name == "PWD" or is_public_name(name) or _OTHER_KEY.search("_".join(words)):
        return False
    return any(word in _SECRET_WORDS or _SECRET_WORD.search(word) for word in words)


def is_public_name(name: str) -> bool:
    words = _words_of(name)
    if words[-2:] == ["KEY", "BASE"]:  # Rails' SECRET_KEY_BASE
        return False
    if words and words[-1] in _ENDINGS_ABOUT_A_SECRET:
        return True
    return "PUBLIC" in words or "PUBLISHABLE" in words


def may_be_key(name: str, value: str) -> bool:
    """For a variable in a file of keys, where an AWS_REGION or an OPENAI_API_BASE may stand too."""
    return not is_public_name(name) or looks_random(value)


def is_placeholder(value: str) -> bool:
    """Whether it stands for a secret, as `${PASSWORD}` does, or is one that everybody knows, as `postgres` is."""
    if _TEMPLATE.fullmatch(value) or _CODE.fullmatch(value):
        return True
    words = re.split(r"[\W_]+", unquote(value).lower())
    return len(value) <= 80 and all(re.fullmatch(_COMMON_WORDS, word) for word in words)


def is_harmless(value: str) -> bool:
    """Whether it is no secret whatever its name: a flag, a small number, a path, a template or one common word."""
    if len(value) < 4 or _TEMPLATE.fullmatch(value) or value.lower() in _COMMON.split("|"):
        return True
    return bool(_PATH.fullmatch(value)) and not _is_base64(value)


def _is_base64(value: str) -> bool:
    """One key in 64 starts with a slash."""
    return looks_random(value, "/") and len(re.findall(r"[a-z\d][A-Z]", value)) >= 4


def is_distinctive(value: str) -> bool:
    """Whether it can be hidden wherever it stands. A plain word or a short number may well mean something else."""
    if re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+|[\d.]+", value):
        return len(value) >= 12
    return len(value) >= 8 or (len(value) >= 6 and any(map(str.isdigit, value)))


def is_plain_password(name: str, value: str) -> bool:
    """Whether a value that is not distinctive is a password all the same. One from a URL has no name."""
    is_credential = not name or name.upper().endswith(_PASSWORD_ENDINGS)
    return is_credential and len(value) >= 6 and not is_placeholder(value)


def looks_random(value: str, separators: str = "_+/-") -> bool:
    if not re.fullmatch(rf"[A-Za-z0-9{separators}]{{20,}}={{0,2}}", value):
        return False
    return len(re.findall(r"\d[A-Za-z]|[a-z][A-Z]", value)) >= 4 and any(map(str.isdigit, value))


def inside(value: str) -> Iterator[str]:
    """The passwords and tokens within URLs, connection strings and command lines."""
    for url in _URL.findall(value):
        login, at, _ = url.partition("://")[2].rpartition("@")
        user, colon, password = login.partition(":")
        if at and colon and "/" not in user and not re.match(r"\d+/", password):
            yield from (password, unquote(password))
        if at and re.fullmatch(r"(?=.*\d)[\w-]{16,}", user):  # a token in the place of the user's name
            yield user
    dsn = _BARE_DSN.match(value)
    if dsn:
        yield dsn[2]
    for name, *spellings in _PAIR.findall(value.replace("?", " ")):
        if is_secret_name(name):
            yield from ("".join(spellings), unquote("".join(spellings)))


def url_tokens(url: str) -> Iterator[str]:
    """The parts of a webhook's URL that may be its secret: services put that in the host, the path or the query."""
    for part in re.split(r"[/:@?&=#,\s]+", url.partition("://")[2]):
        is_host = re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", part)
        is_a_name = re.fullmatch(r"[A-Z]?[a-z_.-]{1,15}", part)  # of a channel or a topic, often the project's own
        if len(part) >= 8 and not (is_host or is_a_name) and is_distinctive(part):
            yield from (part, unquote(part))


def forms(value: str) -> set[str]:
    """The value as it is, in a URL, in JSON, in a repr, in HTML, in a shell, as Latin-1, and in base64."""
    raw = encode(value)
    escaped = json.dumps(value)[1:-1]
    markup = value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    found = {value, quote(raw, safe=""), quote(raw), quote_plus(raw), repr(value)[1:-1], repr(raw)[2:-1]}
    found |= {
        escaped,
        escaped.replace("/", "\\/"),
        json.dumps(escaped)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
    }
    found |= {markup, markup.replace('"', "&quot;").replace("'", "&#x27;"), value.replace("'", "'\\''")}
    found.add(quote(raw, safe="!'()*"))  # by JavaScript
    found.add(re.sub(r'([$"`\\])', r"\\\1", value))  # in a shell's double quotes
    found.add(value.encode("unicode_escape").decode())  # in pytest's ids
    found.add(raw.decode("latin-1"))
    return found | {form for form in _in_base64(raw) if len(form) >= 8}


def _in_base64(raw: bytes) -> Iterator[str]:
    """The letters that depend on these bytes alone, for each place that they may have in a longer text."""
    for before in range(3):
        encoded = b2a_base64(bytes(before) + raw, newline=False).decode()
        letters = encoded[(before * 8 + 5) // 6 : (before + len(raw)) * 8 // 6]
        yield from (letters, letters.replace("+", "-").replace("/", "_"))
