"""Saying why an installer failed."""

from tdr.errors import EnvironmentFault
from tdr.languages.environments.logins import without_url_logins
from tdr.languages.environments.package_tools import all_tools
from tdr.redaction import redact
from tdr.sandbox import ProcessResult
from tdr.sandbox.network import refusals
from tdr.text import clip, plain


class Offline(EnvironmentFault):
    """The index could not be reached, so nothing is learnt about the packages and nothing is cached."""


def require_success(result: ProcessResult, what: str, advice: str = "Mend the manifest", own_install: str = "") -> None:
    """Raises Offline or another EnvironmentFault. `what` names the step, as in "Installing httpx".

    `own_install` is how the user can get the packages for TDR, if not into a folder of the checkout.
    """
    if result.ok:
        return
    output = clip(printable(result.output), 2500)
    if result.ended:
        output += f"\n({result.ended})"
    folders = " or ".join(sorted(tools.checkout_folder for tools in all_tools() if tools.checkout_folder))
    settings = '"setup"' if own_install else '"python" or "setup"'
    own_install = own_install or f"install the packages in the checkout ({folders}), which TDR then uses"
    if result.refused:
        refusals.note_blamed(result.refused)
        raise Offline(f"{what} failed. {refusals.describe_refusals(result.refused)} Or {own_install}.\n{output}")
    if is_offline(result):
        cure = f"Check the network, or {own_install}."
        raise Offline(f"{what} failed: a package index cannot be reached. {cure}\n{output}")
    raise EnvironmentFault(
        f"{what} failed. {advice}; or {own_install}; or set {settings} in config/tdr.json. "
        f"Then check it with: tdr doctor\n{output}"
    )


def is_offline(result: ProcessResult) -> bool:
    if result.ok:
        return False
    says_so = any(sign in result.output for tools in all_tools() for sign in tools.offline_signs)
    return bool(result.refused or result.unreachable or says_so)


def printable(output: str) -> str:
    """An installer's output without colours, keys, or the passwords of URLs."""
    return without_url_logins(redact(plain(output))).strip()
