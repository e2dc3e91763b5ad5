"""What a secret looks like when TDR does not know its value. Every pattern takes time in proportion to the text."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tdr.redaction.values import is_placeholder

# "certain": a change may not add one. "likely": it needs approval. "possible": it is only hidden.
Certainty = Literal["certain", "likely", "possible"]


class SecretShape(NamedTuple):
    kind: str
    cues: str  # words of which the text must hold one; this spares most texts the pattern
    pattern: str  # the secret is its group, if one took part, and else the whole match
    certainty: Certainty = "certain"


class Sighting(NamedTuple):
    shape: SecretShape
    start: int
    end: int


PRIVATE_KEY = SecretShape(
    "a private key",
    "PRIVATE",
    r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?s:.{0,200}?)(?<!\\)"
    r"([A-Za-z0-9+/=]{32,}+(?:(?:\\{1,2}[rn]|[\s\"'+,]|(?<=\n)(?:-|E )){1,40}+[A-Za-z0-9+/=]{16,}+)*+"
    r"(?:(?:\\{1,2}[rn]|\s){1,40}+[A-Za-z0-9+/=]{1,15}+(?=(?:\\{1,2}[rn]|\s){1,40}+-----END))?)",
)
URL_PASSWORD = SecretShape(
    "a password in a URL", "@", r"://[^\s/:\"'`<>\[]{0,256}+:([^\s/\"'`<>]{1,1024})@(?=[\w\[{$])", "likely"
)

SHAPES = (
    SecretShape("an AWS access key", "AKIA ASIA ABIA ACCA", r"\b(?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{16}\b"),
    SecretShape(
        "an AWS secret key", "aws AWS Aws", r"(?i:aws.{0,20}secret.{0,20}?)[\"'=: ]([0-9a-zA-Z/+]{40})(?![\w/+])"
    ),
    SecretShape(
        "a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ _pat_", r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,})"
    ),
    SecretShape("a GitLab token", "glpat- gldt- glrt- glptt-", r"\bgl(?:pat|dt|rt|ptt)-[\w-]{20,}"),
    SecretShape(
        "a model provider's key",
        "sk- gsk_",
        r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{32,}|[A-Za-z0-9]{32,})|\bgsk_\w{48,}",
    ),
    SecretShape("a Hugging Face token", "hf_", r"\bhf_[A-Za-z0-9]{34}\b"),
    SecretShape("a Google key", "AIza GOCSPX-", r"\bAIza[\w-]{35}|\bGOCSPX-[\w-]{28}"),
    SecretShape(
        "a Slack token",
        "xox xapp- hooks.slack",
        r"\bx(?:ox[abeposr]|app)-\d+-[\w-]{10,}|hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    ),
    SecretShape("a Stripe key", "k_live_", r"\b[rs]k_live_[0-9a-zA-Z]{24,}"),
    SecretShape("a SendGrid key", "SG.", r"\bSG\.[\w-]{22}\.[\w-]{43}"),
    SecretShape("a package registry's token", "npm_ pypi-AgE", r"\bnpm_[A-Za-z0-9]{36}|\bpypi-AgE[\w-]{50,}"),
    SecretShape("a Telegram bot token", ":AA", r"\b\d{8,10}:AA[\w-]{33}\b"),
    SecretShape(
        "a cloud provider's key",
        "AccountKey= _v1_ shpat_ shpss_",
        r"AccountKey=[\w+/]{86}==|\bdo[por]_v1_[a-f0-9]{64}|\bshp(?:at|ss)_[a-f0-9]{32}",
    ),
    PRIVATE_KEY,
    URL_PASSWORD,
    SecretShape("a signed token", "eyJ", r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}", "possible"),
    SecretShape(
        "a token",
        "sk- ghp_ gho_ ghu_ ghs_ ghr_ _pat_ xox k_test_ k_live_ whsec_",
        r"\b(?:sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abprs]-[\w-]{10,}"
        r"|[rs]k_(?:test|live)_[0-9a-zA-Z]{16,}|whsec_[0-9a-zA-Z]{24,})",
        "possible",
    ),
    SecretShape(
        "a header's token", "uthorization", r"uthorization\W{1,6}(?:Bearer|Basic) ([\w.~+/=-]{16,})", "possible"
    ),
    SecretShape("a registry's login", "_auth", r":_auth(?:Token)? ?= ?([\w.~+/=-]{16,})", "possible"),
)
_WORDS = re.compile(r"[a-z]{1,15}(?:[-_]+[a-z]{1,15})+|[A-Z]{1,15}(?:_[A-Z]{1,15})+")  # a name, as of a CSS class
_CUES = [(cue, shape) for shape in SHAPES for cue in shape.cues.split()]


def sightings(text: str) -> Iterator[Sighting]:
    for shape in dict.fromkeys(shape for cue, shape in _CUES if cue in text):
        for match in re.finditer(shape.pattern, text):
            start, end = match.span(match.lastindex or 0)
            if not _is_mistaken(shape, text[start:end]):
                yield Sighting(shape, start, end)


def _is_mistaken(shape: SecretShape, secret: str) -> bool:
    if shape is URL_PASSWORD:
        return is_placeholder(secret)
    return shape.certainty == "possible" and bool(_WORDS.fullmatch(secret))
