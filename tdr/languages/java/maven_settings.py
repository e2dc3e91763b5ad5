"""The user's ~/.m2/settings.xml: their mirrors, their repositories and their local repository, without logins."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element, SubElement, tostring

from tdr.languages.environments.logins import without_url_logins
from tdr.languages.environments.user_settings import read_settings
from tdr.languages.java.xml_files import read_xml, repository_urls, texts_at

_LOCAL = "users-local-repository"  # the id under which Maven is offered it
_OF_A_PROFILE = ("id", "activation", "repositories", "pluginRepositories")  # its properties may be secrets


@dataclass(frozen=True)
class MavenSettings:
    text: str

    @classmethod
    def of_user(cls) -> Self:
        text = read_settings(Path.home() / ".m2/settings.xml")
        return cls(text.replace("${user.home}", str(Path.home())).replace("${env.HOME}", str(Path.home())))

    @property
    def local_repository(self) -> Path:
        named = read_xml(self.text).findtext("settings/localRepository", "").strip()
        return Path(os.path.expanduser(named or "~/.m2/repository"))

    @property
    def is_offline(self) -> bool:
        return read_xml(self.text).findtext("settings/offline", "").strip().lower() == "true"

    @property
    def urls(self) -> list[str]:
        return list(map(without_url_logins, repository_urls(read_xml(self.text))))

    @property
    def folders(self) -> list[Path]:
        """The repositories that are on this machine."""
        named = [Path(unquote(urlsplit(url).path)) for url in self.urls if url.startswith("file:")]
        return [self.local_repository, *named]

    def for_installs(self) -> str:
        """Maven takes what the user's local repository has before it asks any other, and never writes there."""
        users, settings = read_xml(self.text), Element("settings")
        SubElement(settings, "servers").extend(filter(_takes_a_variable, users.iterfind("settings/servers/server")))
        SubElement(settings, "mirrors").extend(map(_sparing_the_local, users.iterfind("settings/mirrors/mirror")))
        profiles = [*map(_repositories_of, users.iterfind("settings/profiles/profile")), self._local_profile()]
        SubElement(settings, "profiles").extend(profiles)  # the last one's repositories come first
        active = SubElement(settings, "activeProfiles")
        for name in [*self._active_profiles(users), _LOCAL]:
            SubElement(active, "activeProfile").text = name
        return without_url_logins(tostring(settings, encoding="unicode"))

    def _active_profiles(self, users: Element) -> list[str]:
        by_default = "settings/profiles/profile/activation[activeByDefault='true']/../id"
        return texts_at(users, "settings/activeProfiles/activeProfile", by_default)

    def _local_profile(self) -> Element:
        profile = Element("profile")
        SubElement(profile, "id").text = _LOCAL
        for group, tag in (("repositories", "repository"), ("pluginRepositories", "pluginRepository")):
            repository = SubElement(SubElement(profile, group), tag)
            SubElement(repository, "id").text = _LOCAL
            SubElement(repository, "url").text = self.local_repository.absolute().as_uri()
            for kind in ("releases", "snapshots"):
                SubElement(SubElement(repository, kind), "checksumPolicy").text = "ignore"
        return profile


def _takes_a_variable(server: Element) -> bool:
    """Whether its login is only the name of one, which the `env` setting can give to installs."""
    is_plain = all(part.tag in ("id", "username", "password") for part in server)
    return is_plain and server.findtext("password", "").strip().startswith("${env.")


def _sparing_the_local(mirror: Element) -> Element:
    for pattern in mirror.iterfind("mirrorOf"):
        pattern.text = f"!{_LOCAL},{(pattern.text or '').strip()}"
    return mirror


def _repositories_of(profile: Element) -> Element:
    kept = Element("profile")
    kept.extend(part for part in profile if part.tag in _OF_A_PROFILE)
    return kept
