"""The rules of the network policy, as pure functions. Nothing here connects or looks up a name."""

import struct
from ipaddress import ip_address, ip_interface

import pytest

from tdr import hosts
from tdr.hosts import Endpoint
from tdr.sandbox import Network
from tdr.sandbox.network import upstream
from tdr.sandbox.network.name_server import NameServer
from tdr.sandbox.network.policy import Access

OUTSIDE = "93.184.216.34"
OWN = [ip_interface("93.184.215.7/24"), ip_interface("2a00:1::5/64")]


def endpoint(text):
    host, port = hosts.split_port(text)
    return Endpoint(hosts.canonical_host(host), port or 443)


def access(network, text, address=None):
    place = endpoint(text)
    return network.access(place, ip_address(address or place.host), OWN)


@pytest.mark.parametrize(
    ("entry", "asked", "allowed"),
    [
        ("Example.COM.", "example.com:8443", True),
        ("example.com", "EXAMPLE.com.", True),
        ("example.com", "www.example.com", False),
        ("example.com", "example.com.example.org", False),
        ("example.com:443", "example.com:80", False),
        ("*.example.com", "a.b.example.com", True),
        ("*.example.com", "example.com", False),
        ("*.example.com", "notexample.com", False),
        ("straße.example", "xn--strae-oqa.example", True),
        ("straße.example", "strasse.example", False),
        ("[2001:DB8:0::1]:80", "[2001:db8::1]:80", True),
        ("2001:db8::1", "[2001:db8::1]:80", True),
        ("localhost:80", "127.0.0.1:80", True),
        ("127.0.0.1:80", "[::1]:80", True),
        ("localhost:80", "127.0.0.1:81", False),
        ("localhost", "127.0.0.2", False),
    ],
)
def test_an_entry_matches_its_host_in_any_spelling_and_no_other(entry, asked, allowed):
    assert Network((entry,)).may_resolve(endpoint(asked)) is allowed


@pytest.mark.parametrize(
    "entry", ["", "a b", "a..b", "*.", "*a.com", "a.*.com", "*:80", "a:0", "a:65536", "a:x", "[::1", "1.2.3.4.5", "\0"]
)
def test_a_malformed_entry_gets_a_message(entry):
    assert 'which is not a host. Write it like "example.com"' in hosts.describe_bad_entry(entry)


def test_a_url_is_answered_with_its_host_and_without_its_password():
    message = hosts.describe_bad_entry("https://me:made-up@Example.com/v1")
    assert message.endswith('Write "example.com:443".')
    assert "made-up" not in message


@pytest.mark.parametrize(
    "host",
    """127.0.0.1 127.9.9.9 127.1 2130706433 0x7f000001 0177.0.0.1 0 0.1.2.3 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1
    169.254.169.254 168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1
    fec0::1 ff0e::1 ::ffff:127.0.0.1 ::ffff:a00:1 ::10.0.0.1 64:ff9b::7f00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::1
    2002:a00:1:: 2001::1 93.184.215.7 93.184.215.8 2a00:1::5 2a00:1::6""".split(),  # noqa: SIM905
)
def test_public_is_neither_this_machine_nor_a_private_range_unless_it_is_listed(host):
    address = endpoint(host).host
    assert access(Network(public=True), host) is Access.NONE
    assert access(Network(public=True), "example.com", address) is Access.NONE
    assert access(Network((host,), public=True), host) is Access.FULL
    assert access(Network(("example.com",)), "example.com", address) is Access.FULL


@pytest.mark.parametrize("address", [OUTSIDE, "2606:2800::1", f"64:ff9b::{OUTSIDE}"])
def test_a_public_address_needs_public_or_an_entry(address):
    assert access(Network(public=True), "example.com", address) is Access.FULL
    assert access(Network(("example.org",)), "example.com", address) is Access.NONE


@pytest.mark.parametrize(
    ("address", "wildcard", "source", "if_public"),
    [
        (OUTSIDE, Access.FULL, Access.FULL, Access.FULL),
        ("10.0.0.1", Access.FULL, Access.FETCH, Access.NONE),
        ("127.0.0.1", Access.NONE, Access.FETCH, Access.NONE),
        ("169.254.169.254", Access.NONE, Access.NONE, Access.NONE),
        ("100.100.100.200", Access.NONE, Access.NONE, Access.NONE),
    ],
)
def test_a_name_that_no_person_listed_reaches_less(address, wildcard, source, if_public):
    name = "a.example.com:443"
    networks = Network(("*.example.com",)), Network(sources=(name,)), Network(if_public=(name,))
    assert [access(network, name, address) for network in networks] == [wildcard, source, if_public]


def test_a_name_that_only_the_users_proxy_knows_is_judged_by_its_look():
    found = [Network(public=True).access(endpoint(name), None) for name in ("example.com", "wiki", "db.internal")]
    assert found == [Access.FULL, Access.NONE, Access.NONE]


@pytest.mark.parametrize(
    ("target", "no_proxy", "through"),
    [
        ("a.example.com", "", True),
        ("a.example.com", "x.org, .example.com", False),
        ("a.example.com", "EXAMPLE.com", False),
        ("a.example.com", "ample.com,<local>", True),
        ("a.example.com", "a.example.com:80", True),
        ("a.example.com", "*", False),
        ("10.1.2.3", "10.0.0.0/8", False),
        ("localhost", "", False),
    ],
)
def test_the_users_proxy_is_used_as_their_variables_say(target, no_proxy, through):
    variables = {"HTTPS_PROXY": "me:p%40ss@proxy.example:3128", "NO_PROXY": no_proxy}
    chosen = upstream.choose_proxy(endpoint(target), "https", variables)
    assert (chosen and (str(chosen.endpoint), chosen.password)) == (
        ("proxy.example:3128", b"p@ss") if through else None
    )
    assert upstream.choose_proxy(endpoint(target), "http", variables) is None


def test_the_name_server_answers_a_query_with_an_address_that_leads_back_and_survives_any_other_bytes():
    names = NameServer()
    query = struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + b"\x03API\x07example\0\0\1\0\1"
    assert names.host_at(str(ip_address(names.answer(query)[-4:]))) == "api.example"
    assert {names.answer(query[:length]) for length in range(len(query))} == {b""}
    assert names.answer(query.replace(b"API", b"\xff /"))[3] & 0xF == 3
