"""Servers on loopback for a sandbox to reach, or to be refused; and names for them."""

import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address

from tdr.sandbox.network import addresses, gate, policy

PUBLIC = "127.0.0.2"  # which `name` has the policy take for a public address


class Page(BaseHTTPRequestHandler):
    """Keeps each request, and answers with its method, its path and its body."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, dict(self.headers)))
        text = f"{self.command} {self.path} ".encode() + body
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def listening(handler=Page, address="127.0.0.1", tls=None):
    with socketserver.ThreadingTCPServer((address, 0), handler) as server:
        server.daemon_threads, server.seen, server.port = True, [], server.server_address[1]
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def name(monkeypatch, **places):
    """Give `KEY.test` these addresses, for TDR's proxy. Returns the names under .test that it looks up."""
    asked, resolve = [], gate.resolve_host

    async def find(host):
        if not host.endswith(".test"):
            return await resolve(host)
        asked.append(host)
        if host.removesuffix(".test") not in places:
            raise OSError("no such name")
        return [ip_address(places[host.removesuffix(".test")])]

    def scope_of(address, interfaces):
        return addresses.AddressScope.PUBLIC if str(address) == PUBLIC else addresses.scope_of(address, interfaces)

    monkeypatch.setattr(gate, "resolve_host", find)
    monkeypatch.setattr(policy, "scope_of", scope_of)
    monkeypatch.setenv("no_proxy", ".test")
    return asked
