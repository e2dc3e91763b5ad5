"""The private network, for real. The tests aim only at listeners that they start."""

import asyncio
import base64
import os
import shutil
import socketserver
import ssl
import subprocess
import sys
import textwrap
import time
import uuid

import psutil
import pytest

from tdr.hosts import Endpoint
from tdr.sandbox import Network, ProcessLimits, Sandbox
from tdr.sandbox.backends.registry import BACKENDS
from tdr.sandbox.network import gate, refusals
from tdr.sandbox.network.refusals import RefusedConnection, describe_refusals
from tdr.settings import Service
from tests.support.listeners import PUBLIC, Page, listening, name
from tests.support.waiting import until

HELPERS = """
import os, socket
from urllib.parse import urlsplit

def proxy():
    address = urlsplit(os.environ["http_proxy"])
    return socket.create_connection((address.hostname, address.port))

def tunnel(target):
    connection = proxy()
    connection.sendall(f"CONNECT {target} HTTP/1.1\\r\\nHost: {target}\\r\\n\\r\\n".encode())
    head = b""
    while not head.endswith(b"\\r\\n\\r\\n"):
        head += connection.recv(1)
    assert b" 200 " in head, head
    return connection

def ask(connection, text):
    connection.sendall(text.encode("latin-1"))
    connection.shutdown(socket.SHUT_WR)
    return connection.makefile("rb").read().decode("latin-1")

def get(url):
    return ask(proxy(), f"GET {url} HTTP/1.1\\r\\nHost: other\\r\\n\\r\\n")
"""
both_levels = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"], indirect=True)


@pytest.fixture(scope="module")
def sandbox(request):
    for backend in BACKENDS:
        is_wanted = backend.capabilities.private_network and getattr(request, "param", backend.level) == backend.level
        if is_wanted and not asyncio.run(Sandbox(backend).probe()):
            return Sandbox(backend)
    pytest.skip("No namespaces")


@pytest.fixture
def run(sandbox, tmp_path):
    def start(network, code, **options):
        argv = code if isinstance(code, list) else [sys.executable, "-ISc", HELPERS + textwrap.dedent(code)]
        return asyncio.run(sandbox.run(argv, tmp_path, ProcessLimits(60, network=network), **options))

    return start


@pytest.fixture
def page():
    with listening() as server:
        yield server


@pytest.fixture
def other():
    with listening() as server:
        yield server


def refused(result):
    return [str(refusal.endpoint) for refusal in result.refused]


class Echo(socketserver.StreamRequestHandler):
    """Answers only once the client has finished sending."""

    def handle(self):
        self.server.seen.append(self.rfile.read())
        self.wfile.write(self.server.seen[-1])


@both_levels
def test_a_listed_port_answers_by_every_way_and_its_neighbour_by_none(run, page, other):
    code = """
        for port in PORTS:
            print(get(f"http://127.0.0.1:{port}/plain?x").splitlines()[-1])
            for way in (lambda: tunnel(f"localhost:{port}"), lambda: socket.create_connection(("localhost", port))):
                try:
                    print(ask(way(), "GET /inner HTTP/1.0\\r\\n\\r\\n").splitlines()[-1])
                except (AssertionError, OSError) as error:
                    print(type(error).__name__)
    """
    network = Network((f"localhost:{page.port}",), setting="that setting")
    result = run(network, code.replace("PORTS", str([page.port, other.port])))
    advice = f'To allow it, add "127.0.0.1:{other.port}" to that setting.'
    assert result.output.splitlines() == [
        *("GET /plain?x ", "GET /inner ", "GET /inner "),
        *(f"The sandbox refused a connection to 127.0.0.1:{other.port}. {advice}", "AssertionError"),
        "ConnectionRefusedError",
    ]
    assert page.seen[0][2]["Host"] == f"127.0.0.1:{page.port}"
    assert (refused(result), other.seen) == ([f"127.0.0.1:{other.port}", f"localhost:{other.port}"], [])


@both_levels
def test_the_sandboxs_own_servers_work_and_are_no_refusal_even_on_a_port_that_the_machine_uses(run, page, other):
    fetch = f"import urllib.request as u; print(u.urlopen('http://localhost:{page.port}/').status)"
    serve = f"sleep 0.2; exec {sys.executable} -IS -m http.server -b 127.0.0.1 {page.port}"
    service = Service(serve, f'{sys.executable} -ISc "{fetch}"')
    code = f"{fetch}\nsocket.socket().connect_ex(('127.0.0.1', {other.port}))"
    result = run(Network(public=True), code, services=[service])
    assert (result.output, refused(result), page.seen) == ("200\n", [f"127.0.0.1:{other.port}"], [])


@pytest.mark.parametrize("host", ["app.localhost", os.uname().nodename])
def test_a_listed_name_of_this_machine_answers_on_its_port(run, page, other, host, monkeypatch):
    resolve = gate.resolve_host
    monkeypatch.setattr(gate, "resolve_host", lambda name: resolve(name if "localhost" in name else "localhost"))
    code = f"""
        print(ask(socket.create_connection(({host!r}, {page.port})), "GET / HTTP/1.0\\r\\n\\r\\n")[:12])
        print(socket.socket().connect_ex(({host!r}, {other.port})) == 0)
    """
    assert run(Network((f"{host}:{page.port}",)), code).output == "HTTP/1.1 200\nFalse\n"


def test_localhost_without_a_port_is_every_server_of_the_machine(run, page):
    code = f"print(ask(socket.create_connection(('127.0.0.1', {page.port})), 'GET / HTTP/1.0\\r\\n\\r\\n'))"
    assert "200 OK" in run(Network(("localhost",)), code).output


@both_levels
def test_a_name_works_without_the_proxy_variables_and_an_unlisted_one_is_never_looked_up(run, page, monkeypatch):
    asked = name(monkeypatch, api="127.0.0.1", hidden="127.0.0.1")
    code = f"""
        for place in [("API.test", {page.port}), ("hidden.test", 80)]:
            print(ask(socket.create_connection(place), "GET / HTTP/1.0\\r\\n\\r\\n").split()[1])
        print(socket.socket().connect_ex(("hidden.test", {page.port})) != 0)
    """
    result = run(Network((f"api.test:{page.port}",)), code)
    assert (result.output.split(), asked) == (["200", "403", "True"], ["api.test"])
    assert refused(result) == ["hidden.test:80", f"hidden.test:{page.port}"]


def test_public_allows_a_name_by_the_address_that_it_has(run, page, monkeypatch):
    asked = name(monkeypatch, far=PUBLIC, near="127.0.0.1")
    with listening(address=PUBLIC) as far:
        urls = [f"far.test:{far.port}", f"near.test:{page.port}", f"0x7f.1:{page.port}", "gone.test"]
        result = run(Network(public=True), f"print(*(get('http://' + url).split()[1] for url in {urls}))")
    assert (result.output, result.unreachable, page.seen) == ("200 403 403 502\n", True, [])
    assert asked.count("far.test") == 1


def test_a_second_request_on_a_connection_goes_nowhere(run, page, other):
    requests = "".join(f"GET http://127.0.0.1:{s.port}/ HTTP/1.1\r\nHost: x\r\n\r\n" for s in (page, other))
    result = run(Network((f"127.0.0.1:{page.port}",)), f"print(ask(proxy(), {requests!r}))")
    assert (result.output.count("200 OK"), len(page.seen), other.seen) == (1, 1, [])
    assert "Connection: close" in result.output


def test_what_is_no_request_gets_an_answer_and_ends_nothing(run, page):
    texts = [
        "\xff\0\r\n\r\n",
        "GET / HTTP/1.0\r\n\r\n",
        "CONNECT a:b HTTP/1.0\r\n\r\n",
        "GET http://[/ HTTP/1.0\r\n\r\n",
    ]
    code = f"proxy().close(); print(*(ask(proxy(), text).split()[1] for text in {texts}))"
    assert run(Network(), code).output == "400 400 400 400\n"


def test_large_bodies_pass_whole_and_a_half_closed_connection_still_gets_its_answer(run, page):
    with listening(Echo) as echo:
        code = f"""
            body = "x" * 5_000_000
            print(ask(tunnel("127.0.0.1:{echo.port}"), body) == body)
            head = "POST http://127.0.0.1:{page.port}/ HTTP/1.1\\r\\nHost: x\\r\\nContent-Length: 5000000\\r\\n\\r\\n"
            print(ask(proxy(), head + body).endswith("POST / " + body))
        """
        assert run(Network(("localhost",)), code).output == "True\nTrue\n"


def test_what_a_command_sends_as_it_ends_still_arrives(run):
    with listening(Echo) as echo:
        code = f"socket.create_connection(('127.0.0.1', {echo.port})).sendall(b'last words'); os._exit(0)"
        run(Network((f"localhost:{echo.port}",)), code)
        until(lambda: echo.seen == [b"last words"])


def test_an_answer_streams_and_a_connection_can_be_upgraded(run, tmp_path):
    class Talk(Page):
        def do_GET(self):
            if self.headers["Upgrade"]:
                self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: echo\r\nConnection: Upgrade\r\n\r\nhello ")
                self.wfile.write(self.rfile.read())
            else:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nfirst\n")
                (tmp_path / "heard").read_text()
                self.wfile.write(b"second\n")

    os.mkfifo(tmp_path / "heard")
    with listening(Talk) as server:
        code = f"""
            start = "GET http://localhost:{server.port}/ HTTP/1.1\\r\\nHost: x\\r\\n"
            connection = proxy()
            connection.sendall(start.encode() + b"\\r\\n")
            lines = connection.makefile()
            next(line for line in lines if "first" in line)
            open("heard", "w").close()
            print("second" in lines.read())
            print(ask(proxy(), start + "Upgrade: echo\\r\\nConnection: Upgrade\\r\\n\\r\\nagain").splitlines()[-1])
        """
        assert run(Network(("localhost",)), code).output == "True\nhello again\n"


def test_a_private_source_that_a_repository_names_gives_downloads_and_takes_nothing(run, page):
    with listening(Echo) as database:
        code = f"""
            direct = lambda: socket.create_connection(("localhost", {page.port}))
            for way in (lambda: tunnel("localhost:{page.port}"), direct):
                print(*(ask(way(), f"{{verb}} / HTTP/1.0\\r\\n\\r\\n").split()[1] for verb in ("GET", "POST")))
            print(repr(ask(tunnel("localhost:{database.port}"), "SET a b\\r\\n\\r\\n")[:12]))
        """
        result = run(Network(sources=(f"localhost:{page.port}", f"localhost:{database.port}")), code)
    assert result.output.splitlines() == ["200 403", "200 403", "''"]
    assert ([row[0] for row in page.seen], database.seen) == (["GET", "GET"], [])


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_such_a_source_gets_tls_only_if_it_speaks_tls(run, tmp_path):
    class Plain(socketserver.BaseRequestHandler):
        def handle(self):
            self.server.seen.append(self.request.recv(10_000))

    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout pem -out cert"
    subprocess.run(["openssl", *make.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "pem")
    with listening(tls=context) as secure, listening(Plain) as plain:
        code = f"""
            import ssl
            context = ssl.create_default_context(cafile="cert")
            connection = context.wrap_socket(tunnel("localhost:{secure.port}"), server_hostname="localhost")
            connection.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
            print(connection.recv(12).decode(), ask(tunnel("localhost:{plain.port}"), "\\x16\\r\\nSET a b\\r\\n"))
        """
        result = run(Network(sources=(f"localhost:{secure.port}", f"localhost:{plain.port}")), code)
    assert (result.output, refused(result)) == ("HTTP/1.1 200 \n", [f"localhost:{plain.port}"])
    assert b"SET" not in b"".join(plain.seen)


class UsersProxy(Page):
    def do_CONNECT(self):
        self.server.seen.append((self.command, self.path, dict(self.headers)))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")


@pytest.mark.parametrize("hosts", [("*.test",), ("*",)])
def test_the_users_proxy_is_the_way_out_and_its_login_stays_outside(run, monkeypatch, hosts):
    name(monkeypatch, direct=PUBLIC)
    with listening(UsersProxy) as theirs, listening(address=PUBLIC) as direct:
        url = f"http://me:made-up-password@127.0.0.1:{theirs.port}"
        for variable, value in {"http_proxy": url, "https_proxy": url, "no_proxy": "direct.test"}.items():
            monkeypatch.setenv(variable, value)
        monkeypatch.setenv("PIP_INDEX_URL", "https://me:made-up-password@index.test/simple")
        code = f"""
            import base64
            address = urlsplit(os.environ["http_proxy"])
            login = base64.b64encode(f"{{address.username}}:{{address.password}}".encode()).decode()
            for line in ("GET http://a.test/x", "CONNECT a.test:443", "GET http://direct.test:{direct.port}/"):
                ask(proxy(), f"{{line}} HTTP/1.0\\r\\nProxy-Authorization: Basic {{login}}\\r\\n\\r\\n")
            print(get("http://direct.test:{direct.port}/").split()[1], os.environ)
        """
        result = run(Network(hosts), code, env={"http_proxy": url})
    login = "Basic " + base64.b64encode(b"me:made-up-password").decode()
    seen = [(verb, path, headers["Proxy-Authorization"]) for verb, path, headers in theirs.seen]
    assert seen == [("GET", "http://a.test:80/x", login), ("CONNECT", "a.test:443", login)]
    assert "Proxy-Authorization" not in direct.seen[0][2]
    assert result.output.startswith("407" if "*" in hosts else "200")
    assert "made-up-password" not in result.output


def test_the_users_proxy_may_be_socks(run, monkeypatch):
    class Socks(socketserver.StreamRequestHandler):
        def handle(self):
            for length, answer in ((4, b"\5\2"), (7, b"\1\0"), (13, b"\5\0\0\1" + bytes(6) + b"hello")):
                self.server.seen.append(self.rfile.read(length))
                self.wfile.write(answer)

    name(monkeypatch)
    with listening(Socks) as theirs:
        for variable in ("no_proxy", "NO_PROXY", "https_proxy", "HTTPS_PROXY"):
            monkeypatch.delenv(variable, raising=False)
        monkeypatch.setenv("all_proxy", f"socks5://me:pw@127.0.0.1:{theirs.port}")
        assert run(Network(("a.test",)), "print(ask(tunnel('a.test:443'), ''))").output == "hello\n"
    assert theirs.seen[1:] == [b"\1\2me\2pw", b"\5\1\0\3\6a.test\1\xbb"]


def test_a_block_of_work_hears_of_each_refusal_once_and_no_run_leaves_a_handle_open(run, page, other):
    heard = []

    async def tell(refusal):
        heard.append(refusal.endpoint.port)

    code = f"get('http://localhost:{other.port}'); kept = tunnel('localhost:{page.port}'); os._exit(0)"
    with refusals.reported_to(tell):
        run(Network((f"localhost:{page.port}",)), code)
        before = psutil.Process().num_fds()
        assert run(Network((f"localhost:{page.port}",)), code).refused
    assert heard == [other.port]
    assert psutil.Process().num_fds() <= before + 1  # the test's server may not yet have closed its end


@both_levels
def test_a_run_that_is_cancelled_at_any_moment_of_its_start_leaves_nothing(sandbox, tmp_path):
    mark = f"600.{uuid.uuid4().int % 10**12}"

    async def cancel_each():
        for turns in range(12):
            run = asyncio.create_task(sandbox.run(["sleep", mark], tmp_path, ProcessLimits(network=Network())))
            for _ in range(turns):
                await asyncio.sleep(0)
                time.sleep(0.005)  # the sandbox gets on while the loop is busy
            run.cancel()
            await asyncio.wait([run])
            assert run.cancelled()

    asyncio.run(cancel_each())
    until(lambda: not any(mark in (process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "script"),
    [
        ("curl", "curl -sS PLACE"),
        ("node", """node -e 'fetch("PLACE").then(answer => answer.text()).then(console.log)'"""),
        ("git", "git ls-remote PLACE"),
        ("npm", "npm ping --registry PLACE --fetch-retries=0"),
        (
            "javac",
            """echo 'class A { public static void main(String[] a) throws Exception {
            java.net.URI.create("PLACE").toURL().openStream(); } }' >A.java; java A.java""",
        ),
    ],
)
def test_real_programs_reach_a_listed_name(run, page, monkeypatch, program, script):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    name(monkeypatch, api="127.0.0.1")
    command = ["sh", "-c", script.replace("PLACE", f"http://api.test:{page.port}/")]
    result = run(Network((f"api.test:{page.port}",)), command, env={"npm_config_update_notifier": "false"})
    assert page.seen, result.output


def test_several_refusals_are_one_line_that_has_the_whole_cure():
    refused = [RefusedConnection(Endpoint(host, 443), "that setting") for host in ("a.example", "b.example")]
    assert describe_refusals(refused) == (
        "The sandbox refused a connection to a.example:443, and to b.example:443. "
        'To allow them, add "a.example:443", "b.example:443" to that setting.'
    )
