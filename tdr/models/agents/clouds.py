"""What an agent needs to call a model on AWS or Google Cloud: one identity, and not the user's whole folder of them."""

import configparser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tdr.models.agents.interface import Credentials
from tdr.models.agents.user_settings import hosts_of, users_file

AWS_VARIABLES = (
    r"AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK|PROFILE|\w*REGION\w*|\w+_FILE)"
)
GOOGLE_VARIABLES = r"CLOUD_ML_REGION|VERTEX(AI)?_\w+|(GOOGLE_CLOUD|GCLOUD)_\w+|GOOGLE_APPLICATION_CREDENTIALS"
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_GOOGLE_LOGIN = ".config/gcloud/application_default_credentials.json"


def bedrock(given: Mapping[str, str], base: str | None) -> Credentials:
    """`given` is the user's variables, and `base` an address that they set in the place of Bedrock's."""
    profile = _aws_profile(given)
    regions = [value for name, value in given.items() if "AWS" in name and "REGION" in name]
    usual_region = regions[0] if regions else profile.get("region", "us-east-1")
    region = given.get("AWS_REGION") or usual_region
    keys = _aws_keys(given, profile)
    services = [f"{name}.{one}.amazonaws.com" for one in (region, *regions) for name in ("bedrock-runtime", "bedrock")]
    advice = (
        "No AWS keys were found, and a profile that logs in by SSO, a role or a program cannot work in the sandbox. "
        "Set AWS_BEARER_TOKEN_BEDROCK, or write the output of `aws configure export-credentials --format env` to the "
        '"env_file".'
    )
    return Credentials(
        variables=keys | {"AWS_REGION": region},
        hosts=hosts_of(base) or tuple(f"{host}:443" for host in services),
        paid=True,
        advice="" if keys else advice,
    )


def _aws_keys(given: Mapping[str, str], profile: Mapping[str, str]) -> dict[str, str]:
    exported = {name: given[name] for name in ("AWS_BEARER_TOKEN_BEDROCK", *_AWS_KEYS) if name in given}
    return exported or {name: profile[name.lower()] for name in _AWS_KEYS if name.lower() in profile}


def vertex(given: Mapping[str, str], base: str | None) -> Credentials:
    regions = [value for name, value in given.items() if name.endswith(("_REGION", "_LOCATION")) or "_REGION_" in name]
    services = [_vertex_host(region) for region in regions or ("us-east5", "us-central1", "global")]
    login = users_file(Path(given.get("GOOGLE_APPLICATION_CREDENTIALS") or Path.home() / _GOOGLE_LOGIN))
    servers = hosts_of(base) or tuple(f"{host}:443" for host in services)
    token_servers = ("oauth2.googleapis.com:443", "www.googleapis.com:443")
    lent = Credentials(hosts=servers + token_servers, paid=True)
    if not login:
        return lent | Credentials(advice="No Google login was found. Run `gcloud auth application-default login`.")
    return lent | Credentials(
        files={_GOOGLE_LOGIN: login}, file_variables={"GOOGLE_APPLICATION_CREDENTIALS": _GOOGLE_LOGIN}
    )


def _vertex_host(region: str) -> str:
    if region == "global":
        return "aiplatform.googleapis.com"
    if "-" in region:
        return f"{region}-aiplatform.googleapis.com"
    return f"aiplatform.{region}.rep.googleapis.com"


def _aws_profile(given: Mapping[str, str]) -> dict[str, str]:
    name = given.get("AWS_PROFILE", "default")
    found: dict[str, str] = {}
    for variable, usual in (("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")):
        profiles = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            profiles.read_string(users_file(Path(given.get(variable) or Path.home() / ".aws" / usual)))
        for heading in filter(profiles.has_section, (f"profile {name}", name)):
            found |= dict(profiles[heading])
    return found
