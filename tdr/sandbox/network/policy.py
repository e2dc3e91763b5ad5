"""The network policy of one run. Its rules are pure: nothing here resolves a name or connects."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property

from tdr.hosts import EVERYTHING, Address, Endpoint, HostEntry, canonical_host, parse_entry
from tdr.sandbox.network.addresses import AddressScope, Interface, scope_of

_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".localdomain")


class Access(Enum):
    NONE = auto()
    FETCH = auto()  # downloads only: HTTP that changes nothing, or TLS to a server that speaks it
    FULL = auto()


@dataclass(frozen=True)
class Network:
    """None (the default), a list of hosts, the public hosts and a list, or with "*" in the list, the machine's own."""

    hosts: tuple[str, ...] = ()  # entries as `tdr.hosts.parse` reads them
    public: bool = False
    setting: str = '"hosts" in config/tdr.json'  # where a person allows another host; "" if no setting does
    sources: tuple[str, ...] = ()  # entries that a repository wrote, and so no person vouches for
    if_public: tuple[str, ...] = ()  # entries that an index or a script points at: allowed where they are public
    # Gives further entries that are slow to find out. It is called at most once, for a name that nothing else allows.
    find_more: Callable[[], Awaitable["Network"]] | None = field(default=None, compare=False)

    def __bool__(self) -> bool:
        return bool(self.hosts or self.public or self.sources or self.if_public or self.find_more)

    def __or__(self, other: "Network") -> "Network":
        return replace(
            self,
            hosts=(*self.hosts, *other.hosts),
            public=self.public or other.public,
            sources=(*self.sources, *other.sources),
            if_public=(*self.if_public, *other.if_public),
            find_more=self.find_more or other.find_more,
        )

    @property
    def is_shared(self) -> bool:
        return EVERYTHING in map(str.strip, self.hosts)

    @cached_property
    def listed(self) -> list[HostEntry]:
        return [parse_entry(text) for text in self.hosts if text.strip() != EVERYTHING]

    @cached_property
    def named_by_repository(self) -> list[HostEntry]:
        return [parse_entry(text) for text in self.sources]

    def may_resolve(self, endpoint: Endpoint) -> bool:
        """To look a name up tells it to the world, so one that can only be refused is not looked up."""
        entries = self.listed + self.named_by_repository
        return self._may_be_public(endpoint) or self.is_shared or any(entry.matches(endpoint) for entry in entries)

    def access(self, endpoint: Endpoint, address: Address | None, interfaces: Collection[Interface] = ()) -> Access:
        """To the address that the endpoint's host has. None if only the user's own proxy can resolve it."""
        scope = scope_of(address, interfaces) if address else _scope_by_name(endpoint.host)
        if self.is_shared or self._is_listed(endpoint, address, scope):
            return Access.FULL
        is_source = any(entry.matches(endpoint) for entry in self.named_by_repository)
        if scope is AddressScope.PUBLIC and (is_source or self._may_be_public(endpoint)):
            return Access.FULL
        if is_source and scope is not AddressScope.SPECIAL:
            return Access.FETCH
        return Access.NONE

    def _is_listed(self, endpoint: Endpoint, address: Address | None, scope: AddressScope) -> bool:
        """Strangers may own names under a wildcard, so one never leads to this machine or a special address."""
        spellings = [endpoint]
        if address:
            spellings.append(Endpoint(canonical_host(str(address)), endpoint.port))
        entries = [entry for entry in self.listed if any(map(entry.matches, spellings))]
        if scope in (AddressScope.PUBLIC, AddressScope.PRIVATE):
            return bool(entries)
        return any(not entry.is_wildcard for entry in entries)

    def _may_be_public(self, endpoint: Endpoint) -> bool:
        return self.public or any(entry.matches(endpoint) for entry in self._allowed_if_public)

    @cached_property
    def _allowed_if_public(self) -> list[HostEntry]:
        return [parse_entry(text) for text in self.if_public]


def _scope_by_name(name: str) -> AddressScope:
    return AddressScope.PRIVATE if "." not in name or name.endswith(_LOCAL_SUFFIXES) else AddressScope.PUBLIC


NO_NETWORK = Network(setting="")
