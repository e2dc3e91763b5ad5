"""The `tdr verify` command that judges the same change by the same policy."""

from collections.abc import Sequence

from tdr.text import shell_word
from tdr.verify.policy import Policy


def reproduce(base: str, candidate: str, policy: Policy) -> str:
    words = ["tdr"]
    if policy.home:
        words += ["--home", policy.home]
    words += ["verify", "--base", base, "--candidate", candidate, "--tier", str(policy.tier)]
    if policy.network:
        words.append("--network")
    for option, values in _options(policy).items():
        for value in filter(None, values):
            words += [f"--{option}", value]
    return " ".join(map(shell_word, words))


def _options(policy: Policy) -> dict[str, Sequence[str]]:
    """The values of each option. An empty value is left out."""
    interpreter = policy.settings.python or ""
    return {
        "kind": [policy.kind or ""],
        "allow": policy.allow,
        "unprotect": policy.unprotect,
        "python": [interpreter] if interpreter.startswith("/") else [],
        "host": policy.settings.hosts,
        "narrow": policy.narrow,
        "frozen": [f"{blob}:{path}" for path, blob in policy.frozen.items()],
        "require": policy.required,
        "holdout": [policy.holdout_file] if policy.holdout else [],
        "dependency": policy.dependencies,
        "waive": policy.waive,
        "equivalent": [f"{mutant}={reason}" for mutant, reason in policy.equivalent.items()],
        "cleared": policy.cleared,
    }
