import signal
import socket
import subprocess

import psutil

from tdr import extras
from tests.support.web import Page, ask, plain_client

ROUTES = ("/", "/queue", "/spend", "/task?id=1", "/transcript?id=1", "/static/page.css", "/nowhere")


def test_serve_prints_its_url_listens_on_loopback_and_stops_quietly(rig):
    rig.task()
    process = rig.spawn("serve", stderr=subprocess.PIPE)
    url = process.stdout.readline().strip()
    with plain_client("") as client:
        assert "Add double(n)" in client.get(url).text
    assert {found.laddr.ip for found in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 0


def test_a_busy_port_and_a_missing_extra_get_a_message(rig, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = rig.cli("serve", "--port", taken.getsockname()[1])
    assert ran.status == 2 and "already in use" in ran.err and "--port 0" in ran.err
    monkeypatch.setitem(extras.MODULES, "web", ("not_installed",))
    assert "[web]" in rig.cli("serve").err


def test_every_route_needs_the_token(rig, web):
    ask(rig)
    page = Page(web.get("/"))
    with plain_client(web.base_url) as stranger:
        for route in ROUTES:
            assert stranger.get(route).status_code == 403
        for wrong in ("", web.token[:-1], "令牌"):
            reply = stranger.get("/", params={"token": wrong})
            assert reply.status_code == 403 and "set-cookie" not in reply.headers and web.token not in reply.text
        assert page.press(stranger, "approve").status_code == 403
    assert rig.status() == "blocked"


def test_the_cookie_is_strict_and_names_its_port(web):
    web.cookies.clear()
    reply = web.get(web.url)
    assert reply.headers["set-cookie"] == f"tdr-{web.base_url.port}={web.token}; HttpOnly; Path=/; SameSite=Strict"
    assert reply.headers["content-security-policy"].startswith("default-src 'none'")
    assert "unsafe" not in reply.headers["content-security-policy"]
    assert web.token not in web.get("/").text


def test_a_client_without_cookies_can_follow_links_and_decide(rig, web):
    ask(rig)
    web.event_hooks = {"request": [lambda request: request.headers.pop("cookie", None)]}
    page = Page(web.get(web.url))
    assert {web.get(link).status_code for link in set(page.links("/"))} == {200}
    assert web.get(page.press(web, "approve").headers["location"]).status_code == 200
    assert rig.status() == "pending"


def test_another_host_or_origin_is_refused_even_with_the_token(rig, web):
    ask(rig)
    port, (action, fields) = web.base_url.port, Page(web.get("/")).forms[0]
    hosts = [f"other.test:{port}", f"127.0.0.1.other.test:{port}", f"localhost:{port}@other.test", "127.0.0.1", "["]
    origins = ["http://other.test", "null", f"http://127.0.0.1:{port + 1}", f"https://127.0.0.1:{port}"]
    for headers in [{"host": host} for host in hosts] + [{"origin": origin} for origin in origins]:
        assert web.get(web.url, headers=headers).status_code == 403
        assert web.post(action, data=fields | {"action": "approve"}, headers=headers).status_code == 403
    assert web.get(action, params=fields | {"id": "1", "action": "approve"}).status_code == 405
    assert rig.status() == "blocked"
    assert web.get("/", headers={"host": f"localhost:{port}", "origin": f"http://localhost:{port}"}).status_code == 200
